//! The three generations of Gemma.

use serde_json::Value;

use super::llama::LLAMA;
use super::rotary::{Defaults, rope_setting, rotary, set_windows, window};
use crate::config::fields::Fields;
use crate::config::rope::{Rope, RopeSetting};
use crate::config::{Activation, Architecture, Names, NormKind};
use crate::{Error, Result};

const GEMMA: Defaults = Defaults {
    family: "gemma",
    vocabulary: 256_000,
    width: 3072,
    mlp_width: 24_576,
    layers: 28,
    heads: 16,
    kv_heads: Some(16),
    head_dim: Some(256),
    context: 8192,
    tied_head: true,
    ..LLAMA
};
const GEMMA2: Defaults = Defaults {
    family: "gemma2",
    width: 2304,
    mlp_width: 9216,
    layers: 26,
    heads: 8,
    kv_heads: Some(4),
    ..GEMMA
};
const GEMMA3: Defaults =
    Defaults { family: "gemma3", vocabulary: 262_208, context: 131_072, theta: 1e6, ..GEMMA2 };

/// What all generations share.
fn any_gemma(config: Fields<'_>, defaults: &Defaults) -> Result<Architecture> {
    let resolved = rotary(config, defaults)?;
    let embedding_scale = Some((resolved.width as f64).sqrt());
    Ok(Architecture { norm: NormKind::RmsAroundOne, embedding_scale, ..resolved })
}

pub(super) fn gemma(config: Fields<'_>) -> Result<Architecture> {
    // The official configs say `gelu`, and the models were trained with its tanh approximation.
    let activation = match config.activation("hidden_act", Activation::GeluTanh)? {
        Activation::Gelu => Activation::GeluTanh,
        other => other,
    };
    Ok(Architecture { activation, ..any_gemma(config, &GEMMA)? })
}

/// Every `period`-th block sees everything, and the others a window.
fn alternating(config: Fields<'_>, defaults: &Defaults, period: usize) -> Result<Architecture> {
    let mut resolved = any_gemma(config, defaults)?;
    let window = window(config, Some(4096))?;
    set_windows(&mut resolved, config, window, |layer| (layer + 1) % period != 0)?;
    let scale = config.positive("query_pre_attn_scalar")?.unwrap_or(256.0).powf(-0.5);
    for block in &mut resolved.blocks {
        block.score_scale = scale;
    }
    let activation = config.activation("hidden_activation", Activation::GeluTanh)?;
    Ok(Architecture { activation, ..resolved })
}

pub(super) fn gemma2(config: Fields<'_>) -> Result<Architecture> {
    let cap = |key, default| -> Result<Option<f64>> {
        if config.is_null(key) {
            return Ok(None);
        }
        Ok(Some(config.positive(key)?.unwrap_or(default)))
    };
    Ok(Architecture {
        names: Names::GEMMA2,
        score_cap: cap("attn_logit_softcapping", 50.0)?,
        logit_cap: cap("final_logit_softcapping", 30.0)?,
        ..alternating(config, &GEMMA2, 2)?
    })
}

/// The blocks with a window have a rope of their own.
pub(super) fn gemma3(config: Fields<'_>) -> Result<Architecture> {
    // transformers reads this one and then ignores it, so there is nothing to agree with.
    config.refuse("attn_logit_softcapping", Value::Null)?;
    let period =
        config.size("sliding_window_pattern", config.size("_sliding_window_pattern", 6)?)?;
    let mut resolved = alternating(config, &GEMMA3, period)?;

    let parameters = match config.object("rope_parameters")? {
        Some(by_layer_type) => by_layer_type.object("sliding_attention")?,
        None => None,
    };
    let theta = config.positive("rope_local_base_freq")?.unwrap_or(1e4);
    let setting = RopeSetting { theta, ..rope_setting(config, &GEMMA3, resolved.head_dim)? };
    let local_rope = Rope::new(parameters, setting)?;
    for block in &mut resolved.blocks {
        if block.window.is_some() {
            block.rope = Some(local_rope.clone());
        }
    }
    let logit_cap = config.positive("final_logit_softcapping")?;
    Ok(Architecture { names: Names::GEMMA3, logit_cap, ..resolved })
}

/// The text decoder of a checkpoint that also has a vision tower.
pub(super) fn gemma3_multimodal(config: Fields<'_>) -> Result<Architecture> {
    let text = config.object("text_config")?;
    let text = text.ok_or_else(|| Error::Config("it has no `text_config`".into()))?;
    // transformers' multimodal class drops this cap where its text class applies it.
    text.refuse("final_logit_softcapping", Value::Null)?;
    let resolved = gemma3(text)?;
    let tied_head = config.flag("tie_word_embeddings", resolved.tied_head)?;
    Ok(Architecture { tied_head, ..resolved })
}
