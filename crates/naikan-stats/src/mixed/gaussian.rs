//! Fits a linear mixed model, `y = Xβ + ZΛu + e`, where `u` and `e` both have the SD `σ`.
//!
//! At any `θ`, the best `β` and `σ` have closed forms, so the search is over `θ` alone (Bates and
//! others, 2015). Let `r²` be the least value of `|y − Xβ − ZΛu|² + |u|²`, and `M` the information
//! on `β` for `σ = 1`. The log-likelihood is `−(log|A| + ν + ν log(2π r²/ν)) / 2`, where `ν` is the
//! number of rows. REML adds `−log|M| / 2`, and takes the number of coefficients from `ν`.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};

use super::Method;
use super::curvature::{Curvature, Projection};
use super::design::Design;
use super::newton::{Height, Objective, Optimum, either_side, maximise};
use super::random::Loadings;
use super::satterthwaite::Satterthwaite;
use super::solution::{Solution, ThetaCovariance};
use crate::{Error, Result};

/// Residuals below this share of the response are rounding.
const EXACT: f64 = 1e-12;
/// Groups that differ by this many residual SDs leave no residuals to speak of.
const HUGE_THETA: f64 = 1e5;

struct Gaussian<'a> {
    design: &'a Design,
    method: Method,
    /// The basis, and then the response as a last column.
    columns: DMatrix<f64>,
    curvature: Curvature,
}

/// The best fit at some `θ`.
struct Profile {
    coefficients: DVector<f64>,
    /// `M⁻¹`
    unit_covariance: DMatrix<f64>,
    /// `log|M|`
    log_information: f64,
    /// Of the basis.
    projection: Projection,
    /// `u`
    effects: DVector<f64>,
    /// `y − Xβ − ZΛu`
    residuals: DVector<f64>,
    /// `σ² = r² / ν`
    variance: f64,
}

impl Profile {
    /// Of the coefficients.
    fn covariance(&self) -> DMatrix<f64> {
        &self.unit_covariance * self.variance
    }
}

pub(super) fn fit(design: &Design, response: &[f64], method: Method) -> Result<Solution> {
    // Least squares comes off first, so that a large mean costs no digits.
    let basis = &design.basis.columns;
    let response = DVector::from_column_slice(response) - &design.offset;
    let least_squares = basis.tr_mul(&response) / response.len() as f64;
    let rest = &response - basis * &least_squares;
    if rest.norm() <= EXACT * response.norm() {
        return Err(no_residuals("fixed effects"));
    }
    let rank = basis.ncols();
    let mut columns = basis.clone().insert_column(rank, 0.0);
    columns.set_column(rank, &rest);
    let mut model =
        Gaussian { design, method, columns, curvature: Curvature::new(&design.effects)? };

    let parameters = &design.effects.parameters;
    let rough_variances = parameters.iter().map(|parameter| 1.0 / parameter.groups as f64);
    let rough_variances = DVector::from_iterator(parameters.len(), rough_variances);
    let start = design.effects.identity();
    let optimum = maximise(&mut model, start, DMatrix::from_diagonal(&rough_variances));
    let optimum = optimum.filter(|optimum| optimum.point.amax() < HUGE_THETA);
    let mut solution = model.solution(optimum.ok_or_else(no_residuals_within_groups)?)?;
    solution.coefficients += least_squares;
    Ok(solution)
}

fn no_residuals_within_groups() -> Error {
    no_residuals("fixed and random effects")
}

/// A variance that the data do not determine is harmless only if no standard error depends on it.
fn check_standard_errors(
    of_theta: &ThetaCovariance,
    slopes: &[DMatrix<f64>],
    covariance: &DMatrix<f64>,
) -> Result<()> {
    for direction in &of_theta.flat {
        let slope: DMatrix<f64> =
            slopes.iter().zip(direction).map(|(slope, &step)| slope * step).sum();
        if slope.norm() > 1e-3 * covariance.norm() {
            return Err(Error::Model(
                "a random effect repeats the fixed ones, so its variance and their standard errors \
                 cannot be estimated; is a grouping factor also among the fixed effects?"
                    .into(),
            ));
        }
    }
    Ok(())
}

fn no_residuals(cause: &str) -> Error {
    Error::Model(format!("the {cause} give the response exactly, so it has no residual variance"))
}

