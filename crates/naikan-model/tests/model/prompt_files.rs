//! Prompts from a file.

use naikan_model::{ChatOptions, Checkpoint, Message, Prompt, PromptFile, Result};

use crate::common::*;

fn read(name: &str, content: &str, chat: bool) -> Result<Vec<Prompt>> {
    read_column(name, content, None, chat)
}

fn read_column(name: &str, content: &str, column: Option<&str>, chat: bool) -> Result<Vec<Prompt>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    let checkpoint = Checkpoint::open(&fixture("llama"))?;
    PromptFile::read_column(path, column)?.with_chat(chat).encode(&checkpoint)
}

#[test]
fn every_form_of_file_gives_the_same_prompts() {
    let model = load("llama");
    let expected =
        ["Lima is", "{x} 中文"].map(|text| model.tokenizer().unwrap().encode(text).unwrap());
    for (name, content) in [
        ("a.txt", "Lima is\n{x} 中文"),
        ("a", "\u{feff}Lima is\r\n{x} 中文\r\n\r\n"),
        ("a.jsonl", "\"Lima is\"\n\n{\"text\": \"{x} 中文\", \"label\": 1}\n"),
        ("a.txt", "{\"prompt\": \"Lima is\"}\n{\"prompt\": \"{x} 中文\"}"),
        ("a.csv", "id,Prompt\n1,Lima is\n2,\"{x} 中文\"\n"),
        ("a.csv", "system,prompt\nNA,Lima is\n,{x} 中文\n"),
        ("a.md", "Lima is\n{x} 中文"),
        ("a.md", "| n | prompt |\n|---|---|\n| 1 | Lima is |\n| 2 | {x} 中文 |\n"),
        ("a.tsv", "text\tlabel\nLima is\t0\n{x} 中文\t1\n"),
        ("a.json", "[\n \"Lima is\",\n {\"prompt\": \"{x} 中文\"}\n]"),
    ] {
        assert_eq!(read(name, content, false).unwrap(), expected, "{content}");
    }
}

#[test]
fn json_gives_spans_conversations_and_ids() {
    let model = load("llama");
    let tokenizer = model.tokenizer().unwrap();
    let content = r#"{"prompt": "{s} is", "spans": {"s": "Lima"}}
        {"messages": [{"role": "user", "content": "Hi"}]}
        {"ids": [5, 6]}"#;
    let chat = tokenizer
        .encode(tokenizer.chat(&[Message::user("Hi")], &ChatOptions::default()).unwrap())
        .unwrap();
    let expected = [
        model.prompt("{s} is", &[("s", "Lima")]).unwrap(),
        chat.clone(),
        Prompt::from_ids([5, 6]).unwrap(),
    ];
    assert_eq!(read("a.jsonl", content, false).unwrap(), expected);
    assert_eq!(read("a.txt", "Hi\nHi", true).unwrap(), [chat.clone(), chat.with_sample(1)]);
}

