//! Features and labels from files.

use std::collections::HashMap;
use std::path::Path;

use faer::{Mat, MatRef};
use naikan_io::{Header, Location, parse_jsonl, parse_table, read_array, read_text, tidy, warn};
use naikan_stats::group_indices;
use serde_json::Value;

use crate::Result;

const LABEL: [&str; 5] = ["label", "labels", "class", "target", "y"];
const GROUP: [&str; 2] = ["group", "groups"];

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
    /// Rows of one group are kept on one side of a split.
    pub groups: Option<Vec<String>>,
}

/// A row's line, label and group.
type Entries = std::result::Result<Vec<(usize, String, Option<String>)>, String>;

impl Labels {
    /// Reads a label a line, a table with a `label` column and perhaps a `group` column, JSONL with
    /// such fields, or a `.npy` file. A missing label is an error, and so are two that differ only
    /// in letter case. `group` names another column or field for the groups.
    pub fn read(path: impl AsRef<Path>, group: Option<&str>) -> Result<Self> {
        let (path, names) = (path.as_ref(), group.map_or(GROUP.into(), |name| vec![name]));
        let entries = if path.extension().is_some_and(|extension| extension == "npy") {
            let array = read_array(path, None)?;
            match array.shape() {
                [_] | [_, 1] => Ok((1..)
                    .zip(array.values())
                    .map(|(row, value)| (row, value.to_string(), None))
                    .collect()),
                shape => Err(format!("labels are one column, and this is {shape:?}")),
            }
        } else {
            let text = read_text(path)?;
            if text.trim_start().starts_with('{') {
                from_json(parse_jsonl(path, &text)?, names[0])
            } else {
                from_table(&parse_table(path, &text)?, &names)
            }
        };
        let has_group = |labels: Self| match group.filter(|_| labels.groups.is_none()) {
            Some(name) => Err(format!("it has no `{name}` to group by")),
            None => Ok(labels),
        };
        Ok(entries
            .and_then(Self::checked)
            .and_then(has_group)
            .map_err(|problem| naikan_io::Error::content(path, problem))?)
    }

    fn checked(entries: Vec<(usize, String, Option<String>)>) -> std::result::Result<Self, String> {
        let has_groups = entries.iter().any(|entry| entry.2.is_some());
        let is_missing =
            |cell: &str| ["", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL"].contains(&cell);
        let (mut labels, mut groups, mut spellings) = (Vec::new(), Vec::new(), HashMap::new());
        for (line, label, group) in entries {
            if is_missing(&label) || has_groups && group.as_deref().is_none_or(is_missing) {
                return Err(format!(
                    "row {line}: the {} is missing",
                    if is_missing(&label) { "label" } else { "group" }
                ));
            }
            let number = label
                .parse::<f64>()
                .ok()
                .filter(|number| number.abs() < 1e15 && number.fract() == 0.0);
            let label = number.map_or(label, |number| (number + 0.0).to_string());
            let first = spellings.entry(label.to_lowercase()).or_insert_with(|| label.clone());
            if *first != label {
                return Err(format!(
                    "row {line}: `{label}` is also spelt `{first}`; use one spelling"
                ));
            }
            labels.push(label);
            groups.extend(group);
        }
        if let Some((label, _)) =
            group_indices(&labels).into_iter().find(|(_, rows)| rows.len() == 1)
        {
            warn(format!("only one row has the label `{label}`; every different label is a class"));
        }
        Ok(Self { labels, groups: has_groups.then_some(groups) })
    }
}

fn from_table(rows: &[naikan_io::Row], group: &[&str]) -> Entries {
    let header = Header::find(rows, &[&LABEL]);
    // In a list of y and n, the first y is no header.
    let recurs = |header: &Header<'_>| {
        rows[0].cells.len() == 1
            && rows.iter().filter(|row| row.cells == header.row().cells).count() > 1
    };
    match header.filter(|header| !recurs(header)) {
        Some(header) => {
            let (label, group) = (header.column(&LABEL).unwrap_or(0), header.column(group));
            Ok(header
                .rows()
                .map(|row| {
                    (
                        row.line,
                        row.cells[label].clone(),
                        group.map(|group| row.cells[group].clone()),
                    )
                })
                .collect())
        }
        None if rows.iter().any(|row| row.cells.len() > 1) => {
            Err("it has several columns, so it needs a header that names one `label`".into())
        }
        None => Ok(rows.iter().map(|row| (row.line, row.cells[0].clone(), None)).collect()),
    }
}

fn from_json(records: Vec<(Location, Value)>, group: &str) -> Entries {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), tidy);
    let entry = |(place, record): (Location, Value)| {
        (place.number(), cell(&record["label"]), record.get(group).map(cell))
    };
    Ok(records.into_iter().map(entry).collect())
}
