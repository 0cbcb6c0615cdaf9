//! Columns of text, and what their cells mean.

use std::collections::{BTreeSet, HashMap};

use naikan_io::{Gap, parse_number as number, parse_numbers, plain_spelling, warn};

use crate::{Error, Result};

/// Doubtful marks that experiments also use as levels, such as a null pronoun.
const COMMON_LEVELS: [&str; 3] = ["None", "null", "-"];

/// Named columns of equal length, with cells as a CSV file would have them.
///
/// A column whose cells are all numbers is numeric, and one of words is a factor. An empty cell,
/// `NA` and `NaN` are missing. Other marks of a gap, such as `.` and `#DIV/0!`, are an error, and so
/// are a few words among numbers. A binomial response is `0`/`1`, `TRUE`/`FALSE`, `yes`/`no` or
/// `correct`/`incorrect`, in any case, or any two words if the model [names](super::MixedModel::with_success)
/// the success.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    columns: Vec<(String, Vec<String>)>,
    /// The levels of each column that was declared to be a factor.
    factors: HashMap<String, Vec<String>>,
    row_numbers: Vec<usize>,
}

/// Some columns of a frame, over the rows that have them all.
pub(super) struct Table<'a> {
    pub(super) frame: &'a Frame,
    columns: HashMap<&'a str, Column<'a>>,
    /// The numbers by which messages name those rows.
    pub(super) rows: Vec<usize>,
    /// How many rows lack a value.
    pub(super) left_out: usize,
}

impl<'a> Table<'a> {
    /// `name` is one of those that it was made for.
    pub(super) fn column(&self, name: &str) -> &Column<'a> {
        &self.columns[name]
    }
}

/// The complete rows of one column.
pub(super) struct Column<'a> {
    name: &'a str,
    declared_levels: Option<&'a [String]>,
    /// With the numbers of their rows.
    pub(super) cells: Vec<(usize, &'a str)>,
}

impl Frame {
    /// Adds a column.
    pub fn with_column(
        mut self,
        name: &str,
        cells: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.columns.push((name.into(), cells.into_iter().map(|cell| cell.to_string()).collect()));
        self
    }

    /// Adds a factor, whatever its levels look like, as R's `factor(x, levels)` makes one. `codes` has
    /// the index of each row's level, or `None` where that is missing. The first level that occurs is
    /// the reference.
    pub fn with_factor(
        self,
        name: &str,
        levels: &[String],
        codes: &[Option<usize>],
    ) -> Result<Self> {
        let refuse = |problem: String| Err(Error::Column { name: name.into(), problem });
        if levels.iter().any(String::is_empty) {
            return refuse("one of its levels is an empty text".into());
        } else if BTreeSet::from_iter(levels).len() < levels.len() {
            return refuse("two of its levels are spelt the same".into());
        } else if let Some(code) = codes.iter().flatten().find(|&&code| code >= levels.len()) {
            return refuse(format!("it has the code {code}, and {} levels", levels.len()));
        }
        let cells = codes.iter().map(|code| code.map_or("", |code| &levels[code]));
        let mut frame = self.with_column(name, cells);
        frame.factors.insert(name.into(), levels.into());
        Ok(frame)
    }

    /// Sets the numbers by which messages name the rows, such as their lines in a file. Otherwise
    /// they are counted from 1.
    pub fn with_row_numbers(self, numbers: impl IntoIterator<Item = usize>) -> Self {
        Self { row_numbers: numbers.into_iter().collect(), ..self }
    }

    fn number_of(&self, row: usize) -> usize {
        self.row_numbers.get(row).copied().unwrap_or(row + 1)
    }

    fn column(&self, name: &str) -> Result<&[String]> {
        let mut found = self.columns.iter().filter(|column| column.0 == name);
        let names =
            || self.columns.iter().map(|column| column.0.as_str()).collect::<Vec<_>>().join(", ");
        let problem = match (found.next(), found.next()) {
            (Some(column), None) => return Ok(&column.1),
            (Some(_), Some(_)) => "two columns have this name".into(),
            _ => format!("there is none; the columns are {}", names()),
        };
        Err(Error::Column { name: name.into(), problem })
    }

    /// What a cell of the column `name` holds, unless it is missing.
    fn value<'a>(&self, name: &str, cell: &'a str) -> Option<&'a str> {
        if self.factors.contains_key(name) {
            return (!cell.is_empty()).then_some(cell);
        }
        let cell = cell.trim();
        (Gap::of(cell) != Some(Gap::Missing)).then_some(cell)
    }

    /// `names` has at least one.
    pub(super) fn complete<'a>(&'a self, names: &[&'a str]) -> Result<Table<'a>> {
        let columns = names.iter().map(|name| self.column(name)).collect::<Result<Vec<_>>>()?;
        let length = columns[0].len();
        if let Some(other) = columns.iter().find(|column| column.len() != length) {
            return Err(Error::Lengths { values: other.len(), labels: length });
        }
        let whole = |&row: &usize| {
            names.iter().zip(&columns).all(|(name, cells)| self.value(name, &cells[row]).is_some())
        };
        let rows: Vec<_> = (0..length).filter(whole).collect();
        if rows.is_empty() {
            return Err(Error::Model(format!(
                "no row has a value in each of {}",
                names.join(", ")
            )));
        }
        let mut by_name = HashMap::new();
        for (&name, cells) in names.iter().zip(columns) {
            let cell = |&row: &usize| Some((self.number_of(row), self.value(name, &cells[row])?));
            let cells = rows.iter().filter_map(cell).collect();
            let declared_levels = self.factors.get(name).map(Vec::as_slice);
            by_name.insert(name, Column { name, declared_levels, cells });
        }
        let numbers = rows.iter().map(|&row| self.number_of(row)).collect();
        Ok(Table { frame: self, columns: by_name, rows: numbers, left_out: length - rows.len() })
    }
}

