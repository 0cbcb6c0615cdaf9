use std::fmt::Debug;
use std::path::{Path, PathBuf};

use naikan_kit::StudyFlags;

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../naikan-model/tests/fixtures");

/// A tiny model of this family, with the store and the output inside `folder`.
pub(crate) fn flags(folder: &Path, family: &str) -> StudyFlags {
    let mut flags = StudyFlags::default();
    flags.model.model = Some(format!("{MODELS}/{family}"));
    flags.store = Some(folder.join("store"));
    flags.out = Some(folder.join("out"));
    flags
}

/// The files of the store in `folder`, sorted.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths_in = |folder: PathBuf| {
        std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    let mut entries = Vec::from_iter(paths_in(folder.join("store")).flat_map(paths_in));
    entries.sort();
    entries
}

#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: naikan_kit::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}
