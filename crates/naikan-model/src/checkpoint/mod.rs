//! From a folder or the hub to a decoder.

mod assemble;
mod base;
mod mapping;
mod small_files;
mod source;
mod tensor_file;
mod tokenizer;
mod weights;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use assemble::assemble;
pub(crate) use mapping::Mapping;
use naikan_io::{Hub, read_json, sha256, sha256_file};
use serde_json::Value;
use small_files::SmallFiles;
use source::Source;
pub(crate) use tensor_file::TensorFile;
pub(crate) use weights::Weights;

use crate::tune::{ADAPTER_CONFIG, ADAPTER_WEIGHTS};
use crate::{Adapter, Architecture, Error, Model, Placement, Prompt, Result, Text, Tokenizer};

/// The files besides the weights that a folder's revision covers. Trained adapters are stored
/// under the revision, so this list never changes.
const FILES_IN_REVISION: [&str; 7] = [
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
    /// What was opened.
    source: Source,
    has_adapter: bool,
    /// Where the config and the weights are, if `source` holds an adapter without them.
    base: Option<Source>,
    /// The config's `transformers_weights`.
    weights_file: Option<String>,
    architecture: Architecture,
    tokenizer: Option<Arc<Tokenizer>>,
    end_tokens: Vec<u32>,
    settings_digest: String,
}

impl Checkpoint {
    /// Opens a folder, or else a hub id such as `openai-community/gpt2`, to which `@` and a branch,
    /// tag or commit may be added. The hub is set up by [`Hub::from_env`].
    ///
    /// A LoRA adapter that PEFT saved there is part of the model. If its base model does not lie
    /// beside it, that is opened too.
    pub fn open(name: &str) -> Result<Self> {
        Self::open_with(name, &Hub::from_env())
    }

    /// Like [`open`](Self::open) with a given hub.
    pub fn open_with(name: &str, hub: &Hub) -> Result<Self> {
        let source = Source::new(name, hub)?;
        let mut own_files = SmallFiles::new(&source);
        let adapter_config = own_files.path(ADAPTER_CONFIG)?;
        let base = match &adapter_config {
            Some(config) => base::base_of(&source, config, hub)?,
            None => None,
        };

        let mut model_files = SmallFiles::new(base.as_ref().unwrap_or(&source));
        let config: Value = read_json(model_files.source.required("config.json")?)?;
        let architecture = Architecture::from_value(&config)?;
        let generation = Value::Object(model_files.object("generation_config.json")?);
        let mut tokenizer = tokenizer::read(&mut own_files, &config, None)?;
        if tokenizer.is_none() && base.is_some() {
            let own_template = tokenizer::lone_template(&mut own_files)?;
            tokenizer = tokenizer::read(&mut model_files, &config, own_template)?;
        }

        let end_tokens = end_tokens(&config, &generation, tokenizer.as_ref());
        let settings_digest = sha256(own_files.digest() + &model_files.digest());
        Ok(Self {
            source,
            has_adapter: adapter_config.is_some(),
            base,
            weights_file: config["transformers_weights"].as_str().map(String::from),
            architecture,
            tokenizer: tokenizer.map(Arc::new),
            end_tokens,
            settings_digest,
        })
    }

    /// Its sizes.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// Its tokenizer; an error if it has none.
    pub fn tokenizer(&self) -> Result<&Tokenizer> {
        Tokenizer::require(self.tokenizer.as_deref())
    }

    /// [`Tokenizer::encode`], or an error if the text is longer than the context. A very long text
    /// is refused as soon as its beginning fills the context.
    pub fn encode_within_context(&self, text: Text) -> Result<Prompt> {
        let context = self.architecture.context();
        if self.tokenizer()?.surely_exceeds(text.as_str(), context)? {
            let bytes = text.as_str().len();
            return Err(Error::Request(format!(
                "it is {bytes} bytes long, and the model's context holds {context} tokens"
            )));
        }
        let prompt = self.tokenizer()?.encode(text)?;
        self.check_room(prompt.ids().len())?;
        Ok(prompt)
    }

    /// An error if this many tokens do not fit the context.
    pub(crate) fn check_room(&self, tokens: usize) -> Result<()> {
        let context = self.architecture.context();
        if tokens > context {
            return Err(Error::Request(format!(
                "it needs {tokens} tokens, and the model's context holds {context}"
            )));
        }
        Ok(())
    }

    /// The tokens that end a reply; see [`Model::end_tokens`].
    pub fn end_tokens(&self) -> &[u32] {
        &self.end_tokens
    }

    /// What identifies its content: the hub's commit, or for a folder a SHA-256 over its files,
    /// which reads all the weights. With an adapter it is a SHA-256 over that and the adapter.
    pub fn revision(&self) -> Result<String> {
        let model_revision = self.model_revision()?;
        if !self.has_adapter {
            return Ok(model_revision);
        }
        Ok(format!("sha256:{}", sha256(model_revision + &self.adapter()?.digest())))
    }

    /// A SHA-256 over the tokenizer's files and the other optional ones, as they were found.
    /// Offline, a file that is not in the cache counts as absent, and the revision cannot show
    /// that. Whoever stores what a model computed should make both part of the key.
    pub fn settings_digest(&self) -> &str {
        &self.settings_digest
    }

    /// Fetches the weights if need be and checks their headers, so that [`load`](Self::load) needs no
    /// network. It loads none of them.
    pub fn download(&self) -> Result<()> {
        if self.has_adapter {
            self.adapter()?;
        }
        self.weights().map(drop)
    }

    /// Fetches the weights if need be, and puts them on their devices.
    pub fn load(&self, placement: &Placement) -> Result<Model> {
        let adapter = if self.has_adapter { Some(self.adapter()?) } else { None };
        let tokenizer = self.tokenizer.clone();
        let end_tokens = self.end_tokens.clone();
        let weights = || self.weights();
        let mut model = Model::new(&self.architecture, placement, weights, tokenizer, end_tokens)?;
        if let Some(adapter) = adapter {
            model.build_in(&adapter)?;
        }
        Ok(model)
    }

    fn model_source(&self) -> &Source {
        self.base.as_ref().unwrap_or(&self.source)
    }

    fn weights(&self) -> Result<Weights> {
        Weights::files(self.model_source(), self.weights_file.as_deref())
    }

    fn adapter(&self) -> Result<Adapter> {
        let config = self.source.required(ADAPTER_CONFIG)?;
        Adapter::read(&config, || self.source.first_of(&ADAPTER_WEIGHTS))
    }

    fn model_revision(&self) -> Result<String> {
        let source = self.model_source();
        if let Some(commit) = source.commit() {
            return Ok(commit.into());
        }
        let mut files: Vec<PathBuf> = self.weights()?.paths();
        for name in FILES_IN_REVISION {
            files.extend(source.optional(name)?);
        }
        let hashes = files.iter().map(sha256_file).collect::<naikan_io::Result<String>>()?;
        Ok(format!("sha256:{}", sha256(hashes)))
    }
}

fn end_tokens(config: &Value, generation: &Value, tokenizer: Option<&Tokenizer>) -> Vec<u32> {
    let mut tokens: Vec<u32> = [config, &config["text_config"], generation]
        .into_iter()
        .map(|file| &file["eos_token_id"])
        .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice))
        .filter_map(|id| id.as_u64()?.try_into().ok())
        .chain(tokenizer.and_then(Tokenizer::end_token))
        .collect();
    tokens.sort_unstable();
    tokens.dedup();
    tokens
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Checkpoint({})", self.source.name().display())
    }
}
