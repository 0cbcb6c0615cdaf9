//! A linear SVM, solved exactly by the finite Newton method of Keerthi and DeCoste (2005).
//! Activations have a few huge coordinates, on which coordinate descent stops far from the optimum.

use faer::{Mat, MatRef};
use naikan_linalg::kernels::{Cholesky, gram, product};
use rayon::prelude::*;

use crate::probe::outputs;
use crate::solution::Solution;
use crate::{Error, Result};

const MAX_STEPS: usize = 500;

/// `x` ends with a column of ones. `weights` has one for each class.
pub(crate) fn path(
    x: Mat<f64>,
    classes: &[usize],
    weights: &[f64],
    cs: &[f64],
) -> Result<Vec<Solution>> {
    let dots = (x.nrows() <= 2 * x.ncols()).then(|| gram(x.transpose()));
    let outputs = outputs(weights.len());
    let one_class = |own: usize| -> Result<Vec<(Vec<f64>, bool)>> {
        let scale = |&class: &usize| match class == own {
            true => weights[class].sqrt(),
            false if outputs == 1 => -weights[class].sqrt(),
            false => -1.0,
        };
        let (scales, mut w): (Vec<f64>, _) =
            (classes.iter().map(scale).collect(), vec![0.0; x.ncols()]);
        let solve = |c: &f64| {
            let converged =
                Problem { x: x.as_ref(), dots: dots.as_ref(), scales: &scales, lambda: 0.5 / c }
                    .solve(&mut w)?;
            Ok((w.clone(), converged))
        };
        cs.iter().map(solve).collect()
    };
    let watch = naikan_io::Watch::current();
    let paths: Vec<_> = (weights.len() - outputs..weights.len())
        .into_par_iter()
        .map(|class| watch.over(|| one_class(class)))
        .collect::<Result<_>>()?;
    let solution = |c: usize| Solution {
        coefficients: Mat::from_fn(outputs, x.ncols(), |class, j| paths[class][c].0[j]),
        converged: paths.iter().all(|path| path[c].1),
    };
    Ok((0..cs.len()).map(solution).collect())
}

/// One class against the rest. Dividing the objective by `C` gives `λ‖w‖² + Σ loss`.
struct Problem<'a> {
    x: MatRef<'a, f64>,
    /// `X Xᵀ`, unless there are so many rows that it would dwarf `X`.
    dots: Option<&'a Mat<f64>>,
    /// Each row's sign times the root of its weight.
    scales: &'a [f64],
    lambda: f64,
}

impl Problem<'_> {
    /// `√s (1 − y w·x)`: a row counts in the loss while this is positive.
    fn slack(&self, w: &[f64]) -> Result<Vec<f64>> {
        Ok(self
            .scales
            .iter()
            .zip(times(self.x, w)?)
            .map(|(scale, score)| scale.abs() - scale * score)
            .collect())
    }

    /// Moves `w` to the optimum, and says whether it got there.
    fn solve(&self, w: &mut Vec<f64>) -> Result<bool> {
        let mut slack = self.slack(w)?;
        for _ in 0..MAX_STEPS {
            naikan_io::check_interrupt()?;
            let next =
                self.ridge(&Vec::from_iter((0..slack.len()).filter(|&row| slack[row] > 0.0)))?;
            let next_slack = self.slack(&next)?;
            // The ridge solution is the optimum once it leaves the same rows active.
            let settled =
                |(&old, &new): (&f64, &f64)| (old > 0.0) == (new > 0.0) || new.abs() < 1e-9;
            if slack.iter().zip(&next_slack).all(settled) {
                *w = next;
                return Ok(true);
            }
            let step = self.best_step((w, &next), (&slack, &next_slack));
            for (old, new) in w.iter_mut().zip(next).chain(slack.iter_mut().zip(next_slack)) {
                *old += step * (new - *old);
            }
        }
        Ok(false)
    }

    /// Weighted ridge regression of the signs on the active rows, in whichever form is smaller.
    fn ridge(&self, active: &[usize]) -> Result<Vec<f64>> {
        if active.is_empty() {
            return Ok(vec![0.0; self.x.ncols()]);
        }
        let scales: Vec<f64> = active.iter().map(|&row| self.scales[row]).collect();
        let x =
            Mat::from_fn(active.len(), self.x.ncols(), |i, j| scales[i] * self.x[(active[i], j)]);
        let y: Vec<f64> = scales.iter().map(|scale| scale.abs()).collect();
        let solve = |mut matrix: Mat<f64>, right: &[f64]| -> Result<Vec<f64>> {
            (0..right.len()).for_each(|i| matrix[(i, i)] += self.lambda);
            let factors = Cholesky::new(matrix.as_ref()).map_err(|_| Error::NoConvergence)?;
            Ok(factors.solve(column(right))?.col_as_slice(0).into())
        };
        if x.nrows() > x.ncols() {
            return solve(gram(x.as_ref()), &times(x.transpose(), &y)?);
        }
        let dots = match self.dots {
            Some(dots) => Mat::from_fn(y.len(), y.len(), |i, j| {
                scales[i] * scales[j] * dots[(active[i], active[j])]
            }),
            None => gram(x.transpose()),
        };
        times(x.transpose(), &solve(dots, &y)?)
    }

    /// The step in `[0, 1]` from the old point to the new that lowers the objective most. The
    /// objective is convex, so its slope is bisected.
    fn best_step(&self, w: (&[f64], &[f64]), slack: (&[f64], &[f64])) -> f64 {
        // The slope is linear in the step, but for the few rows that cross the margin on the way.
        let (mut start, mut rise, mut crossing) = (0.0, 0.0, Vec::new());
        let mut add = |weight: f64, old: f64, new: f64| {
            start += weight * old * (new - old);
            rise += weight * (new - old) * (new - old);
        };
        w.0.iter().zip(w.1).for_each(|(&old, &new)| add(self.lambda, old, new));
        for (&old, &new) in slack.0.iter().zip(slack.1) {
            match (old > 0.0, new > 0.0) {
                (true, true) => add(1.0, old, new),
                (false, false) => {}
                _ => crossing.push((old, new - old)),
            }
        }
        let slope = |step: f64| {
            let term = |&(old, change): &(f64, f64)| (old + step * change).max(0.0) * change;
            start + step * rise + crossing.iter().map(term).sum::<f64>()
        };
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..50 {
            let middle = (low + high) / 2.0;
            *(if slope(middle) < 0.0 { &mut low } else { &mut high }) = middle;
        }
        high
    }
}

fn column(vector: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(vector, vector.len(), 1)
}

fn times(matrix: MatRef<'_, f64>, vector: &[f64]) -> Result<Vec<f64>> {
    Ok(product(matrix, column(vector))?.col_as_slice(0).into())
}
