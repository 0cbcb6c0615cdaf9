//! Prompts from a file, and captures to one.

use naikan_io::TensorReader;
use naikan_model::tch::Tensor;
use naikan_model::{
    At, ChatOptions, Checkpoint, Dump, Edit, Message, Prompt, PromptFile, Result, Site, Vectors,
};

use crate::common::*;

fn read(name: &str, content: &str, chat: bool) -> Result<Vec<Prompt>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    PromptFile::read(folder.path().join(name))?
        .with_chat(chat)
        .encode(&Checkpoint::open(&fixture("llama"))?)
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
        ("a.csv", "prompt\na", "a table"),
        ("a.jsonl", "\"a\"\n{\"prompt\": a}", "at line 2"),
        ("a.jsonl", "\"a\"\n\n{\"question\": \"b\"}", "line 3: give exactly one of"),
        ("a.jsonl", "\"a\"\n\"\"", "line 2: the prompt is empty"),
        ("a.json", "[\"a\", 5]", "item 2: a prompt is a string or an object"),
    ] {
        assert_fails(read(name, content, false), words);
    }
}

#[test]
fn a_dump_holds_what_forward_returns_in_the_prompts_order() {
    let (model, prompts, folder) = (load("llama"), ragged(), tempfile::tempdir().unwrap());
    let path = folder.path().join("dump.safetensors");
    let (site, map) = (Site::HeadOut(1), Site::Pattern(2));
    let run =
        || model.run(&prompts).with_token_budget(12).capture(site, At::Last).capture(site, At::All);
    let expected = run().capture(map, At::Last).forward().unwrap();
    let (last, all) =
        (expected.get_at(site, &At::Last).unwrap(), expected.get_at(site, &At::All).unwrap());

    run().capture(map, At::Last).dump(&Dump::new(&path)).unwrap();
    let mut file = Reference(TensorReader::open(&path).unwrap());
    assert_eq!(file.get("head_out.1@last").size(), [4, 16]);
    assert_close(&file.get("head_out.1@last"), &tensor(last.matrix().unwrap().as_ref()), "last");
    assert_close(
        &file.get("head_out.1@all"),
        &Tensor::cat(&Vec::from_iter(all.tensors()), 0),
        "all",
    );
    assert_eq!(file.ids("index@all")[12..20], [0, 6, 0, 7, 1, 0, 1, 1]);
    let maps = file.get("pattern.2@last");
    assert_eq!(maps.size(), [4, 4, 15]);
    assert_close(
        &maps.get(0),
        &of_prompt(&expected, map, 0).constant_pad_nd([0, 7]),
        "a padded map",
    );

    run().dump(&Dump::new(&path).with_mean(true)).unwrap();
    let means = Reference(TensorReader::open(&path).unwrap()).get("head_out.1@all");
    assert_close(&means, &tensor(all.mean().unwrap().as_ref()), "means");
}

#[test]
fn a_dump_can_steer_and_a_failed_one_leaves_the_old_file() {
    let (model, prompts, folder) = (load("llama"), ragged(), tempfile::tempdir().unwrap());
    let (path, site) = (folder.path().join("dump.safetensors"), Site::ResidPost(2));
    let source = model
        .run(&prompts[..1])
        .capture(site, At::Last)
        .capture(Site::Logits, At::Last)
        .forward()
        .unwrap();
    model.run(&prompts[..1]).capture(site, At::Last).dump(&Dump::new(&path)).unwrap();
    let broken = model.run(&prompts).edit(site, At::Last, Edit::with(|x, _| x.f_div_scalar(0.0)));
    assert_fails(broken.capture(site, At::Last).dump(&Dump::new(&path)), "NaN or infinity");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);

    let (named, vectors) = Vectors::read(&path, None).unwrap().remove(0);
    let steered = model.run(&prompts).edit(named, At::Last, Edit::replace(vectors));
    let steered = steered.capture(Site::Logits, At::Last).forward().unwrap();
    assert_close(
        &of_prompt(&steered, Site::Logits, 3),
        &of_prompt(&source, Site::Logits, 0),
        "steered",
    );
    assert_eq!(Vectors::read(&path, Some(Site::Embed)).unwrap()[0].0, Site::Embed);
}
