//! The Laplace approximation and its exact gradient.
//!
//! With `η = Xβ + Zu`, `u ~ N(0, I)` and the SDs inside `Z`, it is
//! `log p(y | η̂) − |û|²/2 − log|A|/2` at the mode `û`, where `A = ZᵀWZ + I`. The largest grouping
//! factor's block of `A` is diagonal, so only the others' Schur complement is factorised.

use nalgebra::{DMatrix, DVector};

use super::design::Grouping;

/// The mode is found far more exactly than the outer search needs. Differences of the gradient
/// would magnify any slack in it into wrong standard errors.
const MODE_STEP: f64 = 1e-11;
const MAX_STEPS: usize = 200;

pub(super) struct Likelihood<'a> {
    pub(super) response: &'a [bool],
    pub(super) groupings: &'a [Grouping],
    /// Where each factor's effects start in `u`.
    starts: Vec<usize>,
    /// The last mode, from which the next search starts.
    pub(super) mode: DVector<f64>,
}

/// What is needed of the data at some `u`.
pub(super) struct Rows {
    /// `y − μ`
    pub(super) residuals: Vec<f64>,
    /// `μ(1 − μ)`
    pub(super) weights: Vec<f64>,
    /// `log p(y | η) − |u|²/2`
    value: f64,
}

/// A likelihood's value, and its derivatives by each row's `Xβ` and by each SD.
pub(super) struct Slopes {
    pub(super) value: f64,
    pub(super) rows: Vec<f64>,
    pub(super) sds: Vec<f64>,
}

/// `log p(y | η)`, `y − μ` and `μ(1 − μ)`, none of which loses digits when `|η|` is large.
pub(super) fn bernoulli(y: bool, eta: f64) -> (f64, f64, f64) {
    let (sign, tail) = (if y { 1.0 } else { -1.0 }, (-eta.abs()).exp());
    let (margin, share) = (sign * eta, 1.0 / (1.0 + tail));
    let miss = if margin > 0.0 { tail * share } else { share };
    (margin.min(0.0) - tail.ln_1p(), sign * miss, tail * share * share)
}

impl Rows {
    /// The derivative of a row's weight by its `η`.
    pub(super) fn weight_slope(&self, row: usize, y: bool) -> f64 {
        self.weights[row] * (1.0 - 2.0 * (f64::from(y) - self.residuals[row]))
    }
}

/// `A = [D C; Cᵀ E]`, factorised.
struct Curvature {
    diagonal: DVector<f64>,
    /// `D⁻¹C`
    scaled: DMatrix<f64>,
    /// Of `E − CᵀD⁻¹C`.
    schur: nalgebra::Cholesky<f64, nalgebra::Dyn>,
}

impl Curvature {
    fn solve(&self, right: &DVector<f64>) -> DVector<f64> {
        let (first, rest) = self.scaled.shape();
        let top = right.rows(0, first);
        let lower = self.schur.solve(&(right.rows(first, rest) - self.scaled.tr_mul(&top)));
        let upper = top.component_div(&self.diagonal) - &self.scaled * &lower;
        DVector::from_iterator(first + rest, upper.iter().chain(&lower).copied())
    }
}

impl<'a> Likelihood<'a> {
    pub(super) fn new(response: &'a [bool], groupings: &'a [Grouping]) -> Self {
        let mut starts = vec![0];
        groupings
            .iter()
            .for_each(|grouping| starts.push(starts[starts.len() - 1] + grouping.count));
        Self { response, groupings, mode: DVector::zeros(starts[groupings.len()]), starts }
    }

    /// A row's effects: each one's factor, and its place in `u`.
    fn effects(&self, row: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.groupings
            .iter()
            .enumerate()
            .map(move |(factor, grouping)| (factor, self.starts[factor] + grouping.of[row]))
    }

    /// One entry of `Zv`.
    fn spread(&self, sds: &[f64], v: &DVector<f64>, row: usize) -> f64 {
        self.effects(row).map(|(factor, at)| sds[factor] * v[at]).sum()
    }

    /// `Zᵀv`
    fn gather(&self, sds: &[f64], v: &[f64]) -> DVector<f64> {
        let mut sums = DVector::zeros(self.mode.len());
        for (row, value) in v.iter().enumerate() {
            self.effects(row).for_each(|(factor, at)| sums[at] += sds[factor] * value);
        }
        sums
    }

