use super::Declined;
use crate::english::words::WORDS;
use crate::spelling::normalised;

/// The longest sentence that is parsed. A chart's cost grows with the cube of the length.
pub const MAX_WORDS: usize = 60;
const MAX_BYTES: usize = 2_000;

pub(super) struct Token {
    /// As written. It is empty for the second half of "someone".
    pub(super) text: String,
    /// In lower case, for looking up.
    pub(super) key: String,
}

impl Token {
    fn new(text: &str) -> Self {
        Self { text: text.into(), key: text.to_lowercase() }
    }

    /// As they were written.
    pub(super) fn joined(tokens: &[Token]) -> String {
        let words = tokens.iter().map(|token| token.text.as_str()).filter(|text| !text.is_empty());
        Vec::from_iter(words).join(" ").replace(" ,", ",")
    }
}

pub(super) fn tokens(sentence: &str) -> Result<Vec<Token>, Declined> {
    let outside = |why: String| Err(Declined::Outside(why));
    if sentence.len() > MAX_BYTES || sentence.split_whitespace().count() > MAX_WORDS {
        return outside(format!("it has more than {MAX_WORDS} words or {MAX_BYTES} bytes"));
    }
    let mut text = normalised(sentence.trim()).replace(['“', '”'], "\"");
    if text.ends_with(".\"") {
        text.replace_range(text.len() - 2.., "\"");
    } else if text.ends_with('.') && !text.rsplit(' ').next().is_some_and(is_initials) {
        text.pop();
    }
    let (mut tokens, mut rest) = (Vec::<Token>::new(), text.trim_end());
    while !rest.is_empty() {
        // A title in quotes is one word.
        let end = match rest.strip_prefix('"').map(|title| title.find('"')) {
            Some(Some(length)) => length + 2,
            Some(None) => return outside("a quote is never closed".into()),
            None => word_length(rest),
        };
        let word = &rest[..end];
        rest = rest[end..].trim_start();
        if !word.starts_with('"') {
            let strange = |c: &char| !c.is_alphanumeric() && !",.-–'/&+#%$".contains(*c);
            // "(pattern)" stays with the words around it.
            let inner = word
                .strip_prefix('(')
                .and_then(|word| word.strip_suffix(')'))
                .filter(|_| !rest.is_empty());
            if let Some(c) = inner.unwrap_or(word).chars().find(strange) {
                return outside(format!("it has the character {c:?}"));
            }
            if word.ends_with('.') && !is_abbreviation(word) {
                return outside("it is more than one sentence".into());
            }
            if word != "," && !word.contains(char::is_alphanumeric) && word != "&" {
                return outside(format!("it has the sign \"{word}\""));
            }
        }
        push(&mut tokens, Token::new(word));
    }
    if tokens.len() > 2 * MAX_WORDS {
        return outside(format!("it has more than {MAX_WORDS} words"));
    }
    if tokens.is_empty() { outside("it has no words".into()) } else { Ok(tokens) }
}

/// A comma is a word of its own, except inside a number.
fn word_length(text: &str) -> usize {
    let digit_at = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let ends = |&(at, c): &(usize, char)| {
        c.is_whitespace() || (c == ',' && !(at > 0 && digit_at(at - 1) && digit_at(at + 1)))
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at.max(1))
}

/// "U.S."
fn is_initials(word: &str) -> bool {
    word.matches('.').count() > 1 && word.split('.').all(|part| part.chars().count() < 2)
}

fn is_abbreviation(word: &str) -> bool {
    let initial = word.chars().count() == 2 && word.starts_with(char::is_uppercase);
    initial || is_initials(word) || WORDS.is("abbreviation", &word.to_lowercase())
}

fn push(tokens: &mut Vec<Token>, mut token: Token) {
    let common = tokens.is_empty() || token.text == token.key;
    let parts =
        |list| WORDS.pairs(list).find(|pair| common && pair.0 == token.key)?.1.split_once('+');
    if let Some((first, second)) = parts("contraction") {
        tokens.extend([Token::new(first), Token::new(second)]);
    } else if let Some((first, second)) = parts("split") {
        tokens.push(Token { text: token.key, key: first.into() });
        tokens.push(Token { text: String::new(), key: second.into() });
    } else {
        if token.text == "one" && tokens.last().is_some_and(|last| last.key == "no") {
            token.key = "-one".into();
        }
        tokens.push(token);
    }
}
