//! A model that threads take turns with.

use std::cell::Cell;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};

use naikan_analysis::Host;
use naikan_io::check_interrupt;
use naikan_model::{Checkpoint, Model, Placement, Site};
use pyo3::prelude::*;

use crate::call::{Caller, call_with_caller};
use crate::error::{Result, refuse};

thread_local! {
    /// Whether this thread is in an edit's function, for which some model's turn is waiting.
    pub(super) static IS_IN_AN_EDIT: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Loaded {
    pub(super) name: String,
    pub(super) device: String,
    pub(super) dtype: String,
    pub(crate) checkpoint: Arc<Checkpoint>,
    model: Mutex<Model>,
    /// It is found when it is first needed, since that reads all of a folder's weights.
    revision: OnceLock<String>,
}

/// The model, during one call's turn.
pub(crate) struct Held<'a> {
    pub(crate) model: &'a Model,
    pub(super) loaded: &'a Loaded,
    pub(super) caller: &'a Caller,
}

impl Loaded {
    pub(super) fn load(name: &Path, placement: &Placement) -> Result<Self> {
        // A folder is read again for its revision, and by then the working directory may be another.
        let location = match std::path::absolute(name) {
            Ok(folder) if folder.is_dir() => folder,
            _ => name.into(),
        };
        let checkpoint = Checkpoint::open(&location.to_string_lossy())?;
        let model = checkpoint.load(placement)?;
        Ok(Self {
            name: name.to_string_lossy().into(),
            device: model.devices().to_string(),
            dtype: model.dtype().to_string(),
            checkpoint: Arc::new(checkpoint),
            model: Mutex::new(model),
            revision: OnceLock::new(),
        })
    }

    /// Waits for the model's turn and does `work`, as [`call`](crate::call::call) does.
    pub(crate) fn work<T: Send + 'static>(
        self: &Arc<Self>,
        py: Python<'_>,
        work: impl FnOnce(&Held<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let loaded = self.clone();
        let may_wait = !IS_IN_AN_EDIT.get();
        call_with_caller(py, move |caller| {
            let model = loaded.take_turn(may_wait)?;
            check_interrupt()?;
            work(&Held { model: &model, loaded: &loaded, caller })
        })
    }

    /// No run changes the model, so it is sound after one that panicked.
    fn take_turn(&self, may_wait: bool) -> Result<MutexGuard<'_, Model>> {
        if may_wait {
            return Ok(self.model.lock().unwrap_or_else(PoisonError::into_inner));
        }
        match self.model.try_lock() {
            Ok(model) => Ok(model),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => refuse(
                "an edit's function cannot use a model that is running; get what it needs beforehand",
            ),
        }
    }

    /// The sites that `names` stand for, each once. A name without a layer is that site in
    /// every block.
    pub(super) fn sites(&self, names: &[String]) -> Result<Vec<Site>> {
        let mut sites = Vec::new();
        for name in names {
            let mut named = Site::named(name, self.checkpoint.architecture().layers())?;
            named.retain(|site| !sites.contains(site));
            sites.extend(named);
        }
        if sites.is_empty() {
            return refuse("the list of sites is empty");
        }
        Ok(sites)
    }
}

impl Held<'_> {
    pub(crate) fn host(&self) -> Host<'_> {
        Host::from(self.model).with_progress()
    }

    /// For an analysis whose result records its model, or is checked against one.
    pub(crate) fn named_host(&self) -> Result<Host<'_>> {
        let Loaded { name, checkpoint, revision, .. } = self.loaded;
        let revision = match revision.get() {
            Some(known) => known,
            None => {
                let found = checkpoint.revision()?;
                revision.get_or_init(|| found)
            }
        };
        Ok(self.host().with_name(name, revision))
    }
}