impl Gaussian<'_> {
    fn rank(&self) -> usize {
        self.design.basis.kept.len()
    }

    /// `ν`
    fn residual_df(&self) -> f64 {
        match self.method {
            Method::Reml => (self.columns.nrows() - self.rank()) as f64,
            Method::Ml => self.columns.nrows() as f64,
        }
    }

    fn profile(&mut self, loadings: &Loadings<'_>) -> Option<Profile> {
        let rank = self.rank();
        let weights = DVector::repeat(self.columns.nrows(), 1.0);
        self.curvature.factorise(loadings, weights.as_slice())?;
        let Projection { effects, rest } =
            self.curvature.project(loadings, &weights, &self.columns);

        // `[X y]ᵀ V⁻¹ [X y]`, in a form that has no differences.
        let products = rest.tr_mul(&rest) + effects.tr_mul(&effects);
        let information = products.view((0, 0), (rank, rank)).clone_owned().cholesky()?;
        let coefficients = information.solve(&products.column(rank).rows(0, rank));
        let residuals = rest.column(rank) - rest.columns(0, rank) * &coefficients;
        let u = effects.column(rank) - effects.columns(0, rank) * &coefficients;
        Some(Profile {
            coefficients,
            unit_covariance: information.inverse(),
            log_information: information.ln_determinant(),
            projection: Projection {
                effects: effects.remove_column(rank),
                rest: rest.remove_column(rank),
            },
            variance: (residuals.norm_squared() + u.norm_squared()) / self.residual_df(),
            effects: u,
            residuals,
        })
    }

    fn profile_at(&mut self, theta: &DVector<f64>) -> Result<Profile> {
        let loadings = self.design.effects.loadings(theta.as_slice());
        self.profile(&loadings).ok_or_else(no_residuals_within_groups)
    }

    fn solution(&mut self, optimum: Optimum) -> Result<Solution> {
        let Optimum { point: theta, log_lik, information, ending } = optimum;
        let of_theta = ThetaCovariance::new(information, &theta);
        let mut slopes = Vec::new();
        for at in 0..theta.len() {
            let (before, after, distance) = either_side(&theta, at);
            let rise =
                self.profile_at(&after)?.covariance() - self.profile_at(&before)?.covariance();
            slopes.push(rise / distance);
        }
        let profile = self.profile_at(&theta)?;
        let covariance = profile.covariance();
        check_standard_errors(&of_theta, &slopes, &covariance)?;
        Ok(Solution {
            log_lik,
            coefficients: profile.coefficients,
            covariance: Some(covariance),
            theta,
            undetermined: of_theta.undetermined(),
            ending,
            residual_sd: Some(profile.variance.sqrt()),
            satterthwaite: Some(Satterthwaite {
                slopes,
                theta_covariance: of_theta.matrix,
                residual_df: self.residual_df(),
            }),
        })
    }
}

impl Objective for Gaussian<'_> {
    fn at(&mut self, theta: &DVector<f64>) -> Option<Height> {
        let effects = &self.design.effects;
        let loadings = effects.loadings(theta.as_slice());
        let profile = self.profile(&loadings)?;
        let of_the_residuals = self.residual_df() * (1.0 + (TAU * profile.variance).ln());
        let mut deviance = self.curvature.log_determinant() + of_the_residuals;

        let solved = self.curvature.solve_rows(&loadings);
        let mut by_loading = Vec::with_capacity(solved.len());
        for row in 0..effects.rows {
            let scaled_residual = profile.residuals[row] / profile.variance;
            for (&place, solved) in effects.places(row).iter().zip(&solved[effects.slots(row)]) {
                by_loading.push(scaled_residual * profile.effects[place] - solved);
            }
        }

        if self.method == Method::Reml {
            // lme4's `M` is for the design's own columns, not for the basis.
            deviance += profile.log_information + 2.0 * self.design.basis.log_determinant();
            let Projection { effects: taken_up, rest } = &profile.projection;
            let weighted = taken_up * &profile.unit_covariance;
            for row in 0..effects.rows {
                for (slot, &place) in effects.slots(row).zip(effects.places(row)) {
                    by_loading[slot] += weighted.row(place).dot(&rest.row(row));
                }
            }
        }
        let gradient = effects.slopes_by_theta(&by_loading).into();
        Some(Height { value: -deviance / 2.0, gradient })
    }

    fn may_run_off(&self, theta: &DVector<f64>) -> bool {
        theta.amax() > HUGE_THETA
    }

    fn unbounded(&mut self, _: &DVector<f64>) -> Option<DMatrix<f64>> {
        None
    }
}
