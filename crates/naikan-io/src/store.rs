//! The run store: finished work on disk, under a hash of everything that determines it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::entry::{Encoded, Entry};
use crate::lock::Lock;
use crate::{Bundle, Error, Result, check_writable, warn};

/// Names a piece of work by its inputs. Whatever can change the result must be added, or a
/// stale result will be served.
#[derive(Debug, Clone)]
pub struct Key {
    kind: &'static str,
    /// The first failure to serialise an input, which spoils the key.
    hash: std::result::Result<Sha256, String>,
}

impl Key {
    /// `kind` names the algorithm and a folder of the store. Raise `version` whenever the
    /// algorithm's results change.
    pub fn new(kind: &'static str, version: u32) -> Self {
        Self { kind, hash: Ok(Sha256::new()) }.with(kind, &version)
    }

    /// Adds a named input. Its maps must be ordered ones.
    pub fn with(self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let add = |mut hash: Sha256| match serde_json::to_vec(&(name, value)) {
            Ok(json) => {
                hash.update(json);
                Ok(hash)
            }
            Err(error) => Err(format!("`{name}` cannot be part of a key: {error}")),
        };
        Self { hash: self.hash.and_then(add), ..self }
    }

    /// [`with`](Self::with) for any serde value. That one goes through JSON, which cannot tell NaN,
    /// the infinities and `None` apart, and stays as it is so that its keys do.
    pub fn with_exact(self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let add = |mut hash: Sha256| match ciborium::into_writer(&(name, value), &mut hash) {
            Ok(()) => Ok(hash),
            Err(ciborium::ser::Error::Value(problem)) => Err(problem),
            Err(ciborium::ser::Error::Io(error)) => Err(error.to_string()),
        };
        Self { hash: self.hash.and_then(add), ..self }
    }
}

/// A folder of checksummed entries.
///
/// An entry appears whole or not at all, so any number of processes can share a store,
/// and a killed one loses only what it was working on. A sound entry is kept, unless two
/// processes write it at the same moment. Deleting any part of the folder is safe.
///
/// ```
/// use naikan_io::{Array, Bundle, Key, Store};
///
/// let folder = tempfile::tempdir()?;
/// let store = Store::open(folder.path())?;
/// for _ in 0..2 {
///     let entry = store.get_or_compute(&Key::new("square", 1).with("x", &3.0), || {
///         let mut bundle = Bundle::default();
///         bundle.insert("y", Array::vector(vec![3.0 * 3.0]));
///         Ok::<_, naikan_io::Error>(bundle)
///     })?;
///     assert_eq!(entry.array("y", 1)?.values(), [9.0]);
/// }
/// assert_eq!((store.computed(), store.reused()), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
    computed: AtomicUsize,
    reused: AtomicUsize,
}

