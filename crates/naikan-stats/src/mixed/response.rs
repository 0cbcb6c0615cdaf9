//! What is to be explained: successes and failures, or a measurement.

use naikan_io::parse_number;

use super::Family;
use super::formula::{Expression, Left};
use super::frame::{Column, Table};
use crate::{Error, Result};

/// The pairs of words that need no naming, each with its failure first.
const ANSWERS: [[&str; 2]; 5] =
    [["false", "true"], ["no", "yes"], ["f", "t"], ["n", "y"], ["incorrect", "correct"]];

/// With a value for each row.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Response {
    Binomial(Vec<Counts>),
    Gaussian(Vec<f64>),
}

/// One row of a binomial response.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Counts {
    pub(super) successes: f64,
    pub(super) failures: f64,
}

impl Counts {
    /// The successes less those that the chances of success and of failure lead one to expect.
    pub(super) fn residual(self, (of_success, of_failure): (f64, f64)) -> f64 {
        self.successes * of_failure - self.failures * of_success
    }
}

/// A column's two values, as it spells them.
#[derive(Debug, Clone)]
pub(super) struct Outcomes {
    pub(super) success: String,
    pub(super) failure: String,
}

impl Outcomes {
    /// R takes the word that is first in the alphabet as the failure, and likewise 0.
    pub(super) fn are_opposite_in_r(&self) -> bool {
        self.success.to_lowercase() < self.failure.to_lowercase()
    }
}

impl Response {
    pub(super) fn counts_several_trials(&self) -> bool {
        let has_several = |counts: &Counts| counts.successes + counts.failures > 1.0;
        matches!(self, Self::Binomial(rows) if rows.iter().any(has_several))
    }

    /// `success` is the user's name for it. The outcomes are those of a response of single trials.
    pub(super) fn read(
        left: &Left,
        table: &Table<'_>,
        family: Family,
        success: Option<&str>,
    ) -> Result<(Self, Option<Outcomes>)> {
        let refuse = |problem: String| Err(Error::Model(problem));
        match (family, left) {
            (Family::Binomial, Left::Value(Expression::Column(name))) => {
                let (counts, outcomes) = trials(table.column(name), success)?;
                Ok((Self::Binomial(counts), Some(outcomes)))
            }
            _ if success.is_some() => {
                refuse("a success is named only for a binomial response that is one column".into())
            }
            (Family::Binomial, Left::Counts { successes, failures }) => {
                Ok((Self::Binomial(counts(successes, failures, table)?), None))
            }
            (Family::Gaussian, Left::Value(value)) => {
                Ok((Self::Gaussian(value.evaluate(table)?.by_row), None))
            }
            (Family::Binomial, Left::Value(value)) => {
                refuse(format!("{value} is a measurement, which needs the gaussian family"))
            }
            (Family::Gaussian, Left::Counts { .. }) => refuse(
                "cbind() holds successes and failures, which need the binomial family".into(),
            ),
        }
    }
}

fn trials(column: &Column<'_>, success: Option<&str>) -> Result<(Vec<Counts>, Outcomes)> {
    let succeeded = match success {
        Some(word) => by_named_success(column, word)?,
        None => by_usual_words(column)?,
    };
    let first = |wanted: bool| {
        let at = succeeded.iter().position(|&found| found == wanted)?;
        Some(column.cells[at].1.to_owned())
    };
    let (Some(success), Some(failure)) = (first(true), first(false)) else {
        let (_, only) = column.cells[0];
        return column.error(format!("every response is {only}, so nothing can be estimated"));
    };
    let counts = |won: &bool| Counts { successes: f64::from(*won), failures: f64::from(!won) };
    Ok((succeeded.iter().map(counts).collect(), Outcomes { success, failure }))
}

fn by_usual_words(column: &Column<'_>) -> Result<Vec<bool>> {
    let read = |&(row, cell): &(usize, &str)| {
        let place_in =
            |pair: &[&str; 2]| pair.iter().position(|word| word.eq_ignore_ascii_case(cell));
        let as_number = || [0.0, 1.0].iter().position(|&value| parse_number(cell) == Some(value));
        match ANSWERS.iter().find_map(place_in).or_else(as_number) {
            Some(place) => Ok(place == 1),
            None => column.error(format!(
                "row {row} has \"{cell}\", and a response is 0/1, TRUE/FALSE, yes/no or \
                 correct/incorrect; for two other words name the success, and for a measurement \
                 take the gaussian family"
            )),
        }
    };
    column.cells.iter().map(read).collect()
}

fn by_named_success(column: &Column<'_>, success: &str) -> Result<Vec<bool>> {
    column.refuse_gaps("")?;
    let is_success = |cell: &str| cell.to_lowercase() == success.to_lowercase();
    let words = column.spellings()?;
    let shown = words[..words.len().min(5)].join(", ");
    if words.len() > 2 {
        let count = words.len();
        return column.error(format!("a response has two values, and it has {count}: {shown}"));
    } else if !words.iter().any(|word| is_success(word)) {
        return column.error(format!("no response is \"{success}\"; it has {shown}"));
    }
    Ok(column.cells.iter().map(|(_, cell)| is_success(cell)).collect())
}

fn counts(successes: &Expression, failures: &Expression, table: &Table<'_>) -> Result<Vec<Counts>> {
    let both = whole_numbers(successes, table)?.into_iter().zip(whole_numbers(failures, table)?);
    Ok(both.map(|(successes, failures)| Counts { successes, failures }).collect())
}

fn whole_numbers(count: &Expression, table: &Table<'_>) -> Result<Vec<f64>> {
    // A share times a total is whole only up to rounding.
    const ROUNDING: f64 = 1e-6;
    let values = count.evaluate(table)?.by_row;
    for (value, row) in values.iter().zip(&table.rows) {
        if value.round() < 0.0 || (value - value.round()).abs() > ROUNDING {
            return Err(Error::Model(format!(
                "`{count}` is {value} in row {row}, and cbind() takes counts of successes and failures"
            )));
        }
    }
    let values = Vec::from_iter(values.into_iter().map(f64::round));
    if values.iter().all(|&value| value == 0.0) {
        return Err(Error::Model(format!("`{count}` is always 0, so nothing can be estimated")));
    }
    Ok(values)
}
