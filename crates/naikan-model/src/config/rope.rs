//! Rotary positions, and the ways of stretching them over a longer context.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::fields::Fields;
use crate::{Error, Result};

/// How far each pair of a head's dimensions turns from one position to the next.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Rope {
    /// In radians. The pairs may cover only the first dimensions of a head.
    pub(crate) frequencies: Arc<[f64]>,
    pub(crate) long: Option<LongRope>,
    /// What the turned dimensions are multiplied by.
    pub(crate) gain: f64,
    /// The most tokens that it is meant for.
    pub(super) context: usize,
}

/// The frequencies that longrope gives to every token of a sequence, the first ones too, once that
/// is longer than the original context.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LongRope {
    pub(crate) frequencies: Arc<[f64]>,
    pub(crate) original_context: usize,
}

/// What a rope takes from the config around it.
#[derive(Clone, Copy)]
pub(super) struct RopeSetting {
    /// The rope's own `rope_theta` wins over this one.
    pub(super) theta: f64,
    pub(super) head_dim: usize,
    /// `None` in a family that always turns the whole head.
    pub(super) rotated_share: Option<f64>,
    pub(super) context: usize,
    /// This one wins over the rope's own.
    pub(super) original_context: Option<usize>,
}

impl Rope {
    /// From a `rope_scaling` (transformers 4) or `rope_parameters` (5) object.
    pub(super) fn new(parameters: Option<Fields<'_>>, setting: RopeSetting) -> Result<Self> {
        let no_parameters = serde_json::json!({});
        let parameters = parameters.unwrap_or(Fields::new(&no_parameters)?);
        let plain = Plain::new(parameters, setting)?;
        let kind: Option<String> = parameters.get("rope_type")?.or(parameters.get("type")?);
        let has_two_tables = parameters.get::<Vec<f64>>("long_factor")?.is_some();
        match kind.as_deref().unwrap_or("default") {
            // A dynamic rope departs from the plain one only beyond the context.
            "default" | "dynamic" => Ok(plain.with_frequencies(|_, frequency| frequency)),
            "linear" => plain.linear(),
            "llama3" => plain.llama3(),
            // The first Phi-3 configs call longrope `su` or `yarn`.
            "longrope" | "su" => plain.longrope(),
            "yarn" if has_two_tables => plain.longrope(),
            "yarn" => plain.yarn(),
            other => Err(Error::Config(format!(
                "rope type `{other}` is not supported; default, dynamic, linear, llama3, longrope \
                 and yarn are"
            ))),
        }
    }
}

/// The rope before it is stretched.
struct Plain<'a> {
    parameters: Fields<'a>,
    theta: f64,
    /// How many of a head's dimensions turn.
    dimensions: usize,
    context: usize,
    original_context: usize,
}

impl<'a> Plain<'a> {
    fn new(parameters: Fields<'a>, setting: RopeSetting) -> Result<Self> {
        let share = match setting.rotated_share {
            Some(share) => parameters.positive("partial_rotary_factor")?.unwrap_or(share),
            None => {
                parameters.refuse("partial_rotary_factor", 1)?;
                1.0
            }
        };
        let head_dim = setting.head_dim;
        let dimensions = (head_dim as f64 * share) as usize;
        if dimensions == 0 || dimensions > head_dim || dimensions % 2 == 1 {
            let problem =
                format!("rope cannot turn {dimensions} of a head's {head_dim} dimensions");
            return Err(Error::Config(problem));
        }
        let own_original = parameters.size("original_max_position_embeddings", setting.context)?;
        Ok(Self {
            parameters,
            theta: parameters.positive("rope_theta")?.unwrap_or(setting.theta),
            dimensions,
            context: setting.context,
            original_context: setting.original_context.unwrap_or(own_original),
        })
    }

    /// The rope whose frequencies `stretch` makes from each pair's number and plain frequency.
    fn with_frequencies(&self, stretch: impl Fn(usize, f64) -> f64) -> Rope {
        let plain = |pair: usize| self.theta.powf(-2.0 * pair as f64 / self.dimensions as f64);
        let frequencies = (0..self.dimensions / 2).map(|pair| stretch(pair, plain(pair))).collect();
        Rope { frequencies, long: None, gain: 1.0, context: self.context }
    }

