//! What fitting gives, whatever the family.

use nalgebra::{DMatrix, DVector};

use super::newton::{Ending, FLAT};
use super::satterthwaite::Satterthwaite;

/// Coefficients are those of the design's [basis](super::basis::Basis).
pub(super) struct Solution {
    pub(super) log_lik: f64,
    pub(super) coefficients: DVector<f64>,
    /// Nothing if the information is not positive definite.
    pub(super) covariance: Option<DMatrix<f64>>,
    pub(super) theta: DVector<f64>,
    /// The entries of `θ` that the data do not determine.
    pub(super) undetermined: Vec<usize>,
    pub(super) ending: Ending,
    /// Only a linear model has these.
    pub(super) residual_sd: Option<f64>,
    pub(super) satterthwaite: Option<Satterthwaite>,
}

/// The covariance of `θ`'s estimate.
pub(super) struct ThetaCovariance {
    /// The inverse of the information, without the directions in which the likelihood is flat. Those
    /// leave the model as it is, so they add nothing to any standard error.
    pub(super) matrix: DMatrix<f64>,
    /// The entries of `θ` that take part in such a direction.
    pub(super) undetermined: Vec<usize>,
}

impl ThetaCovariance {
    pub(super) fn new(information: DMatrix<f64>, theta: &DVector<f64>) -> Self {
        if information.is_empty() {
            return Self { matrix: information, undetermined: Vec::new() };
        }
        // The information on a large SD is small, so it is judged for changes in proportion.
        let units = DMatrix::from_diagonal(&theta.map(|entry| entry.abs().max(1.0)));
        let mut eigen = (&units * information * &units).symmetric_eigen();
        let flat = FLAT * eigen.eigenvalues.amax().sqrt().max(1.0);
        let is_undetermined = |&entry: &usize| {
            let mut directions = eigen.eigenvectors.column_iter().zip(&eigen.eigenvalues);
            directions
                .any(|(direction, &curvature)| curvature < flat && direction[entry].abs() > 0.1)
        };
        let undetermined = (0..theta.len()).filter(is_undetermined).collect();
        eigen.eigenvalues.apply(|value| *value = if *value < flat { 0.0 } else { value.recip() });
        Self { matrix: &units * eigen.recompose() * &units, undetermined }
    }
}
