//! The sentences of one problem, read together.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::English;
use super::gloss::PERSON;
use super::read::{Convention, Declined, person_postulates, read};
use super::words::WORDS;
use crate::{Error, Formula, Problem, Prover, Result, Statement, Term, Verdict};

/// A sentence that keeps its problem from a verdict.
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

/// The sentences of a problem that were not read, or not closely enough for a verdict.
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

/// A problem that was read from English.
#[derive(Debug, Clone)]
pub struct ReadProblem {
    formulas: Problem,
    /// The sentences with a predicate that holds all the words of another.
    coarse: Vec<DeclinedSentence>,
}

impl English {
    /// Reads a problem. [`Error::Unread`] has every sentence of it that is declined.
    ///
    /// As in rule-based data sets such as ProofWriter, "someone" and "people" range over everything, and
    /// "the crab" names one thing wherever it stands. Only in a problem which says of something that it is
    /// a person, or is none, are people a part of the domain.
    ///
    /// ```
    /// use naikan_logic::{English, Prover, Verdict};
    ///
    /// let premises = ["The otter is cold.", "The otter is round.", "Cold, round people are wise."];
    /// let problem = English.problem(&premises, "The otter is not wise.")?;
    /// assert_eq!(problem.verdict(Prover::default())?, Verdict::False);
    /// # Ok::<(), naikan_logic::Error>(())
    /// ```
    pub fn problem(self, premises: &[impl AsRef<str>], conclusion: &str) -> Result<ReadProblem> {
        let mut sentences = Vec::from_iter(premises.iter().map(AsRef::as_ref));
        sentences.push(conclusion);
        let decline = |at: usize, why| DeclinedSentence {
            premise: if at < premises.len() { Some(at + 1) } else { None },
            sentence: sentences[at].into(),
            why,
        };

        let mut statements = Vec::new();
        let mut declined = Vec::new();
        for (at, sentence) in sentences.iter().enumerate() {
            match read(sentence, Convention::Problem) {
                Ok(statement) => statements.push(statement),
                Err(why) => declined.push(decline(at, why)),
            }
        }
        if !declined.is_empty() {
            return Err(Error::Unread(Unread(declined)));
        }

        let words = words_of_predicates(&statements);
        let mut coarse = Vec::new();
        for (at, statement) in statements.iter().enumerate() {
            coarse.extend(hidden_relation(statement, &words).map(|why| decline(at, why)));
        }
        let mut formulas = Vec::from_iter(statements.iter().map(|one| one.formula().clone()));
        let conclusion = formulas.remove(premises.len());
        formulas.extend(who_is_a_person(&statements));
        Ok(ReadProblem { formulas: Problem { premises: formulas, conclusion }, coarse })
    }
}

impl ReadProblem {
    /// What is assumed about people comes after the premises, as further premises.
    pub fn formulas(&self) -> &Problem {
        &self.formulas
    }

    /// "A big dog" is one predicate and "a dog" another, and the prover does not know how the two are
    /// related. That cannot undo a proof, but it can hide one. So where one predicate holds all the words
    /// of another, `Uncertain` is not given, and [`Error::Unread`] names the sentence.
    pub fn verdict(&self, prover: Prover) -> Result<Verdict> {
        let verdict = prover.verdict(&self.formulas.premises, &self.formulas.conclusion)?;
        if verdict == Verdict::Uncertain && !self.coarse.is_empty() {
            return Err(Error::Unread(Unread(self.coarse.clone())));
        }
        Ok(verdict)
    }
}

/// By each predicate's name its words, without the ending of a plural or of the third person.
type WordsOf<'a> = BTreeMap<&'a str, BTreeSet<String>>;

fn words_of_predicates(statements: &[Statement]) -> WordsOf<'_> {
    let stem = |word: String| WORDS.singular(&word).unwrap_or(word).to_lowercase();
    let mut all = WordsOf::new();
    for (name, gloss) in statements.iter().flat_map(|one| &one.glossary().predicates) {
        let words = gloss.words().into_iter().filter(|word| !word.is_empty());
        all.insert(name, words.map(stem).collect());
    }
    all
}

fn hidden_relation(statement: &Statement, words: &WordsOf<'_>) -> Option<Declined> {
    statement.glossary().predicates.keys().find_map(|whole| {
        let is_part =
            |part: &&&str| *part != whole && words[**part].is_subset(&words[whole.as_str()]);
        let part = words.keys().find(is_part)?;
        Some(Declined::Outside(format!(
            "no proof was found, and the grammar does not say how {whole} is related to {part}"
        )))
    })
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
