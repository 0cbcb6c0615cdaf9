//! Sets of tokenizer files, against `AutoTokenizer` (see ../fixtures/make_tokenizer_files.py).

use std::collections::BTreeMap;
use std::fs;

use naikan_io::{read_json, write_json};
use naikan_model::{ChatOptions, Message};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::*;

#[derive(Deserialize)]
struct Cases {
    texts: Vec<String>,
    tokens: Vec<Case>,
    question: String,
    chats: Vec<Case>,
}

#[derive(Debug, Deserialize)]
struct Case {
    family: String,
    vocabulary: String,
    files: BTreeMap<String, Value>,
    #[serde(default)]
    ids: Vec<Vec<u32>>,
    #[serde(default)]
    text: String,
}

fn cases() -> Cases {
    read_json(fixture("tokenizer_files.json")).unwrap()
}

fn folder_of(case: &Case) -> Copy {
    let folder = Copy::empty();
    let path = |name: &str| folder.path().join(name);
    fs::copy(fixture(&format!("{}/config.json", case.family)), path("config.json")).unwrap();
    let saved = if case.vocabulary == "marks" { "mistral" } else { "llama" };
    let saved = fixture(&format!("{saved}/tokenizer.json"));
    if case.vocabulary == "vocab.json" {
        let model = &read_json::<Value>(saved).unwrap()["model"];
        let merges = Vec::<[String; 2]>::deserialize(&model["merges"]).unwrap();
        let lines = String::from_iter(merges.iter().map(|pair| pair.join(" ") + "\n"));
        write_json(path("vocab.json"), &model["vocab"]).unwrap();
        fs::write(path("merges.txt"), format!("#version: 0.2\n{lines}")).unwrap();
    } else {
        fs::copy(saved, path("tokenizer.json")).unwrap();
    }
    for (name, content) in &case.files {
        write_json(path(name), content).unwrap();
    }
    folder
}

#[test]
fn every_set_of_files_gives_the_tokens_of_transformers() {
    let cases = cases();
    assert_eq!(cases.tokens.len(), 35);
    for case in &cases.tokens {
        let checkpoint = folder_of(case).open().unwrap();
        let tokenizer = checkpoint.tokenizer().unwrap();
        let ids_of = |text: &String| tokenizer.encode(text.as_str()).unwrap().ids().to_vec();
        assert_eq!(Vec::from_iter(cases.texts.iter().map(ids_of)), case.ids, "{case:?}");
    }
}

#[test]
fn a_chat_template_sees_what_it_sees_in_transformers() {
    let cases = cases();
    assert_eq!(cases.chats.len(), 9);
    let messages = [Message::user(cases.question.as_str())];
    for case in &cases.chats {
        let checkpoint = folder_of(case).open().unwrap();
        let text = checkpoint.tokenizer().unwrap().chat(&messages, &ChatOptions::default());
        assert_eq!(text.unwrap().as_str(), case.text, "{case:?}");
    }
}

#[test]
fn a_setting_that_would_change_the_tokens_is_named() {
    for (settings, words) in [
        (json!({"gguf_file": "a.gguf"}), "`gguf_file`"),
        (json!({"pad_token": 5}), "`pad_token` holds 5"),
    ] {
        assert_fails(Copy::of("llama").set("tokenizer_config.json", settings).open(), words);
    }
    let half = Copy::of("gpt2").set("vocab.json", json!({"a": 0}));
    assert_fails(half.open(), "merges.txt is missing");
}
