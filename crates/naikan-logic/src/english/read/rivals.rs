//! Readings that are not the cheapest and come close. In "Seals that hunt fish nest near rocks", either
//! "fish" or "nest" may be the verb, and the costs are too rough a guide to choose between them.

use super::category::Shape;
use super::chart::Chart;
use super::classes::GUESSED_VERB;
use super::grammar::{Entry, GRAMMAR};
use super::tokens::Token;
use super::{Convention, Declined, meaning};
use crate::english::words::WORDS;
use crate::{Outcome, Prover, Statement};

const MARGIN: i32 = 3;

/// What a word does in a derivation, as far as that decides the sentence's shape.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Function {
    Verb,
    Participle,
    JoinsClauses,
    JoinsVerbPhrases,
    /// It joins verbs that share what follows them.
    JoinsVerbs,
    /// It joins verb phrases within a complement, as in "wants to sing and dance".
    JoinsWithin,
    /// A noun, a modifier, a conjunction between those, or any other word.
    Other,
}

/// One token in one function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Use {
    pub(super) token: usize,
    pub(super) function: Function,
}

impl Use {
    /// That of a word of this class.
    pub(super) fn of_class(token: usize, class: &str) -> Self {
        let function = match class.split_once('.') {
            None | Some(("noun", _) | (_, "ing")) => Function::Other,
            Some((_, "en")) => Function::Participle,
            Some(_) => Function::Verb,
        };
        Self { token, function }
    }

    /// That of words which the grammar lists, beginning at the token `start`.
    pub(super) fn of_words(start: usize, words: &[Token], entry: &Entry) -> Self {
        let coordinator = words.iter().position(|word| WORDS.is("coordinator", &word.key));
        let Some(at) = coordinator.or(words.iter().position(|word| word.key == ",")) else {
            let is_verb = words[0].key.starts_with("help");
            return Self {
                token: start,
                function: if is_verb { Function::Verb } else { Function::Other },
            };
        };
        let function = match GRAMMAR.categories.shape(entry.category) {
            Shape::Slash { argument, .. } => match GRAMMAR.categories.name(argument) {
                Some("S") => Function::JoinsClauses,
                // "Made and sold in Kobe" is taken to share its complement.
                None | Some("Participle") => Function::JoinsVerbPhrases,
                Some("Verb") => Function::JoinsVerbs,
                Some("Bare" | "Clause") => Function::JoinsWithin,
                Some(_) => Function::Other,
            },
            Shape::Atom { .. } => Function::Other,
        };
        Self { token: start + at, function }
    }
}

/// Parses the sentence again for each word that could have another function, without the one that it
/// has in `best`. The sentence is declined if that costs little more and means something else.
pub(super) fn check(
    tokens: &[Token],
    chart: &Chart<'_>,
    best: &Statement,
    convention: Convention,
) -> Result<(), Declined> {
    let Some(cost) = chart.cost() else { return Ok(()) };
    for used in chart.uses_with_an_alternative() {
        let token = &tokens[used.token];
        let most = cost + margin(token);
        let rival = chart.without(used);
        if rival.cost().is_none_or(|cost| cost > most) {
            continue;
        }
        for term in rival.meanings().map_err(|_| doubt(token, used))? {
            let other = meaning::interpret(&term, convention).map_err(|_| doubt(token, used))?;
            if !is_same_reading(best, &other)? {
                return Err(doubt(token, used));
            }
        }
    }
    Ok(())
}

/// A derivation that costs no more than this above the cheapest is a rival.
fn margin(token: &Token) -> i32 {
    if joins(token) {
        // Phrases within a complement are joined at a cost, so that the logic shows where it can.
        MARGIN + 1
    } else if token.is_unlisted() {
        // The cost of guessing a verb stands for what is not known, and not for what is known against it.
        MARGIN + GUESSED_VERB
    } else {
        MARGIN
    }
}

fn joins(token: &Token) -> bool {
    token.key == "," || WORDS.is("coordinator", &token.key)
}

/// "Has webbed feet" is one predicate on either reading, but is negated in two ways.
fn is_same_reading(first: &Statement, second: &Statement) -> Result<bool, Declined> {
    let verbs = |statement: &Statement| {
        Vec::from_iter(statement.glossary().predicates.values().map(|gloss| gloss.verb.clone()))
    };
    Ok(verbs(first) == verbs(second)
        && Prover::default().equivalent(first.formula(), second.formula())? == Outcome::Proved)
}

fn doubt(token: &Token, used: Use) -> Declined {
    let word = &token.text;
    Declined::Ambiguous(match used.function {
        _ if joins(token) => format!("it is not clear what \"{word}\" joins"),
        Function::Participle => format!("\"{word}\" may or may not be a participle of the verb"),
        _ => format!("\"{word}\" may or may not be a verb"),
    })
}
