//! The run store: finished work on disk, under a hash of everything that determines it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Bundle, Error, Format, Result, warn};

const FORMAT: Format = Format::new("store entry", 1);
const CHECKSUM: &str = "naikan.checksum";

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
}

/// A folder of checksummed entries.
///
/// An entry appears whole or not at all, so any number of processes can share a store without
/// locks, and a killed one loses only what it was working on. A sound entry is kept, unless two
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
    /// computed again, with a warning. Failing to store is an error.
    pub fn get_or_compute<E: From<Error>>(
        &self,
        key: &Key,
        compute: impl FnOnce() -> std::result::Result<Bundle, E>,
    ) -> std::result::Result<Bundle, E> {
        let (name, path) = self.entry(key)?;
        if path.exists() {
            match read(&path, &name) {
                Ok(bundle) => {
                    self.reused.fetch_add(1, Ordering::Relaxed);
                    return Ok(bundle);
                }
                Err(error) => warn(format!("recomputing a damaged entry of the store: {error}")),
            }
        }
        let mut bundle = compute()?;
        // Another machine may have finished first, with other last digits. All go on from its entry.
        if let Ok(first) = read(&path, &name) {
            bundle = first;
        } else {
            bundle.insert_note(CHECKSUM, &checksum(&bundle, &name))?;
            bundle.save(&path, FORMAT)?;
        }
        self.computed.fetch_add(1, Ordering::Relaxed);
        Ok(bundle)
    }

    /// Whether it has a sound entry for `key`.
    pub fn has(&self, key: &Key) -> bool {
        self.entry(key).is_ok_and(|(name, path)| read(&path, &name).is_ok())
    }

    /// A path beside the entry's for the state of unfinished work, which its owner deletes.
    pub fn unfinished(&self, key: &Key) -> Result<PathBuf> {
        Ok(self.entry(key)?.1.with_extension("unfinished"))
    }

    fn entry(&self, key: &Key) -> Result<(String, PathBuf)> {
        let hash = key.hash.clone().map_err(|problem| Error::content(&self.folder, problem))?;
        let name = format!("{:x}", hash.finalize());
        let path = self.folder.join(key.kind).join(format!("{name}.safetensors"));
        Ok((name, path))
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

fn read(path: &Path, name: &str) -> Result<Bundle> {
    let bundle = Bundle::load(path, FORMAT)?;
    if bundle.note::<String>(CHECKSUM)? != checksum(&bundle, name) {
        return Err(Error::content(path, "its checksum does not match"));
    }
    Ok(bundle)
}

/// It covers the entry's name too, so that a whole entry under the wrong name is caught.
fn checksum(bundle: &Bundle, name: &str) -> String {
    let mut hash = Sha256::new_with_prefix(name);
    for (name, note) in bundle.notes.iter().filter(|(name, _)| !name.starts_with("naikan.")) {
        hash.update(serde_json::json!([name, note]).to_string());
    }
    for (name, array) in &bundle.arrays {
        hash.update(serde_json::json!([name, array.shape()]).to_string());
        for values in array.values().chunks(4096) {
            hash.update(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>());
        }
    }
    format!("{:x}", hash.finalize())
}