impl Store {
    /// Opens the store in `folder`, which is made if need be.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        std::fs::create_dir_all(folder).map_err(Error::write(folder))?;
        Ok(Self { folder: folder.into(), computed: 0.into(), reused: 0.into() })
    }

    /// The stored result, or else that of `compute`, which is stored first. A damaged entry is
    /// computed again, with a warning. If the store cannot be written, that is an error, and
    /// `compute` is not called.
    pub fn get_or_compute<E: From<Error>>(
        &self,
        key: &Key,
        compute: impl FnOnce() -> std::result::Result<Bundle, E>,
    ) -> std::result::Result<Bundle, E> {
        self.get_or_make(&self.place(key, Bundle::EXTENSION)?, compute)
    }

    /// [`get_or_compute`](Self::get_or_compute) for work that costs money. While one thread or
    /// process computes an entry, any other that wants it waits, and then reads it.
    pub fn get_or_compute_once<E: From<Error>>(
        &self,
        key: &Key,
        compute: impl FnOnce() -> std::result::Result<Bundle, E>,
    ) -> std::result::Result<Bundle, E> {
        let place = self.place(key, Bundle::EXTENSION)?;
        // A store that has the entry need not be writable.
        if let Some(entry) = self.get(key) {
            self.reused.fetch_add(1, Ordering::Relaxed);
            return Ok(entry);
        }
        check_writable(place.path.parent().unwrap_or(&self.folder))?;
        let _lock = Lock::on(&place.path)?;
        self.get_or_make(&place, compute)
    }

    /// [`get_or_compute`](Self::get_or_compute) for any serde value. A new value comes back as it
    /// was stored, so it equals what a later call gives even if serde skips a field.
    pub fn get_or_compute_value<T: Serialize + DeserializeOwned, E: From<Error>>(
        &self,
        key: &Key,
        compute: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let place = self.place(key, Encoded::EXTENSION)?;
        let make = || {
            let value = compute()?;
            // Work may record a step that failed, and go on. After an interruption it is not whole.
            crate::check_interrupt()?;
            Ok::<_, E>(Encoded::new(&value, &place.path)?)
        };
        Ok(self.get_or_make(&place, make)?.decode(&place.path)?)
    }

    fn get_or_make<T: Entry, E: From<Error>>(
        &self,
        Place { name, path }: &Place,
        make: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        if path.exists() {
            match T::read(path, name) {
                Ok(entry) => {
                    self.reused.fetch_add(1, Ordering::Relaxed);
                    return Ok(entry);
                }
                Err(error) => warn(format!("recomputing a damaged entry of the store: {error}")),
            }
        }
        check_writable(path.parent().unwrap_or(&self.folder))?;
        let mut entry = make()?;
        // Another machine may have finished first, with other last digits. All go on from its entry.
        match T::read(path, name) {
            Ok(first) => entry = first,
            Err(_) => entry.write(path, name)?,
        }
        self.computed.fetch_add(1, Ordering::Relaxed);
        Ok(entry)
    }

    /// The bundle that is stored under `key`, if there is a sound one.
    pub fn get(&self, key: &Key) -> Option<Bundle> {
        let place = self.place(key, Bundle::EXTENSION).ok()?;
        Entry::read(&place.path, &place.name).ok()
    }

    /// Deletes the bundle under `key` if it `is_unwanted`. One that
    /// [`get_or_compute_once`](Self::get_or_compute_once) has put in its place meanwhile is judged anew.
    pub fn remove_if(&self, key: &Key, is_unwanted: impl Fn(Bundle) -> bool) -> Result<()> {
        if !self.get(key).is_some_and(&is_unwanted) {
            return Ok(());
        }
        let path = self.place(key, Bundle::EXTENSION)?.path;
        let _lock = Lock::on(&path)?;
        if self.get(key).is_some_and(&is_unwanted) {
            std::fs::remove_file(&path).map_err(Error::write(&path))?;
        }
        Ok(())
    }

    /// Whether it has a sound entry for `key`.
    pub fn has(&self, key: &Key) -> bool {
        self.has_entry::<Bundle>(key) || self.has_entry::<Encoded>(key)
    }

    fn has_entry<T: Entry>(&self, key: &Key) -> bool {
        self.place(key, T::EXTENSION).is_ok_and(|place| T::read(&place.path, &place.name).is_ok())
    }

    /// A path beside the entry's for the state of unfinished work, which its owner deletes.
    pub fn unfinished(&self, key: &Key) -> Result<PathBuf> {
        Ok(self.place(key, "unfinished")?.path)
    }

    fn place(&self, key: &Key, extension: &str) -> Result<Place> {
        let hash = key.hash.clone().map_err(|problem| Error::content(&self.folder, problem))?;
        let name = format!("{:x}", hash.finalize());
        let path = self.folder.join(key.kind).join(format!("{name}.{extension}"));
        Ok(Place { name, path })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How many entries this handle has computed.
    pub fn computed(&self) -> usize {
        self.computed.load(Ordering::Relaxed)
    }

    /// How many it found finished.
    pub fn reused(&self) -> usize {
        self.reused.load(Ordering::Relaxed)
    }
}

/// Where an entry is.
struct Place {
    /// The hash of its key.
    name: String,
    path: PathBuf,
}
