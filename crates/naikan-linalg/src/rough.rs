use faer::MatRef;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::Result;
use crate::error::check_size;
use crate::matrix::threads;

/// Two of the widest vector registers.
const LANES: usize = 32;
/// This many rows are summed in f32 before their sum is widened.
const RUN: usize = 64;

/// A copy of `X` in f32 and by rows, for products with `XᵀDX` that are **good to about 1e-6**.
///
/// Such a product is bound by memory. This reads half the bytes, once and not twice, which suits
/// the inner steps of a solver whose outer ones are exact.
#[derive(Debug, Clone)]
pub struct RoughGram {
    /// Each row is padded to a multiple of the lanes.
    values: Vec<f32>,
    rows: usize,
    width: usize,
}

impl RoughGram {
    /// The squares of the entries must lie within f32's range.
    pub fn new(x: MatRef<'_, f64>) -> Self {
        let (rows, width) = x.shape();
        let padded = width.next_multiple_of(LANES).max(LANES);
        let mut values = vec![0.0; rows * padded];
        let share = rows.div_ceil(threads()).max(RUN);
        values.par_chunks_mut(share * padded).enumerate().for_each(|(part, values)| {
            for (first, run) in (part * share..).step_by(8).zip(values.chunks_mut(8 * padded)) {
                for (column, entries) in x.subrows(first, run.len() / padded).col_iter().enumerate()
                {
                    entries
                        .iter()
                        .enumerate()
                        .for_each(|(row, &entry)| run[row * padded + column] = entry as f32);
                }
            }
        });
        Self { values, rows, width }
    }

    /// `Xᵀ diag(weights) X v`, for finite weights. Those below 1e-9 of the largest count as 0.
    pub fn times(&self, weights: &[f64], v: &[f64]) -> Result<Vec<f64>> {
        check_size("the number of weights", self.rows, weights.len())?;
        check_size("the vector's length", self.width, v.len())?;
        let ((weights, most), (mut v, scale)) = (narrowed(weights), narrowed(v));
        v.resize(self.width.next_multiple_of(LANES).max(LANES), 0.0);
        let share = self.rows.div_ceil(threads()).max(RUN);
        let part = |(values, weights)| pulp::Arch::new().dispatch(Part(values, weights, &v));
        let parts: Vec<_> = self
            .values
            .par_chunks(share * v.len())
            .zip(weights.par_chunks(share))
            .map(part)
            .collect();
        Ok((0..self.width)
            .map(|at| scale * most * parts.iter().map(|part| part[at]).sum::<f64>())
            .collect())
    }
}

/// Divided by the largest size among them, which f32 might not hold, and that size.
fn narrowed(values: &[f64]) -> (Vec<f32>, f64) {
    let most = values.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    (values.iter().map(|value| (value / most) as f32).collect(), most)
}

/// Rows, their weights, and a vector `v`. It gives `Σ weight (row · v) row`.
struct Part<'a>(&'a [f32], &'a [f32], &'a [f32]);

impl WithSimd for Part<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        let Self(rows, weights, v) = self;
        let (mut total, mut sum) = (vec![0.0; v.len()], vec![0.0; v.len()]);
        for (rows, weights) in rows.chunks(RUN * v.len()).zip(weights.chunks(RUN)) {
            // A row whose weight is lost beside the largest, 1, is not read.
            for (row, weight) in
                rows.chunks(v.len()).zip(weights).filter(|pair| pair.1.abs() > 1e-9)
            {
                let (row, v, mut dots) =
                    (S::as_simd_f32s(row).0, S::as_simd_f32s(v).0, [simd.splat_f32s(0.0); 2]);
                for (a, b) in row.as_chunks::<2>().0.iter().zip(v.as_chunks::<2>().0) {
                    dots = [
                        simd.mul_add_e_f32s(a[0], b[0], dots[0]),
                        simd.mul_add_e_f32s(a[1], b[1], dots[1]),
                    ];
                }
                let factor =
                    simd.splat_f32s(weight * simd.reduce_sum_f32s(simd.add_f32s(dots[0], dots[1])));
                for (sum, &entry) in S::as_mut_simd_f32s(&mut sum).0.iter_mut().zip(row) {
                    *sum = simd.mul_add_e_f32s(factor, entry, *sum);
                }
            }
            for (total, sum) in total.iter_mut().zip(&mut sum) {
                *total += f64::from(std::mem::take(sum));
            }
        }
        total
    }
}
