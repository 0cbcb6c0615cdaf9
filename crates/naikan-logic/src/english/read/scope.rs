//! Words that may stay within a predicate only where they cannot reach beyond it.

use super::Declined;
use super::meaning::{Context, ambiguous};
use crate::Formula;
use crate::english::gloss::{Gloss, Verb};
use crate::english::words::WORDS;

/// Whether the words of a subject hold a quantifier of their own, as "most", "dozens of" and "in every
/// class" do.
pub(super) fn quantifies(words: &[String]) -> bool {
    let is_focused =
        words.first().is_some_and(|first| WORDS.is("focus", first) || first == "little");
    is_focused || is_vague(words) || words.iter().any(|word| WORDS.is("quantifier", word))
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

/// Whether it has an adverb that could count its subjects. In "swims often", and after "if" in "often
/// swims" too, the adverb counts occasions.
fn counts_subjects(gloss: &Gloss, after_a_condition: bool) -> bool {
    let is_state = matches!(gloss.verb, Verb::Be { .. }) || gloss.has_word("has");
    let is_placed_for_occasions =
        !gloss.leads_with("frequency") || (after_a_condition && !is_state);
    gloss.has_word_of("frequency") && !(gloss.has_word_of("occasion") && is_placed_for_occasions)
}

/// "Dogs can be dangerous" is about some dogs, and "Dogs can swim" and "Dogs can be trained" about all.
fn can_be(gloss: &Gloss) -> bool {
    let words = gloss.words();
    let is_passive = words.get(2).is_some_and(|word| WORDS.base(word, "en").is_some());
    words.starts_with(&["can".into(), "be".into()]) && !is_passive && !gloss.said_negated
}

/// As "help each other" and "have the same teacher" do.
fn relates_the_subjects(gloss: &Gloss) -> bool {
    let text = format!(" {} ", gloss.words().join(" "));
    let has = |words: &str| text.contains(&format!(" {words} "));
    let names_a_standard = ["as", "from", "than"].into_iter().any(has);
    let compares = ["same", "a different", "equally"].into_iter().any(has)
        || gloss.noun().is_some_and(|noun| noun.modifiers.starts_with("different "));
    gloss.has_word_of("reciprocal")
        || has("each other")
        || has("one another")
        || (compares && !names_a_standard)
}

/// "Are different" and "never meet", but not "are different from wolves".
fn is_collective(gloss: &Gloss) -> bool {
    let words = gloss.words();
    let is_collective = |word: &String| {
        WORDS.is_form_of("collective", word)
            || WORDS.singular(word).is_some_and(|one| WORDS.is("collective", &one))
    };
    // "All friends" as a subject are each somebody's friend.
    gloss.noun().is_none()
        && !gloss.has_word_of("preposition")
        && words.last().is_some_and(is_collective)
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
        let is_hedged = |gloss: &Gloss| {
            counts_subjects(gloss, false) || gloss.has_word_of("tendency") || can_be(gloss)
        };
        if self.glosses(scope).any(is_hedged) {
            return ambiguous("a word like \"usually\" or \"may\" can say how many, and not all");
        }
        Ok(())
    }

    /// The same for what follows "if a dog barks".
    pub(super) fn check_unhedged_consequent(&self, consequent: &Formula) -> Result<(), Declined> {
        if self.glosses(consequent).any(|gloss| counts_subjects(gloss, true)) {
            return ambiguous("a word like \"usually\" can say in how many cases, and not in all");
        }
        Ok(())
    }

    /// For what is said of a quantified subject, which is to hold of each one alone.
    pub(super) fn check_distributive(
        &self,
        formula: &Formula,
        plural: bool,
    ) -> Result<(), Declined> {
        let is_joint =
            |gloss: &Gloss| relates_the_subjects(gloss) || (plural && is_collective(gloss));
        if self.glosses(formula).any(is_joint) {
            return ambiguous("it is about its subjects together, and not about each of them");
        }
        Ok(())
    }

    /// For what is asserted of a quantified subject.
    pub(super) fn check_predicate(&self, scope: &Formula, plural: bool) -> Result<(), Declined> {
        for gloss in self.glosses(scope) {
            let relates = gloss.noun().is_some_and(|noun| WORDS.is("collective", &noun.singular));
            if plural && relates && gloss.rest.len() == 1 && gloss.side.is_none() {
                return ambiguous("it is about its subjects together, and not about each of them");
            } else if self.negated && gloss.has_word_of("duty") {
                return ambiguous(
                    "after \"no\", a word like \"must\" forbids and does not only excuse",
                );
            }
        }
        Ok(())
    }

    /// "Does not eat meat and eggs" may deny one of them or both.
    pub(super) fn check_denied(&self, denied: &Formula) -> Result<(), Declined> {
        match denied {
            Formula::And(parts) if self.share_a_verb(parts, |_| true) => {
                ambiguous("\"not\" may deny one of the objects or each of them")
            }
            _ => Ok(()),
        }
    }

    /// Whether two of the parts have one main verb, in phrases that pass the test.
    pub(super) fn share_a_verb(&self, parts: &[Formula], test: fn(&Gloss) -> bool) -> bool {
        let is_main =
            |gloss: &&Gloss| matches!(gloss.verb, Verb::Present { .. } | Verb::Past { .. });
        let verb_of = |part| self.glosses(part).filter(is_main).find(|gloss| test(gloss));
        let verbs = Vec::from_iter(parts.iter().filter_map(verb_of).map(|gloss| &gloss.verb));
        (0..verbs.len()).any(|at| verbs[..at].contains(&verbs[at]))
    }

    /// In "never sings or dances" and "a former poet and actor", a word is on the first part and may reach
    /// over the second.
    pub(super) fn check_reach(&self, parts: &[Formula]) -> Result<(), Declined> {
        let Some((_, before_the_last)) = parts.split_last() else { return Ok(()) };
        let reaches = |gloss: &Gloss| gloss.leads_with("frequency") || gloss.leads_with("reaching");
        if before_the_last.iter().any(|part| self.glosses(part).any(reaches)) {
            return ambiguous(
                "an adverb like \"never\" or \"usually\" may reach over what is joined to it",
            );
        }
        let noun_of = |part: &Formula| match part {
            Formula::Atom(name, _) => self.glossary.predicates.get(name)?.noun(),
            _ => None,
        };
        for pair in parts.windows(2) {
            if let (Some(first), Some(second)) = (noun_of(&pair[0]), noun_of(&pair[1]))
                && !first.mass
                && !first.modifiers.is_empty()
                && second.mass
            {
                return ambiguous("a noun's modifier may reach over the noun that is joined to it");
            }
        }
        Ok(())
    }
}
