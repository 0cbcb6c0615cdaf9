//! English for the symbols of a formula that came without any, such as FOLIO's `WorkAtPool`.

use std::collections::BTreeMap;

use super::gloss::{Gloss, Glossary, Named, Noun, Piece, Verb, constant_name};
use super::words::{WORDS, capitalised};
use crate::{Formula, Term};

/// The formula under the names that the parser would give its symbols, so that the two can be
/// compared. A symbol keeps its name, and gets no gloss, if it would clash with another.
pub(crate) fn glossed(formula: &Formula) -> (Formula, Glossary) {
    let mut glossary = Glossary::default();
    let (mut predicates, mut constants) = (BTreeMap::new(), BTreeMap::new());
    let (old_predicates, old_functions) = (formula.predicates(), formula.functions());
    for &(old, arity) in &old_predicates {
        let Some(gloss) = guess(&split(old), arity) else { continue };
        let new = gloss.name();
        let taken = old_predicates.iter().any(|&other| other.0 == new && other != (old, arity));
        if !taken && !glossary.predicates.contains_key(&new) {
            predicates.insert((old, arity), new.clone());
            glossary.predicates.insert(new, gloss);
        }
    }
    for &(old, _) in old_functions.iter().filter(|symbol| symbol.1 == 0) {
        let text = split(old).iter().map(|word| capitalised(word)).collect::<Vec<_>>().join(" ");
        let new = constant_name(&text);
        let taken = new != old && old_functions.contains(&(new.as_str(), 0));
        if !taken && !new.is_empty() && !glossary.constants.contains_key(&new) {
            constants.insert(old, new.clone());
            glossary.constants.insert(new, Named { text, plural: false, pronoun: None });
        }
    }
    (renamed(formula, &predicates, &constants), glossary)
}

fn renamed(
    formula: &Formula,
    predicates: &BTreeMap<(&str, usize), String>,
    constants: &BTreeMap<&str, String>,
) -> Formula {
    fn term(old: &Term, constants: &BTreeMap<&str, String>) -> Term {
        match old {
            Term::Var(_) => old.clone(),
            Term::Apply(name, terms) => Term::Apply(
                constants.get(name.as_str()).filter(|_| terms.is_empty()).unwrap_or(name).clone(),
                terms.iter().map(|inner| term(inner, constants)).collect(),
            ),
        }
    }
    match formula {
        Formula::Atom(name, terms) => Formula::Atom(
            predicates.get(&(name.as_str(), terms.len())).unwrap_or(name).clone(),
            terms.iter().map(|old| term(old, constants)).collect(),
        ),
        Formula::Equal(a, b) => Formula::Equal(term(a, constants), term(b, constants)),
        _ => formula.map_parts(|part| renamed(part, predicates, constants)),
    }
}

/// `NBAPlayer` and `nba_player` as words, in lower case unless all in capitals.
pub(crate) fn split(name: &str) -> Vec<String> {
    let letters: Vec<_> = name.chars().collect();
    let mut spaced = String::new();
    for (at, &c) in letters.iter().enumerate() {
        let after_lower = at > 0 && letters[at - 1].is_lowercase();
        let before_lower = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if (c.is_uppercase() && before_lower) || (!c.is_lowercase() && after_lower) {
            spaced.push(' ');
        }
        spaced.push(if c == '_' { ' ' } else { c });
    }
    let acronym = |word: &str| word.len() > 1 && !word.contains(char::is_lowercase);
    spaced
        .split_whitespace()
        .map(|word| if acronym(word) { word.into() } else { word.to_lowercase() })
        .collect()
}

fn guess(words: &[String], arity: usize) -> Option<Gloss> {
    let words = if words.len() > 1 && words[0] == "is" { &words[1..] } else { words };
    let (first, others) = words.split_first().filter(|_| (1..=2).contains(&arity))?;
    let pieces = |words: &[String]| words.iter().cloned().map(Piece::Word).collect::<Vec<_>>();
    let links = |word: &String| word == "of" || word == "for" || WORDS.is("preposition", word);
    let noun_end = words.iter().position(links).unwrap_or(words.len());
    let head = &words[noun_end.saturating_sub(1)];
    let listed_noun = WORDS.is_person(head).is_some();
    let adjective = |word| ["adjective", "intersective"].iter().any(|list| WORDS.is(list, word));
    let be = Verb::Be { past: false };
    let base = WORDS.base(first, "base").or(WORDS.base(first, "sg"));
    let mut gloss = match base {
        _ if WORDS.is("modal", first) || first == "will" => {
            Gloss::new(Verb::Modal(first.clone()), pieces(others))
        }
        Some(base) if !(adjective(first) || (listed_noun && head == first)) => {
            Gloss::new(Verb::Present { base: base.into() }, pieces(others))
        }
        _ if noun_end == 0
            || (!listed_noun && (adjective(head) || WORDS.ends_like("adjective-ending", head))) =>
        {
            Gloss::new(be, pieces(words))
        }
        _ if head.ends_with("ed") || WORDS.base(head, "en").is_some() => {
            Gloss::new(be, pieces(words))
        }
        _ => {
            let noun = Noun::new(&words[..noun_end - 1], head, WORDS.singular(head).is_some());
            let mut rest = [vec![Piece::Noun(noun)], pieces(&words[noun_end..])].concat();
            if arity == 2 && noun_end == words.len() {
                rest.push(Piece::Word("of".into()));
            }
            Gloss::new(be, rest)
        }
    };
    gloss.rest.extend((1..arity).map(|_| Piece::Slot));
    Some(gloss)
}
