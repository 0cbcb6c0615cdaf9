//! Problems of logical entailment in English: FOLIO's, generated ones, and their expansion by
//! paraphrases of their premises.
//!
//! ```
//! use naikan_data::entailment::{Paraphrases, Problem};
//! use naikan_logic::Paraphraser;
//!
//! let problems = Problem::generate(3, 0)?;
//! let paraphrases = Paraphrases::of_premises(&problems, &Paraphraser::default())?;
//! for expanded in paraphrases.expansions(&problems[0]).sample(4, 0) {
//!     assert_ne!(expanded.premises, problems[0].premises);
//!     assert_eq!(expanded.label, problems[0].label);
//! }
//! # Ok::<(), naikan_data::Error>(())
//! ```

mod chains;
mod expansions;
mod folio;
mod frames;
mod malls;
mod mixed;
mod paraphrases;
mod stories;

use std::fmt;

pub use expansions::Expansions;
pub use folio::Folio;
pub use malls::{Pair, Pairs};
use naikan_logic::Verdict;
pub use paraphrases::{Paraphrases, Wording};
use serde::{Deserialize, Serialize};

/// What the premises say about the conclusion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Label {
    /// It follows.
    True,
    /// Its negation follows.
    False,
    /// Neither does.
    Uncertain,
}

impl Label {
    /// In the order of FOLIO's tables.
    pub const ALL: [Self; 3] = [Self::True, Self::False, Self::Uncertain];

    /// The word for it.
    pub fn name(self) -> &'static str {
        ["True", "False", "Uncertain"][self as usize]
    }

    /// The label of a verdict, unless that is contradictory or undecided.
    pub fn of(verdict: Verdict) -> Option<Self> {
        Self::ALL.into_iter().find(|label| label.verdict() == verdict)
    }

    fn verdict(self) -> Verdict {
        [Verdict::True, Verdict::False, Verdict::Uncertain][self as usize]
    }

    /// The label that a free reply gives: its first clause if that is one, or else the only one
    /// that it asserts. A label after "not" or "whether" in its clause is not asserted. "Unknown"
    /// is `Uncertain`.
    pub fn in_reply(reply: &str) -> Option<Self> {
        // "t" is what is left of "isn't" and "can't".
        const DOUBTS: [&str; 7] = ["not", "cannot", "t", "neither", "nor", "whether", "if"];
        let label = |word: &str| match word {
            "true" => Some(Self::True),
            "false" => Some(Self::False),
            "uncertain" | "unknown" => Some(Self::Uncertain),
            _ => None,
        };
        let lower = reply.to_lowercase();
        let mut asserted = Vec::new();
        for (at, clause) in lower.split(['.', ',', ';', ':', '\n']).enumerate() {
            let words: Vec<_> = clause
                .split(|c: char| !c.is_alphabetic())
                .filter(|word| !word.is_empty())
                .collect();
            match words[..] {
                [word] if at == 0 && label(word).is_some() => return label(word),
                _ => asserted.extend(
                    words.into_iter().take_while(|word| !DOUBTS.contains(word)).filter_map(label),
                ),
            }
        }
        asserted.first().copied().filter(|one| asserted.iter().all(|other| other == one))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Premises, a conclusion, and whether it follows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// Unique in its file.
    pub id: String,
    /// Problems that share their premises have one story. So do a problem and its expansions.
    pub story: String,
    /// In English.
    pub premises: Vec<String>,
    /// In English.
    pub conclusion: String,
    /// The right answer.
    pub label: Label,
    /// As the source wrote them, so not always well formed or as many as the premises.
    pub premise_formulas: Option<Vec<String>>,
    /// If the source has it.
    pub conclusion_formula: Option<String>,
    /// If it is an expansion.
    pub origin: Option<Origin>,
}

/// Where an expanded problem came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The original's id.
    pub id: String,
    /// For each premise the rule of its paraphrase, or nothing if it is unchanged.
    pub rules: Vec<Option<String>>,
}
