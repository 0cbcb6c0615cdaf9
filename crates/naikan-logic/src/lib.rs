//! First-order logic for checked paraphrase: formulas in four notations, rewriting, a prover, and
//! English to logic and back. It needs no model.
//!
//! ```
//! use naikan_logic::{English, Prover, Verdict};
//!
//! let formula = |sentence| English.parse(sentence).map(|said| said.formula().clone());
//! let premises = [formula("No fish are plants.")?, formula("Nemo is a fish.")?];
//! let verdict = Prover::default().verdict(&premises, &formula("Nemo is a plant.")?)?;
//! assert_eq!(verdict, Verdict::False);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Paraphraser`] joins the parts.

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
mod statement;
mod variables;

pub use align::{Agreement, agreement};
pub use english::{Declined, English, MAX_WORDS};
pub use error::{Error, Result};
pub use folio::FolioRow;
pub use formula::{Formula, MAX_DEPTH, Term};
pub use lambda::Lambda;
pub use notation::{MAX_FORMULA_BYTES, Notation, Problem};
pub use paraphrase::{
    Paraphrase, Paraphrased, Paraphraser, Reader, Reading, Rewriter, Rules, Writer,
};
pub use prove::{Model, Outcome, Prover, Verdict};
pub use rewrite::{Donkey, Rewritten, Rule, rewrite};
pub use statement::Statement;
