//! Reading a checkpoint's settings, with a record of what was read.

use std::path::PathBuf;

use naikan_io::{read_json, sha256, sha256_file};
use serde_json::{Map, Value};

use super::Source;
use crate::Result;

pub(crate) type Object = Map<String, Value>;

/// The files of one source that describe a model or its tokenizer.
pub(super) struct SmallFiles<'a> {
    pub(super) source: &'a Source,
    /// Each file that was found, as its name and its SHA-256.
    found: Vec<String>,
}

impl<'a> SmallFiles<'a> {
    pub(super) fn new(source: &'a Source) -> Self {
        Self { source, found: Vec::new() }
    }

    pub(super) fn path(&mut self, file: &str) -> Result<Option<PathBuf>> {
        let Some(path) = self.source.optional(file)? else { return Ok(None) };
        self.found.push(format!("{file} {}", sha256_file(&path)?));
        Ok(Some(path))
    }

    /// An absent file counts as an empty object.
    pub(super) fn object(&mut self, file: &str) -> Result<Object> {
        Ok(self.path(file)?.map(read_json).transpose()?.unwrap_or_default())
    }

    /// A SHA-256 over the files that were found.
    pub(super) fn digest(&self) -> String {
        sha256(self.found.join("\n"))
    }
}
