//! A family is a function from its config to an [`Architecture`]. Defaults are those of
//! transformers' config classes, on which official checkpoints rely.

use serde_json::Value;

use super::fields::Fields;
use super::{Activation, Architecture, Biases, BlockSpec, Names, NormKind, Rope};
use crate::{Dtype, Error, Result};

pub(super) fn resolve(config: Fields<'_>) -> Result<Architecture> {
    config.refuse("quantization_config", Value::Null)?;
    let family: Option<String> = config.get("model_type")?;
    let mut resolved = match family.as_deref() {
        Some("llama") => llama(config),
        Some("mistral") => mistral(config),
        Some("qwen2") => qwen2(config),
        Some("qwen3") => qwen3(config),
        Some("gemma2") => gemma2(config),
        Some("gemma3_text") => gemma3(config),
        Some("gemma3") => gemma3_multimodal(config),
        Some("gpt2") => gpt2(config),
        Some(other) => Err(Error::Config(format!(
            "model type `{other}` is not supported; llama, mistral, qwen2, qwen3, gemma2, gemma3 \
             and gpt2 are"
        ))),
        None => Err(Error::Config("it has no `model_type`".into())),
    }?;
    if let Some(dtype) = config.get::<String>("dtype")?.or(config.get("torch_dtype")?) {
        resolved.dtype = dtype.parse()?;
    }
    Ok(resolved)
}

struct Defaults {
    family: &'static str,
    vocabulary: usize,
    width: usize,
    mlp_width: usize,
    layers: usize,
    heads: usize,
    /// `None`: as many as there are heads.
    kv_heads: Option<usize>,
    /// `None`: the width over the heads.
    head_dim: Option<usize>,
    context: usize,
    tied_head: bool,
}

const LLAMA: Defaults = Defaults {
    family: "llama",
    vocabulary: 32_000,
    width: 4096,
    mlp_width: 11_008,
    layers: 32,
    heads: 32,
    kv_heads: None,
    head_dim: None,
    context: 2048,
    tied_head: false,
};
const MISTRAL: Defaults =
    Defaults { family: "mistral", mlp_width: 14_336, kv_heads: Some(8), context: 131_072, ..LLAMA };
const QWEN2: Defaults = Defaults {
    family: "qwen2",
    vocabulary: 151_936,
    mlp_width: 22_016,
    kv_heads: Some(32),
    context: 32_768,
    ..LLAMA
};
const QWEN3: Defaults = Defaults { family: "qwen3", head_dim: Some(128), ..QWEN2 };
const GEMMA2: Defaults = Defaults {
    family: "gemma2",
    vocabulary: 256_000,
    width: 2304,
    mlp_width: 9216,
    layers: 26,
    heads: 8,
    kv_heads: Some(4),
    head_dim: Some(256),
    context: 8192,
    tied_head: true,
};
const GEMMA3: Defaults =
    Defaults { family: "gemma3", vocabulary: 262_208, context: 131_072, ..GEMMA2 };

