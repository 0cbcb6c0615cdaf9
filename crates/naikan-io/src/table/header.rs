//! The row that names a table's columns, and the rows under it.

use super::{Row, is_blank};

/// The row of a table that names its columns. Titles above it are skipped, and names are compared
/// by their letters and digits alone, in any case.
#[derive(Debug, Clone, Copy)]
pub struct Header<'a>(&'a [Row]);

fn letters(name: &str) -> String {
    super::tidy(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

impl<'a> Header<'a> {
    /// The first of the top 20 rows that has one name from each of the `required` lists.
    pub fn find(rows: &'a [Row], required: &[&[&str]]) -> Option<Self> {
        let mut candidates = (0..rows.len().min(20)).map(|start| Self(&rows[start..]));
        candidates.find(|header| required.iter().all(|names| header.column(names).is_some()))
    }

    /// Each [checked row](Self::checked_rows)'s line, and its cells in the columns of these names,
    /// which must each exist once.
    pub fn records<const N: usize>(
        rows: &'a [Row],
        names: [&str; N],
    ) -> Result<Vec<(usize, [&'a str; N])>, String> {
        let header = Self::find(rows, &[&names])
            .ok_or_else(|| format!("no header with the columns {}", names.join(", ")))?;
        let mut columns = [0; N];
        for (column, name) in columns.iter_mut().zip(names) {
            *column = header
                .only_column(&[name])?
                .ok_or_else(|| format!("row {}: no column `{name}`", header.row().line))?;
        }
        let record = |row: &'a Row| (row.line, columns.map(|column| row.cells[column].as_str()));
        Ok(header.checked_rows()?.into_iter().map(record).collect())
    }

    /// The header itself.
    pub fn row(&self) -> &'a Row {
        &self.0[0]
    }

    /// The column of the first of `names` that it has.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        self.columns(names).first().copied()
    }

    /// [`column`](Self::column), or an error if two columns have that name.
    pub fn only_column(&self, names: &[&str]) -> Result<Option<usize>, String> {
        match self.columns(names)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            [first, ..] => {
                let Row { line, cells, .. } = self.row();
                Err(format!("row {line}: two columns are called `{}`; rename one", cells[first]))
            }
        }
    }

    /// All the columns with the first of `names` that it has. Those spelt exactly so win.
    fn columns(&self, names: &[&str]) -> Vec<usize> {
        let cells = &self.row().cells;
        for name in names {
            let is_alike = |&column: &usize| letters(&cells[column]) == letters(name);
            let mut alike = Vec::from_iter((0..cells.len()).filter(is_alike));
            if alike.iter().any(|&column| cells[column] == *name) {
                alike.retain(|&column| cells[column] == *name);
            }
            if !alike.is_empty() {
                return alike;
            }
        }
        Vec::new()
    }

    /// The rows below it, less its own repeats, as in files that were joined. Prefer
    /// [`checked_rows`](Self::checked_rows).
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> + use<'a> {
        let header = self.row();
        let is_alike = |(cell, name): (&String, &String)| cell.eq_ignore_ascii_case(name);
        self.0.iter().filter(move |row| !row.cells.iter().zip(&header.cells).all(is_alike))
    }

    /// [`rows`](Self::rows), or an error that names a row with more cells than the header. A
    /// separator inside a text has then moved the cells after it to the wrong columns. In a table
    /// of one column, a repeat of the header may be data, and is an error too.
    pub fn checked_rows(&self) -> Result<Vec<&'a Row>, String> {
        let header = self.row();
        let rows = Vec::from_iter(self.rows());
        if header.cells.len() == 1 && rows.len() + 1 < self.0.len() {
            return Err(format!(
                "the header `{}` comes again further down; remove that row, or if it is data, \
                 rename the column",
                header.cells[0]
            ));
        }
        let named = header.cells.iter().rposition(|name| !is_blank(name)).map_or(0, |at| at + 1);
        // Some programs end every row but the header with a separator.
        let shortest = rows.iter().map(|row| row.written).min().unwrap_or(0);
        let most_cells = header.written.max(shortest);
        let is_too_long = |row: &&&Row| {
            row.written > most_cells || row.cells[named..].iter().any(|cell| !is_blank(cell))
        };
        match rows.iter().find(is_too_long) {
            None => Ok(rows),
            Some(row) => Err(format!(
                "row {} has more cells than the header in row {} has names; put quotes around a \
                 text that holds a separator, and name every column",
                row.line, header.line
            )),
        }
    }
}
