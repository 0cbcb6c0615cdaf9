//! A fitted model, and the inferences from it.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::basis::Basis;
use super::design::{Design, Kind, Predictor};
use super::formula::Formula;
use super::newton::{Ending, Optimum, maximise};
use super::{Coefficient, Effect, MixedModel, Test};
use crate::{Error, Result};

/// lme4's `isSingular` draws the line here.
const SINGULAR: f64 = 1e-4;
/// Past this, groups differ by odds of millions: nearly all are always right or always wrong.
const HUGE_SD: f64 = 8.0;
const MAX_CROSSED: usize = 2_000;
const MAX_PAIRS: usize = 50_000_000;

/// A reason to distrust a fit.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// This grouping factor's variance is estimated as zero.
    #[error("singular fit: the variance of {0} is estimated as zero")]
    Singular(String),
    /// These coefficients have no finite estimate.
    #[error("separation: some responses are predicted perfectly, so the estimates and tests of {} mean nothing", .0.join(", "))]
    Separation(Vec<String>),
    /// Nearly every group of this factor always gives one response.
    #[error(
        "separation by {0}: nearly every group always gives one response, so its SD and all standard errors are unreliable"
    )]
    SeparatedGroups(String),
    /// These columns repeat earlier ones, and were dropped.
    #[error("an empty cell or dependent predictors: dropped {}", .0.join(", "))]
    Dropped(Vec<String>),
    /// The search did not end at a maximum.
    #[error("the fit did not converge")]
    NotConverged,
}

/// A fitted model. It prints as lme4's summary does.
#[derive(Debug, Clone, Serialize)]
pub struct Fit {
    /// The approximate log-likelihood at its maximum.
    pub log_lik: f64,
    /// Akaike's criterion.
    pub aic: f64,
    /// Schwarz's criterion.
    pub bic: f64,
    /// The SD of each grouping factor's intercepts.
    pub random_sd: BTreeMap<String, f64>,
    /// In R's order.
    pub fixed: Vec<Coefficient>,
    /// How many groups each factor has.
    pub groups: BTreeMap<String, usize>,
    /// The rows that were used.
    pub rows: usize,
    /// The rows that lacked a value.
    pub left_out: usize,
    /// Empty for a sound fit.
    #[serde(serialize_with = "as_text")]
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub(super) inner: Inner,
}

fn as_text<S: serde::Serializer>(
    warnings: &[Warning],
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    out.collect_seq(warnings.iter().map(Warning::to_string))
}

#[derive(Debug, Clone)]
pub(super) struct Inner {
    pub(super) formula: Formula,
    pub(super) points: usize,
    kinds: Vec<Kind>,
    predictors: Vec<Predictor>,
    kept: Vec<usize>,
    /// `[kept, predictors]`: every column in terms of the kept ones.
    aliases: DMatrix<f64>,
    coefficients: DVector<f64>,
    covariance: DMatrix<f64>,
    /// `[kept, count]`: the directions in which the coefficients run off.
    unbounded: DMatrix<f64>,
    data: (Vec<usize>, Vec<bool>),
}

