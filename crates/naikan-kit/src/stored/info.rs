use std::fmt;

use naikan_model::{Checkpoint, Placement};
use serde::{Deserialize, Serialize};

use crate::Result;

/// Which model a run used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The hub id or folder, as given.
    pub name: String,
    /// The hub's commit, or a hash of the folder's content.
    pub revision: String,
    /// The number of blocks.
    pub layers: usize,
    /// The width of the residual stream.
    pub width: usize,
    /// Where it ran.
    pub device: String,
    /// Its precision.
    pub dtype: String,
}

impl ModelInfo {
    pub(super) fn new(name: &str, checkpoint: &Checkpoint, placement: &Placement) -> Result<Self> {
        let architecture = checkpoint.architecture();
        let (devices, dtype) = placement.resolve(architecture)?;
        Ok(Self {
            name: name.into(),
            revision: checkpoint.revision()?,
            layers: architecture.layers(),
            width: architecture.width(),
            device: devices.to_string(),
            dtype: dtype.to_string(),
        })
    }
}

impl fmt::Display for ModelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, revision, layers, width, device, dtype } = self;
        write!(
            f,
            "{name} (revision {revision:.19}; {layers} layers of width {width}; {dtype} on {device})"
        )
    }
}
