//! The classes that a word may belong to. A guess costs more the less likely it is.

use super::grammar::GRAMMAR;
use super::tokens::Token;
use crate::english::words::WORDS;

/// Lists of `words.txt` that are classes as they stand. Nothing is guessed about their words.
const CLOSED: [&str; 10] = [
    "preposition",
    "locative",
    "particle",
    "bound",
    "determiner",
    "number",
    "modal",
    "before-verb",
    "adverb",
    "degree",
];

pub(super) struct Class {
    pub(super) name: String,
    /// The word as this class spells it.
    pub(super) text: String,
    pub(super) cost: i32,
}

struct Classes<'a> {
    found: Vec<Class>,
    text: &'a str,
}

impl Token {
    /// Whether its capitals make it a name or part of one. The first word's initial does not.
    pub(super) fn is_proper(&self, first: bool) -> bool {
        self.text.starts_with('"')
            || self.text.chars().skip(usize::from(first)).any(char::is_uppercase)
    }

    /// As a common word.
    pub(super) fn lower(&self) -> String {
        self.text.to_lowercase()
    }
}

pub(super) fn classes(token: &Token, first: bool) -> Vec<Class> {
    let lower = token.lower();
    let mut classes = Classes { found: Vec::new(), text: &token.text };
    let (key, numeral) = (token.key.as_str(), |c: char| c.is_ascii_digit() || ",.%$-–".contains(c));
    if key.contains(|c: char| c.is_ascii_digit()) && key.chars().all(numeral) {
        classes.add("number", 0);
        classes.add("numeral", 0);
    } else if key.starts_with('(') {
        classes.add("modifier", 0);
    } else if token.is_proper(first) || key == "&" {
        classes.proper(key);
    } else if token.text == lower {
        classes.common(key);
    } else {
        classes.first_word(key, &lower);
    }
    classes.found
}

fn is_closed(word: &str) -> bool {
    GRAMMAR.has_word(word) || CLOSED.iter().chain(&["outside"]).any(|list| WORDS.is(list, word))
}

fn is_adjective(word: &str) -> bool {
    let listed = |word: &str| WORDS.is("adjective", word) || WORDS.is("intersective", word);
    let graded = ["er", "est"].iter().filter_map(|ending| word.strip_suffix(ending)).any(|stem| {
        let (shorter, last) = stem.split_at(stem.char_indices().next_back().map_or(0, |end| end.0));
        let undoubled = shorter.ends_with(last) && listed(shorter);
        listed(stem)
            || listed(&format!("{stem}e"))
            || undoubled
            || (last == "i" && listed(&format!("{shorter}y")))
    });
    listed(word) || (graded && WORDS.is_person(word).is_none())
}

/// In the singular or the plural.
fn is_listed_noun(word: &str) -> bool {
    let listed =
        |word: &str| ["noun", "mass", "time", "person"].iter().any(|list| WORDS.is(list, word));
    let verb = WORDS
        .verb_forms(word)
        .iter()
        .any(|verb| verb.also_noun && ["base", "sg"].contains(&verb.form));
    verb || listed(word) || WORDS.singular(word).is_some_and(|singular| listed(&singular))
}

impl<'a> Classes<'a> {
    fn add(&mut self, name: &str, cost: i32) {
        self.found.push(Class { name: name.into(), text: self.text.into(), cost });
    }

    fn proper(&mut self, key: &str) {
        if key.ends_with("'s") || key.ends_with("s'") {
            return self.add("modifier", 0);
        }
        self.add("proper", 0);
        self.add("modifier", 1);
        self.noun(self.text, 1);
        if WORDS.is("nationality", key) {
            self.add("adjective", 0);
            self.add("nationality", 0);
        }
    }

    /// Its capital says nothing, so it may be a name or a common word.
    fn first_word(&mut self, key: &str, lower: &'a str) {
        let singular = WORDS.singular(key);
        let known = is_listed_noun(key) || is_adjective(key) || !WORDS.verb_forms(key).is_empty();
        if WORDS.is("name", key) {
            return self.add("proper", 0);
        }
        if WORDS.is("nationality", singular.as_deref().unwrap_or(key)) || key.ends_with("'s") {
            return self.proper(key);
        }
        match (known, &singular) {
            _ if WORDS.is("modal", key) || key == "will" => self.add("proper", 0),
            _ if is_closed(key) => {}
            _ if WORDS.is("mass", key) => self.add("proper", 4),
            (true, Some(_)) => self.add("proper", 5),
            (true, None) => self.add("proper", 2),
            (false, Some(_)) => self.add("proper", 1),
            (false, None) => self.add("proper", 0),
        }
        let derived = ["ing", "ed"].iter().any(|ending| key.ends_with(ending)) || key.contains('-');
        if known
            || derived
            || singular.is_some()
            || is_closed(key)
            || WORDS.ends_like("adjective-ending", key)
        {
            self.text = lower;
            self.common(key);
        } else {
            self.add("modifier", 3);
        }
    }

