use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, read_text};

/// Where a value stands in a file, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// The line on which it ends.
    Line(usize),
    /// Its place in the array that is the whole file.
    Item(usize),
}

impl Location {
    /// The line or the item.
    pub fn number(self) -> usize {
        let (Self::Line(number) | Self::Item(number)) = self;
        number
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", if let Self::Line(_) = self { "line" } else { "item" }, self.number())
    }
}

/// Reads JSONL in any encoding that [`read_text`] takes. See [`parse_jsonl`].
pub fn read_jsonl<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<Vec<(Location, T)>> {
    let path = path.as_ref();
    parse_jsonl(path, &read_text(path)?)
}

/// JSON values one after another, or the items of one array. There must be at least one.
pub fn parse_jsonl<T: DeserializeOwned>(path: &Path, text: &str) -> Result<Vec<(Location, T)>> {
    // Files that were joined end to end keep each one's byte-order mark.
    let text = text.replace("\n\u{feff}", "\n");
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let (mut placed, mut line, mut counted) = (Vec::new(), 1, 0);
    while let Some(value) = values.next() {
        let value = value.map_err(|error| Error::content(path, format!("not JSON: {error}")))?;
        line += text[counted..values.byte_offset()].matches('\n').count();
        counted = values.byte_offset();
        placed.push((Location::Line(line), value));
    }
    if let [(_, Value::Array(items))] = placed.as_mut_slice() {
        placed = (1..).map(Location::Item).zip(std::mem::take(items)).collect();
    }
    if placed.is_empty() {
        return Err(Error::content(path, "it has no rows"));
    }
    let typed = |(place, value)| match serde_json::from_value(value) {
        Ok(row) => Ok((place, row)),
        Err(error) => Err(Error::content(path, format!("{place}: {error}"))),
    };
    placed.into_iter().map(typed).collect()
}
