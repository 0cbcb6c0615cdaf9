//! Logistic regression by Newton's method, each step solved by conjugate gradients.
//!
//! The steps start with the Hessian's diagonal as preconditioner, which is cheap and absorbs the
//! features' scales. Activations are strongly correlated too, so a step that takes too long brings
//! in a better one: the principal directions if the features are wide, and then the Hessian's
//! factors. Each serves the following steps.
//!
//! With two classes the products inside a step are taken in f32. The objective and its gradient
//! stay in f64, so the optimum is the same.

use faer::{Mat, MatRef};
use naikan_linalg::kernels::{Cholesky, RoughGram, dot_rows, product, thin_qr};

use crate::Result;
use crate::principal::{Principal, hessian_factors};
use crate::probe::{first_largest, logits, outputs, softmax};
use crate::solution::Solution;

const MAX_STEPS: usize = 200;
/// The last step is expected to lower the objective by less than this share of it.
const TOLERANCE: f64 = 1e-11;
/// With fewer principal directions than this, the whole Hessian is cheap enough.
const LEAST_RANK: usize = 40;
/// Beyond this bound on the Hessian's condition, products in f32 would give poor steps.
const ROUGH_CONDITION: f64 = 1e8;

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
    let condition = x.squared_norm_l2() * weights.iter().copied().fold(0.0, f64::max) / 4.0;
    let rough = (weights.len() == 2).then(|| RoughGram::new(x.as_ref()));
    let mut solver = Solver { x, classes, weights, c: 1.0, rough, principal: None, factors: None };
    let mut w = Mat::zeros(width + 1, outputs(weights.len()));
    let mut solve = |&c: &f64| {
        solver.c = c;
        solver.rough.take_if(|_| c.max(1e-6) * condition > ROUGH_CONDITION);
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
    rough: Option<RoughGram>,
    principal: Option<Principal>,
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

/// `loss` plus the penalty's derivative at `w`.
fn penalised(loss: MatRef<'_, f64>, w: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(w.nrows(), w.ncols(), |i, j| {
        loss[(i, j)] + if i + 1 < w.nrows() { w[(i, j)] } else { 0.0 }
    })
}

impl Solver<'_> {
    fn weight(&self, row: usize) -> f64 {
        self.c * self.weights[self.classes[row]]
    }

    /// `Xᵀ by_score`, plus the penalty's derivative at `w`.
    fn back(&self, by_score: MatRef<'_, f64>, w: &Mat<f64>) -> Result<Mat<f64>> {
        Ok(penalised(product(self.x.transpose(), by_score)?.as_ref(), w))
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
            naikan_io::check_interrupt()?;
            let gradient = self.back(point.slopes.as_ref(), w)?;
            let (step, solved) = self.newton_step(&point, &gradient, left)?;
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

    /// The step, and whether it is as accurate as is needed after one that gained the share `left`.
    fn newton_step(
        &mut self,
        point: &Point,
        gradient: &Mat<f64>,
        left: f64,
    ) -> Result<(Mat<f64>, bool)> {
        let accuracy = left.powf(0.25).clamp(1e-2, 0.2);
        let (p, last) = (&point.probabilities, self.x.ncols() - 1);
        let spread =
            |row: usize| p.row(row).iter().map(|p| p * (1.0 - p)).sum::<f64>() / p.ncols() as f64;
        let curvatures: Vec<f64> =
            (0..p.nrows()).map(|row| self.weight(row) * spread(row).max(1e-30)).collect();
        // About what the next preconditioner costs, in products with the Hessian.
        let (rank, budget) = (last.min(p.nrows()) / 10, 10 + last / 50);
        if self.principal.is_none() && self.factors.is_none() {
            let diagonal = self.diagonal(&curvatures);
            let divide = |r: &Mat<f64>| {
                Ok(Mat::from_fn(r.nrows(), r.ncols(), |i, j| r[(i, j)] / diagonal[i]))
            };
            let wide = rank >= LEAST_RANK;
            let step = self.conjugate_gradients(
                p,
                gradient,
                accuracy,
                if wide { 10 } else { budget },
                divide,
            )?;
            if step.1 {
                return Ok(step);
            }
            self.principal =
                wide.then(|| Principal::new(self.x.as_ref(), rank, &curvatures)).transpose()?;
        } else if let Some(principal) = self.principal.as_mut().filter(|_| left > 1e-2) {
            principal.update(&curvatures)?;
        }
        let step = match (&self.factors, &self.principal) {
            (Some(factors), _) => {
                Some(self.conjugate_gradients(p, gradient, accuracy, budget, |r| {
                    Ok(factors.solve(r.as_ref())?)
                })?)
            }
            (_, Some(principal)) => {
                Some(self.conjugate_gradients(p, gradient, accuracy, 2 * budget, |r| {
                    principal.solve(r)
                })?)
            }
            _ => None,
        };
        if let Some(step) = step.filter(|step| step.1) {
            return Ok(step);
        }
        (self.factors, self.principal) = (None, None);
        let factors = hessian_factors(self.x.as_ref(), &curvatures, 1.0)?;
        let step = self
            .conjugate_gradients(p, gradient, accuracy, 1000, |r| Ok(factors.solve(r.as_ref())?));
        self.factors = Some(factors);
        step
    }

    fn diagonal(&self, curvatures: &[f64]) -> Vec<f64> {
        let entry =
            |j| self.x.col_as_slice(j).iter().zip(curvatures).map(|(x, c)| x * x * c).sum::<f64>();
        let last = self.x.ncols() - 1;
        (0..=last).map(|j| entry(j) + f64::from(j < last)).collect()
    }

    fn hessian_times(&self, p: &Mat<f64>, direction: &Mat<f64>) -> Result<Mat<f64>> {
        if let Some(rough) = &self.rough {
            let curvatures: Vec<_> = (0..p.nrows())
                .map(|row| self.weight(row) * p[(row, 0)] * (1.0 - p[(row, 0)]))
                .collect();
            let loss = rough.times(&curvatures, direction.col_as_slice(0))?;
            return Ok(penalised(MatRef::from_column_major_slice(&loss, loss.len(), 1), direction));
        }
        let mut moved = product(self.x.as_ref(), direction.as_ref())?;
        for row in 0..p.nrows() {
            let mean: f64 = (0..p.ncols()).map(|k| p[(row, k)] * moved[(row, k)]).sum();
            (0..p.ncols()).for_each(|k| {
                moved[(row, k)] = self.weight(row) * p[(row, k)] * (moved[(row, k)] - mean)
            });
        }
        self.back(moved.as_ref(), direction)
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
            let curved = self.hessian_times(p, &direction)?;
            let length = size / inner(&direction, &curved);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            (step, residual) = (plus(&step, length, &direction), plus(&residual, -length, &curved));
            let (z, before) = (precondition(&residual)?, size);
            size = inner(&residual, &z);
            direction = plus(&z, size / before, &direction);
        }
        // A negative size is the rounding of a preconditioner that has lost its digits.
        Ok((step, (0.0..=goal).contains(&size)))
    }
}