    fn noun(&mut self, word: &str, cost: i32) {
        match WORDS.singular(word) {
            Some(singular) if singular != word => {
                self.add("noun.pl", cost);
                // "Windows" and "Olympics" can be singular.
                if word.starts_with(char::is_uppercase) {
                    self.add("noun.sg", cost + 6);
                }
            }
            invariant => {
                self.add("noun.sg", cost);
                let plural = invariant.is_some() || (WORDS.is("mass", word) && word.ends_with('s'));
                self.add("noun.pl", if plural { cost } else { cost + 6 });
            }
        }
    }

    fn verb(&mut self, form: &str, base: &str, cost: i32) {
        let forms = if form == "base" { vec!["base", "pl"] } else { vec![form] };
        for form in forms {
            self.add(&format!("verb.{form}"), cost);
            let alone = WORDS.is("intransitive", base) || WORDS.base(base, "base").is_none();
            self.add(&format!("intransitive.{form}"), cost + if alone { 0 } else { 2 });
            if !WORDS.is("intensional", base) {
                self.add(&format!("extensional.{form}"), cost);
            }
        }
    }

    fn common(&mut self, word: &str) {
        for list in CLOSED.iter().chain(&["time", "intersective", "name-link"]) {
            if WORDS.is(list, word) {
                self.add(list, 0);
            }
        }
        let verbs = WORDS.verb_forms(word);
        // "They cost" is taken for the present.
        verbs.iter().for_each(|verb| {
            self.verb(verb.form, verb.base, i32::from(verb.form == "past" && verb.base == word))
        });
        let (adjective, plural) =
            (is_adjective(word), WORDS.singular(word).is_some_and(|one| one != word));
        let light = ["person", "people"].contains(&word);
        if adjective {
            self.add("adjective", 0);
        }
        let noun = if word.ends_with("'s") || word.ends_with("s'") {
            return self.add("modifier", 0);
        } else if is_listed_noun(word) && !light {
            if verbs.is_empty() && !is_closed(word) && (plural || !word.ends_with('s')) {
                self.verb(if plural { "sg" } else { "base" }, word, 6);
            }
            0
        } else if is_closed(word) {
            return;
        } else if word.ends_with("ing") && word.len() > 5 {
            if word.contains('-') {
                self.add("adjective", 0);
            } else if verbs.is_empty() {
                self.verb("ing", word, 1);
            }
            2
        } else if adjective || verbs.iter().any(|verb| ["base", "sg"].contains(&verb.form)) {
            4
        } else if !verbs.is_empty() {
            return;
        } else if word.ends_with("ly") && word.len() > 4 && !word.contains('-') {
            return ["adverb", "before-verb", "degree"]
                .into_iter()
                .for_each(|class| self.add(class, 0));
        } else if word.ends_with("ed") && word.len() > 4 {
            return self.unknown_participle(word);
        } else {
            self.unknown(word, plural);
            0
        };
        self.noun(word, noun);
        self.add("modifier", noun + if plural { 2 } else { 0 });
    }

    fn unknown_participle(&mut self, word: &str) {
        if word.contains('-') {
            return self.add("adjective", 0);
        }
        self.verb("past", word, 1);
        self.verb("en", word, 1);
    }

    fn unknown(&mut self, word: &str, plural: bool) {
        let ordinal = word.starts_with(|c: char| c.is_ascii_digit())
            && ["st", "nd", "rd", "th"].iter().any(|ending| word.ends_with(ending));
        if ordinal || WORDS.ends_like("adjective-ending", word) {
            self.add("adjective", 0);
        } else if !plural {
            self.add("unknown", 0);
        }
        if word.chars().all(char::is_alphabetic) {
            self.verb(if plural { "sg" } else { "base" }, word, 4);
        }
    }
}
