//! A lock among processes, which may be on several machines.
//!
//! It is the system's `flock`, which ends with its holder. Many clusters' file systems have none.
//! There it is a file that only one process can create, and which its holder keeps touching.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::{Error, Result, check_interrupt, note};

const POLL: Duration = Duration::from_millis(25);
/// A wait of this length is mentioned.
const LONG_WAIT: Duration = Duration::from_secs(10);
/// A lock file that stays untouched for this long has lost its holder.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// It is held until it is dropped, and then leaves no file behind.
pub(crate) struct Lock {
    path: PathBuf,
    _holder: Holder,
}

#[allow(dead_code, reason = "each field works by being dropped")]
enum Holder {
    Flock(File),
    /// The thread that touches the file ends with this.
    Toucher(mpsc::Sender<()>),
}

impl Lock {
    /// Waits until no other process has the lock on `subject`, a path in a folder that exists.
    pub(crate) fn on(subject: &Path) -> Result<Self> {
        let path = with_suffix(subject, ".lock");
        let lock = match Self::by_flock(&path) {
            Ok(Some(lock)) => Ok(lock),
            Ok(None) => Self::by_creating(&with_suffix(subject, ".held"), ABANDONED_AFTER),
            Err(cause) => Err(cause),
        };
        check_interrupt()?;
        lock.map_err(Error::write(&path))
    }

    /// `None` if the file system has no `flock`.
    fn by_flock(path: &Path) -> io::Result<Option<Self>> {
        let mut waiting = Waiting::new(path);
        loop {
            let file = File::create(path)?;
            match file.try_lock() {
                Ok(()) if is_at(&file, path) => {
                    return Ok(Some(Self { path: path.into(), _holder: Holder::Flock(file) }));
                }
                // In the first case its last holder has just deleted the file.
                Ok(()) | Err(TryLockError::WouldBlock) => waiting.pause()?,
                // So it has, as NFS tells it.
                Err(TryLockError::Error(cause))
                    if cause.kind() == ErrorKind::StaleNetworkFileHandle =>
                {
                    waiting.pause()?
                }
                // ENOSYS, ENOLCK, EOPNOTSUPP, or a number of the file system's own.
                Err(TryLockError::Error(_)) => {
                    fs::remove_file(path).ok();
                    return Ok(None);
                }
            }
        }
    }

    fn by_creating(path: &Path, abandoned_after: Duration) -> io::Result<Self> {
        let mut waiting = Waiting::new(path);
        let mut last_touch = None;
        // Two machines' clocks may differ, so a touch is timed by when it was first seen here.
        let mut seen_at = Instant::now();
        let file = loop {
            match File::create_new(path) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                created => break created?,
            }
            // Opening it makes NFS ask its server.
            let touch = File::open(path).and_then(|file| file.metadata()?.modified()).ok();
            if touch != last_touch {
                last_touch = touch;
                seen_at = Instant::now();
            } else if seen_at.elapsed() > abandoned_after {
                match fs::remove_file(path) {
                    Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
                    _ => seen_at = Instant::now(),
                }
            }
            waiting.pause()?;
        };
        let (sender, receiver) = mpsc::channel();
        let lock = Self { path: path.into(), _holder: Holder::Toucher(sender) };
        thread::Builder::new().spawn(move || {
            while receiver.recv_timeout(abandoned_after / 10) == Err(RecvTimeoutError::Timeout) {
                file.set_modified(SystemTime::now()).ok();
            }
        })?;
        Ok(lock)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // The holder is dropped after this, so no one else has the file yet.
        fs::remove_file(&self.path).ok();
    }
}

struct Waiting<'a> {
    path: &'a Path,
    /// When to mention the wait, until that is done.
    mention_at: Option<Instant>,
}

impl<'a> Waiting<'a> {
    fn new(path: &'a Path) -> Self {
        Self { path, mention_at: Some(Instant::now() + LONG_WAIT) }
    }

    fn pause(&mut self) -> io::Result<()> {
        if self.mention_at.take_if(|time| *time < Instant::now()).is_some() {
            note(format_args!("Waiting for another process, which holds {}", self.path.display()));
        }
        thread::sleep(POLL);
        check_interrupt().map_err(io::Error::other)
    }
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    match (file.metadata(), fs::metadata(path)) {
        (Ok(open), Ok(named)) => open.ino() == named.ino(),
        _ => false,
    }
}

#[cfg(not(unix))]
fn is_at(_: &File, path: &Path) -> bool {
    path.exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each thread reads a count, waits, and writes it back one higher.
    fn count_under(lock: impl Fn(&Path) -> Lock + Sync, hold: Duration) -> String {
        let folder = tempfile::tempdir().unwrap();
        let count = folder.path().join("count");
        fs::write(&count, "0").unwrap();
        let add_one = || {
            let _lock = lock(&folder.path().join("lock"));
            let before: usize = fs::read_to_string(&count).unwrap().parse().unwrap();
            thread::sleep(hold);
            fs::write(&count, (before + 1).to_string()).unwrap();
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(add_one))));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "a lock file was left");
        fs::read_to_string(count).unwrap()
    }

    #[test]
    fn one_holder_at_a_time_has_a_flock() {
        assert_eq!(count_under(|path| Lock::on(path).unwrap(), 4 * POLL), "3");
    }

    #[test]
    fn a_lock_file_outlasts_the_time_limit_while_its_holder_lives() {
        let limit = Duration::from_secs(2);
        assert_eq!(count_under(|path| Lock::by_creating(path, limit).unwrap(), limit * 5 / 4), "3");
    }

    #[test]
    fn the_lock_file_of_a_killed_process_is_taken_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        File::create(&path).unwrap();
        drop(Lock::by_creating(&path, 4 * POLL).unwrap());
        assert!(!path.exists());
    }
}
