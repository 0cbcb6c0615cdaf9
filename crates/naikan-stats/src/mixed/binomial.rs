//! Fits a binomial model, over its coefficients and `θ` together.

use nalgebra::{DMatrix, DVector};
use statrs::function::gamma::ln_gamma;

use super::design::Design;
use super::laplace::Likelihood;
use super::newton::{Height, Objective, Optimum, maximise};
use super::quadrature::Quadrature;
use super::response::Counts;
use super::solution::{Solution, ThetaCovariance};
use crate::{Error, Result};

/// The rows along some direction weigh less than this when their log-odds pass about 16.
const SEPARATED: f64 = 1e-7;
/// In the basis, a coefficient is the root mean square of what it adds to the log-odds.
const LARGE_LOG_ODDS: f64 = 6.0;

/// Its point is the coefficients in the basis, and then `θ`.
struct Binomial<'a> {
    design: &'a Design,
    likelihood: Likelihood<'a>,
    quadrature: Option<Quadrature>,
}

/// `points` is 1 for the Laplace approximation.
pub(super) fn fit(design: &Design, response: &[Counts], points: usize) -> Result<Solution> {
    let likelihood = Likelihood::new(response, &design.effects)?;
    let mut quadrature = None;
    if points > 1 {
        quadrature = Some(Quadrature::new(points, &design.random[0].grouping));
    }
    let mut model = Binomial { design, likelihood, quadrature };
    let Optimum { point, log_lik, information, ending } = model.search().ok_or_else(|| {
        Error::Model("the fit did not converge: the likelihood cannot be evaluated".into())
    })?;

    let rank = model.rank();
    let count = point.len() - rank;
    let theta = point.rows(rank, count).clone_owned();
    let of_theta = information.view((rank, rank), (count, count)).clone_owned();
    let of_theta = ThetaCovariance::new(of_theta, &theta);
    // What is known of the coefficients when θ is not.
    let between = information.view((0, rank), (rank, count));
    let lost = between * &of_theta.matrix * between.transpose();
    let of_coefficients = information.view((0, 0), (rank, rank)) - lost;
    Ok(Solution {
        log_lik: log_lik + response.iter().map(log_orderings).sum::<f64>(),
        coefficients: point.rows(0, rank).into(),
        covariance: of_coefficients.cholesky().map(|factor| factor.inverse()),
        theta,
        undetermined: of_theta.undetermined(),
        ending,
        residual_sd: None,
        satterthwaite: None,
    })
}

/// The logarithm of the binomial coefficient.
fn log_orderings(&Counts { successes, failures }: &Counts) -> f64 {
    if successes == 0.0 || failures == 0.0 {
        return 0.0;
    }
    ln_gamma(successes + failures + 1.0) - ln_gamma(successes + 1.0) - ln_gamma(failures + 1.0)
}

impl Binomial<'_> {
    fn rank(&self) -> usize {
        self.design.basis.kept.len()
    }

    /// `Xβ` with the offset, and `θ`.
    fn split<'p>(&self, point: &'p DVector<f64>) -> (DVector<f64>, &'p [f64]) {
        let fixed = &self.design.basis.columns * point.rows(0, self.rank()) + &self.design.offset;
        (fixed, &point.as_slice()[self.rank()..])
    }

    fn search(&mut self) -> Option<Optimum> {
        let Design { basis, offset, effects, .. } = self.design;
        // The coefficients start where they cancel as much of the offset as they can.
        let coefficients = -basis.columns.tr_mul(offset) / offset.len() as f64;
        let theta = effects.identity();
        let start = DVector::from_vec([coefficients.as_slice(), theta.as_slice()].concat());
        let rough_covariance = self.rough_covariance(&start)?;
        maximise(self, start, rough_covariance)
    }

    /// For the coefficients it is that of a linear model with the rows' weights. Each group tells about
    /// one unit of each entry of `θ`.
    fn rough_covariance(&mut self, point: &DVector<f64>) -> Option<DMatrix<f64>> {
        let Design { basis, effects, .. } = self.design;
        let (fixed, theta) = self.split(point);
        let loadings = effects.loadings(theta);
        let weights = DVector::from_vec(self.likelihood.find_mode(&fixed, &loadings)?.weights);
        let rest = self.likelihood.curvature.project(&loadings, &weights, &basis.columns).rest;
        let information = basis.columns.tr_mul(&weighted(&rest, &weights));

        let rank = self.rank();
        let mut covariance = DMatrix::zeros(point.len(), point.len());
        // The identity keeps it invertible where the offset leaves the rows no weight.
        let of_coefficients = (information + DMatrix::identity(rank, rank)).cholesky()?.inverse();
        covariance.view_mut((0, 0), (rank, rank)).copy_from(&of_coefficients);
        for (parameter, at) in effects.parameters.iter().zip(rank..) {
            covariance[(at, at)] = 1.0 / parameter.groups as f64;
        }
        Some(covariance)
    }
}

fn weighted(columns: &DMatrix<f64>, weights: &DVector<f64>) -> DMatrix<f64> {
    columns.map_with_location(|row, _, entry| entry * weights[row])
}

impl Objective for Binomial<'_> {
    fn at(&mut self, point: &DVector<f64>) -> Option<Height> {
        let (fixed, theta) = self.split(point);
        let slopes = match &self.quadrature {
            Some(quadrature) => quadrature.slopes(&mut self.likelihood, &fixed, theta[0])?,
            None => self.likelihood.laplace(&fixed, theta)?,
        };
        let by_coefficient = self.design.basis.columns.tr_mul(&DVector::from_vec(slopes.rows));
        let gradient = [by_coefficient.as_slice(), &slopes.theta].concat();
        Some(Height { value: slopes.value, gradient: gradient.into() })
    }

    fn may_run_off(&self, point: &DVector<f64>) -> bool {
        point.amax() > LARGE_LOG_ODDS
    }

    /// Those along which every row is predicted with certainty.
    fn unbounded(&mut self, point: &DVector<f64>) -> Option<DMatrix<f64>> {
        let Design { basis, effects, .. } = self.design;
        let (fixed, theta) = self.split(point);
        let weights = self.likelihood.find_mode(&fixed, &effects.loadings(theta))?.weights;
        let shares = DVector::from_vec(weights) / fixed.len() as f64;
        let eigen = basis.columns.tr_mul(&weighted(&basis.columns, &shares)).symmetric_eigen();
        if eigen.eigenvalues.min() >= SEPARATED {
            return None;
        }
        // Others may be a step or two behind.
        let is_near = |&at: &usize| eigen.eigenvalues[at] < 100.0 * SEPARATED;
        let near = Vec::from_iter((0..self.rank()).filter(is_near));
        Some(eigen.eigenvectors.select_columns(&near))
    }
}
