//! Checkpoints in other forms, against transformers (see ../fixtures/make_folders.py).

use std::path::Path;

use naikan_model::tch::Tensor;
use naikan_model::{At, Decode, Prompt, Site};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::*;

#[derive(Deserialize)]
struct ChangedConfig {
    family: String,
    changes: Value,
    /// The first few logits of the last token.
    first_logits: Vec<f64>,
}

#[test]
fn a_changed_config_gives_the_logits_of_transformers() {
    let cases: Vec<ChangedConfig> = naikan_io::read_json(fixture("folders/configs.json")).unwrap();
    assert_eq!(cases.len(), 20);
    for ChangedConfig { family, changes, first_logits } in cases {
        let model = Copy::of(&family).set("config.json", changes.clone()).load().unwrap();
        let found = reference_logits(&model, &family).get(-1).narrow(0, 0, 24);
        assert_close(&found, &Tensor::from_slice(&first_logits), format!("{family} {changes}"));
    }
}

#[derive(Deserialize)]
struct Crossing {
    changes: Value,
    prompt: Vec<u32>,
    reply: Vec<u32>,
    log_probs_of_the_whole: Vec<f64>,
    log_probs_of_the_first_three: Vec<f64>,
}

#[test]
fn longrope_changes_its_factors_when_a_reply_or_a_candidate_makes_the_sequence_long() {
    let expected: Crossing = naikan_io::read_json(fixture("folders/longrope.json")).unwrap();
    let model = Copy::of("phi3").set("config.json", expected.changes).load().unwrap();
    // The second prompt becomes long at another step.
    let prompts = [&expected.prompt[..], &expected.prompt[..12]];
    let prompts = prompts.map(|ids| Prompt::from_ids(ids).unwrap());

    let generation = model.run(&prompts).generate(&Decode::greedy(9)).unwrap();
    assert_eq!(generation.replies[0].ids(), expected.reply);
    let alone = model.run(&prompts[1..]).generate(&Decode::greedy(9)).unwrap();
    assert_eq!(generation.replies[1].ids(), alone.replies[0].ids());

    let candidates = vec![expected.reply.clone(), expected.reply[..3].to_vec()];
    let scores = model.run(&prompts).score_ids(&[candidates.clone(), candidates]).unwrap();
    let log_probs = [expected.log_probs_of_the_whole, expected.log_probs_of_the_first_three];
    for (score, log_probs) in scores[0].iter().zip(log_probs) {
        let found = Tensor::from_slice(score.log_probs());
        assert_close(&found, &Tensor::from_slice(&log_probs), "a candidate");
    }
}

fn with_weights_of(family: &str, folder: &str) -> Copy {
    Copy::of(family).without("model.safetensors").with_files_of(&format!("folders/{folder}"))
}

#[test]
fn weights_load_from_pickles_and_from_fused_experts() {
    for (family, folder) in
        [("llama", "bin"), ("qwen2", "old_sharded_bin"), ("mixtral", "fused_experts")]
    {
        assert_same_model(with_weights_of(family, folder), family);
    }
}

#[test]
fn code_in_a_pickle_is_never_run() {
    assert_fails(with_weights_of("llama", "trap").load(), "is missing");
    assert!(!Path::new("pickle-was-run").exists());
    // Safetensors come first, so the pickle beside them is not even opened.
    assert_same_model(Copy::of("llama").with_files_of("folders/trap"), "llama");
}

#[test]
fn a_cut_off_pickle_is_an_error() {
    for (family, folder, file) in
        [("llama", "bin", "pytorch_model.bin"), ("qwen2", "old_sharded_bin", "pytorch_model-2.bin")]
    {
        let copy = with_weights_of(family, folder);
        let path = copy.path().join(file);
        let whole = std::fs::read(&path).unwrap();
        for length in [0, 40, whole.len() / 2, whole.len() - 30] {
            std::fs::write(&path, &whole[..length]).unwrap();
            assert_fails(copy.load(), file);
        }
    }
}

#[test]
fn a_checkpoint_with_no_head_gives_activations_and_refuses_logits() {
    // `AutoModel` saves the decoder without the prefix that a whole model has.
    let copy = Copy::of("llama").set("config.json", json!({"tie_word_embeddings": false}));
    let copy = copy.weights(|tensors| {
        for (name, _) in tensors {
            *name = name.trim_start_matches("model.").into();
        }
    });
    let model = copy.load().unwrap();
    let mut reference = Reference::of("llama");
    let prompts = [reference.prompt()];
    let captures = model.run(&prompts).capture(Site::FinalNorm, At::All).forward().unwrap();
    assert_close(
        &of_prompt(&captures, Site::FinalNorm, 0),
        &reference.get("final_norm"),
        "no head",
    );

    let words = "no output head";
    assert_fails(model.run(&prompts).capture(Site::Logits, At::Last).forward(), words);
    assert_fails(model.run(&prompts).generate(&Decode::greedy(2)), words);
    assert_fails(model.run(&prompts).score_ids(&[vec![vec![5]]]), words);
}

#[test]
fn the_settings_digest_shows_a_file_that_the_revision_leaves_out() {
    let plain = Copy::of("llama");
    let extended = Copy::of("llama").set("added_tokens.json", json!({"<NEW>": 290}));
    let [plain, extended] = [&plain, &extended].map(|copy| copy.open().unwrap());
    assert_eq!(plain.revision().unwrap(), extended.revision().unwrap());
    assert_ne!(plain.settings_digest(), extended.settings_digest());
}
