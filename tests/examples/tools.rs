//! `capture`, `generate` and `jacobian`.

use naikan_io::TensorReader;
use naikan_model::{At, Decode, Edit, Model, Placement, Site};
use serde_json::{Value, json};

use crate::common::*;

fn model() -> Model {
    Model::load(TINY, &Placement::default()).unwrap()
}

fn largest_difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn capture_writes_a_row_for_each_prompt_and_generate_steers_with_them() {
    let (desk, model, site) = (Desk::new(), model(), Site::ResidPost(1));
    desk.write("prompts.txt", "Lima\nOsaka is part of\n");
    let (out, _) = desk.run("capture --model TINY --prompts prompts.txt --sites resid_post,logits --out all.safetensors");
    assert_eq!(out.lines().collect::<Vec<_>>()[2..], ["resid_post.2 [2, 16]", "logits [2, 320]"]);

    let prompts = ["Lima", "Osaka is part of"].map(|text| model.prompt(text, &[]).unwrap());
    let states = model
        .run(&prompts)
        .capture(site, At::Last)
        .forward()
        .unwrap()
        .get(site)
        .unwrap()
        .matrix()
        .unwrap();
    let written =
        TensorReader::open(desk.path("all.safetensors")).unwrap().read("resid_post.1").unwrap();
    assert!(
        largest_difference(&written.values()[..16], &Vec::from_iter(states.row(0).iter().copied()))
            < 1e-4
    );

    let generate = |flags: &str| -> Vec<Value> {
        let (out, _) = desk
            .run(&format!("generate --model TINY --prompts prompts.txt --max-tokens 8 {flags}"));
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let steered = generate("--steer all.safetensors --site resid_post.1 --strength -3");
    let expected = model
        .run(&prompts)
        .edit(site, At::All, Edit::add(&states, -3.0))
        .generate(&Decode::greedy(8))
        .unwrap();
    assert_eq!(
        (&steered[1]["prompt"], &steered[1]["ids"]),
        (&json!("Osaka is part of"), &json!(expected.replies[1].ids()))
    );
    assert_ne!(steered, generate(""));
}

#[test]
fn both_jacobian_paths_write_the_same_file() {
    let desk = Desk::new();
    let [tuned, autograd] = ["", "--autograd"].map(|path| {
        let (out, _) = desk.run(&format!("jacobian --model TINY --subject Osaka --object Japan --layers 0:2 --out j --json {path}"));
        assert!(serde_json::from_str::<Value>(&out).unwrap()["seconds"].is_f64());
        TensorReader::open(desk.path("j")).unwrap().read("weight").unwrap()
    });
    assert!(tuned.values().iter().any(|value| value.abs() > 1e-3));
    assert!(largest_difference(tuned.values(), autograd.values()) < 1e-5);
}

#[test]
fn a_mixture_of_experts_takes_its_jacobian_by_autograd_and_says_so() {
    let desk = Desk::new();
    let fixtures = std::path::Path::new(TINY).parent().unwrap();
    for file in ["mixtral/config.json", "mixtral/model.safetensors", "llama/tokenizer.json"] {
        let name = file.split_once('/').unwrap().1;
        std::fs::copy(fixtures.join(file), desk.path(name)).unwrap();
    }
    let (_, err) =
        desk.run("jacobian --model . --subject Osaka --object Japan --layers 0:2 --out j");
    assert!(err.contains("Jacobians are taken by autograd"), "{err}");
}

#[test]
fn bad_input_gives_one_line_and_no_file() {
    let desk = Desk::new();
    desk.write("p.txt", "Lima");
    desk.write("long.txt", "Lima ".repeat(400));
    for (flags, words) in [
        ("--prompts p.txt --sites resid_post.3", "layer 3 requested, the model has 3"),
        ("--prompts p.txt --sites resid", "`resid` is not a site"),
        ("--prompts p.txt --sites embed --positions last:city", "no such span"),
        ("--prompts p.txt --sites embed --device cuda:99", "cannot use cuda:99"),
        ("--prompts long.txt --sites embed", "context holds 384"),
        ("--prompts absent.txt --sites embed", "cannot read absent.txt"),
    ] {
        desk.fails(&format!("capture --model TINY --out out {flags}"), words);
    }
    assert!(!desk.path("out").exists());
    desk.fails("capture --model TINY --prompts p.txt --sites embed --out p.txt", "it is an input");
    desk.fails("generate --model TINY --prompts p.txt --top-k 5", "set a temperature");
    desk.fails("generate --model TINY --prompts p.txt --steer long.txt", "not a safetensors file");
    desk.fails("generate --model ./absent --prompts p.txt", "no such folder");
}
