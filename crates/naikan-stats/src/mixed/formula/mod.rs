//! R's formulas, with lme4's random terms.

mod arithmetic;
mod cursor;
mod expression;
mod parser;

use std::collections::BTreeSet;

pub(super) use expression::{Expression, Values};

use crate::{Error, Result};

#[derive(Debug, Clone)]
pub(super) struct Formula {
    pub(super) text: String,
    pub(super) left: Left,
    pub(super) fixed: Terms,
    /// What `offset()` adds to the linear predictor.
    pub(super) offsets: Vec<Expression>,
    pub(super) random: Vec<Bar>,
}

/// What stands before the `~`.
#[derive(Debug, Clone)]
pub(super) enum Left {
    Value(Expression),
    /// `cbind(successes, failures)`
    Counts {
        successes: Expression,
        failures: Expression,
    },
}

/// A random term, `(terms | group)`, whose effects are correlated.
#[derive(Debug, Clone)]
pub(super) struct Bar {
    pub(super) terms: Terms,
    /// The grouping factor's columns.
    pub(super) group: Vec<String>,
}

/// A sum of terms.
#[derive(Debug, Clone, Default)]
pub(super) struct Terms {
    /// In the order of their first mention, which is their order in an interaction's name.
    pub(super) variables: Vec<Variable>,
    /// Lower orders first, as in R.
    pub(super) terms: Vec<Term>,
}

/// Indices of variables. The empty term is the intercept.
pub(super) type Term = BTreeSet<usize>;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Variable {
    /// Its cells decide whether it is a factor.
    Column(String),
    /// `factor(column)`
    Factor(String),
    Computed(Expression),
}

fn invalid<T>(problem: impl ToString) -> Result<T> {
    Err(Error::Formula(problem.to_string()))
}

impl Formula {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let formula = parser::formula(text)?;
        if formula.fixed.terms.is_empty() {
            return invalid("it has no fixed effect");
        }
        // A count may be computed from the total, which may be a predictor too.
        let on_the_right = formula.columns_on_the_right();
        if let Left::Value(Expression::Column(name)) = &formula.left
            && on_the_right.contains(&name.as_str())
        {
            return invalid(format!("`{name}` is on both sides"));
        }
        Ok(formula)
    }

    /// Each once, the response's first.
    pub(super) fn columns(&self) -> Vec<&str> {
        let mut columns = match &self.left {
            Left::Value(value) => value.columns(),
            Left::Counts { successes, failures } => {
                [successes.columns(), failures.columns()].concat()
            }
        };
        columns.extend(self.columns_on_the_right());
        let mut seen = BTreeSet::new();
        columns.retain(|&name| seen.insert(name));
        columns
    }

    fn columns_on_the_right(&self) -> Vec<&str> {
        let mut columns = self.fixed.columns();
        columns.extend(self.offsets.iter().flat_map(Expression::columns));
        for bar in &self.random {
            columns.extend(bar.terms.columns());
            columns.extend(bar.group.iter().map(String::as_str));
        }
        columns
    }
}

impl Bar {
    pub(super) fn group_name(&self) -> String {
        self.group.join(":")
    }

    /// `a:b` and `b:a` are one factor.
    pub(super) fn has_the_group_of(&self, other: &Self) -> bool {
        BTreeSet::from_iter(&self.group) == BTreeSet::from_iter(&other.group)
    }

    pub(super) fn is_intercept_alone(&self) -> bool {
        self.terms.terms == [Term::new()]
    }
}

impl Terms {
    fn columns(&self) -> Vec<&str> {
        self.variables.iter().flat_map(Variable::columns).collect()
    }

    pub(super) fn name(&self, term: &Term) -> String {
        Vec::from_iter(term.iter().map(|&at| self.variables[at].label())).join(":")
    }

    /// Each term by its variables' labels, in a form that is the same in every formula.
    pub(super) fn labelled(&self) -> BTreeSet<BTreeSet<String>> {
        let labels = |term: &Term| term.iter().map(|&at| self.variables[at].label()).collect();
        self.terms.iter().map(labels).collect()
    }

    /// A sum of that one term, with only its own variables.
    fn only(&self, term: &Term) -> Self {
        let variables = term.iter().map(|&at| self.variables[at].clone()).collect();
        Self { variables, terms: vec![(0..term.len()).collect()] }
    }
}

impl Variable {
    pub(super) fn label(&self) -> String {
        match self {
            Self::Column(name) => name.clone(),
            Self::Factor(name) => format!("factor({name})"),
            Self::Computed(expression) => expression.to_string(),
        }
    }

    pub(super) fn columns(&self) -> Vec<&str> {
        match self {
            Self::Column(name) | Self::Factor(name) => vec![name],
            Self::Computed(expression) => expression.columns(),
        }
    }
}
