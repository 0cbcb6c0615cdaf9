//! English to logic and back, for the fragment that `grammar.ccg` defines.

mod gloss;
mod guess;
mod problem;
mod read;
mod words;
mod write;

use rayon::prelude::*;

pub(crate) use gloss::Glossary;
pub(crate) use gloss::PERSON;
pub(crate) use guess::{glossed, split};
pub use problem::{DeclinedSentence, ReadProblem, Unread};
use read::Convention;
pub use read::{Declined, MAX_WORDS};

use crate::{Reader, Reading, Result, Statement, Writer};

/// The built-in parser and writer.
///
/// ```
/// use naikan_logic::English;
///
/// let statement = English.parse("No unstable things are kinetic.")?;
/// assert_eq!(statement.formula().to_string(), "¬∃x (Unstable(x) ∧ Kinetic(x))");
/// assert_eq!(English.say(&statement).unwrap(), "Nothing that is unstable is kinetic.");
/// assert!(English.parse("Most birds fly.").is_err());
/// # Ok::<(), naikan_logic::Declined>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct English;

impl English {
    /// What a sentence means, or why that cannot be said.
    pub fn parse(self, sentence: &str) -> Reading {
        read::read(sentence, Convention::Sentence)
    }

    /// A sentence for the statement, if its shape has a fluent one.
    pub fn say(self, statement: &Statement) -> Option<String> {
        write::sentence(statement)
    }
}

impl Reader for English {
    fn read(&self, sentences: &[&str]) -> Result<Vec<Reading>> {
        Ok(sentences.par_iter().map(|sentence| self.parse(sentence)).collect())
    }
}

impl Writer for English {
    fn write(&self, statements: &[&Statement]) -> Result<Vec<Option<String>>> {
        Ok(statements.par_iter().map(|statement| self.say(statement)).collect())
    }
}
