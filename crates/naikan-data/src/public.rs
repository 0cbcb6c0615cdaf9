//! The public datasets: pinned by commit and checksum, and never bundled.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Error, Result};

/// An entry of `datasets/manifest.json`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct PublicSet {
    /// Its name in the manifest.
    pub name: String,
    /// A file's address is this, the commit and the file's path, joined by slashes.
    pub source: String,
    /// The pinned commit.
    pub commit: String,
    /// The terms of use.
    pub licence: String,
    /// Whom to cite.
    pub credit: String,
    /// The SHA-256 of each file, by its path. A file without one is never downloaded.
    pub files: BTreeMap<String, Option<String>>,
}

impl PublicSet {
    /// The manifest's entry for `name`.
    pub fn named(name: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Manifest {
            sets: Vec<PublicSet>,
        }
        let invalid = |problem: String| Error::invalid("the manifest of public data", problem);
        let manifest: Manifest = serde_json::from_str(include_str!("../datasets/manifest.json"))
            .map_err(|error| invalid(error.to_string()))?;
        manifest
            .sets
            .into_iter()
            .find(|set| set.name == name)
            .ok_or_else(|| invalid(format!("no `{name}`")))
    }

    /// Downloads what is missing or damaged into a folder under `cache`, and returns that folder.
    /// Every file is checked against the manifest, each time.
    #[cfg(feature = "download")]
    pub fn fetch(&self, cache: &std::path::Path) -> Result<std::path::PathBuf> {
        let folder = cache.join(&self.name).join(&self.commit);
        for (file, sha256) in &self.files {
            let url = format!("{}/{}/{file}", self.source, self.commit);
            let unpinned = "no checksum is known for it; download it yourself, and give its path";
            let sha256 = sha256.as_ref().ok_or_else(|| Error::invalid(&url, unpinned))?;
            naikan_io::fetch(&url, sha256, folder.join(file))?;
        }
        Ok(folder)
    }
}
