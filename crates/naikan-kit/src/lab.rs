use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::rc::Rc;

use naikan_io::{Progress, Store, note};
use naikan_model::Devices;
use naikan_report::Table;

use crate::dealer::{Dealer, Role};
use crate::{
    Batches, Divided, Error, HostedChat, ModelInfo, Random, Result, ServerFlags, StoredModel,
    StudyFlags,
};

/// What a study runs in: its models, the run store, and its place among the shards.
///
/// Nothing is opened until it is asked for, and a model's weights are loaded only if the store lacks
/// some of its work.
#[derive(Debug)]
pub struct Lab {
    flags: StudyFlags,
    /// The kind of its study's results, which keeps that study's entries apart from others'.
    pub(crate) study: &'static str,
    dealer: Rc<Dealer>,
    store: OnceCell<Rc<Store>>,
    models: RefCell<Vec<StoredModel>>,
    servers: RefCell<Vec<HostedChat>>,
    /// What [`Lab::map`] was asked for, with the number of items.
    mapped: RefCell<Vec<(Batches, usize)>>,
}

impl Lab {
    /// For a whole run, whatever the flags say of shards and dry runs. A [`Runner`](crate::Runner)
    /// makes its own.
    pub fn new(flags: &StudyFlags) -> Self {
        Self::with_role(flags, "no study", Role::Whole)
    }

    pub(crate) fn with_role(flags: &StudyFlags, study: &'static str, role: Role) -> Self {
        flags.model.limit_threads();
        Self {
            flags: flags.clone(),
            study,
            dealer: Rc::new(Dealer::new(role)),
            store: OnceCell::new(),
            models: RefCell::default(),
            servers: RefCell::default(),
            mapped: RefCell::default(),
        }
    }

    /// The flags that all studies have, such as the preset, the seed and `--data`.
    pub fn flags(&self) -> &StudyFlags {
        &self.flags
    }

    /// The random choices that `--seed` gives for `purpose`. Each call starts that stream again.
    /// Draw before [`map`](Self::map) and not within it, since a shard skips other shards' batches.
    pub fn random(&self, purpose: &str) -> Random {
        Random::new(self.flags.seed, purpose)
    }

    /// The model that `--model` names.
    pub fn model(&self) -> Result<StoredModel> {
        self.open(self.flags.model.name())
    }

    /// The model in this folder or with this hub id, on the flags' device and in their dtype.
    pub fn open(&self, name: &str) -> Result<StoredModel> {
        self.open_as(name, false)
    }

    /// [`open`](Self::open), with the projections in QLoRA's 4-bit NF4.
    pub fn open_in_nf4(&self, name: &str) -> Result<StoredModel> {
        self.open_as(name, true)
    }

    fn open_as(&self, name: &str, nf4: bool) -> Result<StoredModel> {
        let mut models = self.models.borrow_mut();
        if let Some(open) = models.iter().find(|model| model.is(name, nf4)) {
            return Ok(open.clone());
        }
        let mut flags = self.flags.model.clone();
        if self.is_dry_run() {
            // It is often made on a login node, which lacks the job's GPU.
            flags.device = Devices::cpu();
        }
        let model = StoredModel::open(name, &flags, nf4, self.study, self.store()?, &self.dealer)?;
        models.push(model.clone());
        Ok(model)
    }

    /// The model that an OpenAI-compatible server at `endpoint` calls `name`.
    pub fn hosted(&self, server: &ServerFlags, endpoint: &str, name: &str) -> Result<HostedChat> {
        // With a handle of its own, the store counts its replies apart from other work.
        let client = server.client(endpoint, name, self.open_store()?)?;
        let chat = HostedChat::new(name, client, &self.dealer);
        self.servers.borrow_mut().push(chat.clone());
        Ok(chat)
    }

