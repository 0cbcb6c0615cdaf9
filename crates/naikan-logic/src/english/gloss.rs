//! What the symbols of a formula say in English.

use std::collections::BTreeMap;

use super::words::{WORDS, capitalised};

/// The predicate that "someone" and "people" bring with them.
pub(crate) const PERSON: &str = "Person";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Glossary {
    pub(super) predicates: BTreeMap<String, Gloss>,
    pub(super) constants: BTreeMap<String, Named>,
    /// The sentence did not say whether it is about things or people, so "something" may be wrong.
    pub(super) unspecified: bool,
    /// The sentence says of something that it is a person, or is none.
    pub(super) predicates_person: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Named {
    pub(super) text: String,
    pub(super) plural: bool,
    /// The subject pronoun, once the sentence has shown it.
    pub(super) pronoun: Option<&'static str>,
}

/// A verb phrase. The predicate's first argument is its subject, and the others fill its slots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Gloss {
    /// Those before the verb.
    pub(super) adverbs: Vec<String>,
    pub(super) verb: Verb,
    pub(super) rest: Vec<Piece>,
    /// Where it stood, if it modified a noun.
    pub(super) side: Option<Side>,
    pub(super) progressive: bool,
    pub(super) said_negated: bool,
    /// As in "in their homes", a plural in it goes with a plural subject.
    pub(super) needs_plural: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Before,
    After,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Verb {
    Be {
        past: bool,
    },
    /// The auxiliary of the perfect.
    Have {
        past: bool,
    },
    Modal(String),
    Present {
        base: String,
    },
    /// The base of a verb that is in no list is not guessed.
    Past {
        form: String,
        base: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Piece {
    Word(String),
    Slot,
    /// "their", "its": the subject's.
    Own,
    Reflexive,
    /// A noun that agrees with the subject.
    Noun(Noun),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Noun {
    /// Each followed by a space.
    pub(super) modifiers: String,
    pub(super) singular: String,
    pub(super) plural: String,
    pub(super) said_plural: bool,
    /// It came with "a" or "every", and not with "no" or "any".
    pub(super) said_counted: bool,
    pub(super) mass: bool,
    pub(super) person: Option<bool>,
}

impl Noun {
    pub(super) fn new(modifiers: &[String], head: &str, said_plural: bool) -> Self {
        let singular = WORDS.singular(head).filter(|_| said_plural).unwrap_or_else(|| head.into());
        let compound = |last: &String| format!("{last}-{singular}").to_lowercase();
        let device = modifiers.last().is_some_and(|last| WORDS.is("not-person", &compound(last)));
        Self {
            modifiers: modifiers.iter().map(|word| format!("{word} ")).collect(),
            plural: if said_plural { head.into() } else { WORDS.plural(head) },
            said_plural,
            said_counted: true,
            mass: WORDS.is("mass", &singular) && singular == head,
            person: if device { Some(false) } else { WORDS.is_person(&singular) },
            singular,
        }
    }
}

impl Gloss {
    pub(super) fn new(verb: Verb, rest: Vec<Piece>) -> Self {
        Self {
            adverbs: Vec::new(),
            verb,
            rest,
            side: None,
            progressive: false,
            said_negated: false,
            needs_plural: false,
        }
    }

    /// The noun of "is a dog" or "was once a member of".
    pub(super) fn noun(&self) -> Option<&Noun> {
        self.rest
            .iter()
            .find_map(|piece| if let Piece::Noun(noun) = piece { Some(noun) } else { None })
    }

    /// The noun, if the phrase can stand after a determiner.
    pub(super) fn head_noun(&self) -> Option<&Noun> {
        let plain = self.verb == Verb::Be { past: false } && self.adverbs.is_empty();
        self.noun().filter(|_| plain && self.starts_with_noun())
    }

    pub(super) fn starts_with_noun(&self) -> bool {
        matches!(self.rest.first(), Some(Piece::Noun(_)))
    }

    /// Whether it keeps its sense with a "not", or without one.
    pub(super) fn allows(&self, negated: bool) -> bool {
        let is_polar = self.has_word_of("polar") || self.has_word_of("positive");
        negated == self.said_negated || !(is_polar || self.has_loose_coordination())
    }

    /// "Does not like tea and cake" may deny one or both, and "can sing or dance" may allow both.
    fn has_loose_coordination(&self) -> bool {
        let is_bound = self.has_word("both") || self.has_word("between");
        let is_modal = matches!(self.verb, Verb::Modal(_));
        (self.has_word("and") && !is_bound) || (self.has_word("or") && is_modal)
    }

    /// Whether a word of the list comes before its verb, or straight after its auxiliary.
    pub(super) fn leads_with(&self, list: &str) -> bool {
        let has_auxiliary = !matches!(self.verb, Verb::Present { .. } | Verb::Past { .. });
        let after_auxiliary = match &self.rest[..] {
            [Piece::Word(word), _, ..] if has_auxiliary => Some(word),
            _ => None,
        };
        self.adverbs.iter().chain(after_auxiliary).any(|word| WORDS.is(list, word))
    }

    pub(super) fn has_word(&self, word: &str) -> bool {
        self.words().iter().any(|own| own == word)
    }

    /// Whether it tells of an occasion and not of a habit.
    pub(super) fn is_episodic(&self) -> bool {
        self.progressive
            || matches!(self.verb, Verb::Be { past: true } | Verb::Have { .. } | Verb::Past { .. })
    }

    pub(super) fn has_word_of(&self, list: &str) -> bool {
        self.words().iter().any(|word| WORDS.is(list, word))
    }

    /// The words that identify it, whatever the subject's number. A slot is empty.
    pub(super) fn words(&self) -> Vec<String> {
        let verb = match &self.verb {
            Verb::Be { past: false } => None,
            Verb::Be { past: true } => Some("was".into()),
            Verb::Have { past } => Some(if *past { "had" } else { "has" }.into()),
            Verb::Present { base } => Some(WORDS.third_person(base)),
            Verb::Modal(form) | Verb::Past { form, .. } => Some(form.clone()),
        };
        let mut words: Vec<_> = self.adverbs.iter().cloned().chain(verb).collect();
        for piece in &self.rest {
            match piece {
                Piece::Word(word) => words.push(word.clone()),
                Piece::Slot => words.push(String::new()),
                Piece::Own => words.push("their".into()),
                Piece::Reflexive => words.push("themselves".into()),
                Piece::Noun(noun) => {
                    words.extend(noun.modifiers.split_whitespace().map(Into::into));
                    words.push(noun.singular.clone());
                }
            }
        }
        words
    }

    /// `Dog`, `Barks`, `WasBornIn`
    pub(super) fn name(&self) -> String {
        self.words().iter().flat_map(|word| name_parts(word)).map(capitalised).collect()
    }
}

/// `hong_kong`
pub(super) fn constant_name(text: &str) -> String {
    let text = text.to_lowercase();
    name_parts(text.strip_prefix("the ").unwrap_or(&text)).collect::<Vec<_>>().join("_")
}

/// A hyphen parts two words, and belongs to a number such as "-5" or "3-5".
fn name_parts(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split([' ', ',', '"', '(', ')']);
    let parts = words.flat_map(|word| {
        let has_letters = word.contains(char::is_alphabetic);
        word.split(move |c| c == '-' && has_letters)
    });
    parts.filter(|part| !part.is_empty())
}
