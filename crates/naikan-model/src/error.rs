use std::path::PathBuf;

use tch::TchError;

use crate::{At, Dtype, Site};

/// The result of loading or running a model.
pub type Result<T> = std::result::Result<T, Error>;

/// What was asked, what was found, and where. Prompts are counted from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("{path}: {problem}")]
    Checkpoint { path: PathBuf, problem: String },
    #[error("config.json: {0}")]
    Config(String),
    #[error("cannot use {device}: {problem}")]
    Device { device: String, problem: String },
    #[error("`{text}` is not {what}; use {choices}")]
    Parse { text: String, what: &'static str, choices: &'static str },
    #[error("template `{template}`: {problem}")]
    Template { template: String, problem: String },
    #[error("chat template: {0}")]
    Chat(String),
    #[error("tokenizer: {0}")]
    Tokenizer(String),
    #[error("the prompt is empty")]
    EmptyPrompt,
    #[error("span `{name}` {problem}")]
    Span { name: String, problem: String },
    #[error("prompt {prompt} needs {tokens} tokens, and the model's context holds {context}")]
    TooLong { prompt: usize, tokens: usize, context: usize },
    #[error("prompt {prompt} has token id {id}, and the vocabulary has {vocabulary} entries")]
    TokenId { prompt: usize, id: u32, vocabulary: usize },
    #[error("{site}: layer {layer} requested, the model has {layers}, counted from 0")]
    Layer { site: Site, layer: usize, layers: usize },
    #[error("this {family} model has no {site}: {reason}")]
    NoSite { site: Site, family: String, reason: &'static str },
    #[error("position `{at}` in prompt {prompt}: {problem}")]
    Position { at: At, prompt: usize, problem: String },
    #[error("the hook on {site} at `{at}` could not fire: {reason}")]
    CannotFire { site: Site, at: At, reason: String },
    #[error("the edit on {site}: {problem}")]
    Edit { site: Site, problem: String },
    #[error("{0}")]
    Request(String),
    #[error("{site} holds NaN or infinity for prompt {prompt}; {}", advice(*dtype))]
    NotFinite { site: Site, prompt: usize, dtype: Dtype },
    #[error("the loss or its gradient is not finite at step {step}; try a lower learning rate{}", checkpoint.as_ref().map_or(String::new(), |path| format!(". The last good checkpoint is {}", path.display())))]
    Diverged { step: usize, checkpoint: Option<PathBuf> },
    #[error("out of memory; try a smaller dtype, more devices or shorter prompts ({0})")]
    OutOfMemory(String),
    #[error("libtorch: {0}")]
    Torch(String),
    #[error(transparent)]
    Io(#[from] naikan_io::Error),
    #[error(transparent)]
    Linalg(#[from] naikan_linalg::Error),
}

fn advice(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::F16 => "f16 overflows above 65504, so use bf16 or f32",
        _ => "check the edits and the checkpoint's weights",
    }
}

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        let message = match error {
            TchError::Torch(message) => message,
            other => other.to_string(),
        };
        // The lines after the first are a C++ backtrace.
        let message = message.lines().next().unwrap_or_default().to_owned();
        // libtorch reports a failed allocation only in words.
        let signs = ["out of memory", "can't allocate memory", "CUBLAS_STATUS_ALLOC_FAILED"];
        if signs.iter().any(|sign| message.contains(sign)) {
            Self::OutOfMemory(message)
        } else {
            Self::Torch(message)
        }
    }
}

/// Our kernel stands in for libtorch's, and is given only shapes that fit.
impl From<naikan_kernel::Error> for Error {
    fn from(error: naikan_kernel::Error) -> Self {
        Self::Torch(format!("naikan-kernel refused its arguments: {error}"))
    }
}

impl Error {
    pub(crate) fn request(message: impl Into<String>) -> Self {
        Self::Request(message.into())
    }
}
