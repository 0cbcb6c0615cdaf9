use std::path::{Path, PathBuf};

use naikan_io::{Hub, Snapshot};

use crate::{Error, Result};

/// Where a checkpoint's files come from.
pub(crate) struct Source {
    name: PathBuf,
    /// `None` for a folder.
    snapshot: Option<Snapshot>,
}

impl Source {
    pub(super) fn new(name: &str, hub: &Hub) -> Result<Self> {
        let mut source = Self { name: name.into(), snapshot: None };
        if source.name.is_file() {
            return Err(source.error("a file; give the folder that holds config.json"));
        } else if !source.name.is_dir() {
            if name.starts_with(['.', '/', '~']) {
                return Err(source.error("no such folder"));
            }
            let (repo, revision) = name.split_once('@').unwrap_or((name, "main"));
            source.snapshot = Some(hub.snapshot(repo, revision)?);
        }
        Ok(source)
    }

    pub(super) fn name(&self) -> &Path {
        &self.name
    }

    pub(super) fn commit(&self) -> Option<&str> {
        self.snapshot.as_ref().map(Snapshot::commit)
    }

    /// The file if it is on this machine already. It has not been checked against its hash.
    pub(super) fn local(&self, file: &str) -> Option<PathBuf> {
        match &self.snapshot {
            Some(snapshot) => snapshot.cached(file),
            // A dangling link counts, so that reading it fails and names it.
            None => Some(self.name.join(file)).filter(|path| path.symlink_metadata().is_ok()),
        }
    }

    /// `None` only if the file is known not to exist.
    pub(super) fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        self.snapshot.as_ref().map_or(Ok(self.local(file)), |snapshot| Ok(snapshot.file(file)?))
    }

    pub(super) fn optional(&self, file: &str) -> Result<Option<PathBuf>> {
        self.snapshot.as_ref().map_or(Ok(self.local(file)), |hub| Ok(hub.optional_file(file)?))
    }

    pub(super) fn required(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.error(format!("{file} is missing")))
    }

    /// The first of several files that would each do. One that is on this machine is preferred.
    pub(super) fn first_of(&self, files: &[&str]) -> Result<PathBuf> {
        let local = files.iter().find(|file| self.local(file).is_some());
        for file in local.into_iter().chain(files) {
            if let Some(path) = self.find(file)? {
                return Ok(path);
            }
        }
        Err(self.error(format!("it has none of {}", files.join(", "))))
    }

    pub(super) fn error(&self, problem: impl Into<String>) -> Error {
        Error::Checkpoint { path: self.name.clone(), problem: problem.into() }
    }
}
