//! Plausible and implausible sentences with a yes/no question, and sums to interleave with them.
//!
//! ```
//! use naikan_data::sentences::{Interleaved, Item, Sums, read_answer};
//!
//! let item = Item::generate(1, 0).remove(0);
//! let mixed = Interleaved::random(&item.sentence, "1x2".parse::<Sums>()?, 0);
//! assert_eq!(mixed.text.split(' ').count(), 2 * item.sentence.split(' ').count() - 1);
//! assert_eq!(read_answer("(x1, 2 + 8, 10) [No]"), Some(false));
//! # Ok::<(), naikan_data::Error>(())
//! ```

mod clause;
mod gelp;
mod generate;
mod replies;
mod sums;

use serde::{Deserialize, Serialize};

pub use gelp::read_stimuli;
pub use replies::{read_answer, read_sum, read_wide_sum};
pub use sums::{Interleaved, Sum, Sums};

/// The shape of the clause that is asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Construction {
    /// The baker sliced the loaf.
    Transitive,
    /// The loaf was sliced by the baker.
    Passive,
    /// The nurse lent the ladder to the pilot.
    Dative,
    /// The nurse lent the pilot the ladder.
    DoubleObject,
    /// The nurse knitted the scarf for the pilot.
    Benefactive,
    /// The nurse knitted the pilot the scarf.
    BenefactiveDoubleObject,
    /// The pilot feared the storm.
    ExperiencerSubject,
    /// The alarm startled the pilot.
    ExperiencerObject,
}

impl Construction {
    /// In the paper's order.
    pub const ALL: [Self; 8] = [
        Self::Transitive,
        Self::Passive,
        Self::Dative,
        Self::DoubleObject,
        Self::Benefactive,
        Self::BenefactiveDoubleObject,
        Self::ExperiencerSubject,
        Self::ExperiencerObject,
    ];
}

impl std::fmt::Display for Construction {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// Three clauses, and a question about one of them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// GELP's number, or a generated item's.
    pub id: String,
    /// All three clauses.
    pub sentence: String,
    /// "Is it true that …?", with two noun phrases swapped if the answer is no.
    pub question: String,
    /// GELP's own question, such as "Did the baker slice the loaf?" A generated item has one of that form.
    pub gelp_question: Option<String>,
    /// The right answer.
    pub answer: bool,
    /// Of the clause that is asked about.
    pub construction: Construction,
    /// Whether that clause, as the sentence has it, makes sense.
    pub plausible: bool,
    /// Why the item should be left out, if it should.
    pub flaw: Option<String>,
}
