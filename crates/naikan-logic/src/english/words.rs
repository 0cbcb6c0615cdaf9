//! The word lists of `words.txt`, and inflection.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

pub(super) static WORDS: LazyLock<Words> =
    LazyLock::new(|| Words::new(include_str!("../../datasets/english/words.txt")));

/// One way in which a word is a form of a listed verb.
pub(super) struct VerbForm {
    pub(super) base: &'static str,
    /// `base`, `sg`, `past`, `en` or `ing`.
    pub(super) form: &'static str,
    pub(super) also_noun: bool,
}

#[derive(Default)]
pub(super) struct Words {
    lists: HashMap<&'static str, Vec<&'static str>>,
    members: HashSet<(&'static str, &'static str)>,
    verb_forms: HashMap<String, Vec<VerbForm>>,
    pasts: HashMap<&'static str, &'static str>,
    singulars: HashMap<&'static str, &'static str>,
    plurals: HashMap<&'static str, &'static str>,
}

impl Words {
    fn new(text: &'static str) -> Self {
        let (mut words, mut list) = (Self::default(), "");
        for word in
            text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
        {
            if let Some(name) = word.strip_prefix('[') {
                list = name.trim_end_matches(']');
            } else {
                words.lists.entry(list).or_default().push(word);
                words.members.insert((list, word));
            }
        }
        words.plurals = words.pairs("plural").collect();
        words.singulars = words.plurals.iter().map(|(&one, &many)| (many, one)).collect();
        for list in ["irregular", "irregular-or-noun", "verb", "verb-or-noun"] {
            for entry in words.lists[list].clone() {
                words.add_verb(entry, list.ends_with("noun"));
            }
        }
        words
    }

    fn add_verb(&mut self, entry: &'static str, also_noun: bool) {
        let parts: Vec<_> = entry.split('/').collect();
        let base = parts[0];
        // Both spellings are read, as in "traveled" and "travelled".
        let doubled = format!("{base}{}", &base[base.len() - 1..]);
        let mut forms = vec![
            (base.to_owned(), "base"),
            (self.third_person(base), "sg"),
            (self.inflect(base, "ing-ending"), "ing"),
            (format!("{doubled}ing"), "ing"),
        ];
        if let [_, past, ..] = parts[..] {
            self.pasts.insert(base, past);
            forms.extend([(past.into(), "past"), (parts[parts.len() - 1].into(), "en")]);
        } else if !self.pasts.contains_key(base) {
            for past in [self.past(base), format!("{doubled}ed")] {
                forms.extend([(past.clone(), "past"), (past, "en")]);
            }
        }
        for (word, form) in forms {
            self.verb_forms.entry(word).or_default().push(VerbForm { base, form, also_noun });
        }
    }

    /// A list's `left=right` entries. One without `=` is both.
    pub(super) fn pairs(&self, list: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.lists[list].iter().map(|entry| entry.split_once('=').unwrap_or((entry, entry)))
    }

    pub(super) fn is(&self, list: &str, word: &str) -> bool {
        self.members.contains(&(list, word))
    }

    pub(super) fn ends_like(&self, list: &str, word: &str) -> bool {
        self.lists[list]
            .iter()
            .any(|ending| word.len() > ending.len() + 1 && word.ends_with(ending))
    }

    /// Whether it is a form of one of the list's verbs.
    pub(super) fn is_form_of(&self, list: &str, word: &str) -> bool {
        self.is(list, word) || self.verb_forms(word).iter().any(|verb| self.is(list, verb.base))
    }

    pub(super) fn is_irregular_noun(&self, word: &str) -> bool {
        self.plurals.contains_key(word) || self.singulars.contains_key(word)
    }

    pub(super) fn list(&self, name: &str) -> &[&'static str] {
        &self.lists[name]
    }

    pub(super) fn verb_forms(&self, word: &str) -> &[VerbForm] {
        self.verb_forms.get(word).map_or(&[], Vec::as_slice)
    }

