//! A model and a run store together. The weights are loaded only if some work is missing.

use std::cell::OnceCell;
use std::fmt;

use naikan_io::{Bundle, Key, Store, note};
use naikan_model::{Checkpoint, Model, Placement, Prompt};
use serde::{Deserialize, Serialize};

use crate::{Result, StudyFlags};

/// Raised whenever naikan-model's arithmetic is corrected, which retires every stored entry.
const ARITHMETIC_VERSION: u32 = 1;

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
    /// A short name for the run at `index` in a comparison.
    pub(crate) fn label(&self, index: usize) -> String {
        run_label(&self.name, index)
    }
}

pub(crate) fn run_label(model: &str, index: usize) -> String {
    format!("{}. {}", index + 1, model.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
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

pub(crate) struct Lab {
    pub(crate) checkpoint: Checkpoint,
    pub(crate) info: ModelInfo,
    pub(crate) store: Store,
    placement: Placement,
    model: OnceCell<Model>,
}

impl Lab {
    pub(crate) fn open(name: &str, flags: &StudyFlags) -> Result<Self> {
        flags.model.limit_threads();
        let store = flags.open_store()?;
        let (checkpoint, placement) = (Checkpoint::open(name)?, flags.model.placement());
        let architecture = checkpoint.architecture();
        let (devices, dtype) = placement.resolve(architecture)?;
        let info = ModelInfo {
            name: name.into(),
            revision: checkpoint.revision()?,
            layers: architecture.layers(),
            width: architecture.width(),
            device: devices.to_string(),
            dtype: dtype.to_string(),
        };
        Ok(Self { checkpoint, info, store, placement, model: OnceCell::new() })
    }

    pub(crate) fn note_work(&self) {
        note(format!(
            "Batches of model work: {} computed, {} from the store",
            self.store.computed(),
            self.store.reused()
        ));
    }

    /// The result of `work` on one batch of prompts, from the store if it is there.
    ///
    /// `key` names the work and all its other inputs. The model, and the prompts' tokens and
    /// spans, are added here. A prompt's numbers depend slightly on its batch, so callers fix their
    /// batches before looking at the store: then a resumed run equals one left alone.
    pub(crate) fn cached(
        &self,
        key: Key,
        prompts: &[Prompt],
        work: impl FnOnce(&Model) -> Result<Bundle>,
    ) -> Result<Bundle> {
        let ModelInfo { revision, device, dtype, .. } = &self.info;
        let key = prompts.iter().fold(key, |key, prompt| {
            let spans: Vec<_> = prompt.span_names().map(|name| (name, prompt.span(name))).collect();
            key.with("prompt", &(prompt.ids(), spans))
        });
        let key = key.with("model", &(revision, device, dtype, ARITHMETIC_VERSION));
        self.store.get_or_compute(&key, || match self.model.get() {
            Some(model) => work(model),
            None => {
                let model = self.checkpoint.load(&self.placement)?;
                work(self.model.get_or_init(|| model))
            }
        })
    }
}
