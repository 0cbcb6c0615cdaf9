//! A run's folder. Nothing in it is ever replaced by something else unasked.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use naikan_io::{Format, read_json, write_atomic};
use naikan_report::Table;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

pub(crate) const RESULTS: &str = "results.json";
/// The files that a run wrote, so that overwriting it leaves none of them behind.
const LISTING: &str = ".files.json";

pub(crate) struct Output<'a> {
    /// `None` for the next free `runs/NAME-N`.
    pub(crate) folder: Option<&'a Path>,
    pub(crate) name: &'a str,
    pub(crate) overwrite: bool,
}

impl Output<'_> {
    /// Refuses before any work is done if the folder cannot be made, or holds results whose
    /// `fields` differ.
    pub(crate) fn check(&self, fields: &Value) -> Result<()> {
        let folder = self.folder.unwrap_or(Path::new("runs"));
        fs::create_dir_all(folder)
            .map_err(|cause| naikan_io::Error::Write { path: folder.into(), cause })?;
        let path = folder.join(RESULTS);
        if self.folder.is_none() || self.overwrite || !path.exists() {
            return Ok(());
        }
        let earlier: Value = read_json(&path).unwrap_or_default();
        let same =
            fields.as_object().into_iter().flatten().all(|(name, value)| earlier[name] == *value);
        same.then_some(()).ok_or(Error::WouldOverwrite { path })
    }

    /// Writes the files, by their relative paths, and returns the folder. `results.json` goes
    /// last, so a folder that has it is complete.
    pub(crate) fn write(&self, files: &BTreeMap<String, impl AsRef<[u8]>>) -> Result<PathBuf> {
        let folder = self.folder.map_or_else(|| self.next_free(), |folder| Ok(folder.into()))?;
        let differs = |name: &&String| {
            fs::read(folder.join(name)).is_ok_and(|old| old != files[*name].as_ref())
        };
        if let Some(name) = files.keys().find(differs).filter(|_| !self.overwrite) {
            return Err(Error::WouldOverwrite { path: folder.join(name) });
        }
        let earlier: Vec<String> = read_json(folder.join(LISTING)).unwrap_or_default();
        if self.overwrite && files.contains_key(RESULTS) {
            fs::remove_file(folder.join(RESULTS)).ok();
        }
        let (results, others): (Vec<_>, Vec<_>) =
            files.iter().partition(|(name, _)| *name == RESULTS);
        for (name, text) in others.into_iter().chain(results) {
            write_atomic(folder.join(name), text)?;
        }
        let inside = |name: &String| {
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
        };
        for stale in earlier
            .iter()
            .filter(|name| self.overwrite && inside(name) && !files.contains_key(*name))
        {
            fs::remove_file(folder.join(stale)).ok();
        }
        naikan_io::write_json(folder.join(LISTING), &Vec::from_iter(files.keys()))?;
        Ok(folder)
    }

    /// Making the folder claims it, so two runs at once cannot take the same one.
    fn next_free(&self) -> Result<PathBuf> {
        let mut number = 1;
        loop {
            let folder = Path::new("runs").join(format!("{}-{number}", self.name));
            match fs::create_dir_all("runs").and_then(|()| fs::create_dir(&folder)) {
                Ok(()) => return Ok(folder),
                Err(_) if folder.exists() => number += 1,
                Err(cause) => return Err(naikan_io::Error::Write { path: folder, cause }.into()),
            }
        }
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value);
    Ok(json.map_err(|error| naikan_io::Error::content(Path::new(RESULTS), error))? + "\n")
}

/// The `results.json` at `path` or in that folder, with its own path.
pub(crate) fn read_document(path: &Path) -> Result<(PathBuf, Value)> {
    let path = if path.is_file() { path.into() } else { path.join(RESULTS) };
    Ok(read_json(&path).map(|json| (path, json))?)
}

pub(crate) fn read_results<T: DeserializeOwned>(path: &Path, format: Format) -> Result<T> {
    let (path, json) = read_document(path)?;
    format.check(
        &path,
        json["kind"].as_str(),
        json["version"].as_u64().and_then(|version| version.try_into().ok()),
    )?;
    Ok(T::deserialize(json).map_err(|error| naikan_io::Error::content(&path, error))?)
}

/// The files that `save` writes into a folder, with their names under `place`.
pub(crate) fn saved(
    place: &str,
    save: impl FnOnce(&Path) -> Result<()>,
) -> Result<Vec<(String, Vec<u8>)>> {
    let folder = tempfile::tempdir()
        .map_err(|cause| naikan_io::Error::Write { path: std::env::temp_dir(), cause })?;
    save(folder.path())?;
    let read = |entry: std::io::Result<fs::DirEntry>| {
        entry.and_then(|entry| {
            Ok((format!("{place}/{}", entry.file_name().display()), fs::read(entry.path())?))
        })
    };
    let files = fs::read_dir(&folder).and_then(|entries| entries.map(read).collect());
    Ok(files.map_err(|cause| naikan_io::Error::Read { path: folder.path().into(), cause })?)
}

/// For the terminal: some lines, and the tables that have rows.
pub(crate) fn summary(lines: &[String], tables: &[Table]) -> String {
    let tables = tables.iter().filter(|table| !table.is_empty()).map(|table| format!("\n{table}"));
    lines.iter().map(|line| format!("{line}\n")).chain(tables).collect()
}