#[test]
fn a_bad_file_names_its_line() {
    for (name, content, words) in [
        ("a.txt", " \n", "holds no prompt"),
        ("a.txt", "a\n\nb", "line 2 is empty"),
        ("a.csv", "question\na", "a table needs --column"),
        ("a.csv", "id,prompt\n1,a\n2,b, c\n", "row 3 has more cells"),
        ("a.csv", "id,prompt\n1,a\n2,\n", "row 3: the prompt is empty"),
        ("a.csv", "id,prompt\n1,In Peru, a\n2,In Japan, b\n", "row 2 has more cells"),
        ("a.csv", "prompt\n\"a\nb\"\n\"\"\nc\n", "row 4: the prompt is empty"),
        ("a.csv", "text\nword\ntext\n", "the header `text` comes again"),
        ("a.csv", "id,prompt\n1,#REF!\n", "row 2: `#REF!` is a spreadsheet's error"),
        ("a.csv", "City,prompt\nLima,{city} is\n", "`City` seems meant"),
        ("a.jsonl", r#"{"prompt": "a", "tools": [1]}"#, "`tools`"),
        ("a.jsonl", r#"{"system": "{c}", "prompt": "{c}", "spans": {"c": "a"}}"#, "does not fill"),
        ("a.jsonl", r#"{"messages": [{"role": "user", "content": "{c}"}], "span": {}}"#, "`span`"),
        ("a.csv", "prompt,text\na,b\n", "choose one with --column"),
        ("a.jsonl", r#"{"prompt": "a", "text": "b"}"#, "choose one with --column"),
        ("a.jsonl", r#"{"system": "a", "prompt": "b"}"#, "give --chat"),
        ("a.jsonl", r#"{"prompt": "{city} is", "span": {"city": "Lima"}}"#, "`span` seems meant"),
        ("a.jsonl", r#"{"prompt": "{city} is", "city": "Lima"}"#, "`city` seems meant"),
        ("a.jsonl", r#"{"prompt": [{"type": "image_url"}]}"#, "\"image_url\" has no text"),
        ("a.jsonl", r#"{"messages": [{"role": "user", "content": "a"}], "tools": [1]}"#, "`tools`"),
        ("a.json", r#"{"prompt": {"0": "a", "1": "b"}}"#, "orient=\"records\""),
        ("a.jsonl", "\"a\"\n{\"prompt\": a}", "at line 2"),
        ("a.jsonl", "\"a\"\n\n{\"question\": \"b\"}", "line 3: give exactly one of"),
        ("a.jsonl", "\"a\"\n\"\"", "line 2: the prompt is empty"),
        ("a.json", "[\"a\", 5]", "item 2: a prompt is a string or an object"),
    ] {
        assert_fails(read(name, content, false), words);
    }
}

#[test]
fn a_column_is_chosen_by_name_and_its_cells_keep_their_spaces() {
    let model = load("llama");
    let expected = ["Lima,  \"Peru\"\nis", "NA"].map(|text| model.prompt(text, &[]).unwrap());
    for (name, content) in [
        ("a.csv", "prompt,question\nx,\"Lima,  \"\"Peru\"\"\nis\"\ny,NA\n"),
        ("a.txt", "\"n\" \"question\"\n\"1\" 5 \"Lima,  \\\"Peru\\\"\nis\"\n\"2\" 6 \"NA\"\n"),
        ("a.json", r#"[{"prompt": "x", "question": "Lima,  \"Peru\"\nis"}, {"question": "NA"}]"#),
    ] {
        assert_eq!(
            read_column(name, content, Some("question"), false).unwrap(),
            expected,
            "{name}"
        );
    }
    assert_fails(read_column("a.csv", "a,b\n1,2", Some("c"), false), "no column `c`");
}

#[test]
fn a_system_message_and_content_parts_reach_the_model() {
    let model = load("llama");
    let tokenizer = model.tokenizer().unwrap();
    let messages = [Message::system("Be brief"), Message::user("Where is Lima")];
    let text = tokenizer.chat(&messages, &ChatOptions::default()).unwrap();
    let expected = [tokenizer.encode(text).unwrap()];
    let parts = r#"[{"type": "text", "text": "Where is"}, {"type": "text", "text": " Lima"}]"#;
    let turns = format!(r#"[{{"role": "user", "content": {parts}}}]"#);
    for (name, content) in [
        ("a.jsonl", r#"{"system": "Be brief", "prompt": "Where is Lima"}"#.to_owned()),
        ("a.jsonl", format!(r#"{{"system": "Be brief", "messages": {turns}}}"#)),
        ("a.jsonl", r#"{"systemPrompt": "Be brief", "text": "Where is Lima"}"#.to_owned()),
        ("a.csv", "System,prompt\nBe brief,Where is Lima\n".to_owned()),
    ] {
        assert_eq!(read(name, &content, true).unwrap(), expected, "{content}");
    }
}

#[test]
fn a_prompt_that_is_longer_than_the_context_is_refused_by_its_line() {
    let huge = format!("a\n{}", "Lima is in Peru. ".repeat(2_400_000));
    assert_fails(read("a.txt", &huge, false), "line 2: it is 40800000 bytes long");
    assert_fails(read("a.txt", &"中".repeat(400), false), "the model's context holds 384");
    assert_fails(load("llama").prompt(&huge, &[]), "the limit is 16 MiB");
}
