//! Marginal means and their differences, as emmeans gives them.

use std::collections::BTreeMap;

use nalgebra::DVector;

use super::predictors::{Kind, Part, Predictor};
use super::{Effect, Fit};
use crate::{Error, Result};

impl Fit {
    /// A factor's levels, the reference first.
    pub fn levels(&self, factor: &str) -> Result<&[String]> {
        Ok(self.factor(factor)?.1)
    }

    /// The log-odds, or a linear model's response, at these levels for an average group. Other
    /// factors are averaged over with equal weights, and numeric columns are held at their means.
    pub fn marginal_mean(&self, levels: &[(&str, &str)]) -> Result<Effect> {
        self.estimate(self.mean_row(levels)?, self.inner.offset_at_the_means)
    }

    /// The difference of two marginal means. In a binomial model it is the logarithm of their odds
    /// ratio.
    pub fn difference(&self, a: &[(&str, &str)], b: &[(&str, &str)]) -> Result<Effect> {
        self.estimate(self.mean_row(a)? - self.mean_row(b)?, 0.0)
    }

    fn factor(&self, name: &str) -> Result<(usize, &[String])> {
        self.inner.predictors.factor(name).ok_or_else(|| Error::Column {
            name: name.into(),
            problem: "it is not a factor among the fixed effects; a column of numbers is one only \
                      if the formula has factor(x), and is then named x here"
                .into(),
        })
    }

    /// The mean of the design's rows over a balanced grid with these levels.
    fn mean_row(&self, chosen: &[(&str, &str)]) -> Result<DVector<f64>> {
        let mut chosen_levels = BTreeMap::new();
        for &(name, level) in chosen {
            let refuse = |problem: String| Err(Error::Column { name: name.into(), problem });
            let (variable, levels) = self.factor(name)?;
            let Some(level) = levels.iter().position(|known| known == level) else {
                return refuse(format!("it has no level \"{level}\""));
            };
            if chosen_levels.insert(variable, level).is_some() {
                return refuse("it is given two levels at once".into());
            }
        }
        let predictors = &self.inner.predictors;
        let of_part = |&Part { variable, level }: &Part| match (
            &predictors.kinds[variable],
            chosen_levels.get(&variable),
        ) {
            (Kind::Numeric { held_at }, _) => *held_at,
            (Kind::Factor { .. }, Some(&chosen)) => f64::from(Some(chosen) == level),
            (Kind::Factor { levels, .. }, None) => 1.0 / levels.len() as f64,
        };
        let of_column = |column: &Predictor| column.parts.iter().map(of_part).product();
        Ok(DVector::from_vec(predictors.columns.iter().map(of_column).collect()))
    }

    /// `row` has a weight for every predictor, kept or not.
    fn estimate(&self, row: DVector<f64>, offset: f64) -> Result<Effect> {
        let inner = &self.inner;
        let kept = row.select_rows(&inner.kept);
        let problem = if !(row.sum() + offset).is_finite() {
            "a term is undefined at its column's mean"
        } else if (inner.aliases.tr_mul(&kept) - &row).amax() > 1e-6 * row.amax() {
            "it needs an empty cell"
        } else if inner.unbounded.tr_mul(&kept).iter().any(|along| along.abs() > 1e-3) {
            "a cell has only one response"
        } else {
            return Ok(inner.effect(&kept, offset));
        };
        Err(Error::Model(format!("it is not estimable, for {problem}")))
    }
}