    /// The listed verb of which `word` is this form.
    pub(super) fn base(&self, word: &str, form: &str) -> Option<&'static str> {
        self.verb_forms(word).iter().find(|verb| verb.form == form).map(|verb| verb.base)
    }

    fn inflect(&self, word: &str, endings: &str) -> String {
        let inflected = |(old, new)| Some(format!("{}{new}", word.strip_suffix::<&str>(old)?));
        self.pairs(endings).find_map(inflected).unwrap_or_else(|| word.into())
    }

    pub(super) fn third_person(&self, base: &str) -> String {
        let irregular = self.pairs("third-person").find(|pair| pair.0 == base);
        irregular.map_or_else(|| self.inflect(base, "s-ending"), |pair| pair.1.into())
    }

    pub(super) fn past(&self, base: &str) -> String {
        let vowel = |c: &char| "aeiou".contains(*c);
        let letters: Vec<_> = base.chars().collect();
        match (self.pasts.get(base), &letters[..]) {
            (Some(past), _) => (*past).into(),
            // One short syllable doubles its consonant: "stop", "stopped".
            (None, [start @ .., middle, last])
                if !start.iter().any(vowel) && vowel(middle) && !"aeiouwxy".contains(*last) =>
            {
                format!("{base}{last}ed")
            }
            _ => self.inflect(base, "past-ending"),
        }
    }

    pub(super) fn plural(&self, noun: &str) -> String {
        let (start, last) = last_part(noun);
        match (self.plurals.get(last), last.strip_suffix("man")) {
            (Some(plural), _) => format!("{start}{plural}"),
            (None, Some(stem)) if !self.is("nationality", &last.to_lowercase()) => {
                format!("{start}{stem}men")
            }
            _ => self.inflect(noun, "s-ending"),
        }
    }

    /// The singular of what looks like a plural.
    pub(super) fn singular(&self, noun: &str) -> Option<String> {
        let (start, last) = last_part(noun);
        if let Some(singular) = self.singulars.get(last) {
            return Some(format!("{start}{singular}"));
        }
        if let Some(stem) =
            noun.strip_suffix("men").filter(|stem| stem.ends_with(['s', 'e', 'r', 't', 'l', 'o']))
        {
            return Some(format!("{stem}man"));
        }
        let singular = self.plurals.contains_key(last)
            || self.is("mass", last)
            || (self.lists["singular-ending"].iter().any(|ending| last.ends_with(ending))
                && !["person", "noun"].iter().any(|list| self.is(list, &last[..last.len() - 1])));
        if singular || noun.len() < 3 {
            return None;
        }
        self.pairs("s-ending")
            .find_map(|(one, many)| Some(format!("{}{one}", noun.strip_suffix(many)?)))
    }

    /// Whether a singular noun denotes people, if that is known.
    pub(super) fn is_person(&self, noun: &str) -> Option<bool> {
        let noun = noun.to_lowercase();
        let last = last_part(&noun).1;
        if self.is("person", last) {
            Some(true)
        } else if ["noun", "mass", "verb-or-noun"].iter().any(|list| self.is(list, last)) {
            Some(false)
        } else {
            (self.ends_like("person-ending", last) || self.is("nationality", last)).then_some(true)
        }
    }
}

/// A hyphenated word inflects its last part.
fn last_part(word: &str) -> (&str, &str) {
    word.split_at(word.rfind('-').map_or(0, |at| at + 1))
}

/// "a" or "an", by the sound that the spelling suggests.
pub(super) fn article(phrase: &str) -> &'static str {
    let word = phrase.trim_start_matches('"').split([' ', '-']).next().unwrap_or_default();
    let lower = word.to_lowercase();
    let starts = |list: &[&str]| list.iter().any(|start| lower.starts_with(start));
    let spelt_out =
        word.chars().take(2).all(|c| !c.is_lowercase()) && word.starts_with(char::is_alphabetic);
    let vowel = if spelt_out {
        word.starts_with(['A', 'E', 'F', 'H', 'I', 'L', 'M', 'N', 'O', 'R', 'S', 'X'])
    } else if starts(&["hour", "honest", "hono", "heir", "8", "unin", "unim", "unid"]) {
        true
    } else {
        starts(&["a", "e", "i", "o", "u"])
            && !starts(&["eu", "uni", "use", "usu", "uti", "ura", "uk", "once"])
            && lower != "one"
    };
    if vowel { "an" } else { "a" }
}

pub(super) fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}
