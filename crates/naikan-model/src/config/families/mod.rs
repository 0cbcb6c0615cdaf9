//! A family is a function from its config to an [`Architecture`]. Defaults are those of
//! transformers' config classes, on which official checkpoints rely.

mod gemma;
mod gpt;
mod llama;
mod mixtures;
mod rotary;

use serde_json::Value;

use super::Architecture;
use super::fields::Fields;
use crate::{Error, Result};

type Resolve = fn(Fields<'_>) -> Result<Architecture>;

/// By the config's `model_type`.
const FAMILIES: [(&str, Resolve); 15] = [
    ("gemma", gemma::gemma),
    ("gemma2", gemma::gemma2),
    ("gemma3", gemma::gemma3_multimodal),
    ("gemma3_text", gemma::gemma3),
    ("gpt2", gpt::gpt2),
    ("gpt_neox", gpt::gpt_neox),
    ("llama", llama::llama),
    ("mistral", llama::mistral),
    ("mixtral", mixtures::mixtral),
    ("olmo2", llama::olmo2),
    ("phi3", llama::phi3),
    ("qwen2", llama::qwen2),
    ("qwen3", llama::qwen3),
    ("qwen3_moe", mixtures::qwen3_moe),
    ("smollm3", llama::smollm3),
];

pub(super) fn resolve(config: Fields<'_>) -> Result<Architecture> {
    config.refuse("quantization_config", Value::Null)?;
    let Some(model_type) = config.get::<String>("model_type")? else {
        return Err(Error::Config("it has no `model_type`".into()));
    };
    let Some((_, resolve)) = FAMILIES.iter().find(|(name, _)| *name == model_type) else {
        let supported = FAMILIES.map(|(name, _)| name).join(", ");
        let problem = format!("model type `{model_type}` is not supported; these are: {supported}");
        return Err(Error::Config(problem));
    };
    let mut resolved = resolve(config)?;
    if let Some(dtype) = config.get::<String>("dtype")?.or(config.get("torch_dtype")?) {
        resolved.dtype = dtype.parse()?;
    }
    Ok(resolved)
}
