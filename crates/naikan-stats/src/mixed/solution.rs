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
    /// The inverse of the information, without the flat directions.
    pub(super) matrix: DMatrix<f64>,
    /// The directions in which the likelihood does not change.
    pub(super) flat: Vec<DVector<f64>>,
}

impl ThetaCovariance {
    pub(super) fn new(information: DMatrix<f64>, theta: &DVector<f64>) -> Self {
        if information.is_empty() {
            return Self { matrix: information, flat: Vec::new() };
        }
        // The information on a large SD is small, so it is judged for changes in proportion.
        let units = DMatrix::from_diagonal(&theta.map(|entry| entry.abs().max(1.0)));
        let mut eigen = (&units * information * &units).symmetric_eigen();
        let least = FLAT * eigen.eigenvalues.amax().sqrt().max(1.0);
        let mut flat = Vec::new();
        for (direction, curvature) in eigen.eigenvectors.column_iter().zip(&mut eigen.eigenvalues) {
            if *curvature < least {
                flat.push(&units * direction);
                *curvature = f64::INFINITY;
            }
        }
        eigen.eigenvalues.apply(|curvature| *curvature = curvature.recip());
        Self { matrix: &units * eigen.recompose() * &units, flat }
    }

    /// The entries of `θ` that take part in a flat direction.
    pub(super) fn undetermined(&self) -> Vec<usize> {
        let takes_part = |&entry: &usize| {
            self.flat.iter().any(|direction| direction[entry].abs() > 0.1 * direction.norm())
        };
        (0..self.matrix.nrows()).filter(takes_part).collect()
    }
}