impl Fit {
    pub(super) fn new(model: &MixedModel, design: Design) -> Result<Self> {
        let counts: Vec<_> = design.groupings.iter().map(|grouping| grouping.count).collect();
        let crossed: usize = counts.iter().skip(1).sum();
        if crossed > MAX_CROSSED
            || counts.first().is_some_and(|largest| largest * crossed > MAX_PAIRS)
        {
            return Err(Error::Model(format!(
                "besides the largest factor there may be {MAX_CROSSED} groups, and {MAX_PAIRS} pairs with it; there are {counts:?}"
            )));
        }
        let Basis { columns, kept, weights } = Basis::new(&design.matrix);
        let (rank, failed) = (kept.len(), |problem: &str| Error::Model(problem.into()));
        let back =
            weights.select_columns(&kept).solve_upper_triangular(&DMatrix::identity(rank, rank));
        let back = back.filter(|_| rank > 0).ok_or_else(|| failed("every predictor is zero"))?;
        let Optimum { point, log_lik, information, ending } =
            maximise(&design, &columns, model.points).ok_or_else(|| {
                failed("the fit did not converge: the likelihood cannot be evaluated")
            })?;

        let name = |at: usize| design.predictors[at].name.clone();
        let dropped: Vec<_> =
            (0..design.predictors.len()).filter(|at| !kept.contains(at)).map(name).collect();
        let mut warnings =
            Vec::from_iter((!dropped.is_empty()).then_some(Warning::Dropped(dropped)));
        let (mut random_sd, mut free) = (BTreeMap::new(), Vec::from_iter(0..rank));
        for (grouping, at) in design.groupings.iter().zip(rank..) {
            let sd = Some(point[at].abs()).filter(|&sd| sd >= SINGULAR);
            free.extend(sd.map(|_| at));
            warnings.extend(sd.is_none().then(|| Warning::Singular(grouping.name.clone())));
            warnings.extend(
                sd.filter(|&sd| sd > HUGE_SD)
                    .map(|_| Warning::SeparatedGroups(grouping.name.clone())),
            );
            random_sd.insert(grouping.name.clone(), sd.unwrap_or(0.0));
        }
        let inverse = information
            .select_rows(&free)
            .select_columns(&free)
            .cholesky()
            .map(|factor| factor.inverse());
        let mut unbounded = DMatrix::zeros(rank, 0);
        match ending {
            Ending::Separated(directions) => {
                unbounded = &back * directions;
                let runs_off = |at: &usize| unbounded.row(*at).amax() > 1e-3 * back.row(*at).norm();
                warnings.push(Warning::Separation(
                    (0..rank).filter(runs_off).map(|at| name(kept[at])).collect(),
                ));
            }
            Ending::Converged if inverse.is_some() => {}
            _ => warnings.push(Warning::NotConverged),
        }
        let inverse = inverse.unwrap_or_else(|| DMatrix::repeat(rank, rank, f64::NAN));
        let covariance = &back * inverse.view((0, 0), (rank, rank)) * back.transpose();
        let coefficients = &back * point.rows(0, rank);
        let coefficient = |at: usize| Coefficient {
            term: name(kept[at]),
            value: Effect::new(coefficients[at], covariance[(at, at)]),
        };
        let (rows, parameters) = (design.rows.len(), point.len() as f64);
        Ok(Self {
            log_lik,
            aic: 2.0 * (parameters - log_lik),
            bic: parameters * (rows as f64).ln() - 2.0 * log_lik,
            random_sd,
            fixed: (0..rank).map(coefficient).collect(),
            groups: design
                .groupings
                .iter()
                .map(|grouping| (grouping.name.clone(), grouping.count))
                .collect(),
            rows,
            left_out: design.left_out,
            warnings,
            inner: Inner {
                formula: model.formula.clone(),
                points: model.points,
                kinds: design.kinds,
                predictors: design.predictors,
                aliases: &back * weights,
                kept,
                coefficients,
                covariance,
                unbounded,
                data: (design.rows, design.response),
            },
        })
    }

    /// A factor's levels, the reference first.
    pub fn levels(&self, factor: &str) -> Result<&[String]> {
        Ok(self.inner.factor(factor)?.1)
    }

    /// The log-odds at these levels for an average group, as emmeans gives it. Other factors are
    /// averaged over with equal weights, and numbers are held at their means.
    pub fn marginal_mean(&self, levels: &[(&str, &str)]) -> Result<Effect> {
        self.inner.estimate(self.inner.row(levels)?)
    }

    /// The difference of two marginal means, which is the logarithm of their odds ratio.
    pub fn difference(&self, a: &[(&str, &str)], b: &[(&str, &str)]) -> Result<Effect> {
        self.inner.estimate(self.inner.row(a)? - self.inner.row(b)?)
    }

    /// Wald's test that all of a term's coefficients are zero. The term is named as in
    /// `task:plausibility`.
    pub fn wald(&self, term: &str) -> Result<Test> {
        let Inner { formula, predictors, kept, coefficients, covariance, .. } = &self.inner;
        let own: Vec<_> = (0..kept.len())
            .filter(|&at| formula.term_name(&formula.terms[predictors[kept[at]].term]) == term)
            .collect();
        if own.is_empty() {
            return Err(Error::Model(format!("the fit has no term `{term}`")));
        }
        let values = coefficients.select_rows(&own);
        let factor = covariance.select_rows(&own).select_columns(&own).cholesky();
        let factor = factor.ok_or_else(|| Error::Model("the fit has no standard errors".into()))?;
        Ok(Test::new(values.dot(&factor.solve(&values)), own.len()))
    }

