//! The studied model and the helper, each opened when it is first needed, and fine-tuning.

use std::cell::OnceCell;

use naikan_chat::{Chat, Client, Conversation};
use naikan_io::Key;
use naikan_model::{Assistant, Decay, Lora, Training};

use super::prompts::Asked;
use super::{Flags, Settings};
use crate::lab::{Lab, Tuned};
use crate::respondent::{Divided, Local, note_requests};
use crate::shard::Share;
use crate::{ModelInfo, Result, Shard};

const CHECKPOINT_STEPS: usize = 20;

pub(super) struct Models<'a> {
    settings: &'a Settings,
    flags: &'a Flags,
    /// The caller's own, which stands for the studied model.
    respondent: Option<&'a dyn Chat>,
    /// The studied model's, then the helper's.
    clients: [Option<Client>; 2],
    labs: [OnceCell<Lab>; 2],
    shard: Option<Shard>,
}

/// One run of fine-tuning.
pub(super) struct Lesson {
    /// Each with its answer.
    pub(super) conversations: Vec<(Conversation, String)>,
    pub(super) steps: usize,
    pub(super) rate: f64,
    pub(super) seed: u64,
}

impl<'a> Models<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        flags: &'a Flags,
        respondent: Option<&'a dyn Chat>,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let client = |endpoint: &Option<String>, model: &str| {
            endpoint
                .as_ref()
                .map(|endpoint| flags.server.client(endpoint, model, &flags.study))
                .transpose()
        };
        let clients = [
            client(&settings.endpoint, &settings.model)?,
            client(&settings.helper_endpoint, settings.helper.as_deref().unwrap_or_default())?,
        ];
        Ok(Self { settings, flags, respondent, clients, labs: Default::default(), shard })
    }

    fn lab(&self, helper: bool) -> Result<&Lab> {
        let cell = &self.labs[usize::from(helper)];
        if let Some(lab) = cell.get() {
            return Ok(lab);
        }
        let name = self.settings.helper.as_ref().filter(|_| helper).unwrap_or(&self.settings.model);
        let lab =
            Lab::open(name, &self.flags.study, self.shard)?.with_nf4(self.settings.nf4 && !helper);
        Ok(cell.get_or_init(|| lab))
    }

    /// Gives `work` the studied model, with an adapter or none.
    pub(super) fn studied<T>(
        &self,
        tuned: Option<&Tuned>,
        work: impl FnOnce(Asked) -> Result<T>,
    ) -> Result<T> {
        match self.respondent.or(self.clients[0].as_ref().map(|client| client as &dyn Chat)) {
            Some(chat) => work(Asked { chat, local: false }),
            None => work(Asked {
                chat: &Local { plain: self.settings.plain, tuned, ..Local::new(self.lab(false)?) },
                local: true,
            }),
        }
    }

    pub(super) fn helper<T>(&self, work: impl FnOnce(Asked) -> Result<T>) -> Result<T> {
        match (&self.clients[1], &self.settings.helper) {
            (Some(client), _) if self.shard.is_some() => {
                work(Asked { chat: &Divided(client, Share::new(self.shard)), local: false })
            }
            (Some(chat), _) => work(Asked { chat, local: false }),
            (None, Some(_)) => work(Asked { chat: &Local::new(self.lab(true)?), local: true }),
            (None, None) => self.studied(None, work),
        }
    }

    pub(super) fn train(&self, lesson: &Lesson) -> Result<Tuned> {
        let (Settings { rank, projections, plain, batch, accumulation, .. }, seed) =
            (self.settings, lesson.seed);
        let training = Training::new(lesson.steps, lesson.rate)
            .with_batch(*batch, *accumulation)
            .with_schedule(lesson.steps / 10, Decay::Linear)
            .with_shuffle(seed);
        let key = Key::new("adapters", 1)
            .with("training", &(&training, rank, projections, plain))
            .with("conversations", &lesson.conversations);
        self.lab(false)?.tuned(key, |model, checkpoint| {
            let assistant = Assistant::new(model).with_plain_text(*plain);
            let examples =
                lesson.conversations.iter().map(|(turns, answer)| assistant.example(turns, answer));
            let examples = examples.collect::<naikan_model::Result<Vec<_>>>()?;
            let lora = Lora::new(*rank, 2.0 * *rank as f64).with_projections(projections);
            let start = model.new_adapter(&lora, seed)?;
            let training = training
                .with_recomputation(self.flags.recompute)
                .with_checkpoint(checkpoint, CHECKPOINT_STEPS);
            Ok(training.run(model, &start, &examples)?)
        })
    }

    /// The server of the studied model.
    pub(super) fn client(&self) -> Option<&Client> {
        self.clients[0].as_ref()
    }

    /// The studied model and the helper, if they are local and were used.
    pub(super) fn infos(&self) -> [Option<ModelInfo>; 2] {
        self.labs.each_ref().map(|lab| lab.get().map(|lab| lab.info.clone()))
    }

    pub(super) fn note_work(&self) {
        self.labs.iter().filter_map(OnceCell::get).for_each(Lab::note_work);
        self.clients.iter().flatten().for_each(note_requests);
    }
}
