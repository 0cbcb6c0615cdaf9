use std::ops::Range;

use naikan_io::warn;
use serde::{Deserialize, Serialize};

use super::batches::in_batches;
use super::plan::Plan;
use super::tree::{Sequence, by_prompt};
use super::writing::Writing;
use super::{Decode, Run};
use crate::hooks::{Hook, Sequel};
use crate::{Captures, Result};

/// Why a reply ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The model wrote one of its [end tokens](crate::Model::end_tokens).
    EndOfTurn,
    /// The reply came to contain this stop text.
    Text(String),
    /// It was cut off at the most tokens allowed.
    MaxTokens,
    /// It was cut off because the model's context is full.
    Context,
}

/// What the model wrote after one prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub(super) text: String,
    pub(super) ids: Vec<u32>,
    pub(super) stop: Stop,
    pub(super) edited: Vec<usize>,
}

impl Reply {
    /// The text before the end token or stop text. Empty if the model has no tokenizer.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The tokens, with those of a stop text but without an end token.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// Why it ended.
    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    /// For each of the run's edits, at how many positions it applied. It is 0 when the edit waited
    /// for a text that this reply lacks.
    pub fn edited(&self) -> &[usize] {
        &self.edited
    }
}

/// The replies, in the prompts' order, and what was captured on the way.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Generation {
    /// One for each prompt.
    pub replies: Vec<Reply>,
    /// Positions count on from the prompt into the reply.
    pub captures: Captures,
}

impl Run<'_> {
    /// Generates a reply to each prompt, with a KV cache. Edits and captures apply to each token
    /// when it is fed to the model, exactly as in a single pass over the prompt and its reply.
    pub fn generate(self, decode: &Decode) -> Result<Generation> {
        decode.check()?;
        if decode.max_tokens == 1 && !self.hooks.iter().any(Hook::captures) {
            self.refuse_generated_edits("the reply is one token, which the prompt predicts")?;
        }
        let _guard = tch::no_grad_guard();
        let plan = Plan::new(self, Sequel::Reply)?;
        let sequences = plan.sequences()?;
        let own_tokens = plan.own_tokens(&sequences);
        let cost = |chosen: Range<usize>| {
            plan.cache_slots(&sequences[chosen.clone()], &own_tokens[chosen], decode)
        };
        let done = in_batches(sequences.len(), plan.budget(16_384, 65_536), cost, |chosen| {
            let batch = &sequences[chosen.clone()];
            let next = sequences.get(chosen.end);
            let done = Writing::new(&plan, batch, decode)?.finish(&own_tokens[chosen], next)?;
            (plan.run.on_progress)(batch.len());
            Ok(done)
        })?;
        let (replies, pieces): (Vec<Reply>, Vec<_>) =
            by_prompt(&sequences, done).into_iter().unzip();

        let hooks = &plan.run.hooks;
        for (index, Hook { site, at, .. }) in
            hooks.iter().filter(|hook| hook.edit().is_some()).enumerate()
        {
            if replies.iter().all(|reply| reply.edited[index] == 0) {
                warn(format!("the edit on {site} never applied: no reply went on past `{at}`"));
            }
        }
        Ok(Generation {
            replies,
            captures: Captures::new(plan.run.model, hooks, Hook::captures, &pieces)?,
        })
    }
}

impl Plan<'_> {
    /// The most tokens that a prompt's reply can have.
    pub(super) fn room(&self, prompt: usize, decode: &Decode) -> usize {
        decode.max_tokens.min(self.run.model.architecture().context() - self.ends[prompt])
    }

    /// The tokens that the KV cache of a batch has room for. `own_tokens` says how many of each
    /// sequence are not shared with the one before.
    fn cache_slots(&self, batch: &[Sequence], own_tokens: &[usize], decode: &Decode) -> usize {
        let room = batch.iter().map(|one| self.room(one.prompt, decode)).max().unwrap_or(0);
        if !self.attends_by_libtorch() {
            return batch[0].end + own_tokens[1..].iter().sum::<usize>() + batch.len() * room;
        }
        let shared = batch.iter().zip(own_tokens).skip(1).map(|(one, own)| one.end - own);
        let prefix = shared.min().unwrap_or(0);
        let longest = batch.iter().map(|one| one.end).max().unwrap_or(0);
        prefix + batch.len() * (longest - prefix + room)
    }
}
