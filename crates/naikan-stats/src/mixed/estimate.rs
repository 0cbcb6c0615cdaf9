//! Estimates and tests.

use serde::{Deserialize, Serialize};
use statrs::function::beta::beta_reg;
use statrs::function::erf::erfc;
use statrs::function::gamma::gamma_ur;

use crate::Interval;
use crate::interval::Z;
use crate::variance::students_quantile;

/// A value with its standard error: log-odds in a binomial model, and in a linear one the response's
/// own units.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// The value.
    pub estimate: f64,
    /// In a binomial model it comes from the Hessian over all parameters, and is NaN if that is not
    /// definite.
    pub se: f64,
    /// The estimate over its standard error. If there is a `df`, this is Student's t.
    pub z: f64,
    /// Two-sided.
    pub p: f64,
    /// Satterthwaite's degrees of freedom, in a linear model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub df: Option<f64>,
}

impl Effect {
    pub(super) fn new(estimate: f64, variance: f64, df: Option<f64>) -> Self {
        let se = variance.sqrt();
        let z = estimate / se;
        let p = match df {
            _ if z.is_nan() => f64::NAN,
            Some(df) => beyond_f(z * z, 1.0, df),
            None => erfc(z.abs() / std::f64::consts::SQRT_2),
        };
        Self { estimate, se, z, p, df }
    }

    /// Its 95% interval.
    pub fn interval(self) -> Interval {
        let reach = self.se * self.df.map_or(Z, students_quantile);
        Interval { low: self.estimate - reach, high: self.estimate + reach }
    }

    fn mapped(self, map: fn(f64) -> f64) -> (f64, Interval) {
        let Interval { low, high } = self.interval();
        (map(self.estimate), Interval { low: map(low), high: map(high) })
    }

    /// A binomial model's difference as an odds ratio, with its 95% interval.
    pub fn odds_ratio(self) -> (f64, Interval) {
        self.mapped(f64::exp)
    }

    /// A binomial model's mean as a probability, with its 95% interval.
    pub fn probability(self) -> (f64, Interval) {
        self.mapped(|logit| 1.0 / (1.0 + (-logit).exp()))
    }
}

/// A fixed effect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// As R names it, such as `tasknoisy:plausibilityimplausible`.
    pub term: String,
    /// Its value and test.
    #[serde(flatten)]
    pub value: Effect,
}

/// A chi-squared test, or an F test if it has a `denominator_df`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// The statistic. F is this over `df`.
    pub chi_squared: f64,
    /// Its degrees of freedom.
    pub df: usize,
    /// The chance of one as large.
    pub p: f64,
    /// Satterthwaite's, in Wald's test of a linear model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denominator_df: Option<f64>,
}

impl Test {
    pub(super) fn new(chi_squared: f64, df: usize, denominator_df: Option<f64>) -> Self {
        let numerator_df = df as f64;
        let p = match denominator_df {
            _ if chi_squared <= 0.0 => 1.0,
            Some(denominator_df) => {
                beyond_f(chi_squared / numerator_df, numerator_df, denominator_df)
            }
            None => gamma_ur(numerator_df / 2.0, chi_squared.min(1e300) / 2.0),
        };
        Self { chi_squared: chi_squared.max(0.0), df, p, denominator_df }
    }
}

/// The chance that F exceeds `value`.
fn beyond_f(value: f64, numerator_df: f64, denominator_df: f64) -> f64 {
    let share = denominator_df / (denominator_df + numerator_df * value);
    if !(denominator_df > 0.0 && (0.0..=1.0).contains(&share)) {
        return f64::NAN;
    }
    beta_reg(denominator_df / 2.0, numerator_df / 2.0, share)
}
