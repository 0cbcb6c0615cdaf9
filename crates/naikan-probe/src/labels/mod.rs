//! Features and labels from files.

mod entries;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use entries::{Columns, Entry};
use faer::{Mat, MatRef};
use naikan_io::{Gap, note, parse_number, parse_numbers, plain_spelling, read_array, warn};
use naikan_stats::group_indices;

use crate::{Error, Result};

/// Numbers with fractions are measurements if there are more different ones than this.
const MOST_CLASSES_OF_FRACTIONS: usize = 10;
/// Whole numbers are measurements if there are more different ones than this, and few rows to each.
const MOST_CLASSES_OF_INTEGERS: usize = 20;
const FEWEST_ROWS_IN_A_CLASS: usize = 5;

type Problem = String;

/// Reads `[rows, features]` from a `.npy` or safetensors file; see [`read_array`].
pub fn read_features(path: impl AsRef<Path>, tensor: Option<&str>) -> Result<Mat<f64>> {
    let array = read_array(path.as_ref(), tensor)?;
    let &[rows, width] = array.shape() else {
        let problem = format!("features are [rows, width], and this is {:?}", array.shape());
        return Err(naikan_io::Error::content(path.as_ref(), problem).into());
    };
    Ok(MatRef::from_row_major_slice(array.values(), rows, width).to_owned())
}

/// A label for each row, and its group if the file has groups.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Labels {
    /// Whole numbers are in their shortest form, so `1.0` is `1`.
    pub labels: Vec<String>,
    /// Rows of one group are kept on one side of a split. Groups that differ only in letter case,
    /// or in how a number is written, are one, and have the first one's spelling.
    pub groups: Option<Vec<String>>,
}

impl Labels {
    /// Labels that are at hand already. They are taken as they are, and have no groups.
    pub fn new(labels: Vec<String>) -> Self {
        Self { labels, groups: None }
    }

    /// Reads a label a line, a JSON array, a `.npy` file of numbers or strings, or a table or JSONL
    /// with `label` and perhaps `group`. A missing label is an error, and so are two that differ
    /// only in letter case. `group` names another column or field for the groups.
    pub fn read(path: impl AsRef<Path>, group: Option<&str>) -> Result<Self> {
        Self::read_column(path, None, group)
    }

    /// [`read`](Self::read), where `label` names another column or field for the labels.
    pub fn read_column(
        path: impl AsRef<Path>,
        label: Option<&str>,
        group: Option<&str>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let entries = entries::read(path, Columns { label, group })?;
        Ok(Self::checked(&entries).map_err(|problem| naikan_io::Error::content(path, problem))?)
    }

    fn checked(entries: &[Entry]) -> std::result::Result<Self, Problem> {
        refuse_gaps(entries)?;
        let labels = Vec::from_iter(entries.iter().map(|entry| shortest(&entry.label)));
        let labels = Self { labels, groups: groups(entries)? };
        if !labels.are_measurements() {
            check_classes(entries, &labels.labels)?;
        }
        Ok(labels)
    }

    /// Whether the labels are numbers to regress on, and not names of classes. They are if they
    /// have fractions and over 10 different values, or if they are whole and have over 20 different
    /// values with fewer than 5 rows to each.
    pub fn are_measurements(&self) -> bool {
        let numbers = self.labels.iter().map(|label| parse_number(label));
        numbers.collect::<Option<Vec<_>>>().is_some_and(|numbers| are_measurements(&numbers))
    }

    /// The labels as numbers, or an error that names one which is not.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let cells = Vec::from_iter((1..).zip(self.labels.iter().map(String::as_str)));
        parse_numbers(&cells).map_err(|problem| Error::Setting(format!("the labels: {problem}")))
    }
}

fn are_measurements(numbers: &[f64]) -> bool {
    let distinct = HashSet::<u64>::from_iter(numbers.iter().map(|number| number.to_bits())).len();
    if numbers.iter().any(|number| number.fract() != 0.0) {
        distinct > MOST_CLASSES_OF_FRACTIONS
    } else {
        distinct > MOST_CLASSES_OF_INTEGERS && numbers.len() < distinct * FEWEST_ROWS_IN_A_CLASS
    }
}

fn shortest(label: &str) -> String {
    let is_whole = label.parse::<f64>().is_ok_and(|number| number.fract() == 0.0);
    if is_whole { plain_spelling(label) } else { label.into() }
}

fn is_missing(cell: &str) -> bool {
    match Gap::of(cell) {
        // These are classes in some data, such as parts of speech.
        Some(Gap::Doubtful) => !["None", ".", "-", "?"].contains(&cell),
        gap => gap.is_some(),
    }
}

fn refuse_gaps(entries: &[Entry]) -> std::result::Result<(), Problem> {
    if let Some(Entry { place, .. }) = entries.iter().find(|entry| is_missing(&entry.label)) {
        return Err(format!("{place}: the label is missing"));
    }
    let numbers = Vec::from_iter(entries.iter().filter_map(|entry| parse_number(&entry.label)));
    let words = Vec::from_iter(entries.iter().filter(|entry| parse_number(&entry.label).is_none()));
    let is_gap = |entry: &&Entry| Gap::of(&entry.label).is_some();
    let are_few_among_measurements = words.len() < numbers.len() && are_measurements(&numbers);
    let are_gaps_among_numbers = !numbers.is_empty() && words.iter().all(is_gap);
    if let Some(Entry { place, label, .. }) = words.first()
        && (are_few_among_measurements || are_gaps_among_numbers)
    {
        return Err(format!("{place}: `{label}` stands among numbers; mend it or remove the row"));
    }
    if let Some(Entry { place, label, .. }) = words.into_iter().find(is_gap) {
        warn(format!("{place}: `{label}` is read as a class, and not as a missing label"));
    }
    Ok(())
}

fn check_classes(entries: &[Entry], labels: &[String]) -> std::result::Result<(), Problem> {
    let mut spellings = HashMap::new();
    for (Entry { place, .. }, label) in entries.iter().zip(labels) {
        let first = *spellings.entry(plain_spelling(label)).or_insert(label);
        if first != label {
            return Err(format!("{place}: `{label}` is also spelt `{first}`; use one spelling"));
        }
    }
    if let Some((label, _)) = group_indices(labels).into_iter().find(|(_, rows)| rows.len() == 1) {
        warn(format!("only one row has the label `{label}`; every different label is a class"));
    }
    Ok(())
}

/// Joining two groups can only make a split stricter, so spellings are joined and not refused.
fn groups(entries: &[Entry]) -> std::result::Result<Option<Vec<String>>, Problem> {
    if entries.iter().all(|entry| entry.group.is_none()) {
        return Ok(None);
    }
    let mut spellings = HashMap::new();
    let mut groups = Vec::new();
    let mut has_told = false;
    for Entry { place, group, .. } in entries {
        let group = group.as_deref().unwrap_or_default();
        if is_missing(group) {
            return Err(format!("{place}: the group is missing"));
        }
        let first = *spellings.entry(plain_spelling(group)).or_insert(group);
        if first != group && !has_told {
            note(format!(
                "The groups `{first}` and `{group}` count as one, and so do any like them"
            ));
            has_told = true;
        }
        groups.push(first.into());
    }
    Ok(Some(groups))
}
