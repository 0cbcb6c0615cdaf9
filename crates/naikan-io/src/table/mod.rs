//! Tables as spreadsheets, R, pandas and people save them.

mod header;
mod layout;
mod split;

use std::path::Path;

pub use header::Header;
use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result, read_text};

/// A row that is not empty.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The line of the file on which it starts, from 1.
    pub line: usize,
    /// As many as every other row has, each [tidied](tidy) unless the table was read verbatim.
    pub cells: Vec<String>,
    /// How many cells its line has, the empty ones included.
    written: usize,
}

/// Text without the differences that nobody can see: white space is trimmed and its runs become
/// one space, zero-width marks are dropped, and accents are composed.
pub fn tidy(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.into();
    }
    let visible: String = text.nfc().filter(|c| !is_zero_width(*c)).collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_zero_width(c: char) -> bool {
    ['\u{feff}', '\u{200b}'].contains(&c)
}

fn is_blank(cell: &str) -> bool {
    cell.chars().all(|c| c.is_whitespace() || is_zero_width(c))
}

/// Reads a table in any encoding that [`read_text`] takes. Its cells are separated by commas,
/// semicolons, tabs or bars, or by spaces as R's `write.table` puts them. Empty rows and columns are
/// dropped, and so are Markdown's rules. [`Header`] finds the header.
pub fn read_table(path: impl AsRef<Path>) -> Result<Vec<Row>> {
    parse_table(path.as_ref(), &read_text(path.as_ref())?)
}

/// [`read_table`] for text that has been read from `path` already.
pub fn parse_table(path: &Path, text: &str) -> Result<Vec<Row>> {
    let mut rows = parse_table_verbatim(path, text)?;
    for cell in rows.iter_mut().flat_map(|row| &mut row.cells) {
        *cell = tidy(cell);
    }
    Ok(rows)
}

/// [`parse_table`] with each cell as it was written, for texts whose spaces and line breaks matter.
pub fn parse_table_verbatim(path: &Path, text: &str) -> Result<Vec<Row>> {
    let mut rows = layout::rows_of(text).map_err(|problem| Error::content(path, problem))?;
    let mut is_used = vec![false; rows.iter().map(|row| row.cells.len()).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.cells.iter().enumerate()) {
        is_used[column] |= !is_blank(cell);
    }
    let used = Vec::from_iter((0..is_used.len()).filter(|&column| is_used[column]));
    for row in &mut rows {
        let take = |&column: &usize| row.cells.get_mut(column).map(std::mem::take);
        row.cells = used.iter().map(take).map(Option::unwrap_or_default).collect();
    }
    Ok(rows)
}
