use faer::linalg::solvers::Solve;
use faer::{ColRef, Mat, MatRef, Par, Side};
use nalgebra::DMatrix;

use crate::error::check_size;
use crate::{Error, Result};

/// A faer or nalgebra matrix, seen without a copy.
pub trait AsMatrix {
    /// The faer view of it.
    fn as_matrix(&self) -> MatRef<'_, f64>;
}

impl AsMatrix for Mat<f64> {
    fn as_matrix(&self) -> MatRef<'_, f64> {
        self.as_ref()
    }
}

impl AsMatrix for MatRef<'_, f64> {
    fn as_matrix(&self) -> MatRef<'_, f64> {
        *self
    }
}

impl AsMatrix for DMatrix<f64> {
    fn as_matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(self.as_slice(), self.nrows(), self.ncols())
    }
}

impl<T: AsMatrix> AsMatrix for &T {
    fn as_matrix(&self) -> MatRef<'_, f64> {
        T::as_matrix(self)
    }
}

/// Copies a matrix into nalgebra's type.
pub fn to_nalgebra(matrix: impl AsMatrix) -> DMatrix<f64> {
    let matrix = matrix.as_matrix();
    DMatrix::from_fn(matrix.nrows(), matrix.ncols(), |row, column| matrix[(row, column)])
}

/// An error that names the first NaN or infinity in `matrix`, calling the matrix `what`.
pub fn check_finite(what: &'static str, matrix: MatRef<'_, f64>) -> Result<()> {
    for (column, values) in matrix.col_iter().enumerate() {
        if let Some((row, &value)) = values.iter().enumerate().find(|(_, v)| !v.is_finite()) {
            return Err(Error::NotFinite { what, value, row, column });
        }
    }
    Ok(())
}

/// `A Bᵀ`: the dot product of every row of `a` with every row of `b`.
pub fn dot_rows(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
    check_size("the width of the rows", b.ncols(), a.ncols())?;
    Ok(a * b.transpose())
}

/// The `x` with `A x = b`, for a symmetric positive definite `A`, by Cholesky's method.
pub fn solve_positive_definite(a: MatRef<'_, f64>, b: &[f64]) -> Result<Vec<f64>> {
    check_size("the matrix's width", a.nrows(), a.ncols())?;
    check_size("the right-hand side's length", a.nrows(), b.len())?;
    check_finite("the matrix", a)?;
    let factors = a.llt(Side::Lower).map_err(|_| Error::NotPositiveDefinite)?;
    Ok(factors.solve(ColRef::from_slice(b)).iter().copied().collect())
}

/// Limits every later computation of this process to `threads` threads; 0 means all cores.
pub fn set_threads(threads: usize) {
    faer::set_global_parallelism(if threads == 1 { Par::Seq } else { Par::rayon(threads) });
}
