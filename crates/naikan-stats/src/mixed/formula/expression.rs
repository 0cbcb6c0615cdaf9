//! The arithmetic that a formula may do on columns, and R's names for it.

use std::fmt;

use naikan_io::warn;

use crate::mixed::frame::Table;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub(in crate::mixed) enum Expression {
    Column(String),
    Number(f64),
    Negated(Box<Self>),
    /// R keeps brackets in a term's name.
    Bracketed(Box<Self>),
    /// The operator is one of `+ - * / ^`.
    Operation {
        left: Box<Self>,
        operator: char,
        right: Box<Self>,
    },
    /// `I(x)`
    AsIs(Box<Self>),
    Log(Box<Self>),
    Scale {
        of: Box<Self>,
        switches: Vec<Switch>,
    },
}

/// An argument of `scale`, such as `center = FALSE`.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::mixed) struct Switch {
    pub(super) name: String,
    /// `TRUE`, `FALSE`, `T` or `F`.
    pub(super) value: String,
}

/// An expression's values.
pub(in crate::mixed) struct Values {
    pub(in crate::mixed) by_row: Vec<f64>,
    /// With each column at its mean, which is where emmeans holds it.
    pub(in crate::mixed) at_the_means: f64,
}

impl Values {
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let by_row = self.by_row.into_iter().map(&function).collect();
        Self { by_row, at_the_means: function(self.at_the_means) }
    }

    fn combine(self, other: Self, function: fn(f64, f64) -> f64) -> Self {
        let pairs = self.by_row.into_iter().zip(other.by_row);
        let by_row = pairs.map(|(left, right)| function(left, right)).collect();
        Self { by_row, at_the_means: function(self.at_the_means, other.at_the_means) }
    }
}

impl From<Vec<f64>> for Values {
    fn from(by_row: Vec<f64>) -> Self {
        Self { at_the_means: by_row.iter().sum::<f64>() / by_row.len() as f64, by_row }
    }
}

impl Expression {
    pub(in crate::mixed) fn columns(&self) -> Vec<&str> {
        match self {
            Self::Column(name) => vec![name],
            Self::Number(_) => Vec::new(),
            Self::Operation { left, right, .. } => [left.columns(), right.columns()].concat(),
            Self::Negated(inner)
            | Self::Bracketed(inner)
            | Self::AsIs(inner)
            | Self::Log(inner)
            | Self::Scale { of: inner, .. } => inner.columns(),
        }
    }

    /// A value that is not finite is an error. R would leave out the row of a NaN.
    pub(in crate::mixed) fn evaluate(&self, table: &Table<'_>) -> Result<Values> {
        let values = self.compute(table)?;
        match values.by_row.iter().zip(&table.rows).find(|(value, _)| !value.is_finite()) {
            Some((value, row)) => Err(Error::Model(format!(
                "{self} is {value} in row {row}; mend that row, or write NA in it"
            ))),
            None => Ok(values),
        }
    }

    fn compute(&self, table: &Table<'_>) -> Result<Values> {
        Ok(match self {
            Self::Column(name) => table.column(name).measurements()?.into(),
            Self::Number(number) => vec![*number; table.rows.len()].into(),
            Self::Negated(inner) => inner.compute(table)?.map(|value| -value),
            Self::Bracketed(inner) | Self::AsIs(inner) => inner.compute(table)?,
            Self::Log(inner) => inner.compute(table)?.map(f64::ln),
            Self::Operation { left, operator, right } => {
                left.compute(table)?.combine(right.compute(table)?, operation(*operator))
            }
            Self::Scale { of, switches } => {
                let (centre, spread) = self.centre_and_spread(of, switches, table)?;
                of.compute(table)?.map(|value| (value - centre) / spread)
            }
        })
    }

    /// As in R, they come from every row that has the value, even one that the model leaves out.
    fn centre_and_spread(
        &self,
        of: &Self,
        switches: &[Switch],
        table: &Table<'_>,
    ) -> Result<(f64, f64)> {
        let is_on = |name: &str| {
            !switches.iter().any(|switch| switch.name == name && switch.value.starts_with('F'))
        };
        let values = of.evaluate(&table.frame.complete(&of.columns())?)?.by_row;
        if values.iter().all(|&value| value == values[0]) {
            return Err(Error::Model(format!("{self} is undefined, for {of} never varies")));
        }
        if values.len() > table.rows.len() {
            let more = values.len() - table.rows.len();
            warn(format!("as in R, {self} also counts the {more} rows that lack some other value"));
        }
        let count = values.len() as f64;
        let centre = if is_on("center") { values.iter().sum::<f64>() / count } else { 0.0 };
        let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
        let spread = if is_on("scale") { (squares / (count - 1.0)).sqrt() } else { 1.0 };
        Ok((centre, spread))
    }
}

fn operation(operator: char) -> fn(f64, f64) -> f64 {
    match operator {
        '+' => |left, right| left + right,
        '-' => |left, right| left - right,
        '*' => |left, right| left * right,
        '/' => |left, right| left / right,
        _ => f64::powf,
    }
}

/// As R deparses it.
impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Column(name) if is_plain_name(name) => out.write_str(name),
            Self::Column(name) => write!(out, "`{name}`"),
            Self::Number(number) => out.write_str(&as_r_writes(*number)),
            Self::Negated(inner) => write!(out, "-{inner}"),
            Self::Bracketed(inner) => write!(out, "({inner})"),
            Self::AsIs(inner) => write!(out, "I({inner})"),
            Self::Log(inner) => write!(out, "log({inner})"),
            Self::Operation { left, operator: operator @ ('/' | '^'), right } => {
                write!(out, "{left}{operator}{right}")
            }
            Self::Operation { left, operator, right } => write!(out, "{left} {operator} {right}"),
            Self::Scale { of, switches } => {
                write!(out, "scale({of}")?;
                for Switch { name, value } in switches {
                    write!(out, ", {name} = {value}")?;
                }
                out.write_str(")")
            }
        }
    }
}

/// Whether it may be part of a name that has no backticks.
pub(super) fn is_in_a_name(character: char) -> bool {
    character.is_alphanumeric() || "._".contains(character)
}

fn is_plain_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(is_in_a_name)
}

/// The shorter of the plain and the scientific form, such as `1000` and `1e+05`.
fn as_r_writes(number: f64) -> String {
    let plain = number.to_string();
    let scientific = format!("{number:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return plain };
    let sign = if exponent.starts_with('-') { '-' } else { '+' };
    let scientific = format!("{digits}e{sign}{:0>2}", exponent.trim_start_matches('-'));
    if scientific.len() < plain.len() { scientific } else { plain }
}
