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

/// The cost of taking a word that is in no list for a verb.
pub(super) const GUESSED_VERB: i32 = 4;

pub(super) struct Class {
    pub(super) name: String,
    /// The word as this class spells it.
    pub(super) text: String,
    pub(super) cost: i32,
}

struct Classes<'a> {
    found: Vec<Class>,
    text: &'a str,
    /// The keys of the tokens on either side, or nothing at an end of the sentence.
    previous: &'a str,
    next: &'a str,
    follows_a_name: bool,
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

    /// Whether neither a list nor its ending tells if it is a noun or a verb.
    pub(super) fn is_unlisted(&self) -> bool {
        let has_telling_ending =
            ["ed", "ing", "ly"].iter().any(|ending| self.key.ends_with(ending))
                || ["adjective-ending", "noun-ending"]
                    .iter()
                    .any(|list| WORDS.ends_like(list, self.key.trim_end_matches('s')));
        !is_closed(&self.key) && !is_listed(&self.key) && !has_telling_ending
    }
}

/// Those of the token at this place.
pub(super) fn classes(tokens: &[Token], at: usize) -> Vec<Class> {
    let token = &tokens[at];
    let first = at == 0;
    let lower = token.lower();
    let previous = tokens[..at].last().map_or("", |token| &token.key);
    let next = tokens.get(at + 1).map_or("", |token| &token.key);
    let follows_a_name = at > 0 && tokens[at - 1].is_proper(at == 1);
    let mut classes =
        Classes { found: Vec::new(), text: &token.text, previous, next, follows_a_name };
    let key = token.key.as_str();
    let numeral = |c: char| c.is_ascii_digit() || ",.%$-–".contains(c);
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
    GRAMMAR.has_word(word) || CLOSED.iter().chain(&["frequency"]).any(|list| WORDS.is(list, word))
}

fn is_listed(word: &str) -> bool {
    is_listed_noun(word) || is_adjective(word) || !WORDS.verb_forms(word).is_empty()
}