impl Column<'_> {
    pub(super) fn error<T>(&self, problem: String) -> Result<T> {
        Err(Error::Column { name: self.name.into(), problem })
    }

    /// For a column that can only be numeric.
    pub(super) fn measurements(&self) -> Result<Vec<f64>> {
        if self.declared_levels.is_some() {
            return self.error("it is a factor, and numbers are needed".into());
        }
        if let Some((row, word)) = self.cells.iter().find(|(_, cell)| number(cell).is_none()) {
            self.refuse_failed_formulas()?;
            let advice =
                if Gap::of(word).is_some() { "; write NA for a missing value" } else { "" };
            return self.error(format!("row {row} has \"{word}\", and a number is needed{advice}"));
        }
        parse_numbers(&self.cells).or_else(|problem| self.error(problem))
    }

    /// Nothing if it is a factor.
    pub(super) fn numbers(&self) -> Result<Option<Vec<f64>>> {
        if self.declared_levels.is_some() {
            return Ok(None);
        }
        let (numeric, words): (Vec<_>, Vec<_>) =
            self.cells.iter().copied().partition(|(_, cell)| number(cell).is_some());
        let Some(&(word_row, word)) = words.first() else {
            return self.measurements().map(Some);
        };

        let name = self.name;
        self.refuse_gaps(&format!(", or factor({name}) if it is a level"))?;
        let distinct = |cells: &[(usize, &str)]| {
            BTreeSet::from_iter(cells.iter().map(|&(_, cell)| cell)).len()
        };
        let is_mostly_numbers = distinct(&numeric) > distinct(&words)
            || (distinct(&numeric) > 1 && numeric.len() > words.len());
        if is_mostly_numbers {
            return self.error(format!(
                "row {word_row} has \"{word}\" among numbers; mend it, or write factor({name})"
            ));
        }
        Ok(None)
    }

    /// A mark that is a common level among words gets only a warning there.
    pub(super) fn refuse_gaps(&self, other_advice: &str) -> Result<()> {
        if self.declared_levels.is_some() {
            return Ok(());
        }
        self.refuse_failed_formulas()?;
        let has_numbers = self.cells.iter().any(|(_, cell)| number(cell).is_some());
        let may_be_a_level = |cell: &str| !has_numbers && COMMON_LEVELS.contains(&cell);
        let gaps = Vec::from_iter(self.cells.iter().filter(|(_, cell)| Gap::of(cell).is_some()));
        if let Some((row, cell)) = gaps.iter().find(|(_, cell)| !may_be_a_level(cell)) {
            let problem = format!("row {row} has \"{cell}\"; write NA for a missing value");
            return self.error(problem + other_advice);
        }
        if let Some((_, cell)) = gaps.first() {
            warn(format!("\"{cell}\" is a level of `{}`; write NA for a missing value", self.name));
        }
        Ok(())
    }

    fn refuse_failed_formulas(&self) -> Result<()> {
        match self.cells.iter().find(|(_, cell)| Gap::of(cell) == Some(Gap::Failed)) {
            Some((row, cell)) => self.error(format!(
                "row {row} has \"{cell}\", a spreadsheet's error; mend it, or write NA"
            )),
            None => Ok(()),
        }
    }

    /// The distinct cells in R's order: by value if all are numbers, and else alphabetically. Two
    /// that are one word in two cases, or one number as in `7` and `7.0`, are an error. A declared
    /// factor has its own order and spellings.
    pub(super) fn spellings(&self) -> Result<Vec<&str>> {
        let distinct = BTreeSet::from_iter(self.cells.iter().map(|cell| cell.1));
        if let Some(declared) = self.declared_levels {
            let levels = declared.iter().map(String::as_str);
            return Ok(levels.filter(|level| distinct.contains(level)).collect());
        }
        self.refuse_failed_formulas()?;
        let mut levels = Vec::from_iter(distinct);
        levels.sort_by_cached_key(|level| level.to_lowercase());
        let numeric = levels.iter().all(|level| number(level).is_some());
        if numeric {
            levels.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
        }
        let mut first_spellings = HashMap::new();
        for &level in &levels {
            // Among numbers, a comma is a decimal one.
            let with_points = if numeric { level.replace(',', ".") } else { level.into() };
            if let Some(first) = first_spellings.insert(plain_spelling(&with_points), level) {
                return self
                    .error(format!("\"{first}\" is also spelt \"{level}\"; use one spelling"));
            }
        }
        Ok(levels)
    }

    pub(super) fn levels(&self) -> Result<Vec<String>> {
        match self.spellings()?[..] {
            [only] => self.error(format!("its only level is \"{only}\"")),
            ref levels => Ok(levels.iter().map(|&level| level.into()).collect()),
        }
    }
}
