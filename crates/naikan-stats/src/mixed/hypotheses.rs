//! Tests of whole terms.

use super::formula::{Bar, Formula};
use super::{Fit, Method, Test, Warning};
use crate::{Error, Result};

impl Fit {
    /// Wald's test that all of a term's coefficients are zero. The term is named as in
    /// `task:plausibility`. In a linear model it is an F test with Satterthwaite's degrees of freedom.
    pub fn wald(&self, term: &str) -> Result<Test> {
        let inner = &self.inner;
        let fixed = &inner.model.formula.fixed;
        let belongs = |&at: &usize| {
            let predictor = &inner.predictors.columns[inner.kept[at]];
            fixed.name(&fixed.terms[predictor.term]) == term
        };
        let own = Vec::from_iter((0..inner.kept.len()).filter(belongs));
        if own.is_empty() {
            return Err(Error::Model(format!("the fit has no term `{term}`")));
        }
        let values = inner.coefficients.select_rows(&own);
        let factor = inner.covariance.select_rows(&own).select_columns(&own).cholesky();
        let factor = factor.ok_or_else(|| Error::Model("the fit has no standard errors".into()))?;
        let denominator_df =
            inner.satterthwaite.as_ref().map(|doubt| doubt.joint_df(&inner.covariance, &own));
        Ok(Test::new(values.dot(&factor.solve(&values)), own.len(), denominator_df))
    }

    /// The likelihood-ratio test against a fit with fewer terms, to the same rows. For a random term
    /// its `p` is conservative, since a variance cannot fall below zero. Fits by REML can differ only
    /// in their random terms.
    pub fn likelihood_ratio(&self, smaller: &Fit) -> Result<Test> {
        if let Some(problem) = self.obstacle_to_comparing(smaller) {
            return Err(Error::Model(format!("the fits cannot be compared: {problem}")));
        }
        let df = self.inner.parameters - smaller.inner.parameters;
        Ok(Test::new(2.0 * (self.log_lik - smaller.log_lik), df, None))
    }

    fn obstacle_to_comparing(&self, smaller: &Fit) -> Option<&'static str> {
        let own = &self.inner;
        let other = &smaller.inner;
        let same_data = own.row_numbers == other.row_numbers && own.response == other.response;
        let same_points = own.model.points == other.model.points || smaller.groups.is_empty();
        let is_nested = contains(&own.model.formula, &other.model.formula);
        let same_fixed = own.model.formula.fixed.labelled() == other.model.formula.fixed.labelled();
        let is_stuck = |fit: &Fit| fit.warnings.contains(&Warning::NotConverged);

        if self.family != smaller.family || self.method != smaller.method {
            Some("they differ in family or in method")
        } else if !same_data {
            Some(
                "they were fitted to different rows or responses; first drop the rows that lack a \
                 value for either",
            )
        } else if !same_points {
            Some("they use different approximations")
        } else if !is_nested || other.parameters >= own.parameters {
            Some("the second must have some of the first's terms, no others, and the same offsets")
        } else if self.method == Method::Reml && !same_fixed {
            Some("REML cannot compare fixed effects; fit both by ML")
        } else if is_stuck(self) || is_stuck(smaller) {
            Some("one did not converge")
        } else {
            None
        }
    }
}

fn contains(larger: &Formula, smaller: &Formula) -> bool {
    let has = |part: &Bar| {
        let holds = |bar: &Bar| part.terms.labelled().is_subset(&bar.terms.labelled());
        larger.random.iter().any(|bar| bar.has_the_group_of(part) && holds(bar))
    };
    let same_offsets = larger.offsets.len() == smaller.offsets.len()
        && smaller.offsets.iter().all(|offset| larger.offsets.contains(offset));
    same_offsets
        && smaller.fixed.labelled().is_subset(&larger.fixed.labelled())
        && smaller.random.iter().all(has)
}
