use naikan_chat::{Chat, Conversation, Reply, Sampling};
use naikan_io::Progress;
use naikan_model::{Assistant, Model};
use serde::Serialize;

use super::StoredModel;
use crate::{Batches, Result};

/// A [`StoredModel`] as a [`Chat`], as [`Assistant`] makes one of a plain model. It works in batches
/// of [`Batches::SIZE`], and gives every shard all of its answers.
#[derive(Debug, Clone)]
pub struct LocalChat {
    model: StoredModel,
    manner: Manner,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
struct Manner {
    window: Option<usize>,
    plain: bool,
}

impl Manner {
    fn of(self, model: &Model) -> Assistant<'_> {
        Assistant::new(model).with_window(self.window).with_plain_text(self.plain)
    }
}

impl StoredModel {
    /// The model as a chat model, through its chat template.
    pub fn chat(&self) -> LocalChat {
        LocalChat { model: self.clone(), manner: Manner::default() }
    }
}

impl LocalChat {
    /// Limits its attention, as [`Assistant::with_window`] does.
    pub fn with_window(mut self, size: impl Into<Option<usize>>) -> Self {
        self.manner.window = size.into();
        self
    }

    /// Joins the turns as plain text, as [`Assistant::with_plain_text`] does.
    pub fn with_plain_text(mut self, plain: bool) -> Self {
        self.manner.plain = plain;
        self
    }

    fn in_batches<T>(
        &self,
        label: &str,
        conversations: &[Conversation],
        work: impl Fn(&[Conversation]) -> Result<Vec<T>>,
    ) -> naikan_chat::Result<Vec<T>> {
        let progress = Progress::new(label, conversations.len());
        let batches = conversations.chunks(Batches::SIZE).collect();
        let answers = self
            .model
            .dealer
            .complete(batches, |batch| work(batch).inspect(|_| progress.advance(batch.len())))?;
        Ok(answers.into_iter().flatten().collect())
    }
}

impl Chat for LocalChat {
    fn reply(
        &self,
        conversations: &[Conversation],
        sampling: &Sampling,
    ) -> naikan_chat::Result<Vec<Reply>> {
        self.in_batches("Generating", conversations, |batch| {
            let input = (self.manner, batch, sampling);
            self.model.compute("chat-replies", 1, &input, |model, (manner, batch, sampling)| {
                Ok(manner.of(model).reply(batch, sampling)?)
            })
        })
    }

    fn score(
        &self,
        conversations: &[Conversation],
        options: &[&str],
    ) -> naikan_chat::Result<Vec<Vec<f64>>> {
        self.in_batches("Scoring", conversations, |batch| {
            let input = (self.manner, batch, options);
            self.model.compute("chat-scores", 1, &input, |model, (manner, batch, options)| {
                Ok(manner.of(model).score(batch, options)?)
            })
        })
    }
}