    /// The likelihood-ratio test against a fit with fewer terms, to the same rows. For a random
    /// intercept its `p` is conservative, since a variance cannot fall below zero.
    pub fn likelihood_ratio(&self, smaller: &Fit) -> Result<Test> {
        let terms = |fit: &Fit| {
            let formula = &fit.inner.formula;
            let labels = |term: &super::formula::Term| {
                term.iter().map(|&at| formula.variables[at].label()).collect()
            };
            formula.terms.iter().map(labels).collect::<Vec<std::collections::BTreeSet<_>>>()
        };
        let size = |fit: &Fit| fit.fixed.len() + fit.random_sd.len();
        let nested = terms(smaller).iter().all(|term| terms(self).contains(term))
            && smaller.groups.keys().all(|name| self.groups.contains_key(name));
        let problem = if self.inner.data != smaller.inner.data {
            "they were fitted to different rows; first drop those that lack a value for either"
        } else if self.inner.points != smaller.inner.points && !smaller.groups.is_empty() {
            "they use different approximations"
        } else if !nested || size(smaller) >= size(self) {
            "the second must have some of the first's terms, and no others"
        } else if [self, smaller].iter().any(|fit| fit.warnings.contains(&Warning::NotConverged)) {
            "one did not converge"
        } else {
            return Ok(Test::new(
                2.0 * (self.log_lik - smaller.log_lik),
                size(self) - size(smaller),
            ));
        };
        Err(Error::Model(format!("the fits cannot be compared: {problem}")))
    }
}

impl Inner {
    fn factor(&self, name: &str) -> Result<(usize, &[String])> {
        let found =
            self.formula.variables.iter().zip(&self.kinds).enumerate().find_map(|(at, pair)| {
                match pair {
                    (variable, Kind::Factor { levels }) if variable.column == name => {
                        Some((at, &levels[..]))
                    }
                    _ => None,
                }
            });
        found.ok_or_else(|| Error::Column {
            name: name.into(),
            problem: "it is not a factor among the fixed effects".into(),
        })
    }

    /// The mean of the design's rows over a balanced grid with these levels.
    fn row(&self, chosen: &[(&str, &str)]) -> Result<DVector<f64>> {
        let mut fixed = BTreeMap::new();
        for &(name, level) in chosen {
            let (variable, levels) = self.factor(name)?;
            let unknown = || Error::Column {
                name: name.into(),
                problem: format!("it has no level \"{level}\""),
            };
            if fixed
                .insert(
                    variable,
                    levels.iter().position(|known| known == level).ok_or_else(unknown)?,
                )
                .is_some()
            {
                return Err(Error::Column {
                    name: name.into(),
                    problem: "it is given two levels at once".into(),
                });
            }
        }
        let part = |&(variable, level): &(usize, Option<usize>)| match (
            &self.kinds[variable],
            fixed.get(&variable),
        ) {
            (Kind::Numeric { mean }, _) => *mean,
            (_, Some(&chosen)) => f64::from(Some(chosen) == level),
            (Kind::Factor { levels }, None) => 1.0 / levels.len() as f64,
        };
        let entries =
            self.predictors.iter().map(|predictor| predictor.parts.iter().map(part).product());
        Ok(DVector::from_iterator(self.predictors.len(), entries))
    }

    fn estimate(&self, row: DVector<f64>) -> Result<Effect> {
        let kept = row.select_rows(&self.kept);
        if (self.aliases.tr_mul(&kept) - &row).amax() > 1e-6 * row.amax() {
            return Err(Error::Model("it is not estimable, for it needs an empty cell".into()));
        }
        if self.unbounded.tr_mul(&kept).iter().any(|along| along.abs() > 1e-3) {
            return Err(Error::Model(
                "it is not estimable, for a cell has only one response".into(),
            ));
        }
        Ok(Effect::new(kept.dot(&self.coefficients), kept.dot(&(&self.covariance * &kept))))
    }
}
