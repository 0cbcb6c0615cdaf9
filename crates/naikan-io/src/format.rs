use std::collections::BTreeMap;
use std::path::Path;

use crate::atomic::{check_writable, folder_of};
use crate::{Error, Result, TensorReader};

const KIND: &str = "naikan.kind";
const VERSION: &str = "naikan.version";

/// What a stored file is, and the version of its layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Format {
    /// Such as `"concepts"`.
    pub kind: &'static str,
    /// Counts from 1. A reader takes this version and earlier ones.
    pub version: u32,
}

impl TensorReader {
    /// The [kind](Format::kind) that the file declares, if naikan wrote it.
    pub fn kind(&self) -> Option<String> {
        self.notes().remove(KIND)
    }
}

impl Format {
    /// A format of your own.
    pub const fn new(kind: &'static str, version: u32) -> Self {
        Self { kind, version }
    }

    /// The notes that mark a safetensors file as being in this format.
    pub fn notes(self) -> BTreeMap<String, String> {
        BTreeMap::from([
            (KIND.into(), self.kind.into()),
            (VERSION.into(), self.version.to_string()),
        ])
    }

    /// Checks the kind and version that the file at `path` declares.
    pub fn check(self, path: &Path, kind: Option<&str>, version: Option<u32>) -> Result<()> {
        let problem = match (kind, version) {
            (Some(kind), _) if kind != self.kind => format!("holds {kind}, not {}", self.kind),
            (Some(_), Some(version)) if (1..=self.version).contains(&version) => return Ok(()),
            (Some(kind), Some(version)) => format!(
                "holds {kind} in format {version}, and this release reads up to {}; upgrade naikan",
                self.version
            ),
            _ => format!("not a file of {} written by naikan", self.kind),
        };
        Err(Error::content(path, problem))
    }

    /// [`check`](Self::check) for a safetensors file. Returns the file's version.
    pub fn check_notes(self, file: &TensorReader) -> Result<u32> {
        let notes = file.notes();
        let version = notes.get(VERSION).and_then(|version| version.parse().ok());
        self.check(file.path(), notes.get(KIND).map(String::as_str), version)?;
        Ok(version.unwrap_or(self.version))
    }

    /// Checks, before any work is done, that a safetensors file of this format can be written to
    /// `path` with nothing lost. It may replace an empty file or an earlier one of its own kind,
    /// and never one of the work's `inputs`.
    pub fn check_output(self, path: &Path, inputs: &[&Path]) -> Result<()> {
        // This makes the folder, and only then is it known where a path with `..` leads.
        check_writable(folder_of(path))?;
        if let Ok(existing) = path.metadata() {
            let refuse =
                |why: &str| Err(Error::content(path, format!("{why}; choose another name")));
            let real_path = path.canonicalize().ok();
            let is_empty = existing.len() == 0;
            let is_own_kind = || TensorReader::open(path).and_then(|file| self.check_notes(&file));
            if !existing.is_file() {
                return refuse("it exists and is not a file");
            } else if inputs.iter().any(|input| input.canonicalize().ok() == real_path) {
                return refuse("it is an input, which the output would replace");
            } else if !is_empty && is_own_kind().is_err() {
                return refuse(&format!("it exists and is not an earlier {} file", self.kind));
            }
        } else if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(Error::content(path, "it names a folder; give a file's name"));
        }
        Ok(())
    }
}
