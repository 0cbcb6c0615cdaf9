//! From a folder or the hub to a decoder.

mod assemble;
mod source;
mod weights;

use std::fmt;
use std::sync::Arc;

pub(crate) use assemble::assemble;
use naikan_io::{Hub, read_json, read_text, sha256, sha256_file};
use serde_json::Value;
use source::Source;
pub(crate) use weights::Weights;

use crate::{Architecture, Model, Placement, Result, Tokenizer};

/// Every file but the weights that decides what a model computes.
const SMALL_FILES: [&str; 7] = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
];

/// A model's description and tokenizer, without its weights. Opening one is quick, so prompts
/// and settings can be checked before gigabytes are fetched.
pub struct Checkpoint {
    source: Source,
    architecture: Architecture,
    tokenizer: Option<Arc<Tokenizer>>,
    end_tokens: Vec<u32>,
}

impl Checkpoint {
    /// Opens a folder, or else a hub id such as `openai-community/gpt2`, to which `@` and a branch,
    /// tag or commit may be added. The hub is set up by [`Hub::from_env`].
    pub fn open(name: &str) -> Result<Self> {
        Self::open_with(name, &Hub::from_env())
    }

    /// Like [`open`](Self::open) with a given hub.
    pub fn open_with(name: &str, hub: &Hub) -> Result<Self> {
        let source = Source::new(name, hub)?;
        let config: Value = read_json(source.required("config.json")?)?;
        let architecture = Architecture::from_value(&config)?;
        let json = |file| -> Result<Value> {
            Ok(source.optional(file)?.map(read_json).transpose()?.unwrap_or_default())
        };
        let tokenizer = (source.optional("tokenizer.json")?)
            .map(|path| -> Result<_> {
                let mut settings =
                    json("special_tokens_map.json")?.as_object().cloned().unwrap_or_default();
                settings.extend(
                    json("tokenizer_config.json")?.as_object().cloned().unwrap_or_default(),
                );
                if let Some(template) = source.optional("chat_template.jinja")? {
                    settings.insert("chat_template".into(), read_text(template)?.into());
                } else if !settings.contains_key("chat_template") {
                    settings.insert(
                        "chat_template".into(),
                        json("chat_template.json")?["chat_template"].clone(),
                    );
                }
                Tokenizer::new(&path, &settings).map(Arc::new)
            })
            .transpose()?;

        let generation = json("generation_config.json")?;
        let mut end_tokens: Vec<u32> = [&config, &config["text_config"], &generation]
            .into_iter()
            .map(|file| &file["eos_token_id"])
            .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice))
            .filter_map(|id| id.as_u64()?.try_into().ok())
            .chain(tokenizer.as_ref().and_then(|tokenizer| tokenizer.end_token()))
            .collect();
        end_tokens.sort_unstable();
        end_tokens.dedup();
        Ok(Self { source, architecture, tokenizer, end_tokens })
    }

    /// Its sizes.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// Its tokenizer; an error if it has no `tokenizer.json`.
    pub fn tokenizer(&self) -> Result<&Tokenizer> {
        Tokenizer::require(self.tokenizer.as_deref())
    }

    /// The tokens that end a reply; see [`Model::end_tokens`].
    pub fn end_tokens(&self) -> &[u32] {
        &self.end_tokens
    }

    /// What identifies its content: the hub's commit, or for a folder a SHA-256 over its files,
    /// which reads all the weights.
    pub fn revision(&self) -> Result<String> {
        if let Some(commit) = self.source.commit() {
            return Ok(commit.into());
        }
        let mut files = Weights::files(&self.source)?.paths();
        for name in SMALL_FILES {
            files.extend(self.source.optional(name)?);
        }
        let hashes = files.iter().map(sha256_file).collect::<naikan_io::Result<String>>()?;
        Ok(format!("sha256:{}", sha256(hashes)))
    }

    /// Fetches the weights if need be, and puts them on their devices.
    pub fn load(&self, placement: &Placement) -> Result<Model> {
        let weights = || Weights::files(&self.source);
        let (tokenizer, end_tokens) = (self.tokenizer.clone(), self.end_tokens.clone());
        Model::new(&self.architecture, placement, weights, tokenizer, end_tokens)
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Checkpoint({})", self.source.name().display())
    }
}
