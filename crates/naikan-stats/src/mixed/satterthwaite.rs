//! Satterthwaite's degrees of freedom, as lmerTest has them (Kuznetsova and others, 2017).

use nalgebra::{DMatrix, DVector};

/// How uncertain the covariance of a linear model's coefficients is.
#[derive(Debug, Clone)]
pub(super) struct Satterthwaite {
    /// The covariance's derivative by each entry of `θ`, with the residual variance at its best.
    pub(super) slopes: Vec<DMatrix<f64>>,
    pub(super) theta_covariance: DMatrix<f64>,
    /// What the residual variance would rest on if `θ` were known.
    pub(super) residual_df: f64,
}

impl Satterthwaite {
    /// For coefficients that are `map` times these.
    pub(super) fn mapped(self, map: &DMatrix<f64>) -> Self {
        let slopes = self.slopes.iter().map(|slope| map * slope * map.transpose()).collect();
        Self { slopes, ..self }
    }

    /// Of one contrast, whose estimate has this variance `v`. It is `2 / Var(log v)`.
    pub(super) fn df(&self, contrast: &DVector<f64>, variance: f64) -> f64 {
        let slope_of_log = |slope: &DMatrix<f64>| contrast.dot(&(slope * contrast)) / variance;
        let slopes =
            DVector::from_iterator(self.slopes.len(), self.slopes.iter().map(slope_of_log));
        let from_theta = slopes.dot(&(&self.theta_covariance * &slopes));
        2.0 / (from_theta + 2.0 / self.residual_df)
    }

    /// Of the F test that the coefficients `chosen` are all zero. It matches the statistic's mean to
    /// that of independent contrasts, each with its own degrees of freedom (Fai and Cornelius, 1996).
    pub(super) fn joint_df(&self, covariance: &DMatrix<f64>, chosen: &[usize]) -> f64 {
        let eigen = covariance.select_rows(chosen).select_columns(chosen).symmetric_eigen();
        let mut each = Vec::new();
        for (direction, &variance) in eigen.eigenvectors.column_iter().zip(&eigen.eigenvalues) {
            let mut contrast = DVector::zeros(covariance.nrows());
            for (&at, &weight) in chosen.iter().zip(&direction) {
                contrast[at] = weight;
            }
            each.push(self.df(&contrast, variance));
        }
        if let [only] = each[..] {
            return only;
        } else if each.iter().any(|&df| df <= 2.0) {
            // The statistic then has no mean.
            return 2.0;
        }
        let mean_of_the_sum: f64 = each.iter().map(|df| df / (df - 2.0)).sum();
        2.0 * mean_of_the_sum / (mean_of_the_sum - each.len() as f64)
    }
}
