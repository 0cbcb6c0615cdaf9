//! The cursor that the parsers share: tokens, positions in errors, and the limits.

use crate::formula::too_deep;
use crate::{Error, MAX_DEPTH, Result};

/// The longest text that is read as one formula or one TPTP problem.
pub const MAX_FORMULA_BYTES: usize = 1 << 18;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// In its usual spelling.
    Symbol(&'static str),
    Word(&'a str),
    Quoted(String),
    End,
}

/// What a notation's tokens look like.
pub(super) struct Lexicon {
    /// Spellings, the longer of two first, each with its usual spelling.
    pub(super) symbols: &'static [(&'static str, &'static str)],
    pub(super) in_word: fn(char) -> bool,
    pub(super) quote: Option<char>,
    /// Each comment's opening and closing.
    pub(super) comments: &'static [(&'static str, &'static str)],
}

pub(super) struct Cursor<'a> {
    text: &'a str,
    /// With byte offsets. The last is `End`.
    tokens: Vec<(Token<'a>, usize)>,
    at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, lexicon: &Lexicon) -> Result<Self> {
        if text.len() > MAX_FORMULA_BYTES {
            return Err(Error::Limit { what: "the length in bytes", limit: MAX_FORMULA_BYTES });
        }
        let symbol = |rest: &str| lexicon.symbols.iter().find(|pair| rest.starts_with(pair.0));
        let mut tokens = Vec::new();
        let mut rest = text.trim_start();
        while let Some(first) = rest.chars().next() {
            let offset = text.len() - rest.len();
            let comment = lexicon.comments.iter().find(|pair| rest.starts_with(pair.0));
            let length = if let Some((open, close)) = comment {
                match rest[open.len()..].find(close) {
                    Some(end) => open.len() + end + close.len(),
                    None if *close == "\n" => rest.len(),
                    None => return Err(syntax(text, offset, "this comment is never closed")),
                }
            } else if let Some((spelling, usual)) = symbol(rest) {
                tokens.push((Token::Symbol(usual), offset));
                spelling.len()
            } else if Some(first) == lexicon.quote {
                let (name, length) = quoted(rest, first)
                    .ok_or_else(|| syntax(text, offset, "this quote is never closed"))?;
                tokens.push((Token::Quoted(name), offset));
                length
            } else if (lexicon.in_word)(first) {
                let ends = |&(at, c): &(usize, char)| {
                    !(lexicon.in_word)(c)
                        || (c.is_ascii_punctuation() && symbol(&rest[at..]).is_some())
                };
                let length = rest.char_indices().find(ends).map_or(rest.len(), |end| end.0);
                tokens.push((Token::Word(&rest[..length]), offset));
                length
            } else {
                return Err(syntax(text, offset, &format!("{first:?} has no meaning here")));
            };
            rest = rest[length..].trim_start();
        }
        tokens.push((Token::End, text.len()));
        Ok(Self { text, tokens, at: 0, depth: 0 })
    }

    pub(super) fn peek(&self) -> &Token<'a> {
        &self.tokens[self.at].0
    }

    /// The tokens from the next one on.
    pub(super) fn ahead(&self) -> impl Iterator<Item = &Token<'a>> {
        self.tokens[self.at..].iter().map(|pair| &pair.0)
    }

    pub(super) fn advance(&mut self) {
        self.at = (self.at + 1).min(self.tokens.len() - 1);
    }

    pub(super) fn eat(&mut self, symbol: &'static str) -> bool {
        let found = *self.peek() == Token::Symbol(symbol);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("\"{symbol}\""))) }
    }

    pub(super) fn word(&mut self, what: &str) -> Result<&'a str> {
        let Token::Word(word) = *self.peek() else { return Err(self.expected(what)) };
        self.advance();
        Ok(word)
    }

    pub(super) fn finish(&self) -> Result<()> {
        match self.peek() {
            Token::End => Ok(()),
            Token::Symbol(")") => Err(self.error("this \")\" closes nothing")),
            _ => Err(self.expected("a connective or the end")),
        }
    }

    /// Counts a level of recursion, until [`Cursor::leave`].
    pub(super) fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        // A printed formula can spend a bracket and a connective on each of its levels.
        if self.depth > 2 * MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
    }

    pub(super) fn leave(&mut self, levels: usize) {
        self.depth -= levels;
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            Token::Symbol(text) | Token::Word(text) => format!("\"{text}\""),
            Token::Quoted(text) => format!("\"{text}\""),
            Token::End => "the end".into(),
        };
        self.error(&format!("expected {what} but found {found}"))
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        syntax(self.text, self.tokens[self.at].1, problem)
    }
}

/// The name between quotes, in which a backslash protects the next character, and its length.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let (mut name, mut chars) = (String::new(), text.char_indices().skip(1));
    loop {
        match chars.next()? {
            (at, c) if c == quote => return Some((name, at + c.len_utf8())),
            (_, '\\') => name.push(chars.next()?.1),
            (_, c) => name.push(c),
        }
    }
}

fn syntax(text: &str, offset: usize, problem: &str) -> Error {
    const CONTEXT: usize = 24;
    let (before, after) = text.split_at(offset);
    let line: Vec<char> = before.rsplit('\n').next().unwrap_or_default().chars().collect();
    let left: String = line[line.len().saturating_sub(CONTEXT)..].iter().collect();
    let right: String = after.chars().take_while(|&c| c != '\n').take(CONTEXT).collect();
    Error::Syntax {
        line: before.matches('\n').count() + 1,
        column: line.len() + 1,
        problem: problem.into(),
        excerpt: format!("{left}▸{right}"),
    }
}
