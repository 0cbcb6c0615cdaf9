use std::path::{Path, PathBuf};

use naikan_io::sha256;
use naikan_report::{Cell, Table};
use serde_json::Value;

use crate::output::{Output, read_document};
use crate::{Error, Result, ambiguity, dual_task, equivalence, hierarchy};

/// Writes one report that sets runs of one study side by side, into `out` or else the next free
/// `runs/compare-N`. Returns its main tables as text, and the folder.
pub fn compare(runs: &[PathBuf], out: Option<&Path>, overwrite: bool) -> Result<(String, PathBuf)> {
    let first =
        runs.first().ok_or_else(|| Error::Setting("there are no runs to compare".into()))?;
    let (report, text) = match read_document(first)?.1["kind"].as_str() {
        Some(kind) if kind == ambiguity::FORMAT.kind => ambiguity::compare(runs)?,
        Some(kind) if kind == dual_task::FORMAT.kind => dual_task::compare(runs)?,
        Some(kind) if kind == equivalence::FORMAT.kind => equivalence::compare(runs)?,
        _ => hierarchy::compare(runs)?,
    };
    Ok((text, Output { folder: out, name: "compare", overwrite }.write(&report.files())?))
}

/// The settings in which the runs differ, a column for each run.
pub(crate) fn differences(labels: &[String], settings: impl Iterator<Item = Value>) -> Table {
    let (runs, columns) = (Vec::from_iter(settings), [&["Setting".into()], labels].concat());
    let mut table = Table::new("differences", "Settings that differ", &columns);
    for (name, first) in runs[0].as_object().into_iter().flatten() {
        // A prompt file is too long to show.
        let show = |run: &Value| match run[name].to_string() {
            text if text.len() > 80 => Cell::Text(format!("text {:.8}", sha256(text))),
            text => text.into(),
        };
        if runs.iter().any(|run| run[name] != *first) {
            table.push([name.into()].into_iter().chain(runs.iter().map(show)));
        }
    }
    table
}
