//! What an earlier run left in a folder, as its hidden listing tells.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use naikan_io::{Format, read_json, write_json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::RESULTS;
use crate::{Error, Result};

pub(super) const LISTING: &str = ".files.json";
/// Version 1 is a bare list of names. Version 2 adds the kind of output, and checksums.
const FORMAT: Format = Format::new("listing of files", 2);
/// The kind of output that `compare` writes.
pub(crate) const COMPARISON: &str = "a comparison";

/// Files by their paths within the folder, each with the SHA-256 that it was written with.
pub(super) type Checksums = BTreeMap<String, Option<String>>;

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "not a listing that naikan wrote")]
enum Listing {
    Names(Vec<String>),
    Checked { kind: String, version: u32, output: String, files: Checksums },
}

#[derive(Default)]
pub(super) struct Earlier {
    /// What kind of output it is; `None` if the folder has none.
    pub(super) kind: Option<String>,
    pub(super) results: Option<Value>,
    /// `None` if there is no listing, as in a copy that was made without hidden files.
    pub(super) files: Option<Checksums>,
}

impl Earlier {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let mut earlier = Self::default();
        let path = folder.join(LISTING);
        if path.exists() {
            let damaged =
                |error| Error::Setting(format!("{error}; delete it, or give another --out"));
            let files = match read_json(&path).map_err(damaged)? {
                Listing::Names(names) => {
                    if !names.iter().any(|name| name == RESULTS) {
                        earlier.kind = Some(COMPARISON.into());
                    }
                    names.into_iter().map(|name| (name, None)).collect()
                }
                Listing::Checked { kind, version, output, files } => {
                    FORMAT.check(&path, Some(&kind), Some(version))?;
                    earlier.kind = Some(output);
                    files
                }
            };
            earlier.files = Some(files.into_iter().filter(|(name, _)| is_inside(name)).collect());
        }
        // One that cannot be read is not known to be ours, and so is never replaced.
        earlier.results = read_json(folder.join(RESULTS)).ok();
        if let Some(kind) = earlier.results.as_ref().and_then(|results| results["kind"].as_str()) {
            earlier.kind = Some(kind.into());
        }
        Ok(earlier)
    }

    /// Whether the file of this name is part of the earlier output.
    pub(super) fn has(&self, name: &str) -> bool {
        match &self.files {
            Some(files) => files.contains_key(name),
            None => self.kind.is_some(),
        }
    }

    pub(super) fn checksum(&self, name: &str) -> Option<&str> {
        self.files.as_ref()?.get(name)?.as_deref()
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = (&String, &Option<String>)> {
        self.files.iter().flatten()
    }
}

pub(super) fn write_listing(folder: &Path, output: &str, files: Checksums) -> Result<()> {
    let kind = FORMAT.kind.into();
    let listing = Listing::Checked { kind, version: FORMAT.version, output: output.into(), files };
    Ok(write_json(folder.join(LISTING), &listing)?)
}

/// Whether a relative path stays within its folder.
pub(super) fn is_inside(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}
