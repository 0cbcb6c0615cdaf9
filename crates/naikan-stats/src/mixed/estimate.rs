//! Estimates and tests.

use serde::{Deserialize, Serialize};
use statrs::function::erf::erfc;
use statrs::function::gamma::gamma_ur;

use crate::Interval;
use crate::interval::Z;

/// A value on the log-odds scale, with its standard error.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// The value.
    pub estimate: f64,
    /// From the Hessian over the coefficients and the SDs. It is NaN if that is not definite.
    pub se: f64,
    /// Wald's statistic.
    pub z: f64,
    /// Two-sided.
    pub p: f64,
}

impl Effect {
    pub(super) fn new(estimate: f64, variance: f64) -> Self {
        let z = estimate / variance.sqrt();
        let p = if z.is_nan() { z } else { erfc(z.abs() / std::f64::consts::SQRT_2) };
        Self { estimate, se: variance.sqrt(), z, p }
    }

    fn mapped(self, map: fn(f64) -> f64) -> (f64, Interval) {
        let [low, high] = [-Z, Z].map(|z| map(self.estimate + z * self.se));
        (map(self.estimate), Interval { low, high })
    }

    /// A difference as an odds ratio, with its 95% interval.
    pub fn odds_ratio(self) -> (f64, Interval) {
        self.mapped(f64::exp)
    }

    /// A mean as a probability, with its 95% interval.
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

/// A chi-squared test.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// The statistic.
    pub chi_squared: f64,
    /// Its degrees of freedom.
    pub df: usize,
    /// The chance of one as large.
    pub p: f64,
}

impl Test {
    pub(super) fn new(chi_squared: f64, df: usize) -> Self {
        let p = if chi_squared > 0.0 {
            gamma_ur(df as f64 / 2.0, chi_squared.min(1e300) / 2.0)
        } else {
            1.0
        };
        Self { chi_squared: chi_squared.max(0.0), df, p }
    }
}
