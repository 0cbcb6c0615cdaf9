use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, MatRef, Side};

use crate::error::check_size;
use crate::kernels::check_finite;
use crate::{Error, Result};

/// The factors `L Lᵀ` of a symmetric positive definite matrix.
#[derive(Debug, Clone)]
pub struct Cholesky(Llt<f64>);

impl Cholesky {
    /// Only the lower triangle of `a` is used.
    pub fn new(a: MatRef<'_, f64>) -> Result<Self> {
        check_size("the matrix's width", a.nrows(), a.ncols())?;
        check_finite("the matrix", a)?;
        Ok(Self(a.llt(Side::Lower).map_err(|_| Error::NotPositiveDefinite)?))
    }

    /// The `X` with `A X = B`.
    pub fn solve(&self, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
        check_size("the right-hand side's length", self.0.L().nrows(), b.nrows())?;
        Ok(self.0.solve(b))
    }
}

/// `Q` with orthonormal columns and an upper triangular `R`, no larger than they need be, with `A = Q R`.
pub fn thin_qr(a: MatRef<'_, f64>) -> Result<(Mat<f64>, Mat<f64>)> {
    check_finite("the matrix", a)?;
    let factors = a.qr();
    Ok((factors.compute_thin_Q(), factors.thin_R().to_owned()))
}
