//! Keeping a value as text, even where it spells a special token.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use tokenizers::AddedToken;

use super::tokenizer_error;
use crate::{Error, Result, Text};

/// Stands for a special token before a stretch that is encoded alone, and breaks up one in a
/// message while a chat template runs. Unicode reserves it for such uses.
const SHIELD: char = '\u{fdd2}';

/// Encoding takes a few hundred bytes of memory for each byte of text.
const MOST_BYTES: usize = 16 << 20;

/// A token and where it is from.
#[derive(Clone)]
pub(super) struct Piece {
    pub(super) id: u32,
    /// `None` for a token that the tokenizer puts around the text.
    bytes: Option<Range<usize>>,
}

impl Piece {
    /// Less the white space that a special token may swallow on either side.
    fn trimmed(&self, text: &Text) -> Self {
        let trim = |bytes: Range<usize>| {
            let spelt = &text.string[bytes.clone()];
            let start = bytes.end - spelt.trim_start().len();
            start..start + spelt.trim().len()
        };
        Self { id: self.id, bytes: self.bytes.clone().map(trim) }
    }

    pub(super) fn overlaps(&self, other: &Range<usize>) -> bool {
        self.bytes.as_ref().is_some_and(|own| own.start.max(other.start) < own.end.min(other.end))
    }
}

#[derive(Debug)]
pub(super) struct Encoder {
    pub(super) inner: tokenizers::Tokenizer,
    special_ids: HashSet<u32>,
    /// A copy that knows no special token. Few runs ever need it.
    text_only: OnceLock<tokenizers::Tokenizer>,
}

impl Encoder {
    pub(super) fn new(inner: tokenizers::Tokenizer) -> Self {
        let added = inner.get_added_tokens_decoder();
        let special_ids =
            added.iter().filter(|(_, token)| token.special).map(|(&id, _)| id).collect();
        Self { inner, special_ids, text_only: OnceLock::new() }
    }

    /// The tokens of `text`.
    pub(super) fn pieces(&self, text: &Text) -> Result<Vec<Piece>> {
        let mut found = pieces(&self.inner, text.as_str(), !text.has_special_tokens)?;
        if found.iter().any(|piece| self.is_unintended(piece, text)) {
            found = self.without_unintended(found, text)?;
        }
        for piece in found.iter_mut().filter(|piece| self.special_ids.contains(&piece.id)) {
            *piece = piece.trimmed(text);
        }
        Ok(found)
    }

    /// A stretch between two intended special tokens is encoded again if an unintended one is in it.
    fn without_unintended(&self, first_try: Vec<Piece>, text: &Text) -> Result<Vec<Piece>> {
        let mend = |stretch: Vec<Piece>, bytes: Range<usize>| {
            if stretch.iter().any(|piece| self.is_unintended(piece, text)) {
                self.as_text(text.as_str(), bytes)
            } else {
                Ok(stretch)
            }
        };
        let mut result = Vec::new();
        let mut stretch = Vec::new();
        let mut start = 0;
        for piece in first_try {
            let is_intended =
                self.special_ids.contains(&piece.id) && !self.is_unintended(&piece, text);
            let boundary = match &piece.bytes {
                Some(bytes) if is_intended => bytes.clone(),
                Some(_) => {
                    stretch.push(piece);
                    continue;
                }
                // The tokenizer's frame, before the text or after it.
                None if stretch.is_empty() => start..start,
                None => text.string.len()..text.string.len(),
            };
            result.extend(mend(std::mem::take(&mut stretch), start..boundary.start)?);
            result.push(piece);
            start = boundary.end;
        }
        result.extend(mend(stretch, start..text.string.len())?);
        Ok(result)
    }

    fn is_unintended(&self, piece: &Piece, text: &Text) -> bool {
        self.special_ids.contains(&piece.id)
            && text.literals.iter().any(|literal| piece.trimmed(text).overlaps(literal))
    }

    /// The tokens of a stretch of `text`, with no special ones among them.
    fn as_text(&self, text: &str, stretch: Range<usize>) -> Result<Vec<Piece>> {
        refuse_shield(text)?;
        if self.text_only.get().is_none() {
            let mut copy = self.inner.clone();
            copy.set_encode_special_tokens(true);
            let shield = AddedToken::from(SHIELD, false).normalized(false);
            copy.add_tokens([shield]).map_err(tokenizer_error)?;
            self.text_only.get_or_init(|| copy);
        }
        let tokenizer = self.text_only.get().unwrap_or(&self.inner);
        if stretch.start == 0 {
            return pieces(tokenizer, &text[stretch], false);
        }
        // Some tokenizers put a space marker at the start of a text, and none after a special token.
        let shielded = format!("{SHIELD}{}", &text[stretch.clone()]);
        let mut found = pieces(tokenizer, &shielded, false)?.split_off(1);
        let in_text = |offset: usize| stretch.start + offset - SHIELD.len_utf8();
        for bytes in found.iter_mut().flat_map(|piece| &mut piece.bytes) {
            *bytes = in_text(bytes.start)..in_text(bytes.end);
        }
        Ok(found)
    }

    /// Breaks up each unintended special token in a message, so that [`unshield`] can find it in
    /// whatever a chat template makes of the message. Returns whether there was any.
    pub(super) fn shield(&self, message: &mut Text) -> Result<bool> {
        if message.literals.is_empty() {
            return Ok(false);
        }
        let mut unintended = pieces(&self.inner, message.as_str(), false)?;
        unintended.retain(|piece| self.is_unintended(piece, message));
        if unintended.is_empty() {
            return Ok(false);
        }
        refuse_shield(message.as_str())?;
        for bytes in unintended.into_iter().rev().flat_map(|piece| piece.bytes) {
            let spelt = message.string[bytes.clone()].trim_start();
            let first_length = spelt.chars().next().map_or(0, char::len_utf8);
            let after_first = bytes.end - spelt.len() + first_length;
            message.replace(after_first..after_first, &SHIELD.to_string());
        }
        Ok(true)
    }
}

/// Takes the shields out, and makes the character before each one literal.
pub(super) fn unshield(mut text: Text) -> Text {
    while let Some(at) = text.string.find(SHIELD) {
        text.replace(at..at + SHIELD.len_utf8(), "");
        let length = text.string[..at].chars().next_back().map_or(0, char::len_utf8);
        text.literals.push(at - length..at);
    }
    text
}

fn refuse_shield(text: &str) -> Result<()> {
    if text.contains(SHIELD) {
        let problem = "a text with a special token in a value cannot hold the noncharacter U+FDD2";
        return Err(Error::Tokenizer(problem.into()));
    }
    Ok(())
}

/// With `framed`, the tokenizer adds what it puts around a plain text.
fn pieces(tokenizer: &tokenizers::Tokenizer, text: &str, framed: bool) -> Result<Vec<Piece>> {
    if text.len() > MOST_BYTES {
        let problem = format!("a text has {} bytes, and the limit is 16 MiB", text.len());
        return Err(Error::Tokenizer(problem));
    }
    let encoding = tokenizer.encode(text, framed).map_err(tokenizer_error)?;
    let piece = |index: usize| {
        let (start, end) = encoding.get_offsets()[index];
        let is_frame = encoding.get_special_tokens_mask()[index] == 1;
        Piece {
            id: encoding.get_ids()[index],
            bytes: if is_frame { None } else { Some(start..end) },
        }
    };
    Ok((0..encoding.len()).map(piece).collect())
}
