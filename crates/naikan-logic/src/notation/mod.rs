//! Formulas as text. Reading a printed closed formula gives it back, up to its variables' names.

mod nltk;
mod smtlib;
mod tokens;
mod tptp;
mod unicode;

use std::fmt;
use std::str::FromStr;

pub use tokens::MAX_FORMULA_BYTES;

use crate::{Error, Formula, Lambda, Result};

/// A way to write formulas.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notation {
    /// FOLIO's and MALLS's: `∀x (Dog(x) → Barks(x))`. `parse` and `to_string` use it.
    ///
    /// Tightest first: `¬` and quantifiers, `∧`, `∨` and `⊕`, `→` (to the right), `↔`. A
    /// quantifier widens its scope if its variable would otherwise be left free, but `∃` not over
    /// `→`, and neither so as to regroup what comes before it. An unbound `x`, `y` or `z`, with any
    /// digits, is a free variable; a name that no quantifier has had is a constant.
    Unicode,
    /// NLTK's and ccg2lambda's: `all x.(_dog(x) -> _bark(x))`. [`Lambda`] keeps what is not
    /// first-order. Names that NLTK cannot hold are printed with escapes, and `⊕` as `-(a <-> b)`.
    Nltk,
    /// TPTP's first-order form: `![X]: (dog(X) => barks(X))`.
    Tptp,
}

impl Notation {
    /// Reads one formula.
    pub fn parse(self, text: &str) -> Result<Formula> {
        let formula = match self {
            Self::Unicode => unicode::parse(text)?,
            Self::Nltk => nltk::parse(text)?.to_formula()?,
            Self::Tptp => tptp::parse(text)?,
        };
        formula.check_depth()?;
        Ok(formula)
    }

    /// Writes one formula.
    pub fn print(self, formula: &Formula) -> String {
        match self {
            Self::Unicode => unicode::print(formula),
            Self::Nltk => nltk::print(formula),
            Self::Tptp => tptp::print(formula),
        }
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Notation::Unicode.parse(text)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&unicode::print(self))
    }
}

impl FromStr for Lambda {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        nltk::parse(text)
    }
}

impl fmt::Display for Lambda {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&nltk::print_lambda(self))
    }
}

/// Premises and a conclusion, for exchange with other provers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What is assumed.
    pub premises: Vec<Formula>,
    /// What is to be proved. Falsity asks whether the premises contradict each other.
    pub conclusion: Formula,
}

impl Problem {
    /// Does `conclusion` follow from `premises`?
    pub fn new(premises: Vec<Formula>, conclusion: Formula) -> Self {
        Self { premises, conclusion }
    }

    /// Reads TPTP's `fof` and `cnf` statements. Several conjectures are proved together.
    pub fn from_tptp(text: &str) -> Result<Self> {
        tptp::parse_problem(text)
    }

    /// The problem as TPTP's `fof` statements.
    pub fn to_tptp(&self) -> Result<String> {
        self.formulas().try_for_each(Formula::check_closed)?;
        Ok(tptp::print_problem(self))
    }

    /// An SMT-LIB script that answers `unsat` if the premises entail the conclusion.
    pub fn to_smtlib(&self) -> Result<String> {
        self.formulas().try_for_each(Formula::check_closed)?;
        Ok(smtlib::print_problem(self))
    }

    fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.premises.iter().chain([&self.conclusion])
    }
}

/// `f(a, b)`, or `f` alone, as three of the notations write it.
pub(crate) fn application<T>(name: String, arguments: &[T], term: impl Fn(&T) -> String) -> String {
    if arguments.is_empty() {
        return name;
    }
    format!("{name}({})", arguments.iter().map(term).collect::<Vec<_>>().join(", "))
}

/// The formula that a conjunction or disjunction of fewer than two parts stands for.
fn degenerate(formula: &Formula) -> Option<Formula> {
    match formula {
        Formula::And(parts) if parts.len() < 2 => Some(Formula::and(parts.clone())),
        Formula::Or(parts) if parts.len() < 2 => Some(Formula::or(parts.clone())),
        _ => None,
    }
}

/// Writes each character that `keep` refuses as `open`, its code in hexadecimal, and `close`.
fn escape(name: &str, (open, close): (&str, &str), keep: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for (at, c) in name.char_indices() {
        if keep(c) && !name[at..].starts_with(open) {
            escaped.push(c);
        } else {
            escaped += &format!("{open}{:X}{close}", u32::from(c));
        }
    }
    escaped
}

/// Undoes [`escape`]. An `open` that is followed at once by `close` stands for nothing.
fn unescape(name: &str, (open, close): (&str, &str)) -> String {
    let (mut plain, mut rest) = (String::new(), name);
    while let Some((before, after)) = rest.split_once(open) {
        plain += before;
        let decoded = after.split_once(close).and_then(|(code, after)| match code {
            "" => Some((None, after)),
            _ => Some((Some(char::from_u32(u32::from_str_radix(code, 16).ok()?)?), after)),
        });
        match decoded {
            Some((c, _)) => plain.extend(c),
            None => plain += open,
        }
        rest = decoded.map_or(after, |(_, after)| after);
    }
    plain + rest
}
