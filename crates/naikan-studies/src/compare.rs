use std::path::{Path, PathBuf};

use crate::output::{Output, read_document};
use crate::{Error, Result, ambiguity, hierarchy};

/// Writes one report that sets runs of one study side by side, into `out` or else the next free
/// `runs/compare-N`. Returns its main tables as text, and the folder.
pub fn compare(runs: &[PathBuf], out: Option<&Path>, overwrite: bool) -> Result<(String, PathBuf)> {
    let first =
        runs.first().ok_or_else(|| Error::Setting("there are no runs to compare".into()))?;
    let (report, text) = match read_document(first)?.1["kind"].as_str() {
        Some(kind) if kind == ambiguity::FORMAT.kind => ambiguity::compare(runs)?,
        _ => hierarchy::compare(runs)?,
    };
    Ok((text, Output { folder: out, name: "compare", overwrite }.write(&report.files())?))
}
