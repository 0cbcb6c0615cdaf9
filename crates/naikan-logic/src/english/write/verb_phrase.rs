//! What a formula says of its subject, with the verb in agreement.

use super::noun_phrase::is_person;
use super::{Agreement, Writer, list, subject_of};
use crate::Formula::{self, All, And, Atom, Exists, Not, Or, Xor};
use crate::Term;
use crate::english::gloss::{Piece, Verb};
use crate::english::words::{WORDS, article};

const COPULAS: [&str; 4] = ["is", "are", "was", "were"];

pub(super) fn finite(verb: &Verb, agreement: Agreement) -> String {
    let by_number =
        |one: &str, many: &str| if agreement.plural_verb { many } else { one }.to_owned();
    match verb {
        Verb::Be { past: false } => by_number("is", "are"),
        Verb::Be { past: true } => by_number("was", "were"),
        Verb::Have { past: false } => by_number("has", "have"),
        Verb::Have { past: true } => "had".into(),
        Verb::Present { base } => by_number(&WORDS.third_person(base), base),
        Verb::Modal(form) | Verb::Past { form, .. } => form.clone(),
    }
}

/// The auxiliary with its "not", and any verb that must follow.
fn negative(verb: &Verb, agreement: Agreement) -> Option<(String, Option<String>)> {
    Some(match verb {
        Verb::Present { base } => (
            format!("{} not", finite(&Verb::Present { base: "do".into() }, agreement)),
            Some(base.clone()),
        ),
        Verb::Past { base, .. } => ("did not".into(), Some(base.clone()?)),
        Verb::Modal(modal) if modal == "can" => ("cannot".into(), None),
        // "must not" is not the negation of "must".
        Verb::Modal(modal) if !["will", "could", "would"].contains(&modal.as_str()) => return None,
        _ => (format!("{} not", finite(verb, agreement)), None),
    })
}

/// Takes off the "is" that all of `phrases` start with.
fn without_copula(phrases: &mut [String]) -> Option<&'static str> {
    let shared = |copula: &&str| {
        let rest = |phrase: &String| {
            phrase.strip_prefix(&format!("{copula} ")).is_some_and(|rest| !rest.starts_with("not "))
        };
        phrases.iter().all(rest)
    };
    let copula = COPULAS.into_iter().find(shared)?;
    phrases.iter_mut().for_each(|phrase| phrase.replace_range(..=copula.len(), ""));
    Some(copula)
}

/// Whether two parts can follow "both" or "neither".
fn plain_pair(parts: &[Formula]) -> bool {
    parts.len() == 2 && !parts.iter().any(|part| matches!(part, Not(_)))
}

fn is_neither(formula: &Formula) -> bool {
    matches!(formula, Not(inner) if matches!(**inner, Or(_)))
}

