//! MALLS (Yang et al., 2023): sentences with their formulas.

use std::path::Path;

use naikan_io::{read_jsonl, tidy};
use naikan_logic::Formula;
use serde::Deserialize;

use crate::{Error, Result};

/// A sentence and what it means.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pair {
    /// In English.
    pub sentence: String,
    /// Closed.
    pub formula: Formula,
}

/// The content of a file of pairs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pairs {
    /// At least one.
    pub usable: Vec<Pair>,
    /// For each row that is not usable, where it is and why.
    pub skipped: Vec<String>,
}

impl Pairs {
    /// Reads MALLS's JSON array of `{"NL": sentence, "FOL": formula}`, or the same as JSONL.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "UPPERCASE")]
        struct Row {
            nl: String,
            fol: String,
        }
        let (mut usable, mut skipped) = (Vec::new(), Vec::new());
        for (place, Row { nl, fol }) in read_jsonl(&path)? {
            let sentence = tidy(&nl);
            match fol.parse().and_then(|formula: Formula| formula.check_closed().map(|()| formula))
            {
                Ok(_) if sentence.is_empty() => skipped.push(format!("{place}: no sentence")),
                Ok(formula) => usable.push(Pair { sentence, formula }),
                Err(error) => skipped.push(format!("{place}: {error}")),
            }
        }
        match skipped.first() {
            Some(first) if usable.is_empty() => {
                Err(Error::invalid(path.as_ref().display(), format!("no row is usable; {first}")))
            }
            _ => Ok(Self { usable, skipped }),
        }
    }
}