    fn required(&self, key: &str) -> Result<f64> {
        self.parameters.positive(key)?.ok_or_else(|| lacks(key))
    }

    /// How many times longer the context has become.
    fn stretch_factor(&self) -> Result<f64> {
        let implied = self.context as f64 / self.original_context as f64;
        Ok(self.parameters.positive("factor")?.unwrap_or(implied))
    }

    fn linear(&self) -> Result<Rope> {
        let factor = self.required("factor")?;
        Ok(self.with_frequencies(|_, frequency| frequency / factor))
    }

    /// Slow pairs are slowed by `factor`, fast ones kept, and those that turn between `low` and
    /// `high` times in the original context are blended.
    fn llama3(&self) -> Result<Rope> {
        let factor = self.required("factor")?;
        let low = self.required("low_freq_factor")?;
        let high = self.required("high_freq_factor")?;
        Ok(self.with_frequencies(|_, frequency| {
            let turns = self.original_context as f64 * frequency / TAU;
            let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
            frequency * (kept + (1.0 - kept) / factor)
        }))
    }

    /// YaRN (Peng et al., 2023) blends by a pair's number, between the pairs that turn `beta_fast`
    /// and `beta_slow` times in the original context.
    fn yarn(&self) -> Result<Rope> {
        let factor = self.stretch_factor()?;
        let pair_that_turns = |turns: f64| {
            let inverse_frequency = self.original_context as f64 / (turns * TAU);
            self.dimensions as f64 * inverse_frequency.ln() / (2.0 * self.theta.ln())
        };
        let mut first = pair_that_turns(self.parameters.positive("beta_fast")?.unwrap_or(32.0));
        let mut last = pair_that_turns(self.parameters.positive("beta_slow")?.unwrap_or(1.0));
        if self.parameters.flag("truncate", true)? && !self.parameters.is_null("truncate") {
            first = first.floor();
            last = last.ceil();
        }
        first = first.max(0.0);
        last = last.min(self.dimensions as f64 - 1.0);
        if first == last {
            last += 0.001;
        }
        let rope = self.with_frequencies(|pair, frequency| {
            let slowed = ((pair as f64 - first) / (last - first)).clamp(0.0, 1.0);
            frequency * (1.0 - slowed + slowed / factor)
        });
        // Qwen's instructions add YaRN to a config and leave its context as it was.
        let stretched_context = (factor * self.original_context as f64) as usize;
        let context = self.context.max(stretched_context);
        Ok(Rope { gain: self.yarn_gain(factor)?, context, ..rope })
    }

    fn yarn_gain(&self, factor: f64) -> Result<f64> {
        if let Some(gain) = self.parameters.positive("attention_factor")? {
            return Ok(gain);
        }
        let gain = |weight: f64| 1.0 + 0.1 * weight * factor.max(1.0).ln();
        let above = self.parameters.get("mscale")?.unwrap_or(0.0);
        let below = self.parameters.get("mscale_all_dim")?.unwrap_or(0.0);
        Ok(if above != 0.0 && below != 0.0 { gain(above) / gain(below) } else { gain(1.0) })
    }

    /// Longrope (Ding et al., 2024) lists a divisor for each pair, for short sequences and for long.
    fn longrope(&self) -> Result<Rope> {
        let divided_by = |key: &str| {
            let divisors: Vec<f64> = self.parameters.get(key)?.ok_or_else(|| lacks(key))?;
            let pairs = self.dimensions / 2;
            if divisors.len() != pairs || divisors.iter().any(|&divisor| divisor <= 0.0) {
                return Err(Error::Config(format!("`{key}` must be {pairs} positive numbers")));
            }
            Ok(self.with_frequencies(|pair, frequency| frequency / divisors[pair]))
        };
        let long = LongRope {
            frequencies: divided_by("long_factor")?.frequencies,
            original_context: self.original_context,
        };
        let growth = self.stretch_factor()?.max(1.0).ln() / (self.original_context as f64).ln();
        let gain = self.parameters.positive("attention_factor")?.unwrap_or((1.0 + growth).sqrt());
        Ok(Rope { long: Some(long), gain, ..divided_by("short_factor")? })
    }
}

fn lacks(key: &str) -> Error {
    Error::Config(format!("the rope lacks `{key}`"))
}
