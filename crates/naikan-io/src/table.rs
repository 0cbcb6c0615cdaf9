//! Tables as spreadsheets and people save them.

use std::collections::HashMap;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result, read_text};

/// A row that is not empty.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The line of the file on which it starts, from 1.
    pub line: usize,
    /// As many as every other row has, each [tidied](tidy).
    pub cells: Vec<String>,
}

/// The row of a table that names its columns. Titles above it are skipped, and names are compared
/// by their letters and digits alone, in any case.
#[derive(Debug, Clone, Copy)]
pub struct Header<'a>(&'a [Row]);

impl<'a> Header<'a> {
    /// The first of the top 20 rows that has one name from each of the `required` lists.
    pub fn find(rows: &'a [Row], required: &[&[&str]]) -> Option<Self> {
        let mut candidates = (0..rows.len().min(20)).map(|start| Self(&rows[start..]));
        candidates.find(|header| required.iter().all(|names| header.column(names).is_some()))
    }

    /// Each row's line, and its cells in the columns of these names, which must all exist.
    pub fn records<const N: usize>(
        rows: &'a [Row],
        names: [&str; N],
    ) -> std::result::Result<Vec<(usize, [&'a str; N])>, String> {
        let header = Self::find(rows, &[&names])
            .ok_or_else(|| format!("no header with the columns {}", names.join(", ")))?;
        let mut columns = [0; N];
        for (column, name) in columns.iter_mut().zip(names) {
            *column = header
                .column(&[name])
                .ok_or_else(|| format!("row {}: no column `{name}`", header.row().line))?;
        }
        Ok(header
            .rows()
            .map(|row| (row.line, columns.map(|column| row.cells[column].as_str())))
            .collect())
    }

    /// The header itself.
    pub fn row(&self) -> &'a Row {
        &self.0[0]
    }

    /// The column of the first of `names` that it has.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        names.iter().find_map(|name| {
            self.row().cells.iter().position(|cell| letters(cell) == letters(name))
        })
    }

    /// The rows below it, less its own repeats, as in files that were joined.
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> + use<'a> {
        let header = self.row();
        self.0.iter().filter(move |row| row.cells != header.cells)
    }
}

/// Text without the differences that nobody can see: white space is trimmed and its runs become
/// one space, zero-width marks are dropped, and accents are composed.
pub fn tidy(text: &str) -> String {
    let visible: String = text.nfc().filter(|c| !['\u{feff}', '\u{200b}'].contains(c)).collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Reads a table in any encoding that [`read_text`] takes, separated by commas, semicolons, tabs or
/// bars. Empty rows and columns are dropped. [`Header`] finds the header.
pub fn read_table(path: impl AsRef<Path>) -> Result<Vec<Row>> {
    parse_table(path.as_ref(), &read_text(path.as_ref())?)
}

/// [`read_table`] for text that has been read from `path` already.
pub fn parse_table(path: &Path, text: &str) -> Result<Vec<Row>> {
    // Excel's hint. The line stays, emptied, so that the others keep their numbers.
    let (text, separators) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', separator, b'\n', ..] => (&text[5..], vec![*separator]),
        _ => (text, b",;\t|".to_vec()),
    };
    let mut readings: Vec<_> =
        separators.into_iter().map(|separator| split(text, separator)).collect();
    // The separator under which most rows have the same number of cells, two at least. A tie goes
    // to the later one, since names often hold commas and seldom tabs.
    readings.sort_by_key(|(rows, _)| {
        let mut counts = HashMap::new();
        rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
        counts.into_iter().filter(|&(cells, _)| cells > 1).map(|(cells, rows)| (rows, cells)).max()
    });
    let (mut rows, open_quote) = readings.pop().unwrap_or_default();
    if let Some(line) = open_quote {
        return Err(Error::content(path, format!("line {line}: a quote mark is never closed")));
    }
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    // R's write.table numbers its rows, and gives that column no cell in the header.
    if let [header, rest @ ..] = &mut rows[..]
        && header.cells.len() + 1 == width
        && width > 2
        && rest.iter().all(|row| row.cells.len() == width && row.cells[0].parse::<u64>().is_ok())
        && text.starts_with('"')
    {
        header.cells.insert(0, String::new());
    }
    let used = |column: usize| {
        rows.iter().any(|row| row.cells.get(column).is_some_and(|cell| !cell.is_empty()))
    };
    let columns: Vec<usize> = (0..width).filter(|&column| used(column)).collect();
    for row in &mut rows {
        row.cells.resize(width, String::new());
        row.cells = columns.iter().map(|&column| std::mem::take(&mut row.cells[column])).collect();
    }
    Ok(rows)
}

/// The rows, and the line of the first one whose quoted cell is left open or runs into another.
///
/// Not the csv crate's reader, which takes a quote after a space for a letter and lets a stray
/// quote swallow the rows that follow.
fn split(text: &str, separator: u8) -> (Vec<Row>, Option<usize>) {
    let ends = |c: char| c == char::from(separator) || c == '\n';
    let blank = |c: char| c.is_whitespace() && !ends(c);
    let (mut rows, mut open_quote, mut rest) = (Vec::new(), None, text);
    let (mut row, mut line) = (Row { line: 1, cells: Vec::new() }, 1);
    loop {
        rest = rest.trim_start_matches(blank);
        let mut length = rest.find(ends).unwrap_or(rest.len());
        let mut cell = rest[..length].to_owned();
        if let Some(inner) = rest.strip_prefix('"') {
            let closed =
                closing_quote(inner).map(|end| (end, inner[end + 1..].trim_start_matches(blank)));
            match closed {
                Some((end, after)) if after.is_empty() || after.starts_with(ends) => {
                    (cell, length) = (inner[..end].replace("\"\"", "\""), rest.len() - after.len());
                }
                // A name that merely begins with a quoted word.
                Some((end, _)) if end < length => {}
                _ => open_quote = open_quote.or(Some(row.line)),
            }
        }
        line += rest[..length].matches('\n').count();
        row.cells.push(tidy(&cell));
        let next = rest[length..].chars().next();
        if next != Some(separator.into()) {
            line += 1;
            let done = std::mem::replace(&mut row, Row { line, cells: Vec::new() });
            rows.extend(done.cells.iter().any(|cell| !cell.is_empty()).then_some(done));
        }
        // One open quote settles it, and looking for the end of each could take for ever.
        if next.is_none() || open_quote.is_some() && rows.len() > 1000 {
            return (rows, open_quote);
        }
        rest = &rest[length + 1..];
    }
}

/// The first quote mark that is not doubled.
fn closing_quote(text: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + text[from..].find('"')?;
        if !text[at + 1..].starts_with('"') {
            return Some(at);
        }
        from = at + 2;
    }
}
