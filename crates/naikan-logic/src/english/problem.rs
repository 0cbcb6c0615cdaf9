//! The sentences of one problem, read together.

use std::fmt;

use super::English;
use super::gloss::PERSON;
use super::read::{Convention, Declined, person_postulates, read};
use crate::{Formula, Problem, Statement, Term};

/// A sentence of a problem that was given no formula.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeclinedSentence {
    /// Its number among the premises, from 1, or nothing if it is the conclusion.
    pub premise: Option<usize>,
    /// Its text.
    pub sentence: String,
    /// Why it was declined.
    pub why: Declined,
}

/// The sentences for whose sake a problem was not read. Any verdict could depend on them.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("; "))]
pub struct Unread(pub Vec<DeclinedSentence>);

impl fmt::Display for DeclinedSentence {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { premise, sentence, why } = self;
        match premise {
            Some(number) => write!(out, "premise {number}, \"{sentence}\", is {why}"),
            None => write!(out, "the conclusion, \"{sentence}\", is {why}"),
        }
    }
}

impl English {
    /// The formulas of a problem, or every sentence of it that is declined.
    ///
    /// As in rule-based data sets such as ProofWriter, "someone" and "people" range over everything, and
    /// "the crab" names one thing wherever it stands. Only in a problem which says of something that it is
    /// a person, or is none, are people a part of the domain. What the convention assumes comes after the
    /// premises, as further premises.
    ///
    /// ```
    /// use naikan_logic::{English, Prover, Verdict};
    ///
    /// let premises = ["The otter is cold.", "The otter is round.", "Cold, round people are wise."];
    /// let problem = English.problem(&premises, "The otter is not wise.")?;
    /// assert_eq!(Prover::default().verdict(&problem.premises, &problem.conclusion)?, Verdict::False);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn problem(
        self,
        premises: &[impl AsRef<str>],
        conclusion: &str,
    ) -> Result<Problem, Unread> {
        let numbered =
            premises.iter().zip(1..).map(|(premise, number)| (Some(number), premise.as_ref()));
        let mut statements = Vec::new();
        let mut declined = Vec::new();
        for (premise, sentence) in numbered.chain([(None, conclusion)]) {
            match read(sentence, Convention::Problem) {
                Ok(statement) => statements.push(statement),
                Err(why) => {
                    declined.push(DeclinedSentence { premise, sentence: sentence.into(), why })
                }
            }
        }
        if !declined.is_empty() {
            return Err(Unread(declined));
        }
        let mut formulas = Vec::from_iter(statements.iter().map(|one| one.formula().clone()));
        let conclusion = formulas.remove(premises.len());
        formulas.extend(who_is_a_person(&statements));
        Ok(Problem { premises: formulas, conclusion })
    }
}

fn who_is_a_person(statements: &[Statement]) -> Vec<Formula> {
    let person = |term| Formula::Atom(PERSON.into(), vec![term]);
    if !statements.iter().any(|one| one.formula().predicates().contains(&(PERSON, 1))) {
        return Vec::new();
    } else if !statements.iter().any(|one| one.glossary().predicates_person) {
        return vec![Formula::all("x", person(Term::Var("x".into())))];
    }
    statements.iter().flat_map(|one| person_postulates(one.formula(), one.glossary())).collect()
}
