#![doc = include_str!("../README.md")]

mod align;
mod english;
mod error;
mod folio;
mod formula;
mod lambda;
mod notation;
mod paraphrase;
mod prove;
mod rewrite;
mod spelling;
mod statement;
mod variables;

pub use align::{Agreement, agreement};
pub use english::{Declined, DeclinedSentence, English, MAX_WORDS, ReadProblem, Unread};
pub use error::{Error, Result};
pub use folio::FolioRow;
pub use formula::{Formula, MAX_DEPTH, Term};
pub use lambda::Lambda;
pub use notation::{MAX_FORMULA_BYTES, Notation, Problem};
pub use paraphrase::{
    Paraphrase, Paraphrased, Paraphraser, Reader, Reading, Rewriter, Rules, Writer,
};
pub use prove::{Interpretation, Outcome, Prover, Verdict};
pub use rewrite::{Donkey, Rewritten, Rule, rewrite};
pub use statement::Statement;
