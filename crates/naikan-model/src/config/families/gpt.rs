//! GPT-2 and GPT-NeoX, which have LayerNorm, biases and an MLP without a gate.

use super::llama::LLAMA;
use super::rotary::{Defaults, rotary};
use crate::config::fields::Fields;
use crate::config::{Activation, Architecture, Biases, BlockSpec, Names, NormKind};
use crate::{Dtype, Error, Result};

const GPT_NEOX: Defaults = Defaults {
    family: "gpt_neox",
    vocabulary: 50_432,
    width: 6144,
    mlp_width: 24_576,
    layers: 44,
    heads: 64,
    ..LLAMA
};

pub(super) fn gpt_neox(config: Fields<'_>) -> Result<Architecture> {
    let defaults = Defaults {
        theta: config.positive("rotary_emb_base")?.unwrap_or(1e4),
        rotated_share: Some(config.positive("rotary_pct")?.unwrap_or(0.25)),
        ..GPT_NEOX
    };
    // Other families' names for these settings change neither its weights nor its rope.
    let foreign = ["rope_theta", "partial_rotary_factor", "num_key_value_heads", "head_dim"];
    let own_settings = config.without(&foreign);
    let resolved = rotary(Fields::new(&own_settings)?, &defaults)?;
    check_heads(resolved.width, resolved.heads)?;
    config.refuse("head_dim", resolved.head_dim)?;
    let bias = config.flag("attention_bias", true)?;
    Ok(Architecture {
        is_parallel: config.flag("use_parallel_residual", true)?,
        norm: NormKind::Layer,
        norm_eps: config.positive("layer_norm_eps")?.unwrap_or(1e-5),
        activation: config.activation("hidden_act", Activation::Gelu)?,
        biases: Biases { qkv: bias, attention_out: bias, mlp: true },
        names: Names::GPT_NEOX,
        ..resolved
    })
}

fn check_heads(width: usize, heads: usize) -> Result<()> {
    if !width.is_multiple_of(heads) {
        return Err(Error::Config(format!("width {width} does not split into {heads} heads")));
    }
    Ok(())
}

pub(super) fn gpt2(config: Fields<'_>) -> Result<Architecture> {
    config.refuse("add_cross_attention", false)?;
    config.refuse("is_causal", true)?;
    let size = |key, alias, default| config.size(key, config.size(alias, default)?);
    let width = size("n_embd", "hidden_size", 768)?;
    let heads = size("n_head", "num_attention_heads", 12)?;
    check_heads(width, heads)?;
    let by_head = config.flag("scale_attn_weights", true)?;
    let by_layer = config.flag("scale_attn_by_inverse_layer_idx", false)?;
    let scale = if by_head { ((width / heads) as f64).powf(-0.5) } else { 1.0 };
    let block = |layer: usize| BlockSpec {
        rope: None,
        window: None,
        score_scale: if by_layer { scale / (layer + 1) as f64 } else { scale },
        mixture: None,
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
        is_parallel: false,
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
