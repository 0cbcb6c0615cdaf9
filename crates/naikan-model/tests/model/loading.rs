//! Configs and weights as they are found in the wild.

use std::fs;

use naikan_model::{Architecture, Checkpoint, Dtype, Model};
use serde_json::{Value, json};

use crate::common::*;

#[test]
fn a_config_means_the_same_as_transformers_4_and_5_write_it() {
    let llama3 = json!({"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 16});
    let with = |key: &str| {
        let mut scaling = llama3.clone();
        scaling[key] = "llama3".into();
        json!({"rope_parameters": null, "rope_theta": 500.0, "rope_scaling": scaling})
    };
    let gemma3 = |key: &str| {
        let mut config = json!({
            "rope_parameters": null, "layer_types": null, "sliding_window_pattern": null, "_sliding_window_pattern": null,
            "rope_theta": 1000.0, "rope_local_base_freq": 50.0, "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        });
        config[key] = 3.into();
        config
    };
    for (family, changes) in [
        (
            "llama",
            json!({"rope_theta": null, "rope_parameters": {"rope_type": "default", "rope_theta": 100.0}}),
        ),
        ("llama3", with("type")),
        ("llama3", with("rope_type")),
        ("gemma3", gemma3("sliding_window_pattern")),
        ("gemma3", gemma3("_sliding_window_pattern")),
        ("gemma3", json!({"sliding_window_pattern": null, "_sliding_window_pattern": null})),
    ] {
        assert_same_model(Copy::of(family).set("config.json", changes), family);
    }
}

#[test]
fn gemma_3s_official_config_leaves_out_its_defaults() {
    let sparse = json!({
        "model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34,
        "sliding_window": 1024, "rope_scaling": {"factor": 8.0, "rope_type": "linear"},
    });
    let mut full = sparse.clone();
    let defaults = json!({
        "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "rope_theta": 1e6, "rope_local_base_freq": 1e4,
        "sliding_window_pattern": 6, "query_pre_attn_scalar": 256, "tie_word_embeddings": true, "vocab_size": 262_208,
    });
    full.as_object_mut().unwrap().extend(defaults.as_object().unwrap().clone());
    let sparse = Architecture::from_json(
        &json!({"model_type": "gemma3", "text_config": sparse}).to_string(),
    );
    assert_eq!(sparse.unwrap(), Architecture::from_json(&full.to_string()).unwrap());
}

#[test]
fn a_setting_that_changes_the_maths_is_named() {
    let refused = |changes: Value, words| {
        assert_fails(Copy::of("llama").set("config.json", changes).load(), words)
    };
    refused(json!({"model_type": "mamba"}), "model type `mamba`");
    refused(json!({"rope_scaling": {"rope_type": "mrope", "factor": 4.0}}), "rope type `mrope`");
    refused(json!({"rope_scaling": {"type": "linear"}}), "the rope lacks `factor`");
    refused(json!({"partial_rotary_factor": 0.5}), "`partial_rotary_factor` = 0.5");
    refused(json!({"quantization_config": {"bits": 4}}), "`quantization_config`");
    refused(json!({"hidden_act": "xielu"}), "`hidden_act` = `xielu`");
    refused(json!({"num_attention_heads": 0}), "`num_attention_heads` cannot be 0");
    refused(json!({"num_key_value_heads": 3}), "cannot share");
    refused(json!({"hidden_size": "16"}), "`hidden_size`");
    refused(
        json!({"intermediate_size": 25}),
        "gate_proj.weight` is [24, 16], and the config implies [25, 16]",
    );
    refused(
        json!({"num_hidden_layers": 2}),
        "`model.layers.2.input_layernorm.weight`, for which its config has no place",
    );
    let of_family = |family, changes| Copy::of(family).set("config.json", changes).load();
    assert_fails(of_family("gpt2", json!({"is_causal": false})), "`is_causal`");
    assert_fails(of_family("gpt_neox", json!({"head_dim": 16})), "`head_dim`");
    refused(json!({"num_hidden_layers": 4}), "layers.3.self_attn.q_proj.weight` is missing");
}

#[test]
fn the_decoder_is_found_under_either_multimodal_prefix() {
    for root in ["language_model.model.", "model.language_model."] {
        let copy = Copy::of("gemma3_multimodal").weights(|tensors| {
            assert!(tensors.iter().any(|(name, _)| name.contains("vision_tower")));
            for (name, _) in tensors {
                if let Some((_, rest)) = name.split_once("language_model.") {
                    *name = format!("{root}{}", rest.trim_start_matches("model."));
                }
            }
        });
        assert_same_model(copy, "gemma3_multimodal");
    }
}

#[test]
fn the_head_follows_the_flag_and_the_file_together() {
    let with_head = |factor: f64| {
        Copy::of("llama").weights(|tensors| {
            let embedding =
                &tensors.iter().find(|(name, _)| name.contains("embed_tokens")).unwrap().1;
            tensors.push(("lm_head.weight".into(), embedding * factor));
        })
    };
    let untied = |copy: Copy| copy.set("config.json", json!({"tie_word_embeddings": false}));
    assert_same_model(with_head(1.0), "llama");
    let expected = Reference::of("llama").get("logits_with_own_head");
    for copy in [with_head(2.0), untied(with_head(2.0))] {
        assert_close(
            &reference_logits(&copy.load().unwrap(), "llama").get(23),
            &expected,
            "the stored head",
        );
    }
}

#[test]
fn shards_come_from_the_index_and_must_be_whole() {
    let copy = Copy::of("llama3");
    let names = fs::read_dir(copy.path())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let name = names.filter(|name| name.starts_with("model-00002")).min().unwrap();
    let (shard, bytes) = (copy.path().join(&name), fs::read(copy.path().join(&name)).unwrap());
    fs::write(&shard, &bytes[..bytes.len() - 10]).unwrap();
    assert_fails(copy.load(), &format!("{name}: truncated"));
    fs::remove_file(&shard).unwrap();
    assert_fails(copy.load(), &format!("{name} is missing"));

    fs::write(&shard, bytes).unwrap();
    fs::copy(fixture("mistral/model.safetensors"), copy.path().join("model-stray.safetensors"))
        .unwrap();
    assert_same_model(copy, "llama3");
}

#[test]
fn a_folders_revision_follows_its_content() {
    let revision = |copy: Copy| copy.open().unwrap().revision().unwrap();
    let original = revision(Copy::of("llama"));
    assert_eq!(revision(Copy::of("llama")), original);
    assert_ne!(
        revision(Copy::of("llama").set("config.json", json!({"rope_theta": 5.0}))),
        original
    );
    assert_ne!(revision(Copy::of("llama").weights(|tensors| tensors[0].1 *= 2.0)), original);
    assert_fails(Checkpoint::open("./nowhere"), "no such folder");
    assert_fails(Checkpoint::open("tests"), "config.json is missing");
}

#[test]
fn a_random_model_has_the_shape_asked_for() {
    let architecture = Checkpoint::open(&fixture("gpt2")).unwrap().architecture().clone();
    let logits =
        reference_logits(&Model::random(&architecture, &placement(Dtype::F32)).unwrap(), "gpt2");
    assert_eq!(logits.size(), [24, 320]);
    assert!(logits.std(true).double_value(&[]) > 0.1);
}
