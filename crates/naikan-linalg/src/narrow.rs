//! Products of a matrix with blocks of directions in f32, which take half the time of f64's.

use std::num::NonZeroUsize;

use faer::{Mat, MatRef};
use naikan_kernel::{Kernel, Matrix, MatrixMut, Term};
use rayon::prelude::*;

use crate::Result;
use crate::matrix::threads;

/// A matrix `A` in f32.
pub(crate) struct NarrowCopy {
    kernel: Kernel,
    /// `A / scale`, one column after another. By rows, that is its transpose.
    entries: Vec<f32>,
    scale: f64,
    rows: usize,
    columns: usize,
}

impl NarrowCopy {
    /// Nothing where the kernel does not run. `scale` is the size of the largest entry, which f32
    /// might not hold.
    pub(crate) fn new(a: MatRef<'_, f64>, scale: f64) -> Option<Self> {
        if !naikan_kernel::IS_OPTIMISED {
            return None;
        }
        let kernel = Kernel::detect()?.with_threads(NonZeroUsize::new(threads())?);
        let (rows, columns) = a.shape();
        let shrink = scale.recip();
        let mut entries = vec![0.0; rows * columns];
        let by_column = entries.par_chunks_mut(rows).with_min_len(columns / threads());
        by_column.enumerate().for_each(|(column, narrow)| {
            for (narrow, wide) in narrow.iter_mut().zip(a.col(column).iter()) {
                *narrow = (wide * shrink) as f32;
            }
        });
        Some(Self { kernel, entries, scale, rows, columns })
    }

    /// `AᵀA X`, for `X` with columns of length 1.
    pub(crate) fn gram_times(&self, x: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let Self { kernel, rows, columns, .. } = *self;
        let count = x.ncols();
        let transposed = Matrix::new(&self.entries, columns, rows)?.into();
        let x_entries = x.col_iter().flat_map(|column| column.iter());
        let x_entries = Vec::from_iter(x_entries.map(|&entry| entry as f32));

        // (A X)ᵀ = Xᵀ Aᵀ
        let mut image = vec![0.0; count * rows];
        kernel.product(
            Matrix::new(&x_entries, count, columns)?.into(),
            &[Term::new(transposed)],
            MatrixMut::new(&mut image, count, rows)?,
        )?;
        // (AᵀA X)ᵀ = (A X)ᵀ A
        let mut product = vec![0.0; count * columns];
        kernel.linear(
            Matrix::new(&image, count, rows)?,
            transposed,
            MatrixMut::new(&mut product, count, columns)?,
        )?;

        let grow = self.scale * self.scale;
        Ok(Mat::from_fn(columns, count, |row, one| grow * f64::from(product[one * columns + row])))
    }
}
