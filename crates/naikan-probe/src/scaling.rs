use faer::{Mat, MatRef};

use crate::{Error, Result};

/// `(x − shift) · factor`, column by column.
pub(crate) struct Scaling {
    shifts: Vec<f64>,
    factors: Vec<f64>,
}

impl Scaling {
    /// A column that is constant up to rounding gets the factor 0 when centred. The test is
    /// relative to the column's own mean, so a small feature around zero is kept.
    pub(crate) fn fit(rows: MatRef<'_, f64>, centre: bool, scale: bool) -> Result<Self> {
        let count = rows.nrows() as f64;
        let (mut shifts, mut factors) = (Vec::new(), Vec::new());
        for (index, column) in rows.col_iter().enumerate() {
            let mean = column.sum() / count;
            let spread = (column.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
            if mean.abs().max(spread) >= 1e100 || spread.is_nan() {
                return Err(Error::Setting(format!(
                    "feature {index} is too large to compute with"
                )));
            }
            let constant = spread <= count * f64::EPSILON * mean.abs();
            shifts.push(if centre { mean } else { 0.0 });
            factors.push(match (centre && constant, scale) {
                (true, _) => 0.0,
                (false, true) => spread.recip(),
                (false, false) => 1.0,
            });
        }
        Ok(Self { shifts, factors })
    }

    /// The scaled rows, and a last column of ones for the intercept.
    pub(crate) fn apply(&self, rows: MatRef<'_, f64>) -> Mat<f64> {
        Mat::from_fn(rows.nrows(), rows.ncols() + 1, |row, column| match self.shifts.get(column) {
            Some(shift) => (rows[(row, column)] - shift) * self.factors[column],
            None => 1.0,
        })
    }

    /// From coefficients for scaled rows to weights and intercepts for the original ones.
    pub(crate) fn undo(&self, coefficients: &Mat<f64>) -> (Mat<f64>, Vec<f64>) {
        let width = self.shifts.len();
        let weights = Mat::from_fn(coefficients.nrows(), width, |i, j| {
            coefficients[(i, j)] * self.factors[j]
        });
        let shifted = |row: usize| {
            weights.row(row).iter().zip(&self.shifts).map(|(w, shift)| w * shift).sum::<f64>()
        };
        let intercepts =
            (0..weights.nrows()).map(|row| coefficients[(row, width)] - shifted(row)).collect();
        (weights, intercepts)
    }
}
