//! Whether a noun phrase means every or some. For "a dog", "dogs" and "any dog" that depends on the
//! rest of the sentence.

use super::Declined;
use super::meaning::{Context, ambiguous};
use crate::english::gloss::{Gloss, PERSON, Piece, Verb};
use crate::english::words::WORDS;
use crate::{Formula, Term};

/// "is in the garden", "is missing", "must be worn"
fn is_passing(gloss: &Gloss) -> bool {
    let word = |word: &str| WORDS.is("preposition", word) || WORDS.is("passing", word);
    match (&gloss.verb, gloss.rest.first()) {
        (Verb::Be { .. }, Some(Piece::Word(first))) => word(first),
        (Verb::Modal(modal), Some(Piece::Word(first))) => WORDS.is("duty", modal) && first == "be",
        _ => false,
    }
}

fn starts_like_a_kind(gloss: &Gloss) -> bool {
    let words = gloss.words();
    (1..=words.len().min(2)).any(|count| WORDS.is("of-kinds", &words[..count].join("_")))
}

/// Whether, said of a bare plural, it is about the kind: "are rare", "are the largest mammals", "are a
/// source of noise". `is_bare` says that no clause or condition narrows the subject.
fn is_of_kinds(gloss: &Gloss, is_bare: bool) -> bool {
    let is_one_thing = match (&gloss.verb, gloss.rest.first()) {
        (Verb::Be { .. }, Some(Piece::Word(word))) => {
            ["the", "among", "one"].contains(&word.as_str())
        }
        // "Residents oppose the plan" is about some of them, and "Plants provide most of it" about all together.
        (Verb::Present { .. }, Some(Piece::Word(word))) => {
            is_bare && ["the", "most"].contains(&word.as_str())
        }
        (Verb::Be { .. }, Some(Piece::Noun(noun))) => {
            noun.said_counted && !noun.said_plural && !WORDS.is("kind", &noun.singular)
        }
        _ => false,
    };
    is_one_thing || starts_like_a_kind(gloss)
}

fn is_defining(gloss: &Gloss) -> bool {
    match &gloss.verb {
        Verb::Modal(modal) => modal != "will",
        verb => *verb == Verb::Be { past: false },
    }
}

impl Context {
    /// "Forests cover a third of the land", "Tigers live in India and Nepal"
    fn is_cumulative(&self, scope: &Formula) -> bool {
        let is_of_a_place = |gloss: &Gloss| gloss.has_word_of("locative");
        let lists_places = match scope {
            Formula::And(parts) => self.share_a_verb(parts, is_of_a_place),
            _ => false,
        };
        lists_places || self.glosses(scope).any(|gloss| gloss.has_word_of("cumulative"))
    }

    /// `kind` is the grammar's name for the quantifier.
    pub(super) fn is_universal(
        &mut self,
        kind: &str,
        plural: bool,
        variable: &str,
        restriction: &Formula,
        scope: &Formula,
    ) -> Result<bool, Declined> {
        let vague = restriction.predicates().iter().all(|symbol| symbol.0 == PERSON);
        let conditional = matches!(scope, Formula::Implies(..) | Formula::Iff(..));
        let ruled = conditional || matches!(scope, Formula::Xor(..));
        let mut verbs = Vec::new();
        scope.visit(&mut |formula| match formula {
            Formula::Atom(name, terms) if terms[0] == Term::Var(variable.into()) => {
                verbs.extend(self.glossary.predicates.get(name))
            }
            _ => {}
        });
        let episodic = !ruled && verbs.iter().any(|gloss| gloss.is_episodic());
        let is_one_event = episodic && verbs.iter().all(|gloss| gloss.is_episodic());
        let passing = !ruled && verbs.iter().any(|gloss| is_passing(gloss));
        // "A student who studies passes", and not "A man who lives in Paris loves Mary".
        let has_clause =
            self.glosses(restriction).any(|gloss| gloss.side.is_none() && gloss.noun().is_none());
        // "A friend of Tom" is one of them.
        let is_somebodys = self
            .glosses(restriction)
            .any(|gloss| gloss.noun().is_some() && gloss.rest.contains(&Piece::Slot));
        let general = ruled
            || (verbs.iter().all(|gloss| is_defining(gloss)) && !is_somebodys)
            || (has_clause && scope.functions().is_empty());
        let nouns = || self.glosses(restriction).filter(|gloss| gloss.noun().is_some());
        let of_kinds = nouns().any(starts_like_a_kind)
            || verbs.iter().any(|gloss| is_of_kinds(gloss, !has_clause && !ruled));
        let quantifies = nouns().any(|gloss| gloss.has_word_of("quantifier"));
        let is_someone_who = has_clause && !plural && nouns().all(|gloss| gloss.name() == PERSON);
        let embedded = self.in_condition || self.under_negation;
        let universal = match kind {
            "every_subject" | "every_object" => true,
            "some_object" if self.under_negation => {
                return ambiguous("\"some\" may be inside the negation or outside it");
            }
            "any_object" if !embedded => return ambiguous("\"any\" may mean every or some"),
            "some_subject" if ((vague && ruled) || (is_someone_who && !episodic)) && !embedded => {
                return ambiguous("\"someone\" or \"something\" may mean any here");
            }
            "any_subject" => !embedded,
            "a_subject" if self.in_condition || is_one_event => false,
            "a_subject"
                if general
                    && !episodic
                    && !passing
                    && !self.in_consequent
                    && !self.under_negation =>
            {
                true
            }
            "a_subject" => return ambiguous("\"a\" may mean every or some"),
            "bare_subject" if self.in_condition => {
                self.bare_plurals.push(variable.into());
                false
            }
            "bare_subject" if episodic || passing || of_kinds => {
                return ambiguous("the bare plural may mean all or some, or the kind");
            }
            "bare_subject" if self.is_cumulative(scope) => {
                return ambiguous("it may be about all of them together, and not about each");
            }
            "bare_subject" => true,
            _ => false,
        };
        if universal && ["a_subject", "bare_subject"].contains(&kind) {
            self.check_unhedged(scope)?;
        }
        if !universal && (conditional || quantifies) {
            return ambiguous(
                "a condition or a second quantifier may be inside \"some\" or \"no\", or outside it",
            );
        }
        Ok(universal)
    }
}