    fn rows(&self, fixed: &[f64], sds: &[f64], u: &DVector<f64>) -> Rows {
        let mut value = -u.norm_squared() / 2.0;
        let (residuals, weights) = (self.response.iter().enumerate())
            .map(|(row, &y)| {
                let (log_p, residual, weight) = bernoulli(y, fixed[row] + self.spread(sds, u, row));
                value += log_p;
                (residual, weight)
            })
            .unzip();
        Rows { residuals, weights, value }
    }

    fn curvature(&self, sds: &[f64], weights: &[f64]) -> Option<Curvature> {
        let first = self.groupings.first().map_or(0, |grouping| grouping.count);
        let rest = self.mode.len() - first;
        let mut diagonal = DVector::repeat(first, 1.0);
        let (mut cross, mut lower) = (DMatrix::zeros(first, rest), DMatrix::identity(rest, rest));
        for (row, weight) in weights.iter().enumerate() {
            for (k, a) in self.effects(row) {
                for (l, b) in self.effects(row) {
                    let entry = weight * sds[k] * sds[l];
                    match (k, l) {
                        (0, 0) => diagonal[a] += entry,
                        (0, _) => cross[(a, b - first)] += entry,
                        (_, 0) => {}
                        _ => lower[(a - first, b - first)] += entry,
                    }
                }
            }
        }
        let scaled = DMatrix::from_fn(first, rest, |a, b| cross[(a, b)] / diagonal[a]);
        let schur = (lower - cross.transpose() * &scaled).cholesky()?;
        Some(Curvature { diagonal, scaled, schur })
    }

    /// Moves `self.mode` to the mode, by Newton's method with halving.
    pub(super) fn find_mode(&mut self, fixed: &[f64], sds: &[f64]) -> Option<Rows> {
        let mut rows = self.rows(fixed, sds, &self.mode);
        for _ in 0..MAX_STEPS {
            let slope = self.gather(sds, &rows.residuals) - &self.mode;
            let mut step = self.curvature(sds, &rows.weights)?.solve(&slope);
            if !rows.value.is_finite() || !step.norm().is_finite() {
                break;
            }
            if step.iter().all(|entry| entry.abs() < MODE_STEP) {
                return Some(rows);
            }
            loop {
                let next = self.rows(fixed, sds, &(&self.mode + &step));
                if next.value >= rows.value - 1e-11 * rows.value.abs() || step.amax() < MODE_STEP {
                    (rows, self.mode) = (next, &self.mode + step);
                    break;
                }
                step /= 2.0;
            }
        }
        self.mode.fill(0.0);
        None
    }

    /// `fixed` is `Xβ`.
    pub(super) fn laplace(&mut self, fixed: &[f64], sds: &[f64]) -> Option<Slopes> {
        let rows = self.find_mode(fixed, sds)?;
        let curvature = self.curvature(sds, &rows.weights)?;
        let Curvature { diagonal, scaled, schur } = &curvature;
        let log_determinant = diagonal.iter().map(|d| d.ln()).sum::<f64>() + schur.ln_determinant();

        // The entries of A⁻¹ that some row touches.
        let (first, lower) = (diagonal.len(), schur.inverse());
        let cross = -(scaled * &lower);
        let upper =
            DVector::from_fn(first, |a, _| 1.0 / diagonal[a] - cross.row(a).dot(&scaled.row(a)));
        let inverse = |a: usize, b: usize| match (a.min(b), a.max(b)) {
            (_, b) if b < first => upper[b],
            (a, b) if a < first => cross[(a, b - first)],
            (a, b) => lower[(a - first, b - first)],
        };

        // `bends` is the slope of log|A| by each η, and `pull` carries it back through the mode.
        let (mut by_sd, mut bends) = (vec![0.0; sds.len()], Vec::with_capacity(fixed.len()));
        for (row, &y) in self.response.iter().enumerate() {
            let mut leverage = 0.0;
            for (k, a) in self.effects(row) {
                let solved: f64 = self.effects(row).map(|(l, b)| sds[l] * inverse(a, b)).sum();
                leverage += sds[k] * solved;
                by_sd[k] -= rows.weights[row] * solved;
            }
            bends.push(leverage * rows.weight_slope(row, y));
        }
        let pull = curvature.solve(&self.gather(sds, &bends));
        let by_row = |row: usize| {
            let residual = rows.residuals[row];
            let slope =
                residual - (bends[row] - rows.weights[row] * self.spread(sds, &pull, row)) / 2.0;
            self.effects(row)
                .for_each(|(k, at)| by_sd[k] += slope * self.mode[at] - pull[at] * residual / 2.0);
            slope
        };
        let by_row = (0..fixed.len()).map(by_row).collect();
        Some(Slopes { value: rows.value - log_determinant / 2.0, rows: by_row, sds: by_sd })
    }
}
