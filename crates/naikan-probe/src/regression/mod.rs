//! Probes for numbers: ridge regression.

mod ridge;
mod search;

use std::path::Path;

use faer::MatRef;
use naikan_io::{Array, Bundle, Format, Origin};
use naikan_linalg::AsMatrix;
use naikan_linalg::kernels::{check_finite, dot_rows};
pub use ridge::Ridge;
pub use search::{RidgeSearch, RidgeSelection};

use crate::embedding::check_width;
use crate::{Error, Result, stored};

/// A fitted linear regression. Its weights apply to features as they were given: any standardising
/// is folded in.
#[derive(Debug, Clone, PartialEq)]
pub struct Regression {
    weights: Vec<f64>,
    intercept: f64,
    origin: Option<Origin>,
}

impl Regression {
    /// The format that [`save`](Self::save) writes.
    pub const FORMAT: Format = Format::new("regression probe", 1);

    /// One for each feature, as scikit-learn's `coef_`. The prediction rises along them.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The prediction where every feature is zero.
    pub fn intercept(&self) -> f64 {
        self.intercept
    }

    /// Records the model and the site of its features, which are saved with it.
    pub fn with_origin(self, origin: impl Into<Option<Origin>>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    /// The model and the site of its features, if they were recorded.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// `x · w + b` for each row.
    pub fn predict(&self, features: impl AsMatrix) -> Result<Vec<f64>> {
        check_finite("the matrix of examples", features.as_matrix())?;
        let products = dot_rows(features.as_matrix(), self.weights_as_row())?;
        Ok(products.col(0).iter().map(|product| product + self.intercept).collect())
    }

    fn weights_as_row(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.weights, 1, self.weights.len())
    }

    /// Writes the tensors `weights`, `[1, width]`, and `intercepts`, `[1]`, and the note `origin` if
    /// it has one, to a safetensors file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut bundle = Bundle::default();
        stored::insert_matrix(&mut bundle, "weights", self.weights_as_row());
        bundle.insert("intercepts", Array::vector(vec![self.intercept]));
        stored::insert_origin(&mut bundle, self.origin())?;
        Ok(bundle.save(path, Self::FORMAT)?)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let bundle = Bundle::load(path, Self::FORMAT)?;
        let weights = stored::matrix(&bundle, "weights")?;
        let intercepts = stored::vector(&bundle, "intercepts")?;
        check_finite("the weights", weights)?;
        check_width("the number of rows of weights", 1, weights.nrows())?;
        check_width("the number of intercepts", 1, intercepts.len())?;
        Ok(Self {
            weights: weights.row(0).iter().copied().collect(),
            intercept: intercepts[0],
            origin: bundle.optional_note(Origin::NOTE)?,
        })
    }
}

/// `R² = 1 − Σ(y − ŷ)² / Σ(y − ȳ)²`, as scikit-learn's `r2_score`. It is below 0 for predictions that
/// are worse than the mean, and an error if every `y` is the same.
pub fn r_squared(truth: &[f64], predicted: &[f64]) -> Result<f64> {
    check_width("the number of predictions", truth.len(), predicted.len())?;
    if truth.iter().all(|value| *value == truth[0]) {
        let problem = "R² needs two different values among the rows that are scored";
        return Err(Error::Setting(problem.into()));
    }
    let mean = truth.iter().sum::<f64>() / truth.len() as f64;
    let total: f64 = truth.iter().map(|y| (y - mean).powi(2)).sum();
    let residual: f64 = truth.iter().zip(predicted).map(|(y, guess)| (y - guess).powi(2)).sum();
    Ok(1.0 - residual / total)
}
