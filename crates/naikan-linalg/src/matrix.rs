use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};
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

/// `A B`. faer's kernels are compiled in the crate that calls them, so other crates call this.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
    dot_rows(a, b.transpose())
}

/// `AᵀA`, for half the work of a product.
pub fn gram(a: MatRef<'_, f64>) -> Mat<f64> {
    let mut gram = Mat::zeros(a.ncols(), a.ncols());
    let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(
        &mut gram,
        lower,
        Accum::Replace,
        a.transpose(),
        whole,
        a,
        whole,
        1.0,
        faer::get_global_parallelism(),
    );
    for column in 1..a.ncols() {
        (0..column).for_each(|row| gram[(row, column)] = gram[(column, row)]);
    }
    gram
}

/// How many threads a computation may use.
pub fn threads() -> usize {
    faer::get_global_parallelism().degree()
}

/// Limits every later computation of this process to `threads` threads.
pub fn set_threads(threads: std::num::NonZeroU16) {
    let threads = usize::from(threads.get());
    faer::set_global_parallelism(if threads == 1 { Par::Seq } else { Par::rayon(threads) });
}
