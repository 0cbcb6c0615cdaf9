use std::f64::consts::TAU;

use super::fields::Fields;
use crate::{Error, Result};

/// Rotary position settings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rope {
    theta: f64,
    scaling: Scaling,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Scaling {
    None,
    Linear {
        factor: f64,
    },
    /// Slow dimensions are slowed by `factor`, fast ones kept, and those that turn between `low`
    /// and `high` times in the original context are blended.
    Llama3 {
        factor: f64,
        low: f64,
        high: f64,
        original_context: f64,
    },
}

impl Rope {
    /// From a `rope_scaling` (transformers 4) or `rope_parameters` (5) object. Its own theta wins
    /// over `theta`, which comes from beside it.
    pub(super) fn new(settings: Option<Fields<'_>>, theta: f64) -> Result<Self> {
        let Some(settings) = settings else { return Ok(Self { theta, scaling: Scaling::None }) };
        settings.refuse("partial_rotary_factor", 1)?;
        let kind: Option<String> = settings.get("rope_type")?.or(settings.get("type")?);
        let need = |key: &str| {
            settings.positive(key)?.ok_or_else(|| Error::Config(format!("the rope lacks `{key}`")))
        };
        let scaling = match kind.as_deref().unwrap_or("default") {
            "default" => Scaling::None,
            "linear" => Scaling::Linear { factor: need("factor")? },
            "llama3" => Scaling::Llama3 {
                factor: need("factor")?,
                low: need("low_freq_factor")?,
                high: need("high_freq_factor")?,
                original_context: need("original_max_position_embeddings")?,
            },
            other => {
                return Err(Error::Config(format!(
                    "rope type `{other}` is not supported; default, linear and llama3 are"
                )));
            }
        };
        Ok(Self { theta: settings.positive("rope_theta")?.unwrap_or(theta), scaling })
    }

    /// The angle per position of each pair of a head's dimensions.
    pub(crate) fn frequencies(&self, head_dim: usize) -> Vec<f64> {
        let scaled = |frequency: f64| match self.scaling {
            Scaling::None => frequency,
            Scaling::Linear { factor } => frequency / factor,
            Scaling::Llama3 { factor, low, high, original_context } => {
                let turns = original_context * frequency / TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor)
            }
        };
        let plain = |pair: usize| self.theta.powf(-2.0 * pair as f64 / head_dim as f64);
        (0..head_dim / 2).map(plain).map(scaled).collect()
    }
}
