use faer::{Mat, MatRef};
use naikan_linalg::AsMatrix;
use naikan_linalg::kernels::{Cholesky, check_finite, gram, product};

use super::Regression;
use crate::scaling::Scaling;
use crate::{Error, Result};

/// scikit-learn's `Ridge`: `‖y − Xw − b‖² + α‖w‖²`. The intercept is not penalised.
///
/// ```
/// use naikan_linalg::faer::mat;
/// use naikan_probe::Ridge;
///
/// let line = Ridge::new(1e-9).fit(&mat![[0.0], [1.0], [2.0]], &[1.0, 3.0, 5.0])?;
/// assert!((line.weights()[0] - 2.0).abs() < 1e-6 && (line.intercept() - 1.0).abs() < 1e-6);
/// # Ok::<(), naikan_probe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ridge {
    alpha: f64,
    standardise: bool,
}

impl Ridge {
    /// With the penalty `α`, and no standardising.
    pub fn new(alpha: f64) -> Self {
        Self { alpha, standardise: false }
    }

    /// Whether each feature gets mean 0 and variance 1 first, by the rows that are fitted alone.
    pub fn with_standardising(self, standardise: bool) -> Self {
        Self { standardise, ..self }
    }

    /// Fits the rows of `features` to `values`.
    pub fn fit(self, features: impl AsMatrix, values: &[f64]) -> Result<Regression> {
        Ok(self.path(features.as_matrix(), values, &[self.alpha])?.remove(0))
    }

    /// A fit for each of `alphas`, all from one Gram matrix.
    pub(super) fn path(
        self,
        features: MatRef<'_, f64>,
        values: &[f64],
        alphas: &[f64],
    ) -> Result<Vec<Regression>> {
        check_examples(features, values)?;
        if let Some(alpha) = alphas.iter().find(|&&alpha| !(alpha > 0.0 && alpha.is_finite())) {
            return Err(Error::Setting(format!("alpha must be positive and finite, not {alpha}")));
        }
        // With both sides centred the intercept drops out.
        let width = features.ncols();
        let scaling = Scaling::fit(features, true, self.standardise)?;
        let with_ones = scaling.apply(features);
        let x = with_ones.subcols(0, width);
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let y = Mat::from_fn(values.len(), 1, |row, _| values[row] - mean);

        // w = (XᵀX + αI)⁻¹ Xᵀy = Xᵀ (XXᵀ + αI)⁻¹ y, by whichever matrix is smaller.
        let is_tall = x.nrows() >= width;
        let gram = if is_tall { gram(x) } else { gram(x.transpose()) };
        let mut fits = Vec::new();
        for &alpha in alphas {
            let factors = penalised(&gram, alpha)?;
            let w = if is_tall {
                factors.solve(product(x.transpose(), y.as_ref())?.as_ref())?
            } else {
                product(x.transpose(), factors.solve(y.as_ref())?.as_ref())?
            };
            let coefficient = |_, column| if column < width { w[(column, 0)] } else { mean };
            let (weights, intercepts) = scaling.undo(&Mat::from_fn(1, width + 1, coefficient));
            let weights = weights.row(0).iter().copied().collect();
            fits.push(Regression { weights, intercept: intercepts[0], origin: None });
        }
        Ok(fits)
    }
}

/// The factors of `gram + αI`.
fn penalised(gram: &Mat<f64>, alpha: f64) -> Result<Cholesky> {
    let mut sum = gram.clone();
    for index in 0..sum.nrows() {
        sum[(index, index)] += alpha;
    }
    Cholesky::new(sum.as_ref()).map_err(|_| {
        Error::Setting(format!("alpha = {alpha} is too small for these features; raise it"))
    })
}

pub(super) fn check_examples(features: MatRef<'_, f64>, values: &[f64]) -> Result<()> {
    if features.nrows() != values.len() {
        return Err(Error::Labels { rows: features.nrows(), labels: values.len() });
    }
    if values.is_empty() || features.ncols() == 0 {
        return Err(Error::Setting("there are no examples, or they have no features".into()));
    }
    check_finite("the matrix of examples", features)?;
    Ok(check_finite("the values", MatRef::from_row_major_slice(values, values.len(), 1))?)
}
