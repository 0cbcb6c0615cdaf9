use std::path::{Path, PathBuf};

use naikan_io::{Format, sha256};
use naikan_report::{Cell, Table};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::output::{Output, read_document, read_results};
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

/// Several runs of one study, each with a short name.
pub(crate) struct Compared<R> {
    pub(crate) runs: Vec<R>,
    pub(crate) labels: Vec<String>,
    folders: Vec<PathBuf>,
    documents: Vec<Value>,
}

impl<R: DeserializeOwned> Compared<R> {
    pub(crate) fn load(folders: &[PathBuf], format: Format) -> Result<Self> {
        let runs = folders.iter().map(|run| read_results(run, format)).collect::<Result<_>>()?;
        let documents = folders.iter().map(|run| Ok(read_document(run)?.1));
        let documents = documents.collect::<Result<Vec<_>>>()?;
        let label = |(number, run): (usize, &Value)| {
            let model = run["settings"]["model"].as_str().unwrap_or_default().trim_end_matches('/');
            format!("{number}. {}", model.rsplit('/').next().unwrap_or_default())
        };
        let labels = (1..).zip(&documents).map(label).collect();
        Ok(Self { runs, labels, folders: folders.into(), documents })
    }

    /// A row for each run, with the study's own `columns`, and the settings in which they differ.
    pub(crate) fn overview<const N: usize>(
        &self,
        columns: [&str; N],
        cells: impl Fn(&R) -> [Cell; N],
    ) -> [Table; 2] {
        let columns = [&["Run", "Folder", "Data's hash"][..], &columns].concat();
        let mut table = Table::new("runs", "Runs", &columns)
            .with_note("Runs with different hashes were scored on different data.");
        for (at, run) in self.runs.iter().enumerate() {
            let hash = self.documents[at]["data"]["sha256"].as_str().unwrap_or_default();
            let (label, folder) = (&self.labels[at], self.folders[at].display());
            let common = [label.into(), Cell::text(folder), format!("{hash:.8}").into()];
            table.push(common.into_iter().chain(cells(run)));
        }
        [table, differences(&self.labels, self.documents.iter().map(|run| &run["settings"]))]
    }

    /// With the columns `keys`, and then one for each run.
    pub(crate) fn scores(&self, title: &str, keys: &[&str]) -> Table {
        let labels = self.labels.iter().map(String::as_str);
        Table::new("scores", title, &Vec::from_iter(keys.iter().copied().chain(labels)))
    }
}

/// The settings in which the runs differ, a column for each run.
fn differences<'a>(labels: &[String], settings: impl Iterator<Item = &'a Value>) -> Table {
    let (runs, columns) = (Vec::from_iter(settings), [&["Setting".into()], labels].concat());
    let mut table = Table::new("differences", "Settings that differ", &columns);
    for (name, first) in runs[0].as_object().into_iter().flatten() {
        // A prompt file is too long to show.
        let show = |run: &&Value| match run[name].to_string() {
            text if text.len() > 80 => Cell::Text(format!("text {:.8}", sha256(text))),
            text => text.into(),
        };
        if runs.iter().any(|run| run[name] != *first) {
            table.push([name.into()].into_iter().chain(runs.iter().map(show)));
        }
    }
    table
}
