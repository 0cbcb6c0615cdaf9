//! Writing a run's folder with nothing of the user's lost.
//!
//! A file is replaced or deleted only if an earlier output of the same kind wrote it, nobody has
//! changed it since, it is no input of this run, and `--overwrite` is given. One whose checksum is
//! not known may have been changed, so it is moved aside.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use naikan_io::{check_writable, sha256, sha256_file, warn, write_atomic};
use serde_json::{Map, Value};

use super::Files;
use super::earlier::{Checksums, Earlier, LISTING, is_inside, write_listing};
use crate::document::RESULTS;
use crate::{Error, Result};

const DEFAULT_PARENT: &str = "runs";

pub(crate) struct OutputFolder {
    /// `None` for the next free `runs/NAME-N`.
    pub(crate) path: Option<PathBuf>,
    pub(crate) name: String,
    /// What kind of output it is, such as `hierarchy results`.
    pub(crate) kind: &'static str,
    pub(crate) overwrite: bool,
    /// The files and folders that the run reads.
    pub(crate) inputs: Vec<PathBuf>,
}

impl OutputFolder {
    /// Refuses before any work what [`write`](Self::write) is known to refuse after it. `known` has
    /// the fields of `results.json` that need no work.
    pub(crate) fn check(&self, known: &Map<String, Value>) -> Result<()> {
        let Some(folder) = &self.path else {
            return Ok(check_writable(DEFAULT_PARENT)?);
        };
        let earlier = self.earlier_output(folder)?;
        for name in [RESULTS, "report.html"] {
            if folder.join(name).exists() && !earlier.has(name) {
                return Err(not_ours(folder, name));
            }
        }
        let differs = earlier
            .results
            .as_ref()
            .is_some_and(|results| known.iter().any(|(name, value)| results[name] != *value));
        for name in earlier.listed().map(|(name, _)| name) {
            if differs || self.overwrite {
                self.check_replaceable(folder, name, &earlier)?;
            } else {
                check_unchanged(folder, name, &earlier)?;
            }
        }
        if differs && !self.overwrite {
            return Err(Error::WouldOverwrite { path: folder.join(RESULTS) });
        }
        for entry in ["tables", "figures"].map(|name| folder.join(name)) {
            if entry.exists() {
                check_writable(entry)?;
            }
        }
        Ok(())
    }

    /// Writes the files and returns the folder. `results.json` goes last, so a folder that has it
    /// is complete.
    pub(crate) fn write(&self, Files(files): &Files) -> Result<PathBuf> {
        if let Some(name) = files.keys().find(|name| !is_inside(name) || *name == LISTING) {
            return Err(Error::Setting(format!(
                "`{name}` is no name for a file in a run's folder"
            )));
        }
        let folder = match &self.path {
            Some(folder) => folder.clone(),
            None => next_free(Path::new(DEFAULT_PARENT), &self.name)?,
        };
        let earlier = self.earlier_output(&folder)?;
        let outdated = self.outdated(&folder, files, &earlier)?;
        clear(&folder, outdated, &earlier)?;

        // The listing comes first, so that the files of an interrupted run are known to be ours.
        let mut listing = Checksums::new();
        for (name, checksum) in earlier.listed().filter(|(name, _)| folder.join(name).exists()) {
            listing.insert(name.clone(), checksum.clone());
        }
        listing.extend(files.iter().map(|(name, bytes)| (name.clone(), Some(sha256(bytes)))));
        write_listing(&folder, self.kind, listing)?;

        let mut in_order = Vec::from_iter(files);
        in_order.sort_by_key(|(name, _)| *name == RESULTS);
        for (name, bytes) in in_order {
            if !folder.join(name).exists() {
                write_atomic(folder.join(name), bytes)?;
            }
        }
        Ok(folder)
    }

    /// What the folder holds, unless that is another kind of output.
    fn earlier_output(&self, folder: &Path) -> Result<Earlier> {
        // This makes the folder, and only then is it known where a path with `..` leads.
        check_writable(folder)?;
        let earlier = Earlier::read(folder)?;
        match &earlier.kind {
            Some(kind) if kind != self.kind => Err(Error::Protected {
                path: folder.into(),
                why: format!("it holds {kind}, not {}", self.kind),
            }),
            _ => Ok(earlier),
        }
    }

