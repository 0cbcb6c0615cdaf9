//! The Laplace approximation to a binomial model's likelihood, and its exact gradient.
//!
//! With `η = Xβ + ZΛu` and `u ~ N(0, I)`, it is `log p(y | η̂) − |û|²/2 − log|A|/2` at the mode `û`,
//! where `A` is the [`Curvature`] there.

use nalgebra::DVector;

use super::curvature::Curvature;
use super::random::{Loadings, RandomEffects};
use super::response::Counts;
use crate::Result;

/// The mode is found far more exactly than the outer search needs. Differences of the gradient
/// would magnify any slack in it into wrong standard errors.
const MODE_STEP: f64 = 1e-11;
const MAX_STEPS: usize = 400;
/// A Newton step that moves no row's log-odds by more than this is sure to go uphill.
const SAFE_SHIFT: f64 = 0.5;
/// An earlier factorisation serves for as long as each step is at most this share of the last.
const CONTRACTION: f64 = 0.1;

pub(super) struct Likelihood<'a> {
    pub(super) response: &'a [Counts],
    pub(super) effects: &'a RandomEffects,
    pub(super) curvature: Curvature,
    /// The last mode, from which the next search starts.
    pub(super) mode: DVector<f64>,
    /// Whether `curvature` holds a factorisation, if only an earlier one.
    is_factorised: bool,
}

/// The derivatives of each row's log-density by its log-odds, at some `u`.
pub(super) struct Rows {
    log_odds: DVector<f64>,
    /// `y − nμ`
    pub(super) residuals: Vec<f64>,
    /// `nμ(1 − μ)`
    pub(super) weights: Vec<f64>,
    /// The derivatives of the weights.
    pub(super) weight_slopes: Vec<f64>,
}

/// A likelihood's value, and its derivatives by each row's `Xβ` and by `θ`.
pub(super) struct Slopes {
    pub(super) value: f64,
    pub(super) rows: Vec<f64>,
    pub(super) theta: Vec<f64>,
}

/// `μ` and `1 − μ`, neither of which loses digits when the log-odds are large.
pub(super) fn chances(log_odds: f64) -> (f64, f64) {
    let tail = (-log_odds.abs()).exp();
    let likelier = 1.0 / (1.0 + tail);
    let rarer = tail * likelier;
    if log_odds > 0.0 { (likelier, rarer) } else { (rarer, likelier) }
}

/// `log p(y | η)`, without the binomial coefficient.
pub(super) fn log_density(counts: Counts, log_odds: f64) -> f64 {
    let Counts { successes, failures } = counts;
    let of_the_rarer = successes * log_odds.min(0.0) - failures * log_odds.max(0.0);
    of_the_rarer - (successes + failures) * (-log_odds.abs()).exp().ln_1p()
}

impl<'a> Likelihood<'a> {
    pub(super) fn new(response: &'a [Counts], effects: &'a RandomEffects) -> Result<Self> {
        let curvature = Curvature::new(effects)?;
        let mode = DVector::zeros(effects.count);
        Ok(Self { response, effects, curvature, mode, is_factorised: false })
    }

    fn rows(&self, log_odds: DVector<f64>) -> Rows {
        let mut residuals = Vec::with_capacity(log_odds.len());
        let mut weights = Vec::with_capacity(log_odds.len());
        let mut weight_slopes = Vec::with_capacity(log_odds.len());
        for (counts, &log_odds) in self.response.iter().zip(log_odds.as_slice()) {
            let (of_success, of_failure) = chances(log_odds);
            let weight = (counts.successes + counts.failures) * of_success * of_failure;
            residuals.push(counts.residual((of_success, of_failure)));
            weights.push(weight);
            weight_slopes.push(weight * (of_failure - of_success));
        }
        Rows { log_odds, residuals, weights, weight_slopes }
    }

    /// `log p(y | η) − |u|²/2`
    fn log_joint(&self, log_odds: &DVector<f64>, u: &DVector<f64>) -> f64 {
        let rows = self.response.iter().zip(log_odds.as_slice());
        let of_the_data: f64 = rows.map(|(&counts, &log_odds)| log_density(counts, log_odds)).sum();
        of_the_data - u.norm_squared() / 2.0
    }

