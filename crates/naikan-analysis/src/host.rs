//! Where an analysis does its work.

use naikan_io::{Origin, Progress, check_interrupt};
use naikan_kit::{Batches, Lab, StatesOnDisk, StoredModel};
use naikan_model::{Architecture, Devices, Dtype, Model, Site, Tokenizer};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;

/// A model to analyse. A `&Model` converts into one, which computes everything and stores nothing.
#[derive(Debug, Clone)]
pub struct Host<'a> {
    kind: Kind<'a>,
    shows_progress: bool,
    /// The model's name and revision, if they are known.
    identity: Option<(String, String)>,
}

#[derive(Debug, Clone)]
enum Kind<'a> {
    Plain(&'a Model),
    Stored(&'a Lab, StoredModel),
}

impl<'a> From<&'a Model> for Host<'a> {
    fn from(model: &'a Model) -> Self {
        Self { kind: Kind::Plain(model), shows_progress: false, identity: None }
    }
}

impl<'a> From<&Host<'a>> for Host<'a> {
    fn from(host: &Host<'a>) -> Self {
        host.clone()
    }
}

impl<'a> Host<'a> {
    /// One of a lab's models. Its work shows progress, goes through the run store, and is divided
    /// among shards. The results equal a plain model's.
    pub fn stored(lab: &'a Lab, model: &StoredModel) -> Self {
        let host =
            Self { kind: Kind::Stored(lab, model.clone()), shows_progress: true, identity: None };
        host.with_name(&model.info().name, &model.info().revision)
    }

    /// Makes a plain model's work show progress too.
    pub fn with_progress(self) -> Self {
        Self { shows_progress: true, ..self }
    }

    /// Tells a plain model its name and its [revision](naikan_model::Checkpoint::revision). They are
    /// saved with a probe, a lens or a vector, which another model then refuses or warns of.
    pub fn with_name(self, name: &str, revision: &str) -> Self {
        Self { identity: Some((name.into(), revision.into())), ..self }
    }

    pub(crate) fn architecture(&self) -> &Architecture {
        match &self.kind {
            Kind::Plain(model) => model.architecture(),
            Kind::Stored(_, model) => model.checkpoint().architecture(),
        }
    }

    pub(crate) fn tokenizer(&self) -> Option<&Tokenizer> {
        match &self.kind {
            Kind::Plain(model) => model.tokenizer().ok(),
            Kind::Stored(_, model) => model.tokenizer().ok(),
        }
    }

    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.kind, Kind::Stored(..))
    }

    pub(crate) fn is_on_cpu(&self) -> Result<bool> {
        Ok(match &self.kind {
            Kind::Plain(model) => *model.devices() == Devices::cpu(),
            Kind::Stored(_, model) => model.info().device.parse::<Devices>()? == Devices::cpu(),
        })
    }

    pub(crate) fn is_in_half_precision(&self) -> Result<bool> {
        let dtype = match &self.kind {
            Kind::Plain(model) => model.dtype(),
            Kind::Stored(_, model) => model.info().dtype.parse()?,
        };
        Ok(matches!(dtype, Dtype::Bf16 | Dtype::F16))
    }

    /// What to save with something fitted at `site`.
    pub(crate) fn origin(&self, site: Site) -> Option<Origin> {
        let (name, revision) = self.identity.as_ref()?;
        Some(Origin::new(name, Some(revision), &site.to_string()))
    }

    pub(crate) fn states_on_disk(&self, width: usize) -> Result<StatesOnDisk<usize>> {
        match &self.kind {
            Kind::Plain(_) => StatesOnDisk::in_temporary_folder(width),
            Kind::Stored(lab, _) => StatesOnDisk::new(lab, width),
        }
    }

    /// [`Lab::map`], gathered.
    pub(crate) fn map<I, T>(
        &self,
        batches: Batches,
        items: &[I],
        mut work: impl FnMut(&[I]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        if let Kind::Stored(lab, _) = &self.kind {
            return lab.map(batches, items, work)?.gather();
        }
        let shown = if self.shows_progress { items.len() } else { 0 };
        let progress = Progress::new(batches.label(), shown);
        let mut results = Vec::new();
        for batch in items.chunks(batches.size()) {
            check_interrupt()?;
            results.extend(work(batch)?);
            progress.advance(batch.len());
        }
        Ok(results)
    }

    /// [`StoredModel::compute`].
    #[track_caller]
    pub(crate) fn compute<I: Serialize, T: Serialize + DeserializeOwned>(
        &self,
        name: &'static str,
        version: u32,
        input: &I,
        work: fn(&Model, &I) -> Result<T>,
    ) -> Result<T> {
        match &self.kind {
            Kind::Plain(model) => work(model, input),
            Kind::Stored(_, model) => model.compute(name, version, input, work),
        }
    }

    /// [`Lab::compute`].
    #[track_caller]
    pub(crate) fn compute_without_model<I: Serialize, T: Serialize + DeserializeOwned>(
        &self,
        name: &'static str,
        version: u32,
        input: &I,
        work: fn(&I) -> Result<T>,
    ) -> Result<T> {
        match &self.kind {
            Kind::Plain(_) => work(input),
            Kind::Stored(lab, _) => lab.compute(name, version, input, work),
        }
    }
}
