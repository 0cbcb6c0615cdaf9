use std::path::{Path, PathBuf};

use naikan_kit::{Error, Result, Study, compare_any, kind_of_results};

use crate::{ambiguity, dual_task, equivalence, hierarchy};

/// Writes one report that sets runs of one study side by side, into `out` or else the next free
/// `runs/compare-N`. Returns its main tables as text, and the folder.
///
/// Runs of a study that is not one of this crate's are compared value by value.
pub fn compare(runs: &[PathBuf], out: Option<&Path>, overwrite: bool) -> Result<(String, PathBuf)> {
    let Some(first) = runs.first() else {
        return Err(Error::Setting("there are no runs to compare".into()));
    };
    let kind = kind_of_results(first)?;
    if kind == hierarchy::Study::FORMAT.kind {
        naikan_kit::compare::<hierarchy::Study>(runs, out, overwrite)
    } else if kind == ambiguity::Study::FORMAT.kind {
        naikan_kit::compare::<ambiguity::Study>(runs, out, overwrite)
    } else if kind == equivalence::Study::FORMAT.kind {
        naikan_kit::compare::<equivalence::Study>(runs, out, overwrite)
    } else if kind == dual_task::Study::FORMAT.kind {
        naikan_kit::compare::<dual_task::Study>(runs, out, overwrite)
    } else {
        compare_any(runs, out, overwrite)
    }
}
