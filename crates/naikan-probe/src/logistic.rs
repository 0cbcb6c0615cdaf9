//! Logistic regression by Newton's method, each step solved by conjugate gradients.
//!
//! The steps start with the Hessian's diagonal as preconditioner, which is cheap and absorbs the
//! features' scales. Activations are strongly correlated too, so when a step has cost as much as
//! factorising the Hessian would, that is done, and the factors serve the following steps.

use faer::{Mat, MatRef};
use naikan_linalg::{Cholesky, dot_rows, gram, product, thin_qr};

use crate::Result;
use crate::learner::Solution;
use crate::probe::{first_largest, logits, outputs, softmax};

const MAX_STEPS: usize = 200;
/// The last step is expected to lower the objective by less than this share of it.
const TOLERANCE: f64 = 1e-13;

/// `x` ends with a column of ones. `weights` has one for each class.
pub(crate) fn path(
    x: Mat<f64>,
    classes: &[usize],
    weights: &[f64],
    cs: &[f64],
) -> Result<Vec<Solution>> {
    let (rows, width) = (x.nrows(), x.ncols() - 1);
    if width > 2 * rows {
        // The weights lie in the span of the rows, so the problem is solved in a basis of that.
        let (basis, factor) = thin_qr(x.subcols(0, width).transpose())?;
        let small =
            Mat::from_fn(rows, rows + 1, |i, j| if j < rows { factor[(j, i)] } else { 1.0 });
        let widen = |Solution { coefficients, converged }| {
            let wide = dot_rows(coefficients.subcols(0, rows), basis.as_ref())?;
            let entry = |i, j| if j < width { wide[(i, j)] } else { coefficients[(i, rows)] };
            Ok(Solution { coefficients: Mat::from_fn(wide.nrows(), width + 1, entry), converged })
        };
        return path(small, classes, weights, cs)?.into_iter().map(widen).collect();
    }
    let mut solver = Solver { x, classes, weights, c: 1.0, factors: None };
    let mut w = Mat::zeros(width + 1, outputs(weights.len()));
    let mut solve = |&c: &f64| {
        solver.c = c;
        let converged = solver.minimise(&mut w)?;
        Ok(Solution { coefficients: w.transpose().to_owned(), converged })
    };
    cs.iter().map(&mut solve).collect()
}

/// Coefficients, and whatever has their shape, are `[width + 1, outputs]`.
struct Solver<'a> {
    x: Mat<f64>,
    classes: &'a [usize],
    weights: &'a [f64],
    c: f64,
    /// Of an earlier Hessian, averaged over the classes.
    factors: Option<Cholesky>,
}

/// The objective at one point. Both matrices are `[rows, outputs]`.
struct Point {
    value: f64,
    probabilities: Mat<f64>,
    /// The loss's derivative by each score.
    slopes: Mat<f64>,
}

fn inner(a: &Mat<f64>, b: &Mat<f64>) -> f64 {
    (0..a.ncols())
        .flat_map(|j| a.col_as_slice(j).iter().zip(b.col_as_slice(j)))
        .map(|(a, b)| a * b)
        .sum()
}

/// `a + factor · b`.
fn plus(a: &Mat<f64>, factor: f64, b: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] + factor * b[(i, j)])
}