/// What every family but GPT-2 shares: RMSNorm, rope, a gated MLP, and no window.
fn rotary(config: Fields<'_>, defaults: &Defaults) -> Result<Architecture> {
    config.refuse("partial_rotary_factor", 1)?;
    config.refuse("use_bidirectional_attention", false)?;
    config.refuse("is_causal", true)?;
    config.refuse("per_layer_config", Value::Null)?;
    let width = config.size("hidden_size", defaults.width)?;
    let heads = config.size("num_attention_heads", defaults.heads)?;
    let head_dim = config.size("head_dim", defaults.head_dim.unwrap_or(width / heads))?;
    let kv_heads = defaults.kv_heads.filter(|_| !config.is_null("num_key_value_heads"));
    let rope = Some(rope(config, "full_attention", 1e4)?);
    let block = BlockSpec { rope, window: None, score_scale: (head_dim as f64).powf(-0.5) };
    let bias = config.flag("attention_bias", false)?;
    Ok(Architecture {
        family: defaults.family,
        vocabulary: config.size("vocab_size", defaults.vocabulary)?,
        width,
        mlp_width: config.size("intermediate_size", defaults.mlp_width)?,
        heads,
        kv_heads: config.size("num_key_value_heads", kv_heads.unwrap_or(heads))?,
        head_dim,
        context: config.size("max_position_embeddings", defaults.context)?,
        blocks: vec![block; config.size("num_hidden_layers", defaults.layers)?],
        norm: NormKind::Rms,
        norm_eps: config.positive("rms_norm_eps")?.unwrap_or(1e-6),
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

/// transformers 5 may nest its settings by layer type.
fn rope(config: Fields<'_>, layer_type: &str, theta: f64) -> Result<Rope> {
    let settings = match (config.object("rope_scaling")?, config.object("rope_parameters")?) {
        (Some(_), Some(_))
            if config.get::<Value>("rope_scaling")? != config.get("rope_parameters")? =>
        {
            let problem = "`rope_scaling` and `rope_parameters` are both set and differ; keep one";
            return Err(Error::Config(problem.into()));
        }
        (old, new) => old.or(new),
    };
    let nested = settings.map(|settings| settings.object(layer_type)).transpose()?.flatten();
    Rope::new(nested.or(settings), config.positive("rope_theta")?.unwrap_or(theta))
}

fn window(config: Fields<'_>) -> Result<Option<usize>> {
    (!config.is_null("sliding_window")).then(|| config.size("sliding_window", 4096)).transpose()
}

/// Gives `window` to the blocks that `layer_types` calls sliding, or else that `slides` picks.
fn set_windows(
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
        block.window = window.filter(|_| slides);
    }
    Ok(())
}

fn llama(config: Fields<'_>) -> Result<Architecture> {
    rotary(config, &LLAMA)
}

fn mistral(config: Fields<'_>) -> Result<Architecture> {
    let (mut resolved, window) = (rotary(config, &MISTRAL)?, window(config)?);
    set_windows(&mut resolved, config, window, |_| window.is_some())?;
    Ok(resolved)
}

fn qwen(config: Fields<'_>, defaults: &Defaults) -> Result<Architecture> {
    let mut resolved = rotary(config, defaults)?;
    let window = if config.flag("use_sliding_window", false)? { window(config)? } else { None };
    let first: usize = config.get("max_window_layers")?.unwrap_or(28);
    set_windows(&mut resolved, config, window, |layer| window.is_some() && layer >= first)?;
    Ok(resolved)
}

fn qwen2(config: Fields<'_>) -> Result<Architecture> {
    let biases = Biases { qkv: true, attention_out: false, mlp: false };
    Ok(Architecture { biases, ..qwen(config, &QWEN2)? })
}

fn qwen3(config: Fields<'_>) -> Result<Architecture> {
    Ok(Architecture { names: Names::QWEN3, ..qwen(config, &QWEN3)? })
}

/// Every `period`-th block sees everything, and the others a window.
fn gemma(config: Fields<'_>, defaults: &Defaults, period: usize) -> Result<Architecture> {
    let mut resolved = rotary(config, defaults)?;
    set_windows(&mut resolved, config, window(config)?, |layer| (layer + 1) % period != 0)?;
    let scale = config.positive("query_pre_attn_scalar")?.unwrap_or(256.0).powf(-0.5);
    resolved.blocks.iter_mut().for_each(|block| block.score_scale = scale);
    Ok(Architecture {
        norm: NormKind::RmsAroundOne,
        activation: config.activation("hidden_activation", Activation::GeluTanh)?,
        embedding_scale: Some((resolved.width as f64).sqrt()),
        ..resolved
    })
}

fn gemma2(config: Fields<'_>) -> Result<Architecture> {
    let cap = |key, default| -> Result<Option<f64>> {
        Ok(config.positive(key)?.or((!config.is_null(key)).then_some(default)))
    };
    Ok(Architecture {
        names: Names::GEMMA2,
        score_cap: cap("attn_logit_softcapping", 50.0)?,
        logit_cap: cap("final_logit_softcapping", 30.0)?,
        ..gemma(config, &GEMMA2, 2)?
    })
}

fn gemma3(config: Fields<'_>) -> Result<Architecture> {
    // transformers reads this one and then ignores it, so there is nothing to agree with.
    config.refuse("attn_logit_softcapping", Value::Null)?;
    let period =
        config.size("sliding_window_pattern", config.size("_sliding_window_pattern", 6)?)?;
    let mut resolved = gemma(config, &GEMMA3, period)?;
    let global = rope(config, "full_attention", 1e6)?;
    let local = config.object("rope_parameters")?.map(|all| all.object("sliding_attention"));
    let local_theta = config.positive("rope_local_base_freq")?.unwrap_or(1e4);
    let local = Rope::new(local.transpose()?.flatten(), local_theta)?;
    for block in &mut resolved.blocks {
        block.rope = Some(if block.window.is_some() { local } else { global });
    }
    let logit_cap = config.positive("final_logit_softcapping")?;
    Ok(Architecture { names: Names::GEMMA3, logit_cap, ..resolved })
}

/// The text decoder of a checkpoint that also has a vision tower.
fn gemma3_multimodal(config: Fields<'_>) -> Result<Architecture> {
    let text = config.object("text_config")?;
    let text = text.ok_or_else(|| Error::Config("it has no `text_config`".into()))?;
    // transformers' multimodal class drops this cap where its text class applies it.
    text.refuse("final_logit_softcapping", Value::Null)?;
    let resolved = gemma3(text)?;
    let tied_head = config.flag("tie_word_embeddings", resolved.tied_head)?;
    Ok(Architecture { tied_head, ..resolved })
}

fn gpt2(config: Fields<'_>) -> Result<Architecture> {
    config.refuse("add_cross_attention", false)?;
    let size = |key, alias, default| config.size(key, config.size(alias, default)?);
    let width = size("n_embd", "hidden_size", 768)?;
    let heads = size("n_head", "num_attention_heads", 12)?;
    if width % heads != 0 {
        return Err(Error::Config(format!("width {width} does not split into {heads} heads")));
    }
    let by_head = config.flag("scale_attn_weights", true)?;
    let by_layer = config.flag("scale_attn_by_inverse_layer_idx", false)?;
    let scale = if by_head { ((width / heads) as f64).powf(-0.5) } else { 1.0 };
    let block = |layer: usize| BlockSpec {
        rope: None,
        window: None,
        score_scale: if by_layer { scale / (layer + 1) as f64 } else { scale },
    };
    Ok(Architecture {
        family: "gpt2",
        vocabulary: config.size("vocab_size", 50_257)?,
        width,
        mlp_width: config.size("n_inner", 4 * width)?,
        heads,
        kv_heads: heads,
        head_dim: width / heads,
        context: size("n_positions", "max_position_embeddings", 1024)?,
        blocks: (0..size("n_layer", "num_hidden_layers", 12)?).map(block).collect(),
        norm: NormKind::Layer,
        norm_eps: config.positive("layer_norm_epsilon")?.unwrap_or(1e-5),
        activation: config.activation("activation_function", Activation::GeluTanh)?,
        biases: Biases { qkv: true, attention_out: true, mlp: true },
        embedding_scale: None,
        score_cap: None,
        logit_cap: None,
        tied_head: config.flag("tie_word_embeddings", true)?,
        names: Names::GPT2,
        dtype: Dtype::F32,
    })
}
