//! Words that may stay within a predicate only where they cannot reach beyond it.

use super::Declined;
use super::meaning::{Context, ambiguous};
use crate::Formula;
use crate::english::gloss::{Gloss, Piece, Verb};
use crate::english::words::WORDS;

/// Whether the words of a subject hold a quantifier of their own, as "most", "dozens of" and "in every
/// class" do.
pub(super) fn quantifies(words: &[String]) -> bool {
    words.iter().any(|word| WORDS.is("quantifier", word)) || is_vague(words)
}

fn is_vague(words: &[String]) -> bool {
    (0..words.len()).any(|at| {
        let word = words[at].to_lowercase();
        let singular = WORDS.singular(&word).unwrap_or_else(|| word.clone());
        let is_before_of = words.get(at + 1).is_some_and(|next| next == "of");
        // "The most famous" is a superlative, and "more than two" a number.
        let follows_the = at > 0 && words[at - 1] == "the";
        let is_graded = (follows_the && ["most", "least"].contains(&word.as_str()))
            || words.get(at + 1).is_some_and(|next| next == "than");
        (WORDS.is("vague", &word) && !is_graded)
            || (WORDS.is("quantity", &singular) && is_before_of)
    })
}

/// "Dogs can be dangerous" is about some dogs, and "Dogs can swim" about all.
fn is_hedged(gloss: &Gloss) -> bool {
    let is_be = |piece: &Piece| *piece == Piece::Word("be".into());
    let has_participle =
        matches!(gloss.rest.get(1), Some(Piece::Word(word)) if WORDS.base(word, "en").is_some());
    // At the end, "often" counts occasions, and "usually" may still count subjects.
    let counts_occasions = ["often", "frequently"].iter().any(|word| gloss.has_word(word));
    let has_frequency =
        gloss.leads_with("frequency") || (gloss.has_word_of("frequency") && !counts_occasions);
    let can_be = gloss.verb == Verb::Modal("can".into()) && gloss.rest.first().is_some_and(is_be);
    has_frequency
        || gloss.has_word_of("tendency")
        || (can_be && !has_participle && !gloss.said_negated)
}

impl Context {
    /// For the noun of a quantified phrase, with the modifiers that have no clause of their own.
    pub(super) fn check_restriction(&self, restriction: &Formula) -> Result<(), Declined> {
        for gloss in self.glosses(restriction) {
            let words = gloss.words();
            let is_modifier = gloss.noun().is_some() || gloss.side.is_some() || words.len() == 1;
            let is_existential = gloss.has_word("some") || gloss.has_word("no");
            let joins_modifiers = gloss.noun().is_some_and(|noun| noun.modifiers.contains(" and "));
            if is_modifier && (is_vague(&words) || is_existential) {
                let said = words.join(" ");
                let why = format!("the grammar has no meaning for the quantifier in \"{said}\"");
                return Err(Declined::Outside(why));
            } else if joins_modifiers {
                return ambiguous("modifiers joined by \"and\" may describe one kind or two");
            }
        }
        Ok(())
    }

    /// For what is said of "dogs" or "a dog". With "usually" and its like, that is not said of every dog.
    pub(super) fn check_unhedged(&self, scope: &Formula) -> Result<(), Declined> {
        if self.glosses(scope).any(is_hedged) {
            return ambiguous("a word like \"usually\" or \"may\" can say how many, and not all");
        }
        Ok(())
    }

    /// For what is said of a plural, which is to hold of each one alone.
    pub(super) fn check_distributive(&self, formula: &Formula) -> Result<(), Declined> {
        let is_reciprocal = |gloss: &Gloss| {
            let text = gloss.words().join(" ");
            gloss.has_word_of("reciprocal")
                || ["each other", "one another"].iter().any(|words| text.contains(words))
        };
        if self.glosses(formula).any(is_reciprocal) {
            return ambiguous("it is about its subjects together, and not about each of them");
        }
        Ok(())
    }

    /// In "never sings or dances", the adverb is on the first part and may reach over the second.
    pub(super) fn check_reach_of_adverbs(&self, parts: &[Formula]) -> Result<(), Declined> {
        let Some((_, before_the_last)) = parts.split_last() else { return Ok(()) };
        let reaches = |gloss: &Gloss| gloss.leads_with("frequency") || gloss.leads_with("reaching");
        if before_the_last.iter().any(|part| self.glosses(part).any(reaches)) {
            return ambiguous(
                "an adverb like \"never\" or \"usually\" may reach over what is joined to it",
            );
        }
        Ok(())
    }
}
