//! What follows from what, by the [searches] for a model and for a contradiction.

mod finite;
mod ground;
mod herbrand;
mod interpretation;
mod sat;
mod saturation;
mod searches;

use std::fmt;

pub use interpretation::Interpretation;

use crate::{Formula, Result};

/// The answer to whether a claim follows.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It does.
    Proved,
    /// It does not: it is false in this model of the premises.
    Refuted(Interpretation),
    /// The prover reached its limit.
    Unknown,
}

/// What premises say about a conclusion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Verdict {
    /// They entail it.
    True,
    /// They entail its negation.
    False,
    /// They have a model in which it holds, and one in which it does not.
    Uncertain,
    /// They entail both, for they have no model.
    Contradictory,
    /// The prover reached its limit. It is not called "Unknown", FOLIO's other name for
    /// `Uncertain`.
    Undecided,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

/// A prover for closed first-order formulas with equality. Two names may denote one thing.
///
/// ```
/// use naikan_logic::{Outcome, Prover};
///
/// let (some, all) = ("∃x Happy(x)".parse()?, "∀x Happy(x)".parse()?);
/// let Outcome::Refuted(model) = Prover::default().equivalent(&some, &all)? else { panic!() };
/// assert_ne!(model.holds("Happy", &[0]), model.holds("Happy", &[1]));
/// # Ok::<(), naikan_logic::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Prover {
    steps: u64,
}

impl Default for Prover {
    fn default() -> Self {
        Self { steps: Self::STEPS }
    }
}

enum Search {
    Model(Interpretation),
    NoModel,
    /// This round settled nothing.
    Open,
}

impl Prover {
    /// The default for [`Prover::with_steps`].
    pub const STEPS: u64 = 2_000_000;

    /// Limits each search to this many ground subformulas, literals, conflicts and inferences. Counting
    /// work and not time gives the same answer on every machine.
    pub fn with_steps(self, steps: u64) -> Self {
        Self { steps }
    }

    /// Whether `conclusion` holds in every model of `premises`.
    pub fn entails(&self, premises: &[Formula], conclusion: &Formula) -> Result<Outcome> {
        premises.iter().chain([conclusion]).try_for_each(Formula::check_closed)?;
        Ok(self.refute(premises, &!conclusion.clone()))
    }

    /// Whether the two hold in the same models.
    pub fn equivalent(&self, a: &Formula, b: &Formula) -> Result<Outcome> {
        a.check_closed().and(b.check_closed())?;
        if a.same_as(b) {
            return Ok(Outcome::Proved);
        }
        Ok(self.refute(&[], &a.clone().xor(b.clone())))
    }

    /// FOLIO's question. `True` and `False` come with a model of the premises, so premises that
    /// may be contradictory give `Undecided`.
    pub fn verdict(&self, premises: &[Formula], conclusion: &Formula) -> Result<Verdict> {
        let follows = self.entails(premises, conclusion)?;
        if follows == Outcome::Unknown {
            return Ok(Verdict::Undecided);
        }
        Ok(match (follows, self.refute(premises, conclusion)) {
            (Outcome::Proved, Outcome::Proved) => Verdict::Contradictory,
            (Outcome::Proved, Outcome::Refuted(_)) => Verdict::True,
            (Outcome::Refuted(_), Outcome::Proved) => Verdict::False,
            (Outcome::Refuted(_), Outcome::Refuted(_)) => Verdict::Uncertain,
            _ => Verdict::Undecided,
        })
    }

    /// `Proved` if the premises and `extra` have no model.
    fn refute(&self, premises: &[Formula], extra: &Formula) -> Outcome {
        let theory = ground::Theory::new(premises.iter().chain([extra]));
        searches::refute(&theory, self.steps)
    }
}
