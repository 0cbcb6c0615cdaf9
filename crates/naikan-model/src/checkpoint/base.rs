//! The model that an adapter's folder belongs to.

use std::path::{Path, PathBuf};

use naikan_io::{Hub, read_json};
use serde::Deserialize;

use super::Source;
use super::weights::WEIGHT_FILES;
use crate::Result;
use crate::tune::ADAPTER_CONFIG;

/// The part of `adapter_config.json` that names the base model.
#[derive(Deserialize)]
struct Reference {
    base_model_name_or_path: Option<String>,
    revision: Option<String>,
}

/// Where the base model of the adapter in `source` is; `None` if it lies beside the adapter.
pub(super) fn base_of(source: &Source, config: &Path, hub: &Hub) -> Result<Option<Source>> {
    // As in transformers, only a folder counts: a repository's weights may have the adapter in them.
    let is_folder = source.commit().is_none();
    let has_weights = WEIGHT_FILES.iter().any(|file| source.local(file).is_some());
    if is_folder && has_weights && source.local("config.json").is_some() {
        return Ok(None);
    }
    let reference: Reference = read_json(config)?;
    let Some(name) = reference.base_model_name_or_path.filter(|name| !name.is_empty()) else {
        return Err(source.error("it holds an adapter with no `base_model_name_or_path`"));
    };
    let folder = if is_folder { base_folder(source, &name)? } else { None };
    let location = match (folder, reference.revision) {
        (Some(folder), _) => folder.to_string_lossy().into_owned(),
        (None, Some(revision)) => format!("{name}@{revision}"),
        (None, None) => name,
    };
    let base = Source::new(&location, hub).map_err(|cause| {
        source.error(format!("its adapter's base model cannot be opened: {cause}"))
    })?;
    if base.optional(ADAPTER_CONFIG)?.is_some() {
        let problem = format!("its adapter's base model, {location}, holds an adapter itself");
        return Err(source.error(problem));
    }
    Ok(Some(base))
}

/// A relative path may start at the adapter's folder or at the working directory.
fn base_folder(source: &Source, name: &str) -> Result<Option<PathBuf>> {
    let existing = |path: PathBuf| path.canonicalize().ok().filter(|path| path.is_dir());
    match (existing(source.name().join(name)), existing(name.into())) {
        (Some(first), Some(second)) if first != second => Err(source.error(format!(
            "its adapter's base model `{name}` could be {} or {}; give the whole path in \
             adapter_config.json",
            first.display(),
            second.display()
        ))),
        (first, second) => Ok(first.or(second)),
    }
}
