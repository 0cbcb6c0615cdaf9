//! The families whose MLP is a mixture of experts.

use super::llama::{MISTRAL, QWEN2};
use super::rotary::{Defaults, rotary, set_one_window, switched_window, window};
use crate::config::fields::Fields;
use crate::config::{Architecture, Biases, Mixture, Names};
use crate::{Error, Result};

const MIXTRAL: Defaults = Defaults { family: "mixtral", norm_eps: 1e-5, theta: 1e6, ..MISTRAL };
const QWEN3_MOE: Defaults = Defaults {
    family: "qwen3_moe",
    width: 2048,
    mlp_width: 6144,
    layers: 24,
    kv_heads: Some(4),
    ..QWEN2
};

pub(super) fn mixtral(config: Fields<'_>) -> Result<Architecture> {
    let mut resolved = rotary(config, &MIXTRAL)?;
    set_one_window(&mut resolved, config, window(config, None)?)?;
    let mixture = Mixture {
        experts: expert_count(config, 8)?,
        chosen: config.size("num_experts_per_tok", 2)?,
        expert_width: resolved.mlp_width,
        is_normalised: true,
    };
    check(mixture)?;
    for block in &mut resolved.blocks {
        block.mixture = Some(mixture);
    }
    Ok(Architecture { biases: Biases::NONE, ..resolved })
}

pub(super) fn qwen3_moe(config: Fields<'_>) -> Result<Architecture> {
    let mut resolved = rotary(config, &QWEN3_MOE)?;
    set_one_window(&mut resolved, config, switched_window(config, Some(4096))?)?;
    let mixture = Mixture {
        experts: expert_count(config, 128)?,
        chosen: config.size("num_experts_per_tok", 8)?,
        expert_width: config.size("moe_intermediate_size", 768)?,
        is_normalised: config.flag("norm_topk_prob", false)?,
    };
    check(mixture)?;
    let step = config.size("decoder_sparse_step", 1)?;
    let dense_layers: Vec<usize> = config.get("mlp_only_layers")?.unwrap_or_default();
    for (layer, block) in resolved.blocks.iter_mut().enumerate() {
        if (layer + 1) % step == 0 && !dense_layers.contains(&layer) {
            block.mixture = Some(mixture);
        }
    }
    let biases = Biases { mlp: false, ..resolved.biases };
    Ok(Architecture { names: Names::QWEN3, biases, ..resolved })
}

/// transformers takes either name in both families.
fn expert_count(config: Fields<'_>, default: usize) -> Result<usize> {
    config.size("num_experts", config.size("num_local_experts", default)?)
}

fn check(mixture: Mixture) -> Result<()> {
    let Mixture { experts, chosen, .. } = mixture;
    if chosen > experts {
        return Err(Error::Config(format!("a token cannot go to {chosen} of {experts} experts")));
    }
    Ok(())
}
