//! A model and a run store together. The weights are loaded only if some work is missing.

use std::cell::{Ref, RefCell};
use std::fmt;
use std::path::Path;

use naikan_io::{Bundle, Key, Store, note};
use naikan_model::{Adapter, Checkpoint, Model, Placement, Prompt, Trained};
use serde::{Deserialize, Serialize};

use crate::shard::Share;
use crate::{Error, Result, Shard, StudyFlags};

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
    pub(crate) share: Share,
    placement: Placement,
    nf4: bool,
    /// With the digest of the adapter that is on it.
    model: RefCell<Option<(Model, Option<String>)>>,
}

/// An adapter with its digest, which is slow to compute.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tuned {
    pub(crate) adapter: Adapter,
    pub(crate) digest: String,
    /// Of each step.
    pub(crate) losses: Vec<f64>,
}

impl Lab {
    pub(crate) fn open(name: &str, flags: &StudyFlags, shard: Option<Shard>) -> Result<Self> {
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
        let share = Share::new(shard);
        Ok(Self {
            checkpoint,
            info,
            store,
            share,
            placement,
            nf4: false,
            model: RefCell::default(),
        })
    }

    pub(crate) fn with_nf4(self, nf4: bool) -> Self {
        Self { placement: self.placement.with_nf4(nf4), nf4, ..self }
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
        self.cached_with(None, key, prompts, work)
    }

    /// [`cached`](Self::cached), with an adapter on the model.
    pub(crate) fn cached_with(
        &self,
        tuned: Option<&Tuned>,
        key: Key,
        prompts: &[Prompt],
        work: impl FnOnce(&Model) -> Result<Bundle>,
    ) -> Result<Bundle> {
        let key = prompts.iter().fold(key, |key, prompt| {
            let spans: Vec<_> = prompt.span_names().map(|name| (name, prompt.span(name))).collect();
            key.with("prompt", &(prompt.ids(), spans))
        });
        let key = tuned.iter().fold(self.key(key), |key, tuned| key.with("adapter", &tuned.digest));
        self.store.get_or_compute(&key, || work(&*self.model(tuned)?))
    }

    /// The result of `train`, from the store if it is there. `train` is given a path for its
    /// checkpoint, which outlasts a run that is killed.
    pub(crate) fn tuned(
        &self,
        key: Key,
        train: impl FnOnce(&mut Model, &Path) -> Result<Trained>,
    ) -> Result<Tuned> {
        let key = self.key(key);
        let checkpoint = self.store.unfinished(&key)?;
        let bundle = self.store.get_or_compute(&key, || {
            let mut model = self.take_model()?;
            let Trained { adapter, losses, .. } = train(&mut model, &checkpoint)?;
            self.model.replace(Some((model, Some(adapter.digest()))));
            let mut bundle = adapter.to_bundle()?;
            bundle.insert_note("losses", &losses)?;
            Ok::<_, Error>(bundle)
        })?;
        std::fs::remove_file(checkpoint).ok();
        let adapter = Adapter::from_bundle(&bundle)?;
        Ok(Tuned { digest: adapter.digest(), adapter, losses: bundle.note("losses")? })
    }

    fn key(&self, key: Key) -> Key {
        let ModelInfo { revision, device, dtype, .. } = &self.info;
        let key = key.with("model", &(revision, device, dtype, ARITHMETIC_VERSION));
        if self.nf4 { key.with("nf4", &true) } else { key }
    }

    fn take_model(&self) -> Result<Model> {
        Ok(self
            .model
            .take()
            .map_or_else(|| self.checkpoint.load(&self.placement), |pair| Ok(pair.0))?)
    }

    fn model(&self, tuned: Option<&Tuned>) -> Result<Ref<'_, Model>> {
        let digest = tuned.map(|tuned| tuned.digest.clone());
        if let Ok(model) = Ref::filter_map(self.model.borrow(), |loaded| {
            loaded.as_ref().filter(|pair| pair.1 == digest).map(|pair| &pair.0)
        }) {
            return Ok(model);
        }
        let mut model = self.take_model()?;
        model.set_adapter(tuned.map(|tuned| &tuned.adapter))?;
        self.model.replace(Some((model, digest)));
        self.model(tuned)
    }
}