/// Whether it is an adjective with -ly, as "sadly" and "luckily" are, and "Kelly" is not.
fn is_derived_adverb(word: &str) -> bool {
    let Some(stem) = word.strip_suffix("ly").filter(|_| !is_listed(word)) else { return false };
    let with_y = stem.strip_suffix('i').map(|start| format!("{start}y"));
    let stems = [stem.into(), format!("{stem}le"), with_y.unwrap_or_default()];
    let is_participle = stem.len() > 5 && (stem.ends_with("ed") || stem.ends_with("ing"));
    is_participle
        || stem.ends_with("ate")
        || stems.iter().any(|stem: &String| {
            is_adjective(stem) || (stem.len() > 4 && WORDS.ends_like("adjective-ending", stem))
        })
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
    verb || WORDS.is_irregular_noun(word)
        || listed(word)
        || WORDS.singular(word).is_some_and(|singular| listed(&singular))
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
        let known = is_listed(key);
        if WORDS.is("name", key) {
            return self.add("proper", 0);
        }
        if WORDS.is("nationality", singular.as_deref().unwrap_or(key)) || key.ends_with("'s") {
            return self.proper(key);
        }
        if is_derived_adverb(key) {
            self.text = lower;
            if WORDS.is("intensifier", key) {
                self.add("degree", 0);
            }
            return;
        }
        match (known, &singular) {
            _ if WORDS.is("modal", key) || key == "will" => self.add("proper", 0),
            _ if is_closed(key) => {}
            _ if WORDS.is("mass", key) || WORDS.is("time", key) => self.add("proper", 4),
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
            // Before "things" or another adjective it is no name.
            if [",", "things", "people"].contains(&self.next) {
                self.text = lower;
                self.add("unknown", 0);
            }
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
                let is_acronym = word.len() > 1 && !word.contains(char::is_lowercase);
                if plural {
                    self.add("noun.pl", cost);
                } else if is_acronym || !(word.starts_with(char::is_uppercase) || is_listed(word)) {
                    // It may be an irregular plural.
                    self.add("noun.pl", cost + 6);
                }
            }
        }
    }

    fn verb(&mut self, form: &str, base: &str, cost: i32) {
        if form == "en" {
            self.participle(base, cost);
        }
        // "Sold in Kobe" is more likely a passive than a past tense that lacks its object.
        let lacks_its_object =
            WORDS.is("preposition", self.next) && !WORDS.is("intransitive", base);
        let cost = cost + if form == "past" && lacks_its_object { 4 } else { 0 };
        let forms = if form == "base" { vec!["base", "pl"] } else { vec![form] };
        for form in forms {
            self.add(&format!("verb.{form}"), cost);
            let alone = WORDS.is("intransitive", base) || WORDS.base(base, "base").is_none();
            // In "designs, builds and tests engines", the first verb has the last one's object.
            let may_share = self.next == "," || WORDS.is("coordinator", self.next);
            if (alone || !may_share) && !WORDS.is("pro-verb", base) {
                self.add(&format!("intransitive.{form}"), cost + if alone { 0 } else { 2 });
            }
            if !WORDS.is("intensional", base) {
                self.add(&format!("extensional.{form}"), cost);
            }
        }
    }

    fn participle(&mut self, base: &str, cost: i32) {
        let is_naming = WORDS.is("naming", base);
        if is_naming || WORDS.is("two-objects", base) {
            self.add("two-objects.en", cost);
        }
        if !(is_naming && WORDS.is("auxiliary", self.previous)) {
            self.add("attributive", cost);
        }
    }

    fn common(&mut self, word: &str) {
        for list in CLOSED.iter().chain(&["time", "intersective", "name-link"]) {
            if WORDS.is(list, word) {
                self.add(list, 0);
            }
        }
        if WORDS.is("preposition", word) && !WORDS.is("opaque-preposition", word) {
            self.add("extensional-preposition", 0);
        }
        if WORDS.is("frequency", word) {
            self.add("before-verb", 0);
            self.add("adverb", 0);
        }
        let verbs = WORDS.verb_forms(word);
        // "They cost" is taken for the present.
        verbs.iter().for_each(|verb| {
            self.verb(verb.form, verb.base, i32::from(verb.form == "past" && verb.base == word))
        });
        let (adjective, plural) =
            (is_adjective(word), WORDS.singular(word).is_some_and(|one| one != word));
        let is_present = verbs.iter().any(|verb| ["base", "sg"].contains(&verb.form));
        let light = ["person", "people"].contains(&word);
        if adjective {
            self.add("adjective", 0);
        }
        let noun = if word.ends_with("'s") || word.ends_with("s'") {
            return self.add("modifier", 0);
        } else if is_listed_noun(word) && !light {
            // "Bern run" is less likely a compound than a name and a verb.
            if is_present && self.follows_a_name { 2 } else { 0 }
        } else if is_closed(word) {
            return;
        } else if word.ends_with("ing") && word.len() > 5 {
            if word.contains('-') {
                self.add("adjective", 0);
            } else if verbs.is_empty() {
                self.verb("ing", word, 1);
            }
            2
        } else if (adjective || is_present) && !self.may_begin_a_verb_phrase() {
            4
        } else if adjective || !verbs.is_empty() {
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
        if !plural || WORDS.is("plural-modifier", word) {
            self.add("modifier", noun);
        }
    }

    /// Whether a verb phrase could begin here, so that a word which is seldom a noun is not taken for one.
    fn may_begin_a_verb_phrase(&self) -> bool {
        let is_adverb = self.previous.ends_with("ly") || WORDS.is("before-verb", self.previous);
        is_adverb || self.previous == "," || WORDS.is("coordinator", self.previous)
    }

    fn unknown_participle(&mut self, word: &str) {
        if word.contains('-') || (word.starts_with("un") && !word.starts_with("under")) {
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
            self.verb(if plural { "sg" } else { "base" }, word, GUESSED_VERB);
        }
    }
}