impl Writer<'_> {
    pub(super) fn verb_phrase(
        &mut self,
        formula: &Formula,
        subject: &Term,
        agreement: Agreement,
    ) -> Option<String> {
        if subject_of(formula) != Some(subject) {
            return None;
        }
        match formula {
            Atom(..) => self.verb(formula, agreement, false, None),
            All(..) | Exists(..) => self.with_object(formula, subject, agreement, false),
            And(_) => self
                .noun_predicate(formula, subject, agreement, false)
                .or_else(|| self.series(&formula.conjuncts(), ["", "and"], subject, agreement)),
            Or(_) => self.series(&formula.parts(), ["", "or"], subject, agreement),
            Xor(..) => self.series(&formula.parts(), ["either ", "or"], subject, agreement),
            Not(inner) => match &**inner {
                Atom(..) => self.verb(inner, agreement, true, None),
                All(..) | Exists(..) => self.with_object(inner, subject, agreement, true),
                Or(parts) if plain_pair(parts) => self.unpolar(inner)?.series(
                    &inner.parts(),
                    ["neither ", "nor"],
                    subject,
                    agreement,
                ),
                And(_) => self
                    .unpolar(inner)?
                    .noun_predicate(inner, subject, agreement, true)
                    .or_else(|| self.not_both(inner, subject, agreement)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Refuses to put a negation over words that it would change.
    fn unpolar(&mut self, formula: &Formula) -> Option<&mut Self> {
        let glosses = formula
            .predicates()
            .into_iter()
            .filter_map(|(name, _)| self.glossary.predicates.get(name));
        glosses.into_iter().all(|gloss| gloss.allows(true)).then_some(self)
    }

    fn series(
        &mut self,
        parts: &[&Formula],
        [first, conjunction]: [&str; 2],
        subject: &Term,
        agreement: Agreement,
    ) -> Option<String> {
        if let Some(objects) = self.last_words(parts, agreement) {
            let objects = format!("{first}{}", list(&objects, conjunction));
            return self.verb(parts[0], agreement, false, Some(&objects));
        }
        let nested = |part: &&Formula| matches!(part, And(_)) || is_neither(part);
        if !first.is_empty() && is_neither(parts[0]) {
            return None;
        }
        let mut phrases = Vec::new();
        for part in parts {
            phrases.push(match part {
                And(inner) => {
                    self.noun_predicate(part, subject, agreement, false).or_else(|| {
                        self.series(&part.parts(), ["both ", "and"], subject, agreement)
                            .filter(|_| plain_pair(inner))
                    })?
                }
                Or(_) => return None,
                _ => self.verb_phrase(part, subject, agreement)?,
            });
        }
        // The comma shows where a "not" or a "both" ends.
        let long = nested(&parts[0]) || (conjunction == "or" && matches!(parts[0], Not(_)));
        if long && parts.len() == 2 && conjunction != "nor" {
            phrases[0].push(',');
        }
        // In "was held in Oslo and a success", the noun seems to follow "in".
        let is_noun =
            |part: &&Formula| self.gloss(part).is_some_and(|gloss| gloss.noun().is_some());
        let has_object =
            |part: &&Formula| self.gloss(part).is_some_and(|gloss| gloss.rest.len() > 1);
        let misleads = first.is_empty()
            && parts.windows(2).any(|pair| has_object(&pair[0]) && is_noun(&pair[1]));
        let copula = (!misleads).then(|| without_copula(&mut phrases)).flatten();
        let copula = copula.map_or(String::new(), |copula| format!("{copula} "));
        Some(format!("{copula}{first}{}", list(&phrases, conjunction)))
    }

    /// The objects of "speaks English or German", if the atoms differ in nothing else.
    fn last_words(&mut self, parts: &[&Formula], agreement: Agreement) -> Option<Vec<String>> {
        let first = self.gloss(parts.first()?)?;
        let (_, start) = first.rest.split_last()?;
        let after_preposition =
            matches!(start.last(), Some(Piece::Word(word)) if WORDS.is("preposition", word));
        let main = matches!(first.verb, Verb::Present { .. } | Verb::Past { .. });
        if !(after_preposition || (start.is_empty() && main)) || start.contains(&Piece::Slot) {
            return None;
        }
        let last = |part: &&Formula| {
            let gloss = self
                .gloss(part)
                .filter(|gloss| (&gloss.verb, &gloss.adverbs) == (&first.verb, &first.adverbs))?;
            match gloss.rest.split_last().filter(|split| split.1 == start)?.0 {
                Piece::Word(word) if !WORDS.is("adverb", word) && !word.ends_with("ly") => {
                    Some(word.clone())
                }
                Piece::Slot => self.object(part.terms().last()?, part.terms()[0], agreement),
                _ => None,
            }
        };
        parts.iter().map(last).collect()
    }

    fn not_both(
        &mut self,
        formula: &Formula,
        subject: &Term,
        agreement: Agreement,
    ) -> Option<String> {
        let [a, b] = formula.conjuncts()[..] else { return None };
        if is_person(a) || is_person(b) {
            return None;
        }
        let verbs = [&self.gloss(a)?.verb, &self.gloss(b)?.verb];
        let (auxiliary, agreement) = match verbs {
            [Verb::Present { .. }, Verb::Present { .. }] => {
                (negative(verbs[0], agreement)?.0, Agreement { plural_verb: true, ..agreement })
            }
            [Verb::Be { .. }, other] if verbs[0] == other => {
                (negative(other, agreement)?.0, agreement)
            }
            _ => return None,
        };
        let mut phrases =
            [self.verb_phrase(a, subject, agreement)?, self.verb_phrase(b, subject, agreement)?];
        without_copula(&mut phrases);
        Some(format!("{auxiliary} both {}", list(&phrases, "and")))
    }

    /// "owns a car", "likes every cat", "has no wings"
    fn with_object(
        &mut self,
        formula: &Formula,
        subject: &Term,
        agreement: Agreement,
        negated: bool,
    ) -> Option<String> {
        let (All(variable, body) | Exists(variable, body)) = formula else { return None };
        let (determiner, parts) = match (formula, body.as_conditional()) {
            (Exists(..), _) => ("a", (**body).clone()),
            (_, Some((noun, Not(verb)))) if !negated => ("no", Formula::and([noun, *verb])),
            (_, Some((noun, verb))) if subject_of(&verb) == Some(subject) => {
                ("every", Formula::and([noun, verb]))
            }
            (_, None) => ("every", (**body).clone()),
            _ => return None,
        };
        let object = Term::Var(variable.clone());
        let is_verb = |part: &Formula| {
            part.terms().first() == Some(&subject) && part.terms().last() == Some(&&object)
        };
        let (verbs, noun): (Vec<_>, Vec<_>) =
            parts.conjuncts().into_iter().cloned().partition(is_verb);
        let [verb] = &verbs[..] else { return None };
        // With the noun first, "every" would say that nothing else is an object.
        if determiner == "every" && !is_verb(parts.conjuncts().last()?) {
            return None;
        }
        let gloss = self.gloss(verb).filter(|gloss| gloss.rest.last() == Some(&Piece::Slot))?;
        if determiner == "no" && (gloss.rest.len() > 1 || !gloss.adverbs.is_empty()) {
            return None;
        }
        let described = self.describe(&Formula::and(noun), &object)?;
        let plural = described.said_plural();
        let determiner = match determiner {
            "a" if plural || !described.has_noun() || !described.said_counted() => {
                if negated {
                    "any"
                } else {
                    "some"
                }
            }
            other => other,
        };
        let phrase = self.noun_phrase(&described, determiner, plural)?.0;
        self.verb(verb, agreement, negated, Some(&phrase))
    }

    /// An atom without its subject. `last` stands in for its last piece.
    pub(super) fn verb(
        &mut self,
        atom: &Formula,
        agreement: Agreement,
        negated: bool,
        last: Option<&str>,
    ) -> Option<String> {
        let gloss = self.gloss(atom).filter(|gloss| gloss.allows(negated))?;
        let adverbs = gloss.adverbs.iter().cloned();
        let mut words: Vec<_> = if negated {
            let (auxiliary, base) = negative(&gloss.verb, agreement)?;
            [auxiliary].into_iter().chain(adverbs).chain(base).collect()
        } else {
            adverbs.chain([finite(&gloss.verb, agreement)]).collect()
        };
        words.extend(
            Some(self.complement(atom, agreement, last)?).filter(|_| !gloss.rest.is_empty()),
        );
        Some(words.join(" "))
    }

    /// What follows the verb.
    pub(super) fn complement(
        &self,
        atom: &Formula,
        agreement: Agreement,
        last: Option<&str>,
    ) -> Option<String> {
        let gloss =
            self.gloss(atom).filter(|gloss| agreement.plural_noun || !gloss.needs_plural)?;
        let terms = atom.terms();
        let (subject, mut objects) = (*terms.first()?, terms[1..].iter());
        let mut words = Vec::new();
        for (at, piece) in gloss.rest.iter().enumerate() {
            words.push(match (piece, last) {
                (_, Some(last)) if at + 1 == gloss.rest.len() => last.into(),
                (Piece::Word(word), _) => word.clone(),
                (Piece::Slot, _) => self.object(objects.next()?, subject, agreement)?,
                (Piece::Own, _) => pronoun_form(agreement, ["his", "her", "its", "their"])?,
                (Piece::Reflexive, _) => reflexive(agreement)?,
                (Piece::Noun(noun), _) if noun.mass => {
                    format!("{}{}", noun.modifiers, noun.singular)
                }
                (Piece::Noun(noun), _)
                    if agreement.plural_noun
                        && (noun.said_plural || !WORDS.is("kind", &noun.singular)) =>
                {
                    format!("{}{}", noun.modifiers, noun.plural)
                }
                (Piece::Noun(noun), _) => {
                    let text = format!("{}{}", noun.modifiers, noun.singular);
                    format!("{} {text}", article(&text))
                }
            });
        }
        Some(words.join(" ").replace(" ,", ","))
    }

    /// A noun's complement without its article.
    pub(super) fn bare_complement(&self, atom: &Formula, agreement: Agreement) -> Option<String> {
        let text = self.complement(atom, agreement, None)?;
        let bare = ["a ", "an "].iter().find_map(|article| text.strip_prefix(article));
        Some(bare.unwrap_or(&text).into())
    }

    fn object(&self, term: &Term, subject: &Term, agreement: Agreement) -> Option<String> {
        match term {
            _ if term == subject => reflexive(agreement),
            Term::Apply(name, arguments) if arguments.is_empty() => {
                Some(self.glossary.constants.get(name)?.text.clone())
            }
            _ => Some(self.known.get(term)?.1.clone()),
        }
    }
}

fn reflexive(agreement: Agreement) -> Option<String> {
    pronoun_form(agreement, ["himself", "herself", "itself", "themselves"])
}

fn pronoun_form(agreement: Agreement, forms: [&str; 4]) -> Option<String> {
    let at = ["he", "she", "it", "they"]
        .iter()
        .position(|pronoun| Some(*pronoun) == agreement.pronoun)?;
    Some(forms[at].into())
}
