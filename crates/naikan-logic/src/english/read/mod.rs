//! A sentence's way to a formula: tokens, their classes, a chart of categories, lambda terms, and
//! last what those mean in context.

mod category;
mod chart;
mod classes;
mod constructions;
mod force;
mod grammar;
mod meaning;
mod phrase;
mod referents;
mod rivals;
mod scope;
mod tidy;
mod tokens;

pub(super) use tidy::person_postulates;
pub use tokens::MAX_WORDS;

use crate::{Error, Outcome, Prover, Reading};

/// Why a sentence was given no formula.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Declined {
    /// The grammar does not cover it.
    #[error("outside the fragment: {0}")]
    Outside(String),
    /// It has readings that are not equivalent.
    #[error("ambiguous: {0}")]
    Ambiguous(String),
}

impl From<Error> for Declined {
    fn from(error: Error) -> Self {
        Self::Outside(error.to_string())
    }
}

/// How a sentence is taken, where that depends on what it is read for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Convention {
    /// By itself.
    #[default]
    Sentence,
    /// As part of a problem. "The crab" names one thing as an object too, and a pronoun takes an
    /// earlier "someone" or "something" before any other subject.
    Problem,
}

pub(super) fn read(sentence: &str, convention: Convention) -> Reading {
    let tokens = tokens::tokens(sentence)?;
    constructions::check(&tokens)?;
    let chart = chart::Chart::new(&tokens);
    let terms = chart.meanings()?;
    // One derivation that cannot be interpreted is enough to leave the meaning in doubt.
    let mut readings = terms.iter().map(|term| meaning::interpret(term, convention));
    let first = readings.next().ok_or(Declined::Outside("it has no derivation".into()))??;
    for other in readings {
        let other = other?;
        let (a, b) = (first.formula(), other.formula());
        if Prover::default().equivalent(a, b)? != Outcome::Proved {
            return Err(Declined::Ambiguous(format!("it can mean {a} or {b}")));
        }
    }
    rivals::check(&tokens, &chart, &first, convention)?;
    Ok(first)
}
