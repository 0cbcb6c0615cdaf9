//! Templates, spans and chat formats, with a byte-level tokenizer and a byte-fallback one.

use naikan_model::{ChatOptions, Checkpoint, Message, Text};
use serde_json::{Value, from_value, json};

use crate::common::*;

fn reference() -> Value {
    naikan_io::read_json(fixture("tokenizers.json")).unwrap()
}

fn conversation() -> Vec<Message> {
    let turn = |turn: &Value| {
        Message::new(turn["role"].as_str().unwrap(), turn["content"].as_str().unwrap()).unwrap()
    };
    reference()["conversation"].as_array().unwrap().iter().map(turn).collect()
}

#[test]
fn ids_match_transformers_with_one_bos_in_plain_text_and_in_chat() {
    let template = ChatOptions::default()
        .with_template(naikan_io::read_text(fixture("llama/chat_template.jinja")).unwrap());
    for family in ["llama", "mistral"] {
        let (checkpoint, expected) =
            (Checkpoint::open(&fixture(family)).unwrap(), &reference()[family]);
        let tokenizer = checkpoint.tokenizer().unwrap();
        for (text, ids) in expected["ids"].as_object().unwrap() {
            assert_eq!(json!(tokenizer.encode(text.as_str()).unwrap().ids()), *ids);
        }
        let chat = tokenizer.encode(tokenizer.chat(&conversation(), &template).unwrap()).unwrap();
        assert_eq!(chat.ids(), from_value::<Vec<u32>>(expected["chat_ids"].clone()).unwrap());
        assert_eq!(chat.ids().iter().filter(|&&id| id == 0).count(), 1);
    }
}

#[test]
fn a_span_ends_at_its_last_piece_wherever_it_stands() {
    for family in ["llama", "mistral"] {
        let model = load(family);
        for subject in ["Niger", "Karadžić", "中文", "省略"] {
            for before in ["", "Nigeria borders ", "the \"", "Ü"] {
                let prompt = model
                    .prompt(&format!("{before}{{s}} borders Nigeria"), &[("s", subject)])
                    .unwrap();
                let span = prompt.span("s").unwrap();
                let decode = |ids| model.tokenizer().unwrap().decode(ids).unwrap();
                assert_eq!(
                    decode(&prompt.ids()[span.clone()]).trim(),
                    subject,
                    "{family} {before}"
                );
                assert_eq!(decode(&prompt.ids()[span.end..]), " borders Nigeria");
            }
        }
    }
}

#[test]
fn a_continuation_is_the_tail_of_the_joint_encoding() {
    let model = load("mistral");
    let (tokenizer, prompt) = (model.tokenizer().unwrap(), model.prompt("Lima", &[]).unwrap());
    // Alone, this text would get a space marker in front.
    let ids = tokenizer.continuation(&prompt, "中").unwrap();
    assert_eq!((ids.len(), tokenizer.decode(&ids).unwrap().as_str()), (3, "中"));
    assert_eq!(model.run(std::slice::from_ref(&prompt)).score(&[["中"]]).unwrap()[0][0].ids(), ids);
    assert_fails(tokenizer.continuation(&prompt, "n"), "merges with the last token");
    assert_fails(tokenizer.continuation(&prompt, ""), "adds no token");
}

#[test]
fn templates_are_strict() {
    let text = Text::fill("{{{}}} is }}", &[("s", "{x}")]).unwrap();
    assert_eq!((text.as_str(), text.span("s")), ("{{x}} is }", Some("{x}")));
    let fields = [("s", "Lima")];
    assert_fails(Text::fill("{t} is", &fields), "no value for `{t}`");
    assert_fails(Text::fill("it is", &fields), "not 0 times");
    assert_fails(Text::fill("{s} {s}", &fields), "not 2 times");
    assert_fails(Text::fill("{s", &fields), "unmatched");
    assert_fails(load("llama").prompt("a{s}b", &[("s", "")]), "span `s` covers no token");
}

#[test]
fn chat_templates_render_as_in_transformers() {
    let (model, expected) = (load("llama"), &reference()["llama"]);
    let chat = |messages: &[Message], options: ChatOptions| {
        model.tokenizer().unwrap().chat(messages, &options)
    };
    for (thinking, name) in
        [(None, "chat"), (Some(true), "chat_thinking"), (Some(false), "chat_not_thinking")]
    {
        let text = chat(&conversation(), ChatOptions::default().with_thinking(thinking)).unwrap();
        assert_eq!(text.as_str(), expected[name]);
    }
    assert_ne!(expected["chat"], expected["chat_not_thinking"]);

    let today = [Message::user("Today")];
    assert!(chat(&today, ChatOptions::default()).unwrap().as_str().contains("26 Jul 2024"));
    assert!(
        chat(&today, ChatOptions::default().with_date(2030, 1, 2))
            .unwrap()
            .as_str()
            .contains("02 Jan 2030")
    );
    let dated = ChatOptions::default().with_template("{{ date_string }}").with_date(2030, 1, 2);
    assert_eq!(chat(&today, dated.clone()).unwrap().as_str(), "02 Jan 2030");
    assert_fails(chat(&today, dated.with_thinking(true)), "no `enable_thinking`");
    assert_fails(chat(&[Message::system("Hi")], ChatOptions::default()), "nobody asked");
}

#[test]
fn a_template_is_found_in_any_of_its_places() {
    let render = |copy: Copy| -> naikan_model::Result<Text> {
        copy.load()?.tokenizer()?.chat(&[Message::user("Hi")], &ChatOptions::default())
    };
    let source = "  {% if true %}\nA{% endif %}";
    let named =
        json!([{"name": "tool_use", "template": "B"}, {"name": "default", "template": source}]);
    for (file, template) in [
        ("tokenizer_config.json", json!(source)),
        ("tokenizer_config.json", named),
        ("chat_template.json", json!(source)),
    ] {
        assert_eq!(
            render(Copy::of("mistral").set(file, json!({"chat_template": template})))
                .unwrap()
                .as_str(),
            "A"
        );
    }
    assert_fails(render(Copy::of("mistral")), "this model has none");
}

#[test]
fn spans_survive_a_chat_template_or_are_refused() {
    let model = load("llama");
    let tokenizer = model.tokenizer().unwrap();
    let chat = |template, value| {
        tokenizer.chat(
            &[Message::system("Lima"), Message::user(Text::fill(template, &[("s", value)])?)],
            &ChatOptions::default(),
        )
    };
    let prompt = tokenizer.encode(chat("Where is {s}", "Lima \n").unwrap()).unwrap();
    let rest = tokenizer.decode(&prompt.ids()[prompt.span("s").unwrap().start..]).unwrap();
    assert_eq!(rest.trim_start(), "Lima<end>\n<turn>ASSISTANT\n");
    assert_fails(chat("Today in {s}", "Lima"), "drops or rewrites");
}
