//! The forms that a file of labels can have.

use std::path::Path;

use naikan_io::{
    Header, Location, Row, is_npy, note, parse_jsonl, parse_table, read_npy_column, read_text, tidy,
};
use serde_json::Value;

use super::Problem;

const LABEL: [&str; 5] = ["label", "labels", "class", "target", "y"];
const GROUP: [&str; 2] = ["group", "groups"];

/// One row's cells, as text.
pub(super) struct Entry {
    /// Such as `row 3`.
    pub(super) place: String,
    pub(super) label: String,
    pub(super) group: Option<String>,
}

/// The columns that the user named.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a> {
    pub(super) label: Option<&'a str>,
    pub(super) group: Option<&'a str>,
}

impl<'a> Columns<'a> {
    fn label_names(self) -> Vec<&'a str> {
        self.label.map_or(LABEL.into(), |name| vec![name])
    }

    fn group_names(self) -> Vec<&'a str> {
        self.group.map_or(GROUP.into(), |name| vec![name])
    }
}

pub(super) fn read(path: &Path, columns: Columns<'_>) -> naikan_io::Result<Vec<Entry>> {
    let entries = if is_npy(path)? {
        let cells = read_npy_column(path)?;
        from_list((1..).zip(cells.iter().map(|cell| tidy(cell))), columns)
    } else {
        let text = read_text(path)?;
        if is_json(path, &text) {
            from_json(parse_jsonl(path, &text)?, columns)
        } else {
            from_table(&parse_table(path, &text)?, columns)
        }
    };
    let entries = entries.map_err(|problem| naikan_io::Error::content(path, problem))?;
    if let Some(name) = columns.group
        && entries.iter().all(|entry| entry.group.is_none())
    {
        return Err(naikan_io::Error::content(path, format!("it has no `{name}` to group by")));
    }
    Ok(entries)
}

/// A list of labels such as `[CLS]` starts with a bracket too.
fn is_json(path: &Path, text: &str) -> bool {
    let is_named_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
    match text.trim_start().chars().next() {
        Some('{') => true,
        Some('[') => is_named_json || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok(),
        _ => false,
    }
}

/// Labels alone, each with its row.
fn from_list(
    labels: impl Iterator<Item = (usize, String)>,
    columns: Columns<'_>,
) -> Result<Vec<Entry>, Problem> {
    if let Some(name) = columns.label {
        return Err(format!("it has no column `{name}`"));
    }
    let entry = |(row, label)| Entry { place: format!("row {row}"), label, group: None };
    Ok(labels.map(entry).collect())
}

fn from_table(rows: &[Row], columns: Columns<'_>) -> Result<Vec<Entry>, Problem> {
    let is_one_column = rows.iter().all(|row| row.cells.len() == 1);
    // In a list of y and n, the first y is no header.
    let is_a_label = |header: &Header<'_>| {
        let copies = rows.iter().filter(|row| row.cells == header.row().cells).count();
        is_one_column && copies > 1
    };
    match Header::find(rows, &[&columns.label_names()]) {
        Some(header) if !is_a_label(&header) => from_columns(header, columns),
        _ if is_one_column || columns.label.is_some() => {
            from_list(rows.iter().map(|row| (row.line, row.cells[0].clone())), columns)
        }
        _ => Err("it has several columns, so it needs a header that names one `label`; --label \
                  chooses another name"
            .into()),
    }
}

fn from_columns(header: Header<'_>, columns: Columns<'_>) -> Result<Vec<Entry>, Problem> {
    let label = header.only_column(&columns.label_names())?.unwrap_or(0);
    let group = header.only_column(&columns.group_names())?;
    let name = &header.row().cells[label];
    if columns.label.is_none() && !name.eq_ignore_ascii_case(LABEL[0]) {
        note(format!("The labels are the column `{name}`; --label chooses another"));
    }
    let entry = |row: &Row| Entry {
        place: format!("row {}", row.line),
        label: row.cells[label].clone(),
        group: group.map(|group| row.cells[group].clone()),
    };
    Ok(header.checked_rows()?.into_iter().map(entry).collect())
}

fn from_json(values: Vec<(Location, Value)>, columns: Columns<'_>) -> Result<Vec<Entry>, Problem> {
    let mut entries = Vec::new();
    for (place, value) in values {
        let (label, group) = match &value {
            Value::Object(_) => {
                (field(&value, &columns.label_names()), field(&value, &columns.group_names()))
            }
            _ if columns.label.is_some() => (None, None),
            _ => (Some(&value), None),
        };
        let label = label.ok_or_else(|| {
            format!("{place}: the label is missing; it has no `{}`", columns.label_names()[0])
        })?;
        let text = |value| cell(value).map_err(|problem| format!("{place}: {problem}"));
        let group = group.map(text).transpose()?;
        entries.push(Entry { place: place.to_string(), label: text(label)?, group });
    }
    Ok(entries)
}

/// The first of `names` that a record has, as it is spelt or else in another case.
fn field<'a>(record: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let in_any_case = |name: &str| {
        let mut fields = record.as_object()?.iter();
        fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    names.iter().find_map(|name| record.get(name).or_else(|| in_any_case(name)))
}

fn cell(value: &Value) -> Result<String, &'static str> {
    match value {
        Value::String(text) => Ok(tidy(text)),
        Value::Array(items) if items.len() == 1 => cell(&items[0]),
        Value::Array(_) | Value::Object(_) => {
            Err("a label or a group is one value, and this holds several; from pandas, save with \
             orient=\"records\"")
        }
        other => Ok(other.to_string()),
    }
}
