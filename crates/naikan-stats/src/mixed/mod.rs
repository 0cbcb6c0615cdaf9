//! Logistic regression with random intercepts, as lme4's `glmer(…, family = binomial)` fits it.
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

mod basis;
mod design;
mod estimate;
mod fit;
mod formula;
mod frame;
mod laplace;
mod newton;
mod quadrature;
mod summary;

use std::collections::BTreeMap;

pub use estimate::{Coefficient, Effect, Test};
pub use fit::{Fit, Warning};
pub use frame::Frame;

use crate::{Error, Result};
use design::Design;
use formula::Formula;

/// A model that has not been fitted.
#[derive(Debug, Clone)]
pub struct MixedModel {
    formula: Formula,
    references: BTreeMap<String, String>,
    points: usize,
}

impl MixedModel {
    /// Reads a formula as R does: `+`, `*`, `:`, `/`, `-`, brackets, `0` or `- 1` for no
    /// intercept, `factor(x)`, names in backticks, and `(1 | group)` for each random intercept.
    pub fn new(formula: &str) -> Result<Self> {
        Ok(Self { formula: Formula::parse(formula)?, references: BTreeMap::new(), points: 1 })
    }

    /// Sets the level with which a factor's others are compared. As in R it is otherwise the first
    /// in alphabetical order.
    pub fn with_reference(mut self, factor: &str, level: &str) -> Self {
        self.references.insert(factor.into(), level.into());
        self
    }

    /// Uses adaptive Gauss–Hermite quadrature with this many points, lme4's `nAGQ`. It needs one
    /// grouping factor. One point, the default, is the Laplace approximation.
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
        if !(1..=100).contains(&self.points) {
            return Err(Error::Model(format!(
                "quadrature takes 1 to 100 points, not {}",
                self.points
            )));
        }
        if self.points > 1 && self.formula.groups.len() != 1 {
            return Err(Error::Model("quadrature needs exactly one grouping factor".into()));
        }
        Fit::new(self, Design::new(&self.formula, data, &self.references)?)
    }
}
