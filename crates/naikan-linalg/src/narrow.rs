//! Products of a matrix with blocks of directions in f32, which take half the time of f64's.

use faer::{Mat, MatRef};
use naikan_kernel::{Kernel, Matrix, MatrixMut, Term};
use rayon::prelude::*;

use crate::Result;
use crate::matrix::threads;

/// The rows of a slab. It is still in a cache when it is needed for the second time.
const SLAB_ROWS: usize = 128;

/// A matrix `A` in f32, in slabs `S` of rows, so that `AᵀA = Σ SᵀS`.
pub(crate) struct NarrowCopy {
    kernel: Kernel,
    /// Each holds `Sᵀ / scale` by rows. The last is padded with zeros.
    slabs: Vec<Vec<f32>>,
    scale: f64,
    rows: usize,
    columns: usize,
}

/// What a matrix `A` makes of a block `X`.
pub(crate) struct Products {
    /// `A X`.
    pub(crate) image: Mat<f64>,
    /// `AᵀA X`.
    pub(crate) gram: Mat<f64>,
}

impl NarrowCopy {
    /// Nothing where the kernel does not run. `scale` is the size of the largest entry, which f32
    /// might not hold.
    pub(crate) fn new(a: MatRef<'_, f64>, scale: f64) -> Option<Self> {
        let kernel = Kernel::detect().filter(|_| naikan_kernel::IS_OPTIMISED)?;
        let (rows, columns) = a.shape();
        let shrink = scale.recip();
        let slab = |index: usize| {
            let first = index * SLAB_ROWS;
            let wide = a.subrows(first, SLAB_ROWS.min(rows - first));
            let mut slab = vec![0.0; columns * SLAB_ROWS];
            for (narrow, wide) in slab.chunks_mut(SLAB_ROWS).zip(wide.col_iter()) {
                for (narrow, wide) in narrow.iter_mut().zip(wide.iter()) {
                    *narrow = (wide * shrink) as f32;
                }
            }
            slab
        };
        let count = rows.div_ceil(SLAB_ROWS);
        let slabs = (0..count).into_par_iter().with_min_len(count / threads()).map(slab).collect();
        Some(Self { kernel, slabs, scale, rows, columns })
    }

    /// For `X` with columns of length 1.
    pub(crate) fn multiply(&self, x: MatRef<'_, f64>) -> Result<Products> {
        let count = x.ncols();
        let entries = x.col_iter().flat_map(|column| column.iter());
        let entries = Vec::from_iter(entries.map(|&entry| entry as f32));
        let x_transposed = Matrix::new(&entries, count, self.columns)?;

        // By rows. Each thread fills those of its share of the slabs.
        let mut image = vec![0.0; self.slabs.len() * SLAB_ROWS * count];
        let share = self.slabs.len().div_ceil(threads());
        let shares =
            self.slabs.par_chunks(share).zip(image.par_chunks_mut(share * SLAB_ROWS * count));
        let sums = shares.map(|(slabs, image)| self.multiply_share(slabs, x_transposed, image));
        let sums = sums.collect::<Result<Vec<_>>>()?;

        let scale = self.scale;
        let image_entry = |row, column| scale * f64::from(image[row * count + column]);
        let gram_entry = |row, column| {
            let parts = sums.iter().map(|sum: &Vec<f32>| f64::from(sum[row * count + column]));
            scale * scale * parts.sum::<f64>()
        };
        Ok(Products {
            image: Mat::from_fn(self.rows, count, image_entry),
            gram: Mat::from_fn(self.columns, count, gram_entry),
        })
    }

    /// Writes each `S X` to `images`, and returns `Σ Sᵀ S X`. Both are by rows.
    fn multiply_share(
        &self,
        slabs: &[Vec<f32>],
        x_transposed: Matrix<'_>,
        images: &mut [f32],
    ) -> Result<Vec<f32>> {
        let (count, columns) = x_transposed.shape();
        let mut sum = vec![0.0; columns * count];
        let mut image_transposed = vec![0.0; count * SLAB_ROWS];
        for (slab, image) in slabs.iter().zip(images.chunks_mut(SLAB_ROWS * count)) {
            let slab_transposed = Matrix::new(slab, columns, SLAB_ROWS)?.into();
            let output = MatrixMut::new(&mut image_transposed, count, SLAB_ROWS)?;
            self.kernel.product(x_transposed.into(), &[Term::new(slab_transposed)], output)?;

            for (place, entry) in image.iter_mut().enumerate() {
                *entry = image_transposed[place % count * SLAB_ROWS + place / count];
            }
            let image = Term::new(Matrix::new(image, SLAB_ROWS, count)?.into());
            let output = MatrixMut::new(&mut sum, columns, count)?;
            self.kernel.add_product(slab_transposed, &[image], output)?;
        }
        Ok(sum)
    }
}
