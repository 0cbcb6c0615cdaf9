//! The search for the maximum of a likelihood: BFGS most of the way, and then Newton's method.
//!
//! A column of `Λ` may change its sign without changing the model. So `θ` needs no bounds, and a
//! variance of zero or a correlation of one is an ordinary maximum.

use nalgebra::{DMatrix, DVector};

const MAX_APPROACHES: usize = 300;
const MAX_STEPS: usize = 100;
/// What a full step may still gain in log-likelihood, twice over.
const CONVERGED: f64 = 1e-13;
/// Beside a curvature of 1, one below this is rounding. A parameter is then not determined.
pub(super) const FLAT: f64 = 1e-5;
/// How far the search moves off a saddle.
const NUDGE: f64 = 0.1;

/// A log-likelihood with its gradient.
pub(super) struct Height {
    pub(super) value: f64,
    pub(super) gradient: DVector<f64>,
}

pub(super) trait Objective {
    /// Nothing where the likelihood cannot be evaluated.
    fn at(&mut self, point: &DVector<f64>) -> Option<Height>;

    /// Whether the point is so far out that it may be on its way to infinity.
    fn may_run_off(&self, point: &DVector<f64>) -> bool;

    /// The directions along which the likelihood rises for ever, if there are any.
    fn unbounded(&mut self, point: &DVector<f64>) -> Option<DMatrix<f64>>;
}

pub(super) enum Ending {
    Converged,
    /// The directions in which the coefficients run off, `[rank, count]`.
    Separated(DMatrix<f64>),
    Stuck,
}

pub(super) struct Optimum {
    pub(super) point: DVector<f64>,
    pub(super) log_lik: f64,
    /// The negated Hessian.
    pub(super) information: DMatrix<f64>,
    pub(super) ending: Ending,
}

/// A point that has been evaluated.
struct Position {
    point: DVector<f64>,
    height: Height,
}

impl Position {
    fn at(objective: &mut impl Objective, point: DVector<f64>) -> Option<Self> {
        // This ends the search, and `MixedModel::fit` says why.
        naikan_io::check_interrupt().ok()?;
        let height = objective.at(&point)?;
        let is_finite = (height.value + height.gradient.sum()).is_finite();
        is_finite.then_some(Self { point, height })
    }

    /// After the first of `step`, its half, and so on that loses nothing beyond rounding.
    fn uphill(&self, objective: &mut impl Objective, step: &DVector<f64>) -> Option<Self> {
        let longest = 1.0 + self.point.amax();
        let step = step / (step.amax() / longest).max(1.0);
        let least = self.height.value - 1e-12 * self.height.value.abs();
        (0..30).find_map(|halvings| {
            let next = Self::at(objective, &self.point + &step / 2f64.powi(halvings))?;
            (next.height.value >= least).then_some(next)
        })
    }
}

/// `rough_covariance` is a guess at the inverse of the information. Nothing if the likelihood cannot
/// be evaluated.
pub(super) fn maximise(
    objective: &mut impl Objective,
    start: DVector<f64>,
    rough_covariance: DMatrix<f64>,
) -> Option<Optimum> {
    let start = Position::at(objective, start)?;
    let mut here = approach(objective, start, rough_covariance);
    let mut steps = 0;
    loop {
        let information = information(objective, &here.point)?;
        steps += 1;
        let ending = if let Some(directions) = objective.unbounded(&here.point) {
            Ending::Separated(directions)
        } else if let Some(step) = newton_step(&information, &here.height.gradient) {
            match here.uphill(objective, &step) {
                Some(next) if steps <= MAX_STEPS => {
                    here = next;
                    continue;
                }
                _ => Ending::Stuck,
            }
        } else {
            Ending::Converged
        };
        return Some(Optimum {
            point: here.point,
            log_lik: here.height.value,
            information,
            ending,
        });
    }
}

/// BFGS, whose step costs one gradient and not two for each parameter. It leaves anything that runs
/// off to Newton's method.
fn approach(
    objective: &mut impl Objective,
    mut here: Position,
    mut covariance: DMatrix<f64>,
) -> Position {
    let identity = DMatrix::identity(here.point.len(), here.point.len());
    for _ in 0..MAX_APPROACHES {
        let step = &covariance * &here.height.gradient;
        if step.dot(&here.height.gradient) < CONVERGED / 10.0 {
            break;
        }
        let Some(next) = here.uphill(objective, &step) else { break };
        if objective.may_run_off(&next.point) {
            break;
        }
        let moved = &next.point - &here.point;
        let turned = &here.height.gradient - &next.height.gradient;
        let bend = moved.dot(&turned);
        if bend > 0.0 {
            let shear = &identity - &moved * turned.transpose() / bend;
            covariance =
                &shear * covariance * shear.transpose() + &moved * moved.transpose() / bend;
        } else {
            // The likelihood curves upwards here, so the steps have been too short.
            covariance += &moved * moved.transpose() / moved.dot(&here.height.gradient);
        }
        here = next;
    }
    here
}

/// Nothing at a maximum.
fn newton_step(information: &DMatrix<f64>, gradient: &DVector<f64>) -> Option<DVector<f64>> {
    if gradient.is_empty() {
        return None;
    }
    let mut eigen = information.clone().symmetric_eigen();
    let (lowest, least_curvature) = eigen.eigenvalues.argmin();
    // Taking the eigenvalues' sizes turns a saddle into a way uphill.
    let floor = 1e-12 * eigen.eigenvalues.amax();
    eigen.eigenvalues.apply(|value| *value = value.abs().max(floor).recip());
    let step = eigen.recompose() * gradient;
    if step.dot(gradient) >= CONVERGED {
        Some(step)
    } else if least_curvature < -FLAT * information.amax().sqrt() {
        Some(eigen.eigenvectors.column(lowest) * NUDGE)
    } else {
        None
    }
}

fn information(objective: &mut impl Objective, point: &DVector<f64>) -> Option<DMatrix<f64>> {
    let mut matrix = DMatrix::zeros(point.len(), point.len());
    for at in 0..point.len() {
        let (before, after, distance) = either_side(point, at);
        let fall = objective.at(&before)?.gradient - objective.at(&after)?.gradient;
        matrix.set_column(at, &(fall / distance));
    }
    matrix.sum().is_finite().then(|| (matrix.transpose() + matrix) / 2.0)
}

/// The two points of a central difference along one parameter, and the distance between them.
pub(super) fn either_side(point: &DVector<f64>, at: usize) -> (DVector<f64>, DVector<f64>, f64) {
    let step = 1e-4 * point[at].abs().max(1.0);
    let mut before = point.clone();
    let mut after = point.clone();
    before[at] -= step;
    after[at] += step;
    (before, after, 2.0 * step)
}
