//! A preconditioner from the features' principal directions, which hold most of what makes a
//! Hessian of activations ill-conditioned.

use faer::{Mat, MatRef};
use naikan_linalg::Sketch;
use naikan_linalg::kernels::{Cholesky, gram, product};

use crate::Result;

pub(crate) struct Principal {
    /// Orthonormal, `[width + 1, rank + 1]`. The last is the intercept's.
    directions: Mat<f64>,
    /// The rows along them.
    scores: Mat<f64>,
    /// Each row's mean square along the other directions.
    rest: Vec<f64>,
    /// The Hessian in full within the directions, and as a multiple of the identity outside them.
    hessian: (Cholesky, f64),
}

impl Principal {
    /// `x` ends with a column of ones.
    pub(crate) fn new(x: MatRef<'_, f64>, rank: usize, curvatures: &[f64]) -> Result<Self> {
        let (rows, width) = (x.nrows(), x.ncols() - 1);
        let x = x.subcols(0, width);
        let sketch = Sketch::new(rank).with_spare(0).with_power_steps(1);
        let svd = sketch.svd((rows, width), |v| product(x, v), |u| product(x.transpose(), u))?;
        let directions = Mat::from_fn(width + 1, rank + 1, |i, j| match (i < width, j < rank) {
            (true, true) => svd.v()[(i, j)],
            (a, b) => f64::from(a == b),
        });
        let scores = Mat::from_fn(rows, rank + 1, |i, j| {
            if j < rank { svd.u()[(i, j)] * svd.values()[j] } else { 1.0 }
        });
        let mut rest = vec![0.0; rows];
        for (matrix, sign) in [(x, 1.0), (scores.subcols(0, rank), -1.0)] {
            for column in matrix.col_iter() {
                rest.iter_mut()
                    .zip(column.iter())
                    .for_each(|(sum, entry)| *sum += sign * entry * entry);
            }
        }
        let rest: Vec<_> =
            rest.into_iter().map(|sum: f64| sum.max(0.0) / (width - rank) as f64).collect();
        Ok(Self { hessian: hessian(&scores, &rest, curvatures)?, directions, scores, rest })
    }

    /// For new curvatures of the rows.
    pub(crate) fn update(&mut self, curvatures: &[f64]) -> Result<()> {
        self.hessian = hessian(&self.scores, &self.rest, curvatures)?;
        Ok(())
    }

    pub(crate) fn solve(&self, residual: &Mat<f64>) -> Result<Mat<f64>> {
        let (along, outside) =
            (product(self.directions.transpose(), residual.as_ref())?, self.hessian.1);
        let inside = self.hessian.0.solve(along.as_ref())? - along / outside;
        Ok(product(self.directions.as_ref(), inside.as_ref())? + residual / outside)
    }
}

fn hessian(scores: &Mat<f64>, rest: &[f64], curvatures: &[f64]) -> Result<(Cholesky, f64)> {
    let outside = 1.0 + rest.iter().zip(curvatures).map(|(a, b)| a * b).sum::<f64>();
    Ok((hessian_factors(scores.as_ref(), curvatures, outside)?, outside))
}

/// Of `Xᵀ diag(curvatures) X`, with `penalty` on the diagonal but for the intercept's last entry.
pub(crate) fn hessian_factors(
    x: MatRef<'_, f64>,
    curvatures: &[f64],
    penalty: f64,
) -> Result<Cholesky> {
    let (roots, last) =
        (Vec::from_iter(curvatures.iter().map(|curvature| curvature.sqrt())), x.ncols() - 1);
    let mut hessian =
        gram(Mat::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] * roots[i]).as_ref());
    // A little more on the diagonal keeps rounding from making it indefinite.
    (0..=last).for_each(|j| {
        hessian[(j, j)] = hessian[(j, j)] * (1.0 + 1e-11) + penalty * f64::from(j < last)
    });
    Ok(Cholesky::new(hessian.as_ref())?)
}
