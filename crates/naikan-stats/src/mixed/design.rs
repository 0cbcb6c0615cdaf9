//! A model's formula, applied to its data.

use std::collections::HashMap;

use nalgebra::DVector;

use super::MixedModel;
use super::basis::Basis;
use super::formula::Bar;
use super::frame::{Frame, Table};
use super::predictors::Predictors;
use super::random::RandomEffects;
use super::response::{Outcomes, Response};
use crate::{Error, Result};

/// A term of this many columns has 210 variances and correlations.
const MAX_RANDOM_COLUMNS: usize = 20;

pub(super) struct Design {
    pub(super) response: Response,
    pub(super) outcomes: Option<Outcomes>,
    pub(super) predictors: Predictors,
    /// Of the fixed effects.
    pub(super) basis: Basis,
    pub(super) offset: DVector<f64>,
    /// The offset that a marginal mean has.
    pub(super) offset_at_the_means: f64,
    /// Those with the most groups first, as in lme4.
    pub(super) random: Vec<RandomTerm>,
    pub(super) effects: RandomEffects,
    /// The numbers of the rows that were used.
    pub(super) rows: Vec<usize>,
    pub(super) left_out: usize,
}

/// Columns whose effects vary from group to group, and are correlated.
pub(super) struct RandomTerm {
    pub(super) grouping: Grouping,
    pub(super) predictors: Predictors,
    /// It spans all of the columns, so the model is the same in it.
    pub(super) basis: Basis,
}

/// One grouping factor.
pub(super) struct Grouping {
    pub(super) name: String,
    pub(super) count: usize,
    /// Each row's group.
    pub(super) of: Vec<usize>,
}

impl Design {
    pub(super) fn new(model: &MixedModel, data: &Frame) -> Result<Self> {
        let formula = &model.formula;
        let table = data.complete(&formula.columns())?;
        let success = model.success.as_deref();
        let (response, outcomes) = Response::read(&formula.left, &table, model.family, success)?;

        let (predictors, matrix) = Predictors::new(&formula.fixed, &table, &model.references)?;
        let basis = Basis::new(&matrix);
        if basis.kept.is_empty() {
            return Err(Error::Model("every predictor is zero".into()));
        }
        let mut offset = DVector::zeros(table.rows.len());
        let mut offset_at_the_means = 0.0;
        for expression in &formula.offsets {
            let values = expression.evaluate(&table)?;
            offset += DVector::from_vec(values.by_row);
            offset_at_the_means += values.at_the_means;
        }

        let mut random = Vec::new();
        for bar in &formula.random {
            let term = RandomTerm::new(bar, &table, model)?;
            term.check_size(&response)?;
            random.push(term);
        }
        random.sort_by_key(|term| std::cmp::Reverse(term.grouping.count));
        let effects = RandomEffects::new(table.rows.len(), &random);

        let design = Self {
            response,
            outcomes,
            predictors,
            basis,
            offset,
            offset_at_the_means,
            random,
            effects,
            rows: table.rows,
            left_out: table.left_out,
        };
        match model.references.keys().find(|name| !design.has_factor(name)) {
            Some(name) => Err(Error::Column {
                name: name.clone(),
                problem:
                    "it has a reference level, and is not a factor among the fixed effects or \
                          the random slopes"
                        .into(),
            }),
            None => Ok(design),
        }
    }

    fn has_factor(&self, name: &str) -> bool {
        let mut all = self.random.iter().map(|term| &term.predictors).chain([&self.predictors]);
        all.any(|predictors| predictors.factor(name).is_some())
    }
}

impl RandomTerm {
    fn new(bar: &Bar, table: &Table<'_>, model: &MixedModel) -> Result<Self> {
        let grouping = Grouping::new(bar, table)?;
        let (predictors, matrix) = Predictors::new(&bar.terms, table, &model.references)?;
        let group = &grouping.name;
        if matrix.ncols() > MAX_RANDOM_COLUMNS {
            return Err(Error::Model(format!(
                "a random term may have {MAX_RANDOM_COLUMNS} columns, and one by {group} has {}",
                matrix.ncols()
            )));
        }
        let basis = Basis::new(&matrix);
        if let Some(dependent) = (0..matrix.ncols()).find(|at| !basis.kept.contains(at)) {
            return Err(Error::Model(format!(
                "the random slope of {} by {group} is zero or repeats the term's other columns",
                predictors.columns[dependent].name
            )));
        }
        Ok(Self { grouping, predictors, basis })
    }

    /// The number of its columns.
    pub(super) fn width(&self) -> usize {
        self.predictors.columns.len()
    }

    /// An effect for each row is one with the row's own noise, unless the rows count several trials.
    fn check_size(&self, response: &Response) -> Result<()> {
        let groups = self.grouping.count;
        let rows = self.grouping.of.len();
        let effects = groups * self.width();
        let problem = if groups == 1 {
            "it has one group, so its variance cannot be estimated".into()
        } else if groups == rows && !response.counts_several_trials() {
            "every row is a group of its own, so its variance cannot be estimated".into()
        } else if effects > rows || (effects == rows && matches!(response, Response::Gaussian(_))) {
            format!("its {effects} random effects are too many for {rows} rows; take out a slope")
        } else {
            return Ok(());
        };
        Err(Error::Column { name: self.grouping.name.clone(), problem })
    }
}

impl Grouping {
    fn new(bar: &Bar, table: &Table<'_>) -> Result<Self> {
        let columns = Vec::from_iter(bar.group.iter().map(|name| table.column(name)));
        for column in &columns {
            column.refuse_gaps("")?;
            column.spellings()?;
        }
        let mut numbers = HashMap::new();
        let mut of = Vec::new();
        for row in 0..table.rows.len() {
            let cells = Vec::from_iter(columns.iter().map(|column| column.cells[row].1));
            let next = numbers.len();
            of.push(*numbers.entry(cells).or_insert(next));
        }
        Ok(Self { name: bar.group_name(), count: numbers.len(), of })
    }
}