impl Solver<'_> {
    fn weight(&self, row: usize) -> f64 {
        self.c * self.weights[self.classes[row]]
    }

    /// `Xᵀ by_score`, plus the penalty's derivative at `w`.
    fn back(&self, by_score: MatRef<'_, f64>, w: &Mat<f64>) -> Result<Mat<f64>> {
        let (loss, last) = (product(self.x.transpose(), by_score)?, w.nrows() - 1);
        Ok(Mat::from_fn(w.nrows(), w.ncols(), |i, j| {
            loss[(i, j)] + if i < last { w[(i, j)] } else { 0.0 }
        }))
    }

    fn evaluate(&self, w: &Mat<f64>, scores: &Mat<f64>) -> Point {
        let mut value = 0.5 * w.subrows(0, w.nrows() - 1).squared_norm_l2();
        let (mut probabilities, mut slopes) = (scores.clone(), scores.clone());
        let hidden = self.weights.len() - scores.ncols();
        for (row, &class) in self.classes.iter().enumerate() {
            let logits = logits(scores.row(row));
            let behind = logits[first_largest(&logits)] - logits[class];
            let (p, excess) = softmax(logits);
            value += self.weight(row) * (behind + excess);
            // Not 1 − p, which loses its digits as the classes come apart.
            let wrong: f64 =
                (0..p.len()).filter(|&other| other != class).map(|other| p[other]).sum();
            for (output, &p) in p[hidden..].iter().enumerate() {
                probabilities[(row, output)] = p;
                slopes[(row, output)] =
                    self.weight(row) * if output + hidden == class { -wrong } else { p };
            }
        }
        Point { value, probabilities, slopes }
    }

    fn minimise(&mut self, w: &mut Mat<f64>) -> Result<bool> {
        let mut scores = product(self.x.as_ref(), w.as_ref())?;
        let (mut point, mut left) = (self.evaluate(w, &scores), 1.0_f64);
        for _ in 0..MAX_STEPS {
            let gradient = self.back(point.slopes.as_ref(), w)?;
            let (step, solved) =
                self.newton_step(&point, &gradient, left.powf(0.25).clamp(1e-3, 0.1))?;
            let (expected, moved) =
                (-inner(&gradient, &step), product(self.x.as_ref(), step.as_ref())?);
            left = expected / point.value;
            if !left.is_finite() {
                return Ok(false);
            }
            let mut size = 1.0;
            (*w, scores, point) = loop {
                let (next, scores) = (plus(w, size, &step), plus(&scores, size, &moved));
                let there = self.evaluate(&next, &scores);
                // Close to the optimum the whole step is right, and the gain is lost in rounding.
                if there.value <= point.value - 1e-4 * size * expected || left < 1e-10 {
                    break (next, scores, there);
                } else if size < 1e-15 {
                    return Ok(false);
                }
                size /= 2.0;
            };
            if left < TOLERANCE && solved {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The step, and whether its residual shrank to the share `accuracy`.
    fn newton_step(
        &mut self,
        point: &Point,
        gradient: &Mat<f64>,
        accuracy: f64,
    ) -> Result<(Mat<f64>, bool)> {
        let (p, last) = (&point.probabilities, self.x.ncols() - 1);
        let spread =
            |row: usize| p.row(row).iter().map(|p| p * (1.0 - p)).sum::<f64>() / p.ncols() as f64;
        let curvatures: Vec<f64> =
            (0..p.nrows()).map(|row| self.weight(row) * spread(row).max(1e-30)).collect();
        let budget = 10 + last / 50;
        let quick = match &self.factors {
            Some(factors) => self.conjugate_gradients(p, gradient, accuracy, budget, |r| {
                Ok(factors.solve(r.as_ref())?)
            })?,
            None => {
                let entry = |j| {
                    self.x
                        .col_as_slice(j)
                        .iter()
                        .zip(&curvatures)
                        .map(|(x, c)| x * x * c)
                        .sum::<f64>()
                        + f64::from(j < last)
                };
                let diagonal: Vec<f64> = (0..=last).map(entry).collect();
                let divide = |r: &Mat<f64>| {
                    Ok(Mat::from_fn(r.nrows(), r.ncols(), |i, j| r[(i, j)] / diagonal[i]))
                };
                self.conjugate_gradients(p, gradient, accuracy, budget, divide)?
            }
        };
        if quick.1 {
            return Ok(quick);
        }
        self.factors = None;
        let roots: Vec<f64> = curvatures.iter().map(|curvature| curvature.sqrt()).collect();
        let mut hessian =
            gram(Mat::from_fn(p.nrows(), last + 1, |i, j| self.x[(i, j)] * roots[i]).as_ref());
        // A little more on the diagonal keeps rounding from making it indefinite.
        (0..=last)
            .for_each(|j| hessian[(j, j)] = hessian[(j, j)] * (1.0 + 1e-11) + f64::from(j < last));
        let factors = Cholesky::new(hessian.as_ref())?;
        let step = self
            .conjugate_gradients(p, gradient, accuracy, 1000, |r| Ok(factors.solve(r.as_ref())?));
        self.factors = Some(factors);
        step
    }

    fn conjugate_gradients(
        &self,
        p: &Mat<f64>,
        gradient: &Mat<f64>,
        accuracy: f64,
        budget: usize,
        precondition: impl Fn(&Mat<f64>) -> Result<Mat<f64>>,
    ) -> Result<(Mat<f64>, bool)> {
        // Adding one vector to every class's weights changes no probability, and the optimum has
        // none of it. Kept out, rounding cannot drift along it.
        let precondition = |residual: &Mat<f64>| -> Result<Mat<f64>> {
            let mut z = precondition(residual)?;
            for row in z.row_iter_mut().filter(|row| row.ncols() > 1) {
                let mean = row.as_ref().sum() / row.ncols() as f64;
                row.iter_mut().for_each(|value| *value -= mean);
            }
            Ok(z)
        };
        let (mut step, mut residual) = (Mat::zeros(gradient.nrows(), gradient.ncols()), -gradient);
        let mut direction = precondition(&residual)?;
        let mut size = inner(&residual, &direction);
        let goal = size.max(0.0) * accuracy * accuracy;
        for _ in 0..budget {
            if size <= goal {
                break;
            }
            let mut moved = product(self.x.as_ref(), direction.as_ref())?;
            for row in 0..p.nrows() {
                let mean: f64 = (0..p.ncols()).map(|k| p[(row, k)] * moved[(row, k)]).sum();
                (0..p.ncols()).for_each(|k| {
                    moved[(row, k)] = self.weight(row) * p[(row, k)] * (moved[(row, k)] - mean)
                });
            }
            let curved = self.back(moved.as_ref(), &direction)?;
            let length = size / inner(&direction, &curved);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            (step, residual) = (plus(&step, length, &direction), plus(&residual, -length, &curved));
            let (z, before) = (precondition(&residual)?, size);
            size = inner(&residual, &z);
            direction = plus(&z, size / before, &direction);
        }
        Ok((step, size <= goal))
    }
}
