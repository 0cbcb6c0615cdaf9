//! From `θ` to the SDs and correlations that a fit reports.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::Warning;
use super::design::{Design, RandomTerm};
use super::newton::Ending;
use super::predictors::INTERCEPT;
use super::solution::Solution;

/// lme4's `isSingular` draws the line here.
const SINGULAR: f64 = 1e-4;
/// Past this, groups differ by odds of millions: nearly all are always right or always wrong.
const HUGE_SD: f64 = 8.0;

/// One random term, as lme4's `VarCorr` gives it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variances {
    /// The grouping factor.
    pub group: String,
    /// R's names for its columns, such as `(Intercept)` and `condhard`.
    pub terms: Vec<String>,
    /// One for each column.
    pub sd: Vec<f64>,
    /// `[column][column]`. There is none where an SD is zero.
    pub correlation: Vec<Vec<Option<f64>>>,
}

impl Variances {
    pub(super) fn of_the_intercept(&self) -> Option<f64> {
        let at = self.terms.iter().position(|term| term == INTERCEPT)?;
        Some(self.sd[at].powi(2))
    }
}

/// Those of each random term. It adds to `warnings`.
pub(super) fn all(design: &Design, fit: &Solution, warnings: &mut Vec<Warning>) -> Vec<Variances> {
    let mut all = Vec::new();
    for (number, term) in design.random.iter().enumerate() {
        let group = &term.grouping.name;
        let mut triangle = design.effects.triangle(fit.theta.as_slice(), number, term.width());
        let is_singular = triangle.diagonal().amin() < SINGULAR;
        for mut column in triangle.column_iter_mut().filter(|column| column.amax() < SINGULAR) {
            column.fill(0.0);
        }
        let variances = variances(term, &triangle, fit.residual_sd.unwrap_or(1.0));

        let mut found = if is_singular { singularities(&variances) } else { Vec::new() };
        let is_huge = fit.residual_sd.is_none() && triangle.norm() > HUGE_SD;
        let is_at_a_maximum = matches!(fit.ending, Ending::Converged);
        // Beside a variance of zero, several triangles give one covariance.
        let has_a_zero = variances.sd.contains(&0.0);
        let is_own = |&entry: &usize| design.effects.parameters[entry].term == number;
        if is_huge && variances.terms == [INTERCEPT] {
            found.push(Warning::SeparatedGroups(group.clone()));
        } else if is_huge {
            found.push(Warning::SlopesRanOff(group.clone()));
        } else if is_at_a_maximum && !has_a_zero && fit.undetermined.iter().any(is_own) {
            found.push(Warning::Undetermined(group.clone()));
        }
        found.retain(|warning| !warnings.contains(warning));
        warnings.extend(found);
        all.push(variances);
    }
    all
}

/// `triangle` is the term's `Λ` in its basis, and `scale` the SD of `u`.
fn variances(term: &RandomTerm, triangle: &DMatrix<f64>, scale: f64) -> Variances {
    let back = term.basis.back();
    let mut root = &back * triangle * scale;
    for (mut row, unit) in root.row_iter_mut().zip(back.row_iter()) {
        if row.norm() < SINGULAR * scale * unit.norm() {
            row.fill(0.0);
        }
    }
    let covariance = &root * root.transpose();
    let sd = Vec::from_iter(covariance.diagonal().iter().map(|variance| variance.sqrt()));
    let correlation = |row: usize, column: usize| {
        let product = sd[row] * sd[column];
        (product > 0.0).then(|| (covariance[(row, column)] / product).clamp(-1.0, 1.0))
    };
    let correlations = |row| (0..sd.len()).map(|column| correlation(row, column)).collect();
    Variances {
        group: term.grouping.name.clone(),
        terms: term.predictors.columns.iter().map(|column| column.name.clone()).collect(),
        correlation: (0..sd.len()).map(correlations).collect(),
        sd,
    }
}

/// What makes a singular term so.
fn singularities(variances: &Variances) -> Vec<Warning> {
    let group = &variances.group;
    let mut warnings = Vec::new();
    for (term, _) in variances.terms.iter().zip(&variances.sd).filter(|(_, sd)| **sd == 0.0) {
        let name = if term == INTERCEPT { group.clone() } else { format!("{term} by {group}") };
        warnings.push(Warning::Singular(name));
    }
    if warnings.is_empty() {
        warnings.push(Warning::SingularCorrelation(group.clone()));
    }
    warnings
}
