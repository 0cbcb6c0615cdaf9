use faer::{Mat, MatRef};
use naikan_linalg::{AsMatrix, dot_rows, solve_positive_definite};
use rayon::prelude::*;

use crate::labelled::Labelled;
use crate::{Error, Result};

const MAX_STEPS: usize = 500;

/// A one-against-the-rest linear SVM with the objective of scikit-learn's `LinearSVC`:
/// `½‖w‖² + ½b² + C Σ max(0, 1 − y(w·x + b))²`.
///
/// It is solved exactly, by the finite Newton method of Keerthi and DeCoste (2005). Activations
/// have a few huge coordinates, on which coordinate descent stops far from the optimum.
#[derive(Debug, Clone, Copy)]
pub struct LinearSvm {
    c: f64,
}

/// A fitted [`LinearSvm`]. It exists only if every class converged.
#[derive(Debug, Clone)]
pub struct SvmFit {
    classes: Vec<String>,
    /// `[classes, width + 1]`, the intercept last.
    coefficients: Mat<f64>,
}

impl Default for LinearSvm {
    fn default() -> Self {
        Self { c: 1.0 }
    }
}

impl LinearSvm {
    /// Sets `C`, the weight of the loss against the penalty; 1 by default.
    pub fn with_c(self, c: f64) -> Self {
        Self { c }
    }

    /// Fits one classifier for each label.
    pub fn fit(self, features: impl AsMatrix, labels: &[impl AsRef<str>]) -> Result<SvmFit> {
        if !(self.c > 0.0 && self.c.is_finite()) {
            return Err(Error::Penalty { c: self.c });
        }
        let data = Labelled::new(features.as_matrix(), labels, 2)?;
        let problem = Problem::new(data.rows, self.c)?;
        let solutions: Vec<Vec<f64>> = (data.members.par_iter().zip(&data.names))
            .map(|(members, name)| {
                let mut signs = vec![-1.0; data.rows.nrows()];
                members.iter().for_each(|&row| signs[row] = 1.0);
                problem.solve(&signs)?.ok_or_else(|| Error::NoConvergence { name: name.clone() })
            })
            .collect::<Result<_>>()?;
        let coefficients = Mat::from_fn(solutions.len(), problem.x.ncols(), |i, j| solutions[i][j]);
        Ok(SvmFit { classes: data.names, coefficients })
    }
}

impl SvmFit {
    /// The labels, sorted.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// `w`, a row for each class.
    pub fn weights(&self) -> MatRef<'_, f64> {
        self.coefficients.subcols(0, self.coefficients.ncols() - 1)
    }

    /// `b` for each class.
    pub fn intercepts(&self) -> Vec<f64> {
        self.coefficients.col(self.coefficients.ncols() - 1).iter().copied().collect()
    }
}

/// What the classes share. Dividing the objective by `C` gives `λ‖w‖² + Σ loss`.
struct Problem {
    /// The features and a column of ones.
    x: Mat<f64>,
    /// `X Xᵀ`, unless there are so many rows that it would dwarf `X`.
    gram: Option<Mat<f64>>,
    lambda: f64,
}

impl Problem {
    fn new(rows: MatRef<'_, f64>, c: f64) -> Result<Self> {
        let (count, width) = rows.shape();
        let x = Mat::from_fn(count, width + 1, |i, j| if j < width { rows[(i, j)] } else { 1.0 });
        let gram = (count <= 2 * width).then(|| dot_rows(x.as_ref(), x.as_ref())).transpose()?;
        Ok(Self { x, gram, lambda: 0.5 / c })
    }

    /// `None` if it does not converge.
    fn solve(&self, signs: &[f64]) -> Result<Option<Vec<f64>>> {
        let mut w = vec![0.0; self.x.ncols()];
        // 1 − y w·x: a row counts in the loss while this is positive.
        let mut slack = vec![1.0; signs.len()];
        for _ in 0..MAX_STEPS {
            let active: Vec<usize> = (0..signs.len()).filter(|&row| slack[row] > 0.0).collect();
            let next = self.ridge(&active, signs)?;
            let outputs = times(self.x.as_ref(), &next)?;
            let next_slack: Vec<f64> =
                signs.iter().zip(outputs).map(|(y, o)| 1.0 - y * o).collect();
            // The ridge solution is the optimum once it leaves the same rows active.
            let settled =
                |(&old, &new): (&f64, &f64)| (old > 0.0) == (new > 0.0) || new.abs() < 1e-9;
            if slack.iter().zip(&next_slack).all(settled) {
                return Ok(Some(next));
            }
            let step = self.best_step((&w, &next), (&slack, &next_slack));
            for (old, new) in w.iter_mut().zip(next).chain(slack.iter_mut().zip(next_slack)) {
                *old += step * (new - *old);
            }
        }
        Ok(None)
    }

    /// Ridge regression of the signs on the active rows, in whichever form is smaller.
    fn ridge(&self, active: &[usize], signs: &[f64]) -> Result<Vec<f64>> {
        if active.is_empty() {
            return Ok(vec![0.0; self.x.ncols()]);
        }
        let x = Mat::from_fn(active.len(), self.x.ncols(), |i, j| self.x[(active[i], j)]);
        let y: Vec<f64> = active.iter().map(|&row| signs[row]).collect();
        let solve = |mut matrix: Mat<f64>, right: &[f64]| {
            (0..right.len()).for_each(|i| matrix[(i, i)] += self.lambda);
            solve_positive_definite(matrix.as_ref(), right)
        };
        if x.nrows() > x.ncols() {
            let right = times(x.transpose(), &y)?;
            return Ok(solve(dot_rows(x.transpose(), x.transpose())?, &right)?);
        }
        let gram = match &self.gram {
            Some(gram) => Mat::from_fn(y.len(), y.len(), |i, j| gram[(active[i], active[j])]),
            None => dot_rows(x.as_ref(), x.as_ref())?,
        };
        times(x.transpose(), &solve(gram, &y)?)
    }

    /// The step in `[0, 1]` from the old point to the new that lowers the objective most. The
    /// objective is convex, so its slope is bisected.
    fn best_step(&self, w: (&[f64], &[f64]), slack: (&[f64], &[f64])) -> f64 {
        let slope = |step: f64| {
            let part = |(old, new): (&[f64], &[f64]), floor: f64| -> f64 {
                let term = |(a, b): (&f64, &f64)| (a + step * (b - a)).max(floor) * (b - a);
                old.iter().zip(new).map(term).sum()
            };
            self.lambda * part(w, f64::NEG_INFINITY) + part(slack, 0.0)
        };
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..50 {
            let middle = (low + high) / 2.0;
            *(if slope(middle) < 0.0 { &mut low } else { &mut high }) = middle;
        }
        high
    }
}

fn times(matrix: MatRef<'_, f64>, vector: &[f64]) -> Result<Vec<f64>> {
    let product = dot_rows(matrix, MatRef::from_row_major_slice(vector, 1, vector.len()))?;
    Ok(product.col_as_slice(0).to_vec())
}
