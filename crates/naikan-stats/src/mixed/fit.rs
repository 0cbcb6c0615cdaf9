//! A fitted model.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::design::Design;
use super::newton::Ending;
use super::predictors::Predictors;
use super::response::{Outcomes, Response};
use super::satterthwaite::Satterthwaite;
use super::solution::Solution;
use super::{Coefficient, Effect, Family, Method, MixedModel, Variances, Warning, variances};

/// A fitted model. It prints as lme4's summary does.
#[derive(Debug, Clone, Serialize)]
pub struct Fit {
    /// The response's distribution.
    pub family: Family,
    /// What was maximised.
    pub method: Method,
    /// The response that counts as a success, if it is one column of a binomial model.
    pub success: Option<String>,
    /// The log-likelihood at its maximum. It is approximate in a binomial model, and under REML it is
    /// the restricted one.
    pub log_lik: f64,
    /// Akaike's criterion.
    pub aic: f64,
    /// Schwarz's criterion.
    pub bic: f64,
    /// The SD of each grouping factor's intercepts, if it has any.
    pub random_sd: BTreeMap<String, f64>,
    /// The SDs and correlations of each random term, slopes included.
    pub random: Vec<Variances>,
    /// In a linear model.
    pub residual_sd: Option<f64>,
    /// In R's order.
    pub fixed: Vec<Coefficient>,
    /// How many groups each factor has.
    pub groups: BTreeMap<String, usize>,
    /// The rows that were used.
    pub rows: usize,
    /// The rows that lacked a value.
    pub left_out: usize,
    /// Whether a variance is zero or a correlation perfect, as lme4's `isSingular` says.
    pub singular: bool,
    /// Empty for a sound fit.
    #[serde(serialize_with = "as_text")]
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub(super) inner: Inner,
}

fn as_text<S: serde::Serializer>(warnings: &[Warning], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(warnings.iter().map(Warning::to_string))
}

/// What inference needs. Coefficients are those of the kept predictors.
#[derive(Debug, Clone)]
pub(super) struct Inner {
    pub(super) model: MixedModel,
    pub(super) predictors: Predictors,
    /// The predictors that are independent of those before them.
    pub(super) kept: Vec<usize>,
    /// `[kept, predictors]`: every predictor in terms of the kept ones.
    pub(super) aliases: DMatrix<f64>,
    pub(super) coefficients: DVector<f64>,
    pub(super) covariance: DMatrix<f64>,
    pub(super) satterthwaite: Option<Satterthwaite>,
    /// `[kept, count]`: the directions in which the coefficients run off.
    pub(super) unbounded: DMatrix<f64>,
    /// The coefficients, variances and correlations together.
    pub(super) parameters: usize,
    pub(super) offset_at_the_means: f64,
    pub(super) row_numbers: Vec<usize>,
    pub(super) response: Response,
    pub(super) outcomes: Option<Outcomes>,
}

impl Fit {
    pub(super) fn new(model: &MixedModel, design: Design, solution: Solution) -> Self {
        let mut warnings = Vec::from_iter(dropped(&design));
        let random = variances::all(&design, &solution, &mut warnings);
        warnings.extend(trouble_in_the_search(&design, &solution));
        let is_singular = |warning: &Warning| {
            matches!(warning, Warning::Singular(_) | Warning::SingularCorrelation(_))
        };

        let groupings = design.random.iter().map(|term| &term.grouping);
        let groups = groupings.map(|grouping| (grouping.name.clone(), grouping.count)).collect();
        let rows = design.rows.len();
        let left_out = design.left_out;
        let log_lik = solution.log_lik;
        let residual_sd = solution.residual_sd;
        let inner = Inner::new(model, design, solution);
        let parameters = inner.parameters as f64;
        Self {
            family: model.family,
            method: model.method(),
            success: inner.outcomes.as_ref().map(|outcomes| outcomes.success.clone()),
            log_lik,
            aic: 2.0 * (parameters - log_lik),
            bic: parameters * (rows as f64).ln() - 2.0 * log_lik,
            random_sd: sds_of_intercepts(&random),
            random,
            residual_sd,
            fixed: (0..inner.kept.len()).map(|at| inner.coefficient(at)).collect(),
            groups,
            rows,
            left_out,
            singular: warnings.iter().any(is_singular),
            warnings,
            inner,
        }
    }
}

fn dropped(design: &Design) -> Option<Warning> {
    let columns = design.predictors.columns.iter().enumerate();
    let dropped = columns.filter(|(at, _)| !design.basis.kept.contains(at));
    let names = Vec::from_iter(dropped.map(|(_, column)| column.name.clone()));
    if names.is_empty() { None } else { Some(Warning::Dropped(names)) }
}

fn trouble_in_the_search(design: &Design, solution: &Solution) -> Option<Warning> {
    match &solution.ending {
        Ending::Converged if solution.covariance.is_some() => None,
        Ending::Separated(directions) => {
            let back = design.basis.back();
            let unbounded = &back * directions;
            let runs_off = |&at: &usize| unbounded.row(at).amax() > 1e-3 * back.row(at).norm();
            let name = |at: usize| design.predictors.columns[design.basis.kept[at]].name.clone();
            Some(Warning::Separation((0..back.nrows()).filter(runs_off).map(name).collect()))
        }
        _ => Some(Warning::NotConverged),
    }
}

fn sds_of_intercepts(random: &[Variances]) -> BTreeMap<String, f64> {
    let mut variances = BTreeMap::<String, f64>::new();
    for term in random {
        if let Some(variance) = term.of_the_intercept() {
            *variances.entry(term.group.clone()).or_default() += variance;
        }
    }
    variances.into_iter().map(|(group, variance)| (group, variance.sqrt())).collect()
}

impl Inner {
    fn new(model: &MixedModel, design: Design, solution: Solution) -> Self {
        let back = design.basis.back();
        let rank = back.nrows();
        let covariance = solution.covariance.unwrap_or(DMatrix::repeat(rank, rank, f64::NAN));
        let unbounded = match solution.ending {
            Ending::Separated(directions) => &back * directions,
            Ending::Converged | Ending::Stuck => DMatrix::zeros(rank, 0),
        };
        Self {
            model: model.clone(),
            predictors: design.predictors,
            kept: design.basis.kept,
            aliases: &back * design.basis.weights,
            coefficients: &back * solution.coefficients,
            covariance: &back * covariance * back.transpose(),
            satterthwaite: solution.satterthwaite.map(|in_basis| in_basis.mapped(&back)),
            unbounded,
            parameters: rank + solution.theta.len() + usize::from(solution.residual_sd.is_some()),
            offset_at_the_means: design.offset_at_the_means,
            row_numbers: design.rows,
            response: design.response,
            outcomes: design.outcomes,
        }
    }

    /// A weighted sum of the coefficients, plus a known `shift`.
    pub(super) fn effect(&self, weights: &DVector<f64>, shift: f64) -> Effect {
        let variance = weights.dot(&(&self.covariance * weights));
        let df = self.satterthwaite.as_ref().map(|doubt| doubt.df(weights, variance));
        Effect::new(weights.dot(&self.coefficients) + shift, variance, df)
    }

    fn coefficient(&self, at: usize) -> Coefficient {
        let alone = DVector::from_fn(self.kept.len(), |other, _| f64::from(other == at));
        let term = self.predictors.columns[self.kept[at]].name.clone();
        Coefficient { term, value: self.effect(&alone, 0.0) }
    }
}
