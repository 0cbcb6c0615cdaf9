use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::de::DeserializeOwned;

use crate::{Error, Result};

const MAX_BYTES: u64 = 1 << 30;
const TOO_LARGE: &str = "larger than 1 GiB, the limit for text; split it";

/// Reads a text file of up to 1 GiB as editors and spreadsheets save it: UTF-8 or UTF-16, with or
/// without a byte-order mark. Every kind of line end becomes `\n`.
///
/// Legacy encodings cannot be told apart, so they are an error and not a guess.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    let file = File::open(path).map_err(Error::read(path))?;
    if file.metadata().map_err(Error::read(path))?.len() > MAX_BYTES {
        return Err(Error::content(path, TOO_LARGE));
    }
    read_from(path, file)
}

/// A pipe or a member of an archive reports no length, so the read is bounded too.
pub(crate) fn read_from(path: &Path, file: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(Error::read(path))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::content(path, TOO_LARGE));
    }
    let text = decode(&bytes).map_err(|problem| Error::content(path, problem))?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// Reads a JSON file in any encoding that [`read_text`] takes.
pub fn read_json<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    let path = path.as_ref();
    serde_json::from_str(&read_text(path)?)
        .map_err(|error| Error::content(path, format!("not the JSON expected: {error}")))
}

fn decode(bytes: &[u8]) -> std::result::Result<String, String> {
    if bytes.starts_with(b"PK\x03\x04") {
        return Err("a workbook or zip archive, not text; save it as CSV UTF-8".into());
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (unmarked(bytes), 0));
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or(bytes.len()));
    let (result, _) = decoder.decode_to_string_without_replacement(&bytes[mark..], &mut text, true);
    if result != DecoderResult::InputEmpty {
        let line = text.matches('\n').count() + 1;
        return Err(format!(
            "line {line} is not valid {}; save the file as UTF-8",
            encoding.name()
        ));
    }
    if text.contains('\0') {
        return Err("holds NUL bytes, so it is not text; save it as UTF-8".into());
    }
    Ok(text)
}

/// UTF-8 text has no zero bytes, while UTF-16 has one in every ASCII character.
fn unmarked(bytes: &[u8]) -> &'static Encoding {
    let zeros = |offset| bytes.iter().skip(offset).step_by(2).filter(|&&b| b == 0).count();
    match (zeros(0), zeros(1)) {
        (even, odd) if (even + odd) * 20 <= bytes.len() => UTF_8,
        (even, odd) if odd > even => UTF_16LE,
        _ => UTF_16BE,
    }
}
