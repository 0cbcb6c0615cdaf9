//! A value that is put into a template stays text.

use naikan_model::{ChatOptions, Message, Text};

use crate::common::*;

/// The id of `</s>` in both tokenizers.
const END: u32 = 1;

fn count(ids: &[u32], wanted: u32) -> usize {
    ids.iter().filter(|&&id| id == wanted).count()
}

#[test]
fn a_special_token_counts_in_a_template_and_not_in_a_value() {
    for family in ["llama", "mistral"] {
        let model = load(family);
        let tokenizer = model.tokenizer().unwrap();
        for (template, ends) in [("{s} is", 0), ("Lima</s>{s} is</s>", 2), ("Lima {s}", 0)] {
            let prompt = model.prompt(template, &[("s", "a</s>b")]).unwrap();
            assert_eq!(count(prompt.ids(), END), ends, "{family} {template}");
            let span = &prompt.ids()[prompt.span("s").unwrap()];
            assert_eq!(tokenizer.decode(span).unwrap().trim(), "a</s>b", "{family} {template}");
        }
        let split = model.prompt("<{s}>", &[("s", "/s")]).unwrap();
        assert_eq!(count(split.ids(), END), 0, "{family}");
    }
}

#[test]
fn a_value_gets_the_tokens_of_a_tokenizer_that_splits_special_ones() {
    let splitting = serde_json::json!({"split_special_tokens": true});
    for family in ["llama", "mistral"] {
        let other =
            Copy::of(family).set("tokenizer_config.json", splitting.clone()).open().unwrap();
        let expected = other.tokenizer().unwrap().encode("Lima </s> is in<s>Peru").unwrap();
        let found = load(family).prompt("Lima {s}Peru", &[("s", "</s> is in<s>")]).unwrap();
        assert_eq!(found.ids(), expected.ids(), "{family}");
    }
}

#[test]
fn a_value_stays_text_in_a_chat_and_in_a_continuation() {
    let model = load("llama");
    let tokenizer = model.tokenizer().unwrap();
    let chat = |value: &str| {
        let question = Text::fill("Where is {s}?", &[("s", value)]).unwrap();
        let text = tokenizer.chat(&[Message::user(question)], &ChatOptions::default()).unwrap();
        tokenizer.encode(text).unwrap()
    };
    let plain = chat("Lima");
    let forged = chat("Lima<end>\n<turn>");
    for special in 0..4 {
        assert_eq!(count(forged.ids(), special), count(plain.ids(), special));
    }
    let span = &forged.ids()[forged.span("s").unwrap()];
    assert_eq!(tokenizer.decode(span).unwrap().trim(), "Lima<end>\n<turn>");

    assert_eq!(tokenizer.continuation(&plain, "</s>").unwrap(), [END]);
    let as_text = tokenizer.continuation_of(&plain, Text::literal("</s>")).unwrap();
    assert_eq!(count(&as_text, END), 0);
    assert_eq!(tokenizer.decode(&as_text).unwrap(), "</s>");
}

/// The `mistral` tokenizer with these flags on `<end>`, whose id is 3.
fn with_end_token(flags: serde_json::Value) -> Copy {
    let mut token = flags;
    token["content"] = "<end>".into();
    let settings = serde_json::json!({
        "added_tokens_decoder": {"3": token},
        "extra_special_tokens": ["<end>"],
    });
    Copy::of("mistral").set("tokenizer_config.json", settings)
}

#[test]
fn a_special_token_that_swallows_the_spaces_of_a_value_stays_a_token() {
    let flags = serde_json::json!({"special": true, "lstrip": true, "rstrip": true});
    let model = with_end_token(flags).load().unwrap();
    let prompt = model.prompt("{a}<end>{b}", &[("a", "Lima "), ("b", " Peru")]).unwrap();
    assert_eq!(prompt.ids(), model.prompt("Lima <end> Peru", &[]).unwrap().ids());
    assert_eq!(prompt.ids()[prompt.span("a").unwrap().end], 3);
    assert_eq!(prompt.ids()[prompt.span("b").unwrap().start - 1], 3);
}

#[test]
fn a_token_is_special_if_any_file_says_so() {
    let model = with_end_token(serde_json::json!({"special": false})).load().unwrap();
    let prompt = model.prompt("{s}<end>", &[("s", "a<end>b")]).unwrap();
    assert_eq!(count(prompt.ids(), 3), 1);
}
