//! Cells such as `NA`, which programs write for an empty cell and which may also be names.

use std::collections::{BTreeMap, BTreeSet};

use naikan_io::{Gap, warn};

/// The lines on which each such mark stands.
type Lines = BTreeMap<String, Vec<usize>>;

pub(super) struct Blanks<'a> {
    /// Marks that the user says are names.
    kept_names: &'a [&'a str],
    read_as_empty: Lines,
    read_as_names: Lines,
}

impl<'a> Blanks<'a> {
    pub(super) fn new(kept_names: &'a [&'a str]) -> Self {
        Self { kept_names, read_as_empty: Lines::new(), read_as_names: Lines::new() }
    }

    fn is_mark(&self, cell: &str, line: usize) -> Result<bool, String> {
        is_mark(cell, self.kept_names).map_err(|problem| format!("row {line}: {problem}"))
    }

    /// Whether a cell that may be empty counts as empty.
    pub(super) fn is_blank(&mut self, cell: &str, line: usize) -> Result<bool, String> {
        let is_mark = self.is_mark(cell, line)?;
        if is_mark {
            self.read_as_empty.entry(cell.into()).or_default().push(line);
        }
        Ok(is_mark || cell.is_empty())
    }

    /// Takes note of a cell that can only be a name.
    pub(super) fn check_name(&mut self, cell: &str, line: usize) -> Result<(), String> {
        if self.is_mark(cell, line)? {
            self.read_as_names.entry(cell.into()).or_default().push(line);
        }
        Ok(())
    }

    /// A row of levels up to its last name.
    pub(super) fn without_last_blanks<'c>(
        &mut self,
        mut cells: &'c [String],
        line: usize,
    ) -> Result<&'c [String], String> {
        while let [before @ .., last] = cells
            && self.is_blank(last, line)?
        {
            cells = before;
        }
        for cell in cells {
            self.check_name(cell, line)?;
        }
        Ok(cells)
    }

    pub(super) fn report(&self) {
        for (mark, lines) in &self.read_as_empty {
            let places = places(lines);
            warn(format!(
                "`{mark}` is read as empty in {places}; --keep-name {mark} makes it a name"
            ));
        }
        for (mark, lines) in &self.read_as_names {
            let places = places(lines);
            warn(format!("`{mark}` is read as a name in {places}; mend it if it marks a gap"));
        }
    }
}

/// For names in JSON, which has its own way to leave a value out, so that a mark is always a name.
pub(super) fn check_names<'a>(
    names: impl Iterator<Item = &'a String>,
    kept_names: &[&str],
) -> Result<(), String> {
    for name in BTreeSet::from_iter(names) {
        if is_mark(name, kept_names)? {
            warn(format!("`{name}` is read as a name; mend it if it marks a gap"));
        }
    }
    Ok(())
}

fn is_mark(cell: &str, kept_names: &[&str]) -> Result<bool, String> {
    match Gap::of(cell) {
        _ if kept_names.contains(&cell) || cell.is_empty() => Ok(false),
        Some(Gap::Failed) => Err(format!("`{cell}` is a spreadsheet's error")),
        gap => Ok(gap.is_some()),
    }
}

fn places(lines: &[usize]) -> String {
    match lines {
        [only] => format!("1 cell, in row {only}"),
        _ => format!("{} cells, the first in row {}", lines.len(), lines[0]),
    }
}
