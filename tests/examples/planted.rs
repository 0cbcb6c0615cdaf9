//! A Llama checkpoint whose weights are written out, so that what it knows is known.
//!
//! Its residual stream has three parts: features that a token brings, a copy of them, and a large
//! constant that keeps the norms nearly linear. Block 0 does nothing. Block 1 attends evenly to all
//! earlier tokens, and writes the mean of their features into the copy. The head reads the copy.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_io::{Dtype, TensorWriter, write_atomic, write_json};
use serde_json::{Map, Value, json};

const FEATURES: usize = 15;
const WIDTH: usize = 32;
const CONSTANT: usize = WIDTH - 1;
const UNKNOWN: &str = "<unknown>";

#[derive(Default)]
struct Token {
    /// Features, with their sizes.
    brings: Vec<(usize, f64)>,
    /// The features that make it the likely next token, with their weights.
    follows: Vec<(usize, f64)>,
}

#[derive(Default)]
pub(crate) struct Planted {
    tokens: BTreeMap<String, Token>,
    separators: Vec<String>,
}

impl Planted {
    /// A token is whatever stands between `|`s, with no spaces at its ends, or one of `separators`.
    pub(crate) fn new(separators: &[&str]) -> Self {
        let mut planted = Self::default();
        for token in separators.iter().chain(&[UNKNOWN]) {
            planted.tokens.insert(token.to_string(), Token::default());
        }
        planted.separators = separators.iter().map(|token| token.to_string()).collect();
        planted
    }

    pub(crate) fn brings(&mut self, token: &str, feature: usize, size: f64) {
        self.tokens.entry(token.into()).or_default().brings.push((feature, size));
    }

    pub(crate) fn follows(&mut self, token: &str, feature: usize, weight: f64) {
        self.tokens.entry(token.into()).or_default().follows.push((feature, weight));
    }

    pub(crate) fn save(&self, folder: &Path) {
        let config = json!({
            "model_type": "llama", "vocab_size": self.tokens.len(), "hidden_size": WIDTH,
            "intermediate_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 1,
            "max_position_embeddings": 64, "tie_word_embeddings": false,
        });
        write_json(folder.join("config.json"), &config).unwrap();
        write_json(folder.join("tokenizer.json"), &self.tokenizer()).unwrap();
        write_atomic(folder.join("chat_template.jinja"), "{{ messages[-1].content }}").unwrap();

        let weights = self.weights();
        let shapes = Vec::from_iter(weights.iter().map(|(name, rows)| {
            let shape = if name.contains("norm") { vec![WIDTH] } else { vec![rows.len(), WIDTH] };
            (name.clone(), shape)
        }));
        let path = folder.join("model.safetensors");
        let mut file = TensorWriter::create(path, Dtype::F32, &shapes, &BTreeMap::new()).unwrap();
        for (name, rows) in weights {
            file.append(&name, rows.concat()).unwrap();
        }
        file.finish().unwrap();
    }

    fn tokenizer(&self) -> Value {
        let ids = self.tokens.keys().zip(0..).map(|(token, id)| (token.clone(), json!(id)));
        let vocabulary = Map::from_iter(ids);
        let added = self.separators.iter().map(|token| {
            json!({
                "id": vocabulary[token], "content": token, "single_word": false, "lstrip": false,
                "rstrip": false, "normalized": false, "special": false,
            })
        });
        json!({
            "added_tokens": Vec::from_iter(added),
            "pre_tokenizer": {
                "type": "Split", "pattern": {"Regex": r"\s*\|\s*|^\s+|\s+$"},
                "behavior": "Removed", "invert": false,
            },
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": UNKNOWN},
        })
    }

    fn weights(&self) -> BTreeMap<String, Vec<[f64; WIDTH]>> {
        let row = |entries: &[(usize, f64)], offset: usize| {
            let mut row = [0.0; WIDTH];
            for &(feature, value) in entries {
                assert!(feature < FEATURES);
                row[offset + feature] += value;
            }
            row
        };
        let embedding = self.tokens.values().map(|token| {
            let mut row = row(&token.brings, 0);
            row[CONSTANT] = 5.0;
            row
        });
        let head = self.tokens.values().map(|token| row(&token.follows, FEATURES));
        let ones = vec![[1.0; WIDTH]];
        let zeros = vec![[0.0; WIDTH]; WIDTH];
        let mut weights = BTreeMap::from([
            ("model.embed_tokens.weight".into(), embedding.collect()),
            ("lm_head.weight".into(), head.collect()),
            ("model.norm.weight".into(), ones.clone()),
        ]);
        let name = |layer: usize, part: &str| format!("model.layers.{layer}.{part}.weight");
        for layer in 0..2 {
            for norm in ["input_layernorm", "post_attention_layernorm"] {
                weights.insert(name(layer, norm), ones.clone());
            }
            for projection in ["q", "k", "v", "o"] {
                weights.insert(name(layer, &format!("self_attn.{projection}_proj")), zeros.clone());
            }
            for projection in ["gate", "up", "down"] {
                weights.insert(name(layer, &format!("mlp.{projection}_proj")), zeros.clone());
            }
        }
        for feature in 0..FEATURES {
            weights.get_mut(&name(1, "self_attn.v_proj")).unwrap()[feature][feature] = 1.0;
            weights.get_mut(&name(1, "self_attn.o_proj")).unwrap()[FEATURES + feature][feature] =
                1.0;
        }
        weights
    }
}