    /// The files that must go: those that get another content, and with `--overwrite` those that
    /// only the earlier output had. It is an error if any of them may not.
    fn outdated<'a>(
        &self,
        folder: &Path,
        files: &'a BTreeMap<String, Vec<u8>>,
        earlier: &'a Earlier,
    ) -> Result<Vec<&'a String>> {
        let mut outdated = Vec::new();
        for (name, bytes) in files {
            let path = folder.join(name);
            if path.exists() && !fs::read(&path).is_ok_and(|old| old == *bytes) {
                outdated.push(name);
            }
        }
        if self.overwrite {
            let names = earlier.listed().map(|(name, _)| name);
            outdated.extend(names.filter(|name| !files.contains_key(*name)));
        }
        for name in &outdated {
            self.check_replaceable(folder, name, earlier)?;
        }
        match outdated.first() {
            Some(name) if !self.overwrite => Err(Error::WouldOverwrite { path: folder.join(name) }),
            _ => Ok(outdated),
        }
    }

    fn check_replaceable(&self, folder: &Path, name: &str, earlier: &Earlier) -> Result<()> {
        let path = folder.join(name);
        if !path.exists() {
            return Ok(());
        } else if self.is_input(folder, &path) {
            return Err(Error::Protected { path, why: "it is an input of this run".into() });
        } else if !earlier.has(name) {
            return Err(not_ours(folder, name));
        }
        check_unchanged(folder, name, earlier)
    }

    /// An input folder protects its files only if it lies inside the output folder. One that is or
    /// holds the output folder, as with `--data .`, is not what the earlier run wrote.
    fn is_input(&self, folder: &Path, file: &Path) -> bool {
        let (Ok(folder), Ok(file)) = (folder.canonicalize(), file.canonicalize()) else {
            return false;
        };
        let mut inputs = self.inputs.iter().filter_map(|input| input.canonicalize().ok());
        inputs.any(|input| file.starts_with(&input) && !folder.starts_with(&input))
    }
}

/// Makes the first of `parent/NAME-1`, `parent/NAME-2`, … that does not exist. Making it claims it,
/// so two runs at once cannot take the same one.
fn next_free(parent: &Path, name: &str) -> Result<PathBuf> {
    check_writable(parent)?;
    let mut number = 1;
    loop {
        let folder = parent.join(format!("{name}-{number}"));
        match fs::create_dir(&folder) {
            Ok(()) => return Ok(folder),
            Err(_) if folder.exists() => number += 1,
            Err(cause) => return Err(naikan_io::Error::Write { path: folder, cause }.into()),
        }
    }
}

fn check_unchanged(folder: &Path, name: &str, earlier: &Earlier) -> Result<()> {
    let path = folder.join(name);
    if let Some(checksum) = earlier.checksum(name)
        && path.exists()
        && checksum != sha256_file(&path)?
    {
        let why = "it has been changed since a run wrote it".into();
        return Err(Error::Protected { path, why });
    }
    Ok(())
}

/// Takes the outdated files out of the folder. `results.json` goes first, since the folder is no
/// longer complete.
fn clear(folder: &Path, outdated: Vec<&String>, earlier: &Earlier) -> Result<()> {
    if outdated.is_empty() {
        return Ok(());
    }
    let mut names = vec![RESULTS];
    names.extend(outdated.into_iter().map(String::as_str).filter(|name| *name != RESULTS));
    names.retain(|name| earlier.has(name) && folder.join(name).exists());
    if names.iter().all(|name| earlier.checksum(name).is_some()) {
        return names.iter().try_for_each(|name| remove(&folder.join(name)));
    }

    let aside = next_free(folder, "replaced")?;
    for name in names {
        let path = aside.join(name);
        check_writable(path.parent().unwrap_or(&aside))?;
        fs::rename(folder.join(name), &path)
            .map_err(|cause| naikan_io::Error::Write { path, cause })?;
    }
    let aside = aside.display();
    warn(format!(
        "the earlier files have no checksums and may hold your changes; they are in {aside}"
    ));
    if earlier.files.is_none() {
        warn(format!(
            "without {LISTING}, files that only the earlier run wrote stay where they are"
        ));
    }
    Ok(())
}

fn not_ours(folder: &Path, name: &str) -> Error {
    Error::Protected { path: folder.join(name), why: "no earlier run of this kind wrote it".into() }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
            Err(naikan_io::Error::Write { path: path.into(), cause }.into())
        }
        _ => Ok(()),
    }
}
