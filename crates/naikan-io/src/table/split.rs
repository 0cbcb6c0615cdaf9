//! Cutting a text into rows and cells at one separator.
//!
//! The csv crate's reader takes a quote after a space for a letter and lets a stray quote swallow
//! the rows that follow, so it is not used.

use super::{Row, is_blank};

/// A text as one separator cuts it.
pub(super) struct Reading {
    pub(super) separator: char,
    pub(super) rows: Vec<Row>,
    /// The line of the first row whose quoted cell is left open or runs into another.
    pub(super) open_quote: Option<usize>,
}

/// A cell, and how many bytes of the text it takes up.
struct Cell {
    text: String,
    length: usize,
    is_open: bool,
}

pub(super) fn split(text: &str, separator: char) -> Reading {
    let mut reading = Reading { separator, rows: Vec::new(), open_quote: None };
    let mut rest = text;
    let mut line = 1;
    let mut row = Row { line, cells: Vec::new(), written: 0 };
    loop {
        let cell = first_cell(rest, separator);
        if cell.is_open {
            reading.open_quote.get_or_insert(row.line);
        }
        line += rest[..cell.length].matches('\n').count();
        row.cells.push(cell.text);
        row.written += 1;

        let next = rest[cell.length..].chars().next();
        if next != Some(separator) {
            line += 1;
            let done = std::mem::replace(&mut row, Row { line, cells: Vec::new(), written: 0 });
            if !done.cells.iter().all(|cell| is_blank(cell)) {
                reading.rows.push(done);
            }
        }
        // One open quote settles it, and looking for the end of each could take for ever.
        let is_settled = reading.open_quote.is_some() && reading.rows.len() > 1000;
        match next {
            Some(end) if !is_settled => rest = &rest[cell.length + end.len_utf8()..],
            _ => return reading,
        }
    }
}

fn first_cell(text: &str, separator: char) -> Cell {
    let ends = |c: char| c == separator || c == '\n';
    let is_padding = |c: char| c.is_whitespace() && !ends(c);
    let unquoted = &text[..text.find(ends).unwrap_or(text.len())];
    let as_written = |is_open| Cell { text: unquoted.into(), length: unquoted.len(), is_open };
    let Some(inner) = text.trim_start_matches(is_padding).strip_prefix('"') else {
        return as_written(false);
    };

    // CSV doubles a quote mark inside a cell, and R's write.table puts a backslash before it.
    let escapes = if separator == ' ' { [r#"\""#, r#""""#] } else { [r#""""#, r#"\""#] };
    for escape in escapes {
        let Some(end) = closing_quote(inner, escape) else { continue };
        let after = inner[end + 1..].trim_start_matches(is_padding);
        if after.is_empty() || after.starts_with(ends) {
            let length = text.len() - after.len();
            return Cell { text: inner[..end].replace(escape, "\""), length, is_open: false };
        }
    }
    let only_begins_with_a_quoted_word = unquoted.matches('"').count() >= 2;
    as_written(!only_begins_with_a_quoted_word)
}

/// The first quote mark that is no part of an `escape`.
fn closing_quote(text: &str, escape: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + text[from..].find(['"', '\\'])?;
        if text[at..].starts_with(escape) {
            from = at + escape.len();
        } else if text[at..].starts_with('"') {
            return Some(at);
        } else {
            from = at + 1;
        }
    }
}
