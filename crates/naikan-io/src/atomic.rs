use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A file that appears at its path, whole, only when committed.
pub(crate) struct AtomicFile {
    temporary: NamedTempFile,
    pub(crate) path: PathBuf,
}

impl AtomicFile {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::write(path)(std::io::ErrorKind::IsADirectory.into()));
        }
        let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder).map_err(Error::write(path))?;
        // Opened by hand so that the umask decides who may read it; tempfile's own are private.
        let temporary = tempfile::Builder::new()
            .prefix(".partial-")
            .make_in(folder, |name| File::create_new(name))
            .map_err(Error::write(path))?;
        Ok(Self { temporary, path: path.into() })
    }

    pub(crate) fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub(crate) fn commit(self) -> Result<()> {
        self.file().sync_all().map_err(Error::write(&self.path))?;
        self.temporary.persist(&self.path).map_err(|e| Error::write(&self.path)(e.error))?;
        Ok(())
    }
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
