//! Which separator a table has, and what R and Markdown put around its cells.

use std::collections::{HashMap, HashSet};

use super::split::{Reading, split};
use super::{Row, is_blank};
use crate::note;

/// A tie goes to the later one, since names often hold commas and seldom tabs.
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

pub(super) fn rows_of(text: &str) -> Result<Vec<Row>, String> {
    let mut reading = match text.as_bytes() {
        // Excel's hint. The line stays, emptied, so that the others keep their numbers.
        [b's', b'e', b'p', b'=', separator, b'\n', ..] => split(&text[5..], char::from(*separator)),
        _ => split_at_spaces(text).unwrap_or_else(|| split_at_likeliest(text)),
    };
    if let Some(line) = reading.open_quote {
        return Err(format!("line {line}: a quote mark is never closed"));
    }
    drop_rules(&mut reading);
    if has_row_names(&reading, text) {
        note("The header is one cell short, so the first column is taken for R's row names");
        let header = &mut reading.rows[0];
        header.cells.insert(0, String::new());
        header.written += 1;
    }
    Ok(reading.rows)
}

/// By the separator under which most rows have the same number of cells, two at least.
fn split_at_likeliest(text: &str) -> Reading {
    let [comma, others @ ..] = SEPARATORS;
    let at_commas = split(text, comma);
    let is_better = |other: &Reading| {
        agreement(&other.rows) >= agreement(&at_commas.rows) && !is_one_column(&other.rows)
    };
    let present = others.into_iter().filter(|&separator| text.contains(separator));
    let others = present.map(|separator| split(text, separator)).filter(is_better);
    others.max_by_key(|other| agreement(&other.rows)).unwrap_or(at_commas)
}

/// The most rows that have the same number of cells, two at least, and that number.
fn agreement(rows: &[Row]) -> Option<(usize, usize)> {
    let mut counts = HashMap::new();
    for row in rows.iter().filter(|row| row.written > 1) {
        *counts.entry(row.written).or_insert(0) += 1;
    }
    counts.into_iter().map(|(cells, rows)| (rows, cells)).max()
}

/// Whether the separator occurs only here and there, as a semicolon does in a column of sentences.
fn is_one_column(rows: &[Row]) -> bool {
    let single = rows.iter().filter(|row| row.written == 1).count();
    rows.first().is_none_or(|first| first.written == 1) && 2 * single > rows.len()
}

/// A column of names has spaces too, so they separate cells only in the forms that R writes.
fn split_at_spaces(text: &str) -> Option<Reading> {
    let first_line = text.lines().find(|line| !is_blank(line))?;
    let mut outside_quotes = first_line.split('"').step_by(2);
    if outside_quotes.any(|part| part.contains(SEPARATORS)) {
        return None;
    }
    let reading = split(text, ' ');
    let (header, rows) = reading.rows.split_first()?;
    let has_quoted_names = first_line.starts_with('"') && first_line.contains("\" \"");
    let has_numbers_under_a_name = |column: usize| {
        let is_number = |row: &Row| row.cells[column].parse::<f64>().is_ok();
        !is_number(header) && 2 * rows.iter().filter(|row| is_number(row)).count() > rows.len()
    };
    let is_even = header.written > 1 && rows.iter().all(|row| row.written == header.written);
    let is_table = has_quoted_names
        || has_row_names(&reading, text)
        || (is_even && (0..header.written).any(has_numbers_under_a_name));
    if is_table { Some(reading) } else { None }
}

/// R's `write.table` starts each row with its name, and gives that column no cell in the header.
/// A row that is longer still is left for [`Header`](super::Header) to refuse.
fn has_row_names(reading: &Reading, text: &str) -> bool {
    let Some((header, rows)) = reading.rows.split_first() else { return false };
    let is_longer = |row: &Row| row.written > header.written;
    let fills_the_next_column = |row: &Row| !is_blank(&row.cells[header.written]);
    if !rows.iter().all(is_longer) || !rows.iter().any(fills_the_next_column) {
        return false;
    }
    let mut seen = HashSet::new();
    let are_distinct = rows.iter().all(|row| seen.insert(&row.cells[0]));
    let are_numbers = rows.iter().all(|row| row.cells[0].parse::<u64>().is_ok());
    let mut first_lines = text.lines().filter(|line| !is_blank(line)).take(2);
    if first_lines.all(|line| line.starts_with('"')) {
        return are_distinct || are_numbers;
    }
    // Between commas, the extra cell may as well come from a text or from a decimal comma.
    are_distinct && are_numbers && [' ', '\t'].contains(&reading.separator)
}

/// Drops rows such as `|---|:--:|`, and with them the bars and the padding around Markdown's cells.
fn drop_rules(reading: &mut Reading) {
    let has_bars = reading.separator == '|';
    let is_rule = |row: &Row| {
        let filled = Vec::from_iter(row.cells.iter().filter(|cell| !is_blank(cell)));
        let is_drawn = |cell: &&String| cell.trim().chars().all(|c| "-=:+".contains(c));
        let is_long = |cell: &&String| cell.trim().len() >= 3;
        let is_dashes = |cell: &&String| cell.contains(['-', '=']);
        filled.iter().all(is_drawn)
            && filled.iter().all(is_dashes)
            && (has_bars || (filled.len() > 1 && filled.iter().all(is_long)))
    };
    let count = reading.rows.len();
    reading.rows.retain(|row| !is_rule(row));
    if !has_bars || reading.rows.len() == count {
        return;
    }
    for row in &mut reading.rows {
        if let [first, inner @ .., last] = &row.cells[..]
            && is_blank(first)
            && is_blank(last)
        {
            row.cells = inner.into();
            row.written -= 2;
        }
        for cell in &mut row.cells {
            *cell = cell.trim().into();
        }
    }
}
