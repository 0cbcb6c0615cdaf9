//! From a sum of terms to a design matrix, with R's treatment contrasts and column names.

use std::collections::{BTreeMap, HashMap};

use nalgebra::DMatrix;

use super::formula::{Term, Terms, Values, Variable};
use super::frame::{Column, Table};
use crate::{Error, Result};

pub(super) const INTERCEPT: &str = "(Intercept)";
const MAX_COLUMNS: usize = 200;
const MAX_ENTRIES: usize = 100_000_000;

/// The columns of a design matrix.
#[derive(Debug, Clone)]
pub(super) struct Predictors {
    /// One for each variable.
    pub(super) kinds: Vec<Kind>,
    pub(super) columns: Vec<Predictor>,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Numeric {
        /// Where a marginal mean holds it.
        held_at: f64,
    },
    Factor {
        column: String,
        /// The reference comes first.
        levels: Vec<String>,
    },
}

/// A product of parts.
#[derive(Debug, Clone)]
pub(super) struct Predictor {
    pub(super) name: String,
    /// The number of the term that it belongs to.
    pub(super) term: usize,
    pub(super) parts: Vec<Part>,
}

/// A number's value, or whether a factor has a level.
#[derive(Debug, Clone, Copy)]
pub(super) struct Part {
    pub(super) variable: usize,
    pub(super) level: Option<usize>,
}

impl Predictors {
    /// The columns, and their values as `[rows, columns]`.
    pub(super) fn new(
        terms: &Terms,
        table: &Table<'_>,
        references: &BTreeMap<String, String>,
    ) -> Result<(Self, DMatrix<f64>)> {
        let mut kinds = Vec::new();
        let mut values = Vec::new();
        for variable in &terms.variables {
            let (kind, by_row) = read(variable, table, references)?;
            kinds.push(kind);
            values.push(by_row);
        }
        let columns = columns(terms, &kinds)?;
        let rows = table.rows.len();
        if rows * columns.len() > MAX_ENTRIES {
            return Err(Error::Model(format!(
                "rows times coefficients pass the limit of {MAX_ENTRIES}"
            )));
        }
        let matrix = DMatrix::from_fn(rows, columns.len(), |row, at| {
            let part = |&Part { variable, level }: &Part| {
                let value: f64 = values[variable][row];
                level.map_or(value, |level| f64::from(value == level as f64))
            };
            columns[at].parts.iter().map(part).product()
        });
        Ok((Self { kinds, columns }, matrix))
    }

    /// The number of the variable that has this column as a factor, and its levels.
    pub(super) fn factor(&self, name: &str) -> Option<(usize, &[String])> {
        self.kinds.iter().enumerate().find_map(|(variable, kind)| match kind {
            Kind::Factor { column, levels } if column == name => Some((variable, &levels[..])),
            _ => None,
        })
    }
}

/// A variable's kind, and its value in each row. A factor's values are the numbers of its levels.
fn read(
    variable: &Variable,
    table: &Table<'_>,
    references: &BTreeMap<String, String>,
) -> Result<(Kind, Vec<f64>)> {
    let numeric = |values: Values| (Kind::Numeric { held_at: values.at_the_means }, values.by_row);
    let factor = |name: &str| read_factor(name, table.column(name), references.get(name));
    match variable {
        Variable::Computed(expression) => Ok(numeric(expression.evaluate(table)?)),
        Variable::Factor(name) => factor(name),
        Variable::Column(name) => match table.column(name).numbers()? {
            Some(numbers) => Ok(numeric(numbers.into())),
            None => factor(name),
        },
    }
}

fn read_factor(
    name: &str,
    column: &Column<'_>,
    reference: Option<&String>,
) -> Result<(Kind, Vec<f64>)> {
    let mut levels = column.levels()?;
    if let Some(reference) = reference {
        let Some(at) = levels.iter().position(|level| level == reference) else {
            let levels = levels.join(", ");
            return column.error(format!("it has no level \"{reference}\", only {levels}"));
        };
        levels[..=at].rotate_right(1);
    }
    let numbers: HashMap<_, _> = levels.iter().map(String::as_str).zip(0..).collect();
    let by_row = column.cells.iter().map(|(_, cell)| f64::from(numbers[cell])).collect();
    Ok((Kind::Factor { column: name.into(), levels }, by_row))
}

fn columns(sum: &Terms, kinds: &[Kind]) -> Result<Vec<Predictor>> {
    let mut all = Vec::new();
    // Without an intercept, the first factor stands in for it.
    let mut has_intercept = sum.terms[0].is_empty();
    for (number, term) in sum.terms.iter().enumerate() {
        let mut products = vec![Vec::new()];
        for &variable in term {
            let mut parts = vec![Part { variable, level: None }];
            if let Kind::Factor { levels, .. } = &kinds[variable] {
                let drops_reference = has_intercept && is_spanned(sum, number, variable);
                has_intercept = true;
                let kept = usize::from(drops_reference)..levels.len();
                parts = kept.map(|level| Part { variable, level: Some(level) }).collect();
            }
            if all.len() + products.len() * parts.len() > MAX_COLUMNS {
                return Err(Error::Model(format!(
                    "with `{}` there are more than {MAX_COLUMNS} coefficients; is it a grouping factor?",
                    sum.name(term)
                )));
            }
            let times = |part: Part| products.iter().map(move |rest| [rest, &[part][..]].concat());
            products = parts.into_iter().flat_map(times).collect();
        }
        for parts in products {
            all.push(Predictor { name: name(sum, kinds, &parts), term: number, parts });
        }
    }
    Ok(all)
}

/// Whether an earlier term spans what is left of a term without one variable. R then drops that
/// variable's reference level.
fn is_spanned(sum: &Terms, term: usize, variable: usize) -> bool {
    let rest: Term = &sum.terms[term] - &Term::from([variable]);
    rest.is_empty() || sum.terms[..term].iter().any(|earlier| rest.is_subset(earlier))
}

fn name(sum: &Terms, kinds: &[Kind], parts: &[Part]) -> String {
    let of_part = |part: &Part| {
        let label = sum.variables[part.variable].label();
        match (&kinds[part.variable], part.level) {
            (Kind::Factor { levels, .. }, Some(level)) => label + &levels[level],
            _ => label,
        }
    };
    if parts.is_empty() {
        INTERCEPT.into()
    } else {
        Vec::from_iter(parts.iter().map(of_part)).join(":")
    }
}