    /// Calls `work` on each batch of `items`, with a progress bar, and [divides](Self::divide) the
    /// batches among shards. `work` gives one result for each item.
    ///
    /// `work` itself is never stored and runs every time. What it asks of a [`StoredModel`] is
    /// stored, so a killed run resumes and a changed input is computed again. Batches are fixed
    /// before the store is read, so a resumed or sharded run equals one that was left alone.
    pub fn map<I, T>(
        &self,
        batches: impl Into<Batches>,
        items: &[I],
        mut work: impl FnMut(&[I]) -> Result<Vec<T>>,
    ) -> Result<Divided<T>> {
        let batches = batches.into();
        let Batches { label, size, in_every_shard } = &batches;
        if *size == 0 {
            return Err(Error::Setting(format!("{label}: a batch holds at least one item")));
        } else if self.is_dry_run() {
            self.mapped.borrow_mut().push((batches, items.len()));
            return Ok(Divided(None));
        }
        let progress = Progress::new(label, items.len());
        let one_batch = |batch: &[I]| {
            naikan_io::check_interrupt()?;
            let results = work(batch)?;
            if results.len() != batch.len() {
                let counts = format!("{} items gave {} results", batch.len(), results.len());
                return Err(Error::Setting(format!("{label}: a batch of {counts}")));
            }
            progress.advance(batch.len());
            Ok(results)
        };
        let by_batch = if *in_every_shard {
            Some(self.complete(items.chunks(*size), one_batch)?)
        } else {
            self.divide(items.chunks(*size), one_batch)?.0
        };
        Ok(Divided(by_batch.map(|batches| batches.into_iter().flatten().collect())))
    }

    /// Calls `work` on each unit, such as a training run. A shard does only its own units, and all
    /// of whatever those hold.
    pub fn divide<U, T>(
        &self,
        units: impl IntoIterator<Item = U>,
        work: impl FnMut(U) -> Result<T>,
    ) -> Result<Divided<T>> {
        self.dealer.divide(Vec::from_iter(units), work)
    }

    /// Calls `work` on each unit in every shard, for results that later model work depends on. A
    /// shard does its own units first, and then finds most others in the store.
    pub fn complete<U, T>(
        &self,
        units: impl IntoIterator<Item = U>,
        work: impl FnMut(U) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.dealer.complete(Vec::from_iter(units), work)
    }

    /// A loop over independent parts of a study, such as its conditions, each of which divides and
    /// gathers work of its own. Where a shard stops in one part, it goes on with the next.
    pub fn each<U, T>(
        &self,
        parts: impl IntoIterator<Item = U>,
        mut work: impl FnMut(U) -> Result<T>,
    ) -> Result<Divided<T>> {
        let mut results = Vec::new();
        for part in parts {
            match work(part) {
                Ok(result) => results.push(Some(result)),
                Err(error) if error.is_stop() => results.push(None),
                Err(error) => return Err(error),
            }
        }
        Ok(Divided(results.into_iter().collect()))
    }

    /// Whether this process is a shard, which fills the store and gives no results.
    pub fn is_shard(&self) -> bool {
        matches!(self.dealer.role, Role::Shard(_))
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.dealer.role == Role::DryRun
    }

    /// A file without a name on the store's disk, for what does not fit in memory. It goes when it
    /// is closed.
    pub fn scratch_file(&self) -> Result<File> {
        let folder = self.store()?.folder();
        let file = tempfile::tempfile_in(folder);
        Ok(file.map_err(|cause| naikan_io::Error::Write { path: folder.into(), cause })?)
    }

    fn open_store(&self) -> Result<Store> {
        Ok(Store::open(self.flags.store_folder())?)
    }

    pub(crate) fn store(&self) -> Result<&Rc<Store>> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let store = self.open_store()?;
        Ok(self.store.get_or_init(|| Rc::new(store)))
    }

    /// The local models that were opened, in that order.
    pub(crate) fn opened(&self) -> Vec<ModelInfo> {
        self.models.borrow().iter().map(|model| model.info().clone()).collect()
    }

    pub(crate) fn has_a_server(&self) -> bool {
        !self.servers.borrow().is_empty()
    }

    /// An error if a server was asked, and none of its replies has any text.
    pub(crate) fn check_replies(&self) -> Result<()> {
        self.servers.borrow().iter().try_for_each(|server| server.check_replies(1))
    }

    /// What a dry run has passed over.
    pub(crate) fn work_ahead(&self) -> Table {
        let mapped = self.mapped.borrow();
        let rows = mapped.iter().map(|(Batches { label, size, .. }, items)| {
            [label.into(), (*items).into(), items.div_ceil(*size).into()]
        });
        Table::of("plan", "Work ahead", ["Step", "Items", "Batches"], rows)
            .with_note("Work that depends on the results of these steps is not listed.")
    }

    /// Says on standard error how much work was new, and how much came from the store.
    pub(crate) fn note_work(&self) {
        if let Some(store) = self.store.get() {
            let new = store.computed();
            let found = store.reused();
            note(format!("Batches of model work: {new} computed, {found} from the store"));
        }
        for server in self.servers.borrow().iter() {
            let new = server.store().computed();
            let found = server.store().reused();
            note(format!("Replies: {new} new, {found} from the store"));
        }
    }
}
