//! Mixed models as lme4 fits them: logistic ones as `glmer(…, family = binomial)` does, and linear ones
//! as `lmer` does, with lmerTest's degrees of freedom.
//!
//! ```
//! use naikan_stats::mixed::{Frame, MixedModel};
//!
//! let rows = 0..240;
//! let data = Frame::default()
//!     .with_column("item", rows.clone().map(|row| row % 20))
//!     .with_column("task", rows.clone().map(|row| if row < 120 { "easy" } else { "hard" }))
//!     .with_column("correct", rows.map(|row| row * 7 % 11 + row % 20 > if row < 120 { 9 } else { 15 }));
//! let fit = MixedModel::new("correct ~ task + (1 | item)")?.fit(&data)?;
//! assert!(fit.warnings.is_empty());
//!
//! let easier = fit.difference(&[("task", "easy")], &[("task", "hard")])?;
//! assert!(easier.odds_ratio().1.low > 1.0);
//! # Ok::<(), naikan_stats::Error>(())
//! ```
//!
//! Reading times take a linear model. Here each subject has a slope of her own, so its test rests on
//! the twelve subjects and not on the 120 rows.
//!
//! ```
//! use naikan_stats::mixed::{Family, Frame, MixedModel};
//!
//! let time = |row: u32| 300 + row / 10 * 9 + row % 10 * (20 + row / 10 * 5 % 12) + row * 7 % 13;
//! let data = Frame::default()
//!     .with_column("subject", (0..120).map(|row| row / 10))
//!     .with_column("length", (0..120).map(|row| row % 10))
//!     .with_column("time", (0..120).map(time));
//! let model = MixedModel::new("time ~ length + (1 + length | subject)")?;
//! let fit = model.with_family(Family::Gaussian).fit(&data)?;
//! assert_eq!(fit.fixed[1].value.df.map(f64::round), Some(11.0));
//! # Ok::<(), naikan_stats::Error>(())
//! ```

mod basis;
mod binomial;
mod cholesky;
mod curvature;
mod design;
mod estimate;
mod fit;
mod formula;
mod frame;
mod gaussian;
mod hypotheses;
mod laplace;
mod means;
mod newton;
mod predictors;
mod quadrature;
mod random;
mod response;
mod satterthwaite;
mod solution;
mod summary;
mod variances;
mod warning;

use std::collections::BTreeMap;

pub use estimate::{Coefficient, Effect, Test};
pub use fit::Fit;
pub use frame::Frame;
use serde::{Deserialize, Serialize};
pub use variances::Variances;
pub use warning::Warning;

use crate::{Error, Result};
use design::Design;
use formula::Formula;
use response::Response;

/// The distribution of the response.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Family {
    /// Successes and failures, with the logit link.
    #[default]
    Binomial,
    /// A measurement, such as a reading time or a margin.
    Gaussian,
}

/// What a fit maximises.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Method {
    /// The likelihood.
    Ml,
    /// A linear model's restricted likelihood, whose variances are less biased.
    Reml,
}

/// A model that has not been fitted.
#[derive(Debug, Clone)]
pub struct MixedModel {
    formula: Formula,
    family: Family,
    method: Option<Method>,
    success: Option<String>,
    references: BTreeMap<String, String>,
    points: usize,
}

impl MixedModel {
    /// Reads a formula as R does.
    ///
    /// - Terms are joined by `+`, `*`, `:`, `/`, `-`, `^` and brackets. `0` or `- 1` takes out the
    ///   intercept, and a name may stand in backticks.
    /// - The functions are `factor`, `I`, `log`, `scale` and `offset`. Any other is an error.
    /// - A random term is `(1 + x | group)`, or `(1 + x || group)` for no correlations. The group may
    ///   be `a:b` or `a/b`.
    /// - The response is a column, `cbind(successes, failures)`, or in a linear model an expression
    ///   such as `log(time)`.
    pub fn new(formula: &str) -> Result<Self> {
        Ok(Self {
            formula: Formula::parse(formula)?,
            family: Family::default(),
            method: None,
            success: None,
            references: BTreeMap::new(),
            points: 1,
        })
    }

    /// Sets the distribution of the response. The default is binomial.
    pub fn with_family(self, family: Family) -> Self {
        Self { family, ..self }
    }

    /// Sets what is maximised. As in lme4, the default is REML for a linear model. A binomial one has
    /// only ML.
    pub fn with_method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Names the response that counts as a success, so that its column may have any two values. The
    /// default is `1`, `TRUE`, `yes` or `correct`. R itself takes the later of two words in the
    /// alphabet, and so `incorrect`.
    pub fn with_success(self, response: &str) -> Self {
        Self { success: Some(response.trim().into()), ..self }
    }

    /// Sets the level with which a factor's others are compared. As in R it is otherwise the first
    /// in alphabetical order.
    pub fn with_reference(mut self, factor: &str, level: &str) -> Self {
        self.references.insert(factor.into(), level.into());
        self
    }

    /// Uses adaptive Gauss–Hermite quadrature with this many points, lme4's `nAGQ`. It needs a
    /// binomial model with one random intercept. One point, the default, is the Laplace approximation.
    pub fn with_quadrature(self, points: usize) -> Self {
        Self { points, ..self }
    }

    /// The columns that it uses, the response first.
    pub fn columns(&self) -> Vec<&str> {
        self.formula.columns()
    }

    /// Maximises the likelihood. Rows that lack a value in a column it uses are left out and
    /// counted. Look at [`Fit::warnings`] before the estimates.
    pub fn fit(&self, data: &Frame) -> Result<Fit> {
        if let Some(problem) = self.conflict() {
            return Err(Error::Model(problem));
        }
        let design = Design::new(self, data)?;
        let solution = match &design.response {
            Response::Binomial(counts) => binomial::fit(&design, counts, self.points),
            Response::Gaussian(values) => gaussian::fit(&design, values, self.method()),
        };
        naikan_io::check_interrupt().map_err(|_| Error::Interrupted)?;
        Ok(Fit::new(self, design, solution?))
    }

    fn method(&self) -> Method {
        self.method.unwrap_or(match self.family {
            Family::Binomial => Method::Ml,
            Family::Gaussian => Method::Reml,
        })
    }

    fn conflict(&self) -> Option<String> {
        let points = self.points;
        let has_one_intercept =
            matches!(&self.formula.random[..], [bar] if bar.is_intercept_alone());
        if !(1..=100).contains(&points) {
            Some(format!("quadrature takes 1 to 100 points, not {points}"))
        } else if points > 1 && self.family == Family::Gaussian {
            Some("a linear model's likelihood is exact, and needs no quadrature".into())
        } else if points > 1 && !has_one_intercept {
            Some("quadrature needs exactly one grouping factor, and no random slope".into())
        } else if self.family == Family::Binomial && self.method() == Method::Reml {
            Some("REML needs the gaussian family".into())
        } else {
            None
        }
    }
}
