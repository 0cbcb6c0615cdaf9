//! What every family but GPT-2 shares: rope, and the names of the sizes.

use serde_json::Value;

use crate::config::fields::Fields;
use crate::config::rope::{Rope, RopeSetting};
use crate::config::{Activation, Architecture, Biases, BlockSpec, Names, NormKind};
use crate::{Dtype, Error, Result};

/// What a family assumes where its config is silent.
pub(super) struct Defaults {
    pub(super) family: &'static str,
    pub(super) vocabulary: usize,
    pub(super) width: usize,
    pub(super) mlp_width: usize,
    pub(super) layers: usize,
    pub(super) heads: usize,
    /// `None`: as many as there are heads.
    pub(super) kv_heads: Option<usize>,
    /// `None`: the width over the heads.
    pub(super) head_dim: Option<usize>,
    pub(super) context: usize,
    pub(super) norm_eps: f64,
    pub(super) theta: f64,
    /// The share of a head's dimensions that rope turns. `None`: all, and no config may differ.
    pub(super) rotated_share: Option<f64>,
    /// The context before a rope was stretched, in a family that assumes one.
    pub(super) original_context: Option<usize>,
    pub(super) tied_head: bool,
}

/// A decoder with RMSNorm, rope, a gated MLP and no window, from which a family then departs.
pub(super) fn rotary(config: Fields<'_>, defaults: &Defaults) -> Result<Architecture> {
    config.refuse("use_bidirectional_attention", false)?;
    config.refuse("is_causal", true)?;
    config.refuse("per_layer_config", Value::Null)?;
    let width = config.size("hidden_size", defaults.width)?;
    let heads = config.size("num_attention_heads", defaults.heads)?;
    let head_dim = config.size("head_dim", defaults.head_dim.unwrap_or(width / heads))?;
    let kv_heads = if config.is_null("num_key_value_heads") {
        heads
    } else {
        config.size("num_key_value_heads", defaults.kv_heads.unwrap_or(heads))?
    };

    let setting = rope_setting(config, defaults, head_dim)?;
    let rope = Rope::new(rope_parameters(config)?, setting)?;
    let context = rope.context;
    let score_scale = (head_dim as f64).powf(-0.5);
    let block = BlockSpec { rope: Some(rope), window: None, score_scale, mixture: None };
    let bias = config.flag("attention_bias", false)?;
    Ok(Architecture {
        family: defaults.family,
        vocabulary: config.size("vocab_size", defaults.vocabulary)?,
        width,
        mlp_width: config.size("intermediate_size", defaults.mlp_width)?,
        heads,
        kv_heads,
        head_dim,
        context,
        blocks: vec![block; config.size("num_hidden_layers", defaults.layers)?],
        is_parallel: false,
        norm: NormKind::Rms,
        norm_eps: config.positive("rms_norm_eps")?.unwrap_or(defaults.norm_eps),
        activation: config.activation("hidden_act", Activation::Silu)?,
        biases: Biases { qkv: bias, attention_out: bias, mlp: config.flag("mlp_bias", false)? },
        embedding_scale: None,
        score_cap: None,
        logit_cap: None,
        tied_head: config.flag("tie_word_embeddings", defaults.tied_head)?,
        names: Names::LLAMA,
        dtype: Dtype::F32,
    })
}

/// What a rope takes from the rest of the config.
pub(super) fn rope_setting(
    config: Fields<'_>,
    defaults: &Defaults,
    head_dim: usize,
) -> Result<RopeSetting> {
    let rotated_share = match defaults.rotated_share {
        Some(share) => Some(config.positive("partial_rotary_factor")?.unwrap_or(share)),
        None => {
            config.refuse("partial_rotary_factor", 1)?;
            None
        }
    };
    // Ropes that are given by layer type take only their own.
    let is_by_layer_type = match config.object("rope_parameters")? {
        Some(parameters) => parameters.object("full_attention")?.is_some(),
        None => false,
    };
    let original_context = if is_by_layer_type {
        None
    } else {
        config.optional_size("original_max_position_embeddings")?
    };
    Ok(RopeSetting {
        theta: config.positive("rope_theta")?.unwrap_or(defaults.theta),
        head_dim,
        rotated_share,
        context: config.size("max_position_embeddings", defaults.context)?,
        original_context: original_context.or(defaults.original_context),
    })
}

/// The rope's own object, which transformers 4 calls `rope_scaling` and 5 `rope_parameters`.
/// Where that is nested by layer type, it is the part for layers without a window.
fn rope_parameters(config: Fields<'_>) -> Result<Option<Fields<'_>>> {
    let old = config.object("rope_scaling")?;
    let new = config.object("rope_parameters")?;
    if old.is_some() && new.is_some() && old != new {
        let problem = "`rope_scaling` and `rope_parameters` are both set and differ; keep one";
        return Err(Error::Config(problem.into()));
    }
    let Some(parameters) = old.or(new) else { return Ok(None) };
    Ok(parameters.object("full_attention")?.or(Some(parameters)))
}

/// The config's `sliding_window`, which an explicit null turns off.
pub(super) fn window(config: Fields<'_>, default: Option<usize>) -> Result<Option<usize>> {
    if config.is_null("sliding_window") {
        return Ok(None);
    }
    Ok(config.optional_size("sliding_window")?.or(default))
}

/// The window of a family in which `use_sliding_window` must also be set.
pub(super) fn switched_window(config: Fields<'_>, default: Option<usize>) -> Result<Option<usize>> {
    if config.flag("use_sliding_window", false)? { window(config, default) } else { Ok(None) }
}

/// Gives `window` to every block, in a family for which transformers reads no `layer_types`.
pub(super) fn set_one_window(
    resolved: &mut Architecture,
    config: Fields<'_>,
    window: Option<usize>,
) -> Result<()> {
    set_windows(resolved, config, window, |_| window.is_some())?;
    if resolved.blocks.iter().any(|block| block.window != window) {
        let problem = "`layer_types` leaves out the window, which this family gives every layer";
        return Err(Error::Config(problem.into()));
    }
    Ok(())
}

/// Gives `window` to the blocks that `layer_types` calls sliding, or else that `slides` picks.
pub(super) fn set_windows(
    resolved: &mut Architecture,
    config: Fields<'_>,
    window: Option<usize>,
    slides: impl Fn(usize) -> bool,
) -> Result<()> {
    let types: Option<Vec<String>> = config.get("layer_types")?;
    if types.as_ref().is_some_and(|types| types.len() != resolved.layers()) {
        return Err(Error::Config("`layer_types` does not have an entry for each layer".into()));
    }
    for (layer, block) in resolved.blocks.iter_mut().enumerate() {
        let slides = match types.as_ref().map(|types| types[layer].as_str()) {
            None => slides(layer),
            Some("sliding_attention") => true,
            Some("full_attention") => false,
            Some(other) => {
                return Err(Error::Config(format!("layer type `{other}` is not supported")));
            }
        };
        if slides && window.is_none() {
            return Err(Error::Config(format!("layer {layer} slides, but there is no window")));
        }
        block.window = if slides { window } else { None };
    }
    Ok(())
}
