//! One item in one condition, and how the model did.

use naikan_chat::Reply;
use naikan_data::sentences::Construction;
use serde::{Deserialize, Serialize};

use super::condition::Condition;

/// How the sums went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SumCounts {
    /// Those that the sentences had.
    pub asked: usize,
    /// Those for which a total could be read.
    pub read: usize,
    /// Those whose total was right.
    pub right: usize,
}

impl SumCounts {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            asked: self.asked + other.asked,
            read: self.read + other.read,
            right: self.right + other.right,
        }
    }
}

/// One item in one condition: a line of `replies.jsonl`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The item's id.
    pub item: String,
    /// How it was asked.
    #[serde(flatten)]
    pub condition: Condition,
    /// Of the clause asked about.
    pub construction: Construction,
    /// Whether that clause makes sense.
    pub plausible: bool,
    /// As it was shown.
    pub sentence: String,
    /// As it was shown, but for stray spaces. The trials that have the same one belong together.
    pub question: String,
    /// Whether that is yes.
    pub right_answer: bool,
    /// Nothing if none could be read. The trial is then left out.
    pub answer: Option<bool>,
    /// Of yes against no, with forced choice.
    pub log_odds: Option<f64>,
    /// In the dual task.
    pub sum_counts: Option<SumCounts>,
    /// With forced choice, only what came before the answer.
    pub reply: Reply,
}

impl Trial {
    /// Nothing if it has no answer.
    pub fn correct(&self) -> Option<bool> {
        self.answer.map(|answer| answer == self.right_answer)
    }

    /// The log-odds of the right answer against the wrong one, with forced choice.
    pub fn margin(&self) -> Option<f64> {
        self.log_odds.map(|of_yes| if self.right_answer { of_yes } else { -of_yes })
    }
}