    /// Moves `self.mode` to the mode, and leaves `self.curvature` factorised there. `fixed` is `Xβ`.
    pub(super) fn find_mode(&mut self, fixed: &DVector<f64>, loadings: &Loadings) -> Option<Rows> {
        let rows = self.climb(fixed, loadings);
        if rows.is_none() {
            self.mode.fill(0.0);
            self.is_factorised = false;
        }
        rows
    }

    /// Newton's method. A factorisation costs far more than a step, so it is kept while it serves.
    fn climb(&mut self, fixed: &DVector<f64>, loadings: &Loadings) -> Option<Rows> {
        let mut rows = self.rows(fixed + loadings.spread(self.mode.as_slice()));
        let mut last_size = f64::INFINITY;
        let mut must_factorise = !self.is_factorised;
        for _ in 0..MAX_STEPS {
            let is_fresh = std::mem::take(&mut must_factorise);
            if is_fresh {
                self.curvature.factorise(loadings, &rows.weights)?;
                self.is_factorised = true;
            }
            let mut step = self.curvature.solve(loadings.gather(&rows.residuals) - &self.mode);
            let mut shift = loadings.spread(step.as_slice());
            if !step.norm().is_finite() {
                return None;
            }
            let size = step.amax();
            let is_at_the_mode = size < MODE_STEP;
            let is_long = shift.amax() > SAFE_SHIFT;
            if !is_fresh && (is_at_the_mode || is_long || size > CONTRACTION * last_size) {
                must_factorise = true;
                continue;
            } else if is_at_the_mode {
                return Some(rows);
            } else if is_long {
                let share = self.share_to_take(&rows.log_odds, &step, &shift);
                step *= share;
                shift *= share;
                must_factorise = true;
            }
            self.mode += step;
            rows = self.rows(rows.log_odds + shift);
            last_size = size;
        }
        None
    }

    /// Halves a long step until it goes uphill. `shift` is what it does to the log-odds.
    fn share_to_take(
        &self,
        log_odds: &DVector<f64>,
        step: &DVector<f64>,
        shift: &DVector<f64>,
    ) -> f64 {
        let here = self.log_joint(log_odds, &self.mode);
        let mut share = 1.0;
        while share * shift.amax() > SAFE_SHIFT
            && self.log_joint(&(log_odds + shift * share), &(&self.mode + step * share)) < here
        {
            share /= 2.0;
        }
        share
    }

    /// `fixed` is `Xβ`.
    pub(super) fn laplace(&mut self, fixed: &DVector<f64>, theta: &[f64]) -> Option<Slopes> {
        let effects = self.effects;
        let loadings = effects.loadings(theta);
        let rows = self.find_mode(fixed, &loadings)?;
        let log_joint = self.log_joint(&rows.log_odds, &self.mode);
        let value = log_joint - self.curvature.log_determinant() / 2.0;

        // `bends` are the slopes of log|A| by each row's log-odds, through its weight.
        let solved = self.curvature.solve_rows(&loadings);
        let bend = |row: usize| {
            let slots = loadings.row(row).iter().zip(&solved[effects.slots(row)]);
            let leverage: f64 = slots.map(|(loading, solved)| loading * solved).sum();
            leverage * rows.weight_slopes[row]
        };
        let bends = Vec::from_iter((0..effects.rows).map(bend));
        // The mode moves with the parameters, and `pull` carries the bends back through it.
        let pull = self.curvature.solve(loadings.gather(&bends));
        let pulled = loadings.spread(pull.as_slice());

        let mut by_row = Vec::with_capacity(effects.rows);
        let mut by_loading = Vec::with_capacity(solved.len());
        for row in 0..effects.rows {
            let residual = rows.residuals[row];
            let weight = rows.weights[row];
            let slope = residual - (bends[row] - weight * pulled[row]) / 2.0;
            by_row.push(slope);
            for (&place, solved) in effects.places(row).iter().zip(&solved[effects.slots(row)]) {
                let through_log_odds = slope * self.mode[place];
                let through_determinant = weight * solved + pull[place] * residual / 2.0;
                by_loading.push(through_log_odds - through_determinant);
            }
        }
        Some(Slopes { value, rows: by_row, theta: effects.slopes_by_theta(&by_loading) })
    }
}
