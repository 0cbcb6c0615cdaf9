//! Llama, and the families that differ from it in a few settings.

use super::rotary::{Defaults, rotary, set_one_window, set_windows, switched_window, window};
use crate::config::fields::Fields;
use crate::config::{Architecture, Biases, Names};
use crate::{Error, Result};

pub(super) const LLAMA: Defaults = Defaults {
    family: "llama",
    vocabulary: 32_000,
    width: 4096,
    mlp_width: 11_008,
    layers: 32,
    heads: 32,
    kv_heads: None,
    head_dim: None,
    context: 2048,
    norm_eps: 1e-6,
    theta: 1e4,
    rotated_share: None,
    original_context: None,
    tied_head: false,
};
pub(super) const MISTRAL: Defaults =
    Defaults { family: "mistral", mlp_width: 14_336, kv_heads: Some(8), context: 131_072, ..LLAMA };
pub(super) const QWEN2: Defaults = Defaults {
    family: "qwen2",
    vocabulary: 151_936,
    mlp_width: 22_016,
    kv_heads: Some(32),
    context: 32_768,
    ..LLAMA
};
const QWEN3: Defaults = Defaults { family: "qwen3", head_dim: Some(128), ..QWEN2 };
const SMOLLM3: Defaults = Defaults {
    family: "smollm3",
    vocabulary: 128_256,
    width: 2048,
    layers: 36,
    heads: 16,
    kv_heads: Some(4),
    context: 32_768,
    theta: 2e6,
    tied_head: true,
    ..LLAMA
};
const PHI3: Defaults = Defaults {
    family: "phi3",
    vocabulary: 32_064,
    width: 3072,
    mlp_width: 8192,
    context: 4096,
    norm_eps: 1e-5,
    rotated_share: Some(1.0),
    original_context: Some(4096),
    ..LLAMA
};
const OLMO2: Defaults = Defaults { family: "olmo2", vocabulary: 50_304, norm_eps: 1e-5, ..LLAMA };

pub(super) fn llama(config: Fields<'_>) -> Result<Architecture> {
    rotary(config, &LLAMA)
}

pub(super) fn mistral(config: Fields<'_>) -> Result<Architecture> {
    let mut resolved = rotary(config, &MISTRAL)?;
    let window = window(config, Some(4096))?;
    set_windows(&mut resolved, config, window, |_| window.is_some())?;
    Ok(resolved)
}

fn qwen(config: Fields<'_>, defaults: &Defaults) -> Result<Architecture> {
    let mut resolved = rotary(config, defaults)?;
    let window = switched_window(config, Some(4096))?;
    let first: usize = config.get("max_window_layers")?.unwrap_or(28);
    set_windows(&mut resolved, config, window, |layer| window.is_some() && layer >= first)?;
    Ok(resolved)
}

pub(super) fn qwen2(config: Fields<'_>) -> Result<Architecture> {
    let biases = Biases { qkv: true, attention_out: false, mlp: false };
    Ok(Architecture { biases, ..qwen(config, &QWEN2)? })
}

pub(super) fn qwen3(config: Fields<'_>) -> Result<Architecture> {
    Ok(Architecture { names: Names::QWEN3, ..qwen(config, &QWEN3)? })
}

/// Some blocks have no rope. If there is a window, it is theirs.
pub(super) fn smollm3(config: Fields<'_>) -> Result<Architecture> {
    let mut resolved = rotary(config, &SMOLLM3)?;
    let layers = resolved.layers();
    // Against its name, this list has a 1 for each block that does have rope.
    let has_rope: Vec<bool> = match config.get::<Vec<u8>>("no_rope_layers")? {
        Some(listed) => listed.iter().map(|&entry| entry != 0).collect(),
        None => {
            let interval = config.size("no_rope_layer_interval", 4)?;
            (1..=layers).map(|number| number % interval != 0).collect()
        }
    };
    if has_rope.len() < layers {
        return Err(Error::Config("`no_rope_layers` does not have an entry for each layer".into()));
    }
    for (block, has_rope) in resolved.blocks.iter_mut().zip(&has_rope) {
        if !has_rope {
            block.rope = None;
        }
    }
    let window = window(config, None)?;
    let uses_window = switched_window(config, None)?.is_some();
    set_windows(&mut resolved, config, window, |layer| uses_window && !has_rope[layer])?;
    Ok(resolved)
}

pub(super) fn phi3(config: Fields<'_>) -> Result<Architecture> {
    let mut resolved = rotary(config, &PHI3)?;
    set_one_window(&mut resolved, config, window(config, None)?)?;
    Ok(Architecture { names: Names::PHI3, biases: Biases::NONE, ..resolved })
}

pub(super) fn olmo2(config: Fields<'_>) -> Result<Architecture> {
    let resolved = rotary(config, &OLMO2)?;
    let biases = Biases { mlp: false, ..resolved.biases };
    Ok(Architecture { names: Names::OLMO2, biases, ..resolved })
}
