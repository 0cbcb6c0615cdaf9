use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::partial::Partial;
use crate::{Error, Result};

/// A file that appears at its path, whole, only when committed.
pub(crate) struct AtomicFile {
    partial: Partial,
    pub(crate) path: PathBuf,
}

impl AtomicFile {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::write(path)(std::io::ErrorKind::IsADirectory.into()));
        }
        let folder = folder_of(path);
        fs::create_dir_all(folder).map_err(Error::write(path))?;
        let partial = Partial::create(folder).map_err(Error::write(path))?;
        Ok(Self { partial, path: path.into() })
    }

    pub(crate) fn file(&self) -> &File {
        self.partial.file()
    }

    pub(crate) fn commit(self) -> Result<()> {
        self.file().sync_all().map_err(Error::write(&self.path))?;
        self.partial.rename(&self.path).map_err(Error::write(&self.path))
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes `folder` if need be, and checks that a file can be written there. Call it before long work.
pub fn check_writable(folder: impl AsRef<Path>) -> Result<()> {
    let folder = folder.as_ref();
    let try_a_file = || {
        fs::create_dir_all(folder)?;
        Partial::create(folder)?.file().write_all(&[0])
    };
    try_a_file().map_err(Error::write(folder))
}

/// Replaces the file at `path` in one step, making its folder if needed. On failure the old
/// file is untouched.
pub fn write_atomic(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let file = AtomicFile::create(path.as_ref())?;
    file.file().write_all(bytes.as_ref()).map_err(Error::write(&file.path))?;
    file.commit()
}

/// Writes `value` as indented JSON, atomically.
pub fn write_json(path: impl AsRef<Path>, value: &impl Serialize) -> Result<()> {
    let path = path.as_ref();
    let text = serde_json::to_string_pretty(value).map_err(|e| Error::content(path, e))?;
    write_atomic(path, text + "\n")
}
