//! Words and turns of phrase whose logic the grammar lacks. Left to the grammar they could become part
//! of a predicate's name, so they stop a sentence before it is parsed.

use super::Declined;
use super::tokens::Token;
use crate::english::words::WORDS;

pub(super) fn check(tokens: &[Token]) -> Result<(), Declined> {
    // A name may hold any word.
    let is_common = |at: usize| !tokens[at].is_proper(at == 0);
    let word = |at: usize| if is_common(at) { tokens[at].key.as_str() } else { "" };
    let words = Vec::from_iter((0..tokens.len()).map(word));
    for at in 0..words.len() {
        if let Some(length) = outside_from(&words[at..]) {
            // The end of "nothing" has no text of its own.
            let start = if tokens[at].text.is_empty() { at - 1 } else { at };
            let said = Token::joined(&tokens[start..at + length]);
            return Err(Declined::Outside(format!("the grammar has no meaning for \"{said}\"")));
        }
        check_unmarked(&tokens[at])?;
        if WORDS.is("subordinator", words[at]) {
            check_condition(&words[..at], words[at])?;
        }
        if words[at].starts_with("provid") {
            check_proviso(&words[..at], &words[at..])?;
        }
        if words[at] == "that" {
            check_report(&words[..at], &words[at..])?;
        }
    }
    Ok(())
}

/// The length of the word or phrase at the start, if it is outside the grammar.
fn outside_from(words: &[&str]) -> Option<usize> {
    if WORDS.is("outside", words[0]) {
        return Some(1);
    }
    let mut phrases = WORDS.list("outside-phrase").iter().map(|phrase| phrase.split('_'));
    let is_at_start = |phrase: &std::str::Split<'_, char>| {
        phrase.clone().eq(words.iter().copied().take(phrase.clone().count()))
    };
    phrases.find(is_at_start).map(Iterator::count)
}

/// "NOT" would pass for a name, and "(not)" for a modifier.
fn check_unmarked(token: &Token) -> Result<(), Declined> {
    let word = token.key.trim_matches(['(', ')']);
    let is_marked = word != token.key || (word.len() > 1 && token.text == word.to_uppercase());
    let lists = [
        "quantifier",
        "determiner",
        "coordinator",
        "subordinator",
        "reaching",
        "frequency",
        "modal",
    ];
    if is_marked && lists.iter().any(|list| WORDS.is(list, word)) {
        let why = format!("\"{}\" is read only in lower case and without brackets", token.text);
        return Err(Declined::Outside(why));
    }
    Ok(())
}

/// `before` has the words that lead up to an "if", a "when" or their like.
fn check_condition(before: &[&str], subordinator: &str) -> Result<(), Declined> {
    let others = match before {
        // The grammar knows "only if", and a subject that begins with "only".
        [others @ .., "only"] if subordinator == "if" => others,
        all => all,
    };
    let focus = others.iter().enumerate().skip(1).find(|(at, word)| {
        let is_next_to_it = at + 1 == before.len();
        WORDS.is("focus", word) && (is_next_to_it || ["only", "even"].contains(word))
    });
    // In "is even if", the word is an adjective.
    let is_adjective = |at: usize| before[at] == "even" && ["is", "are"].contains(&before[at - 1]);
    if let Some((_, word)) = focus.filter(|(at, _)| !is_adjective(*at)) {
        let why = format!("the grammar has no meaning for \"{word}\" before \"{subordinator}\"");
        return Err(Declined::Outside(why));
    }
    match before.last() {
        Some(verb) if subordinator != "unless" && WORDS.is_form_of("asking", verb) => {
            let why = format!("\"{verb} {subordinator}\" may begin a question or a condition");
            Err(Declined::Ambiguous(why))
        }
        _ => Ok(()),
    }
}

/// "Provided" and "providing" are conjunctions, unless a neighbour shows them to be verbs.
fn check_proviso(before: &[&str], from_word: &[&str]) -> Result<(), Declined> {
    let [word @ ("provided" | "providing"), next, ..] = from_word else { return Ok(()) };
    let follows_an_auxiliary = before.last().is_some_and(|word| WORDS.is("auxiliary", word));
    if follows_an_auxiliary || WORDS.is("preposition", next) {
        return Ok(());
    }
    Err(Declined::Outside(format!("the grammar has no meaning for \"{word}\" as a conjunction")))
}

/// In "Ann says that Bo sings and Cy dances", what Ann says may end at the "and" or go on.
fn check_report(before: &[&str], from_that: &[&str]) -> Result<(), Declined> {
    // One word may come between, as in "tells Bo that".
    let verb = before.iter().rev().take(2).find(|word| WORDS.is_form_of("reporting", word));
    let is_connective =
        |word: &&&str| WORDS.is("subordinator", word) || WORDS.is("coordinator", word);
    match (verb, from_that.iter().find(is_connective)) {
        (Some(verb), Some(connective)) => Err(Declined::Ambiguous(format!(
            "\"{connective}\" may be inside what follows \"{verb}\" or outside it"
        ))),
        _ => Ok(()),
    }
}
