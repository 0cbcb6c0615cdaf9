use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, MatRef, Side};

use crate::error::check_size;
use crate::kernels::{check_finite, gram};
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

/// What [`thin_qr`] gives, several times as fast for a matrix of few columns, by Cholesky's factors
/// of `AᵀA`. Nothing if the columns are dependent to within about 1e-8.
pub(crate) fn tall_qr(a: Mat<f64>) -> Option<(Mat<f64>, Mat<f64>)> {
    let mut r = Mat::identity(a.ncols(), a.ncols());
    let mut q = a;
    // The second round removes the rounding of the first, which squares the condition number.
    for _ in 0..2 {
        let factors = gram(q.as_ref()).llt(Side::Lower).ok()?;
        let mut inverse = Mat::identity(q.ncols(), q.ncols());
        factors.L().solve_lower_triangular_in_place(&mut inverse);
        q = &q * inverse.transpose();
        r = factors.L().transpose() * r;
    }
    Some((q, r))
}
