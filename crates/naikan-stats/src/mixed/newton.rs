//! Newton's method over the coefficients and the SDs together. The likelihood is even in each SD,
//! so no bound is needed and a variance of zero is an ordinary maximum.

use nalgebra::{DMatrix, DVector};

use super::design::Design;
use super::laplace::Likelihood;
use super::quadrature::Quadrature;

const MAX_STEPS: usize = 100;
/// What a full step may still gain in log-likelihood, twice over.
const CONVERGED: f64 = 1e-13;
/// The rows along some direction weigh less than this when their log-odds pass about 16.
const SEPARATED: f64 = 1e-7;

pub(super) enum Ending {
    Converged,
    /// The directions in which the coefficients run off, `[rank, count]`.
    Separated(DMatrix<f64>),
    Stuck,
}

pub(super) struct Optimum {
    /// The coefficients in the basis, and then the SDs.
    pub(super) point: DVector<f64>,
    pub(super) log_lik: f64,
    /// The negated Hessian.
    pub(super) information: DMatrix<f64>,
    pub(super) ending: Ending,
}

/// The log-likelihood and its gradient.
type Height = (f64, DVector<f64>);

struct Objective<'a> {
    basis: &'a DMatrix<f64>,
    likelihood: Likelihood<'a>,
    quadrature: Option<Quadrature>,
}

impl Objective<'_> {
    fn split<'p>(&self, point: &'p DVector<f64>) -> (DVector<f64>, &'p [f64]) {
        let rank = self.basis.ncols();
        (self.basis * point.rows(0, rank), &point.as_slice()[rank..])
    }

    fn at(&mut self, point: &DVector<f64>) -> Option<Height> {
        let (fixed, sds) = self.split(point);
        let slopes = match &self.quadrature {
            Some(quadrature) => quadrature.slopes(&mut self.likelihood, fixed.as_slice(), sds[0]),
            None => self.likelihood.laplace(fixed.as_slice(), sds),
        }?;
        let by_coefficient = self.basis.tr_mul(&DVector::from_vec(slopes.rows));
        let gradient =
            DVector::from_iterator(point.len(), by_coefficient.iter().copied().chain(slopes.sds));
        (slopes.value + gradient.sum()).is_finite().then_some((slopes.value, gradient))
    }

    /// The first of `step`, its half, and so on that loses nothing beyond rounding.
    fn uphill(
        &mut self,
        point: &DVector<f64>,
        value: f64,
        step: DVector<f64>,
    ) -> Option<(DVector<f64>, Height)> {
        let step = &step / (step.amax() / (1.0 + point.amax())).max(1.0);
        (0..30).find_map(|halvings| {
            let next = point + &step / 2f64.powi(halvings);
            let found = self.at(&next).filter(|found| found.0 >= value - 1e-12 * value.abs())?;
            Some((next, found))
        })
    }

    /// Goes most of the way by BFGS, whose step costs one gradient and not two for each parameter.
    /// It leaves anything that runs off to Newton's method.
    fn approach(&mut self, mut point: DVector<f64>) -> Option<DVector<f64>> {
        let (mut value, mut gradient) = self.at(&point)?;
        // In this basis the information is near the rows' total weight in every direction.
        let identity = DMatrix::identity(point.len(), point.len());
        let mut inverse = &identity * (8.0 / self.basis.nrows() as f64);
        for _ in 0..MAX_STEPS {
            let step = &inverse * &gradient;
            let far = step.dot(&gradient) > CONVERGED / 10.0;
            let next = far.then(|| self.uphill(&point, value, step)).flatten();
            let Some((next, height)) = next.filter(|next| next.0.amax() < 3.0) else { break };
            let (moved, turned) = (&next - &point, &gradient - &height.1);
            let bend = moved.dot(&turned);
            if bend > 0.0 {
                let shear = &identity - &moved * turned.transpose() / bend;
                inverse = &shear * inverse * shear.transpose() + &moved * moved.transpose() / bend;
            }
            (point, (value, gradient)) = (next, height);
        }
        Some(point)
    }

    /// By central differences of the exact gradient.
    fn information(&mut self, point: &DVector<f64>) -> Option<DMatrix<f64>> {
        const STEP: f64 = 1e-4;
        let mut matrix = DMatrix::zeros(point.len(), point.len());
        for at in 0..point.len() {
            let mut gradient = |step: f64| {
                let mut moved = point.clone();
                moved[at] += step;
                Some(self.at(&moved)?.1)
            };
            matrix.set_column(at, &((gradient(-STEP)? - gradient(STEP)?) / (2.0 * STEP)));
        }
        Some((matrix.transpose() + matrix) / 2.0)
    }

    /// The directions along which every row is predicted with certainty.
    fn certain(&mut self, point: &DVector<f64>) -> Option<DMatrix<f64>> {
        let (fixed, sds) = self.split(point);
        let weights = self.likelihood.find_mode(fixed.as_slice(), sds)?.weights;
        let (rows, rank) = self.basis.shape();
        let weighted = DMatrix::from_fn(rows, rank, |row, at| {
            self.basis[(row, at)] * weights[row] / rows as f64
        });
        let eigen = self.basis.tr_mul(&weighted).symmetric_eigen();
        let flat: Vec<_> = (0..rank).filter(|&at| eigen.eigenvalues[at] < SEPARATED).collect();
        // Others may be a step or two behind.
        let near: Vec<_> =
            (0..rank).filter(|&at| eigen.eigenvalues[at] < 100.0 * SEPARATED).collect();
        (!flat.is_empty()).then(|| eigen.eigenvectors.select_columns(&near))
    }
}

/// Nothing if the likelihood cannot be evaluated.
pub(super) fn maximise(design: &Design, basis: &DMatrix<f64>, points: usize) -> Option<Optimum> {
    let likelihood = Likelihood::new(&design.response, &design.groupings);
    let quadrature = (points > 1).then(|| Quadrature::new(points, &likelihood));
    let mut objective = Objective { basis, likelihood, quadrature };
    let rank = basis.ncols();
    let start = DVector::from_fn(rank + design.groupings.len(), |at, _| f64::from(at >= rank));
    let mut point = objective.approach(start)?;
    let (mut log_lik, mut gradient) = objective.at(&point)?;
    let mut steps = 0;
    loop {
        let information = objective.information(&point)?;
        // Taking the eigenvalues' sizes turns a saddle into a way uphill.
        let mut eigen = information.clone().symmetric_eigen();
        let floor = 1e-12 * eigen.eigenvalues.amax();
        eigen.eigenvalues.apply(|value| *value = value.abs().max(floor).recip());
        let step = eigen.recompose() * &gradient;
        steps += 1;
        let ending = if let Some(directions) = objective.certain(&point) {
            Ending::Separated(directions)
        } else if step.dot(&gradient) < CONVERGED {
            Ending::Converged
        } else {
            match objective.uphill(&point, log_lik, step).filter(|_| steps <= MAX_STEPS) {
                Some(next) => {
                    (point, (log_lik, gradient)) = next;
                    continue;
                }
                None => Ending::Stuck,
            }
        };
        return Some(Optimum { point, log_lik, information, ending });
    }
}
