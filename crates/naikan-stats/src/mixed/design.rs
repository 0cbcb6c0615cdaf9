//! From a formula and data to a design matrix, with R's treatment contrasts and column names.

use std::collections::{BTreeMap, HashMap};

use nalgebra::DMatrix;

use super::formula::{Formula, Term};
use super::frame::Frame;
use crate::{Error, Result};

const MAX_COLUMNS: usize = 200;
const MAX_ENTRIES: usize = 100_000_000;

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Numeric {
        mean: f64,
    },
    /// The reference comes first.
    Factor {
        levels: Vec<String>,
    },
}

/// A product of variables: a number's value, or whether a factor has a level.
#[derive(Debug, Clone)]
pub(super) struct Predictor {
    pub(super) name: String,
    pub(super) term: usize,
    pub(super) parts: Vec<(usize, Option<usize>)>,
}

/// One grouping factor.
pub(super) struct Grouping {
    pub(super) name: String,
    pub(super) count: usize,
    /// Each row's group.
    pub(super) of: Vec<usize>,
}

pub(super) struct Design {
    pub(super) response: Vec<bool>,
    pub(super) kinds: Vec<Kind>,
    pub(super) predictors: Vec<Predictor>,
    /// `[rows, predictors]`
    pub(super) matrix: DMatrix<f64>,
    /// The largest first.
    pub(super) groupings: Vec<Grouping>,
    /// The rows that were used, counted from 1.
    pub(super) rows: Vec<usize>,
    pub(super) left_out: usize,
}

impl Design {
    pub(super) fn new(
        formula: &Formula,
        data: &Frame,
        references: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let (columns, left_out) = data.complete(&formula.columns())?;
        let response = columns[formula.response.as_str()].response()?;
        let rows: Vec<_> =
            columns[formula.response.as_str()].cells.iter().map(|cell| cell.0).collect();

        // A factor's values are the indices of its levels.
        let (mut kinds, mut values, mut unused) = (Vec::new(), Vec::new(), references.clone());
        for variable in &formula.variables {
            let column = &columns[variable.column.as_str()];
            if !variable.forced
                && let Some(numbers) = column.numbers()?
            {
                kinds.push(Kind::Numeric {
                    mean: numbers.iter().sum::<f64>() / numbers.len() as f64,
                });
                values.push(numbers);
                continue;
            }
            let mut levels = column.levels()?;
            if let Some(reference) = unused.remove(&variable.column) {
                let Some(at) = levels.iter().position(|level| *level == reference) else {
                    return column.error(format!(
                        "it has no level \"{reference}\", only {}",
                        levels.join(", ")
                    ));
                };
                levels[..=at].rotate_right(1);
            }
            let index: HashMap<_, _> = levels.iter().map(String::as_str).zip(0..).collect();
            values.push(column.cells.iter().map(|cell| f64::from(index[cell.1])).collect());
            kinds.push(Kind::Factor { levels });
        }
        if let Some(name) = unused.into_keys().next() {
            return Err(Error::Column {
                name,
                problem: "it has a reference level, and is not a factor among the fixed effects"
                    .into(),
            });
        }

        let predictors = predictors(formula, &kinds)?;
        if rows.len() * predictors.len() > MAX_ENTRIES {
            return Err(Error::Model(format!(
                "rows times coefficients pass the limit of {MAX_ENTRIES}"
            )));
        }
        let matrix = DMatrix::from_fn(rows.len(), predictors.len(), |row, at| {
            let part = |&(variable, level): &(usize, Option<usize>)| {
                let value: f64 = values[variable][row];
                level.map_or(value, |level| f64::from(value == level as f64))
            };
            predictors[at].parts.iter().map(part).product()
        });

        let mut groupings = Vec::new();
        for names in &formula.groups {
            for column in names.iter().map(|name| &columns[name.as_str()]) {
                column.refuse_gaps("")?;
                column.spellings()?;
            }
            let mut index = HashMap::new();
            let group = |row: usize| {
                let key: Vec<_> =
                    names.iter().map(|name| columns[name.as_str()].cells[row].1).collect();
                let next = index.len();
                *index.entry(key).or_insert(next)
            };
            let (of, name) = ((0..rows.len()).map(group).collect(), names.join(":"));
            let problem = match index.len() {
                1 => "it has one group, so its variance cannot be estimated",
                count if count == rows.len() => {
                    "every row is a group of its own, so its variance cannot be estimated"
                }
                count => {
                    groupings.push(Grouping { name, count, of });
                    continue;
                }
            };
            return Err(Error::Column { name, problem: problem.into() });
        }
        groupings.sort_by_key(|grouping| std::cmp::Reverse(grouping.count));
        Ok(Self { response, kinds, predictors, matrix, groupings, rows, left_out })
    }
}

fn predictors(formula: &Formula, kinds: &[Kind]) -> Result<Vec<Predictor>> {
    let mut all = Vec::new();
    // Without an intercept, the first factor stands in for it.
    let mut has_intercept = formula.terms[0].is_empty();
    for (at, term) in formula.terms.iter().enumerate() {
        let mut columns = vec![Predictor { name: String::new(), term: at, parts: Vec::new() }];
        for &variable in term {
            let choices: Vec<_> = match &kinds[variable] {
                Kind::Numeric { .. } => vec![(None, "")],
                Kind::Factor { levels } => {
                    // R drops the reference level if an earlier term already spans the rest.
                    let rest: Term = term - &Term::from([variable]);
                    let spanned = rest.is_empty()
                        || formula.terms[..at].iter().any(|earlier| rest.is_subset(earlier));
                    let skip = usize::from(std::mem::replace(&mut has_intercept, true) && spanned);
                    levels
                        .iter()
                        .enumerate()
                        .skip(skip)
                        .map(|(at, level)| (Some(at), level.as_str()))
                        .collect()
                }
            };
            if all.len() + columns.len() * choices.len() > MAX_COLUMNS {
                let name = formula.term_name(term);
                return Err(Error::Model(format!(
                    "with `{name}` there are more than {MAX_COLUMNS} coefficients; is it a grouping factor?"
                )));
            }
            let label = formula.variables[variable].label();
            let extended = |&(level, text): &(Option<usize>, &str), column: &Predictor| Predictor {
                name: format!(
                    "{}{}{label}{text}",
                    column.name,
                    if column.parts.is_empty() { "" } else { ":" }
                ),
                term: at,
                parts: [&column.parts[..], &[(variable, level)]].concat(),
            };
            columns = choices
                .iter()
                .flat_map(|choice| columns.iter().map(|column| extended(choice, column)))
                .collect();
        }
        if term.is_empty() {
            columns[0].name = "(Intercept)".into();
        }
        all.extend(columns);
    }
    Ok(all)
}
