//! The file that is written before it takes its final name.
//!
//! Where the file system allows it, as Linux's local ones do, that file has no name, so nothing is
//! left of it however the process ends. Elsewhere it is a hidden `.partial-naikan-*` file, which its writer
//! keeps locked, and which a later writer in that folder deletes once it is abandoned.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tempfile::{Builder, NamedTempFile};

const PREFIX: &str = ".partial-naikan-";
const RANDOM_LETTERS: usize = 6;
/// On some network file systems a lock is not seen by other machines, so age must agree with it.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub(crate) enum Partial {
    Unnamed { file: File, folder: PathBuf },
    Hidden(NamedTempFile),
}

impl Partial {
    pub(crate) fn create(folder: &Path) -> io::Result<Self> {
        remove_abandoned_once(folder);
        match unnamed::create(folder) {
            Ok(file) => Ok(Self::Unnamed { file, folder: folder.into() }),
            Err(_) => Self::hidden(folder),
        }
    }

    fn hidden(folder: &Path) -> io::Result<Self> {
        // Opened by hand so that the umask decides who may read it; tempfile's own are private.
        let file = hidden_name().make_in(folder, |name| File::create_new(name))?;
        // A file system without locks refuses the one that would delete the file, too.
        file.as_file().try_lock().ok();
        Ok(Self::Hidden(file))
    }

    pub(crate) fn file(&self) -> &File {
        match self {
            Self::Unnamed { file, .. } => file,
            Self::Hidden(file) => file.as_file(),
        }
    }

    /// Replaces whatever is at `path`, in one step.
    pub(crate) fn rename(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Unnamed { file, folder } => {
                // A link cannot replace a file, so it gets a hidden name for a moment.
                let linked = hidden_name().make_in(folder, |name| unnamed::link(&file, name))?;
                linked.persist(path)?;
            }
            Self::Hidden(file) => {
                file.persist(path)?;
            }
        }
        Ok(())
    }
}

fn hidden_name() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS);
    builder
}

/// A folder of the run store may hold many thousands of files, so a process looks through it once.
fn remove_abandoned_once(folder: &Path) {
    static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let is_new = SEEN.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.into());
    if is_new {
        remove_abandoned(folder);
    }
}

/// Tidying never fails a write: what cannot be read or deleted, such as another user's file, stays.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let ending = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        let is_partial = ending.is_some_and(|ending| ending.len() == RANDOM_LETTERS);
        if is_partial && is_abandoned(&entry.path()).unwrap_or(false) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn is_abandoned(path: &Path) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(path)?;
    let is_old = metadata.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
    Ok(metadata.is_file() && is_old && File::open(path)?.try_lock_shared().is_ok())
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{File, Path, fs, io};

    pub(super) fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(open(folder, flags, Mode::from_raw_mode(0o666))?);
        // Without this path it could never be given a name.
        fs::metadata(descriptor_path(&file))?;
        Ok(file)
    }

    pub(super) fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, descriptor_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn descriptor_path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub(super) fn create(_folder: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn link(_file: &File, _name: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_a_hidden_file_that_is_old_and_has_no_writer_is_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let long_ago = SystemTime::now() - 2 * ABANDONED_AFTER;
        for name in [".partial-naikan-killed", ".partial-backup"] {
            File::create(path(name)).unwrap().set_modified(long_ago).unwrap();
        }
        File::create(path(".partial-naikan-recent")).unwrap();
        let slow_writer = Partial::hidden(folder.path()).unwrap();
        slow_writer.file().set_modified(long_ago).unwrap();

        crate::write_atomic(path("next"), "").unwrap();

        slow_writer.rename(&path("slow")).unwrap();
        let left = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
        let expected = [".partial-backup", ".partial-naikan-recent", "next", "slow"];
        assert_eq!(Vec::from_iter(BTreeSet::from_iter(left)), expected);
    }
}
