use naikan_io::warn;
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Prefix};
use super::sampling::Sampler;
use super::{Decode, Run};
use crate::decoder::{Cache, Token};
use crate::hooks::{Hook, Piece, Row, Sequel, check_numbers};
use crate::tensors::widened;
use crate::{Captures, Result, Site};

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
    text: String,
    ids: Vec<u32>,
    stop: Stop,
    edited: Vec<usize>,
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
        let prefix = plan.common_prefix()?;
        let cost = |prompt: usize| {
            prefix.cost(plan.ends[prompt] - prefix.length + plan.room(prompt, decode))
        };
        let budget = plan.budget(16_384, 65_536);
        let done =
            plan.in_batches(budget, cost, |prompts| plan.generate(prompts, decode, &prefix))?;
        let (replies, pieces): (Vec<Reply>, Vec<_>) = done.into_iter().unzip();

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

/// A reply being written.
#[derive(Default)]
struct Draft {
    ids: Vec<u32>,
    stop: Option<Stop>,
    /// How many positions have been fed to the model.
    fed: usize,
}

impl Plan<'_> {
    /// The most tokens that a prompt's reply can have.
    fn room(&self, prompt: usize, decode: &Decode) -> usize {
        decode.max_tokens.min(self.run.model.architecture().context() - self.ends[prompt])
    }

    fn generate(
        &self,
        prompts: &[usize],
        decode: &Decode,
        prefix: &Prefix,
    ) -> Result<Vec<(Reply, Vec<Vec<Piece>>)>> {
        let model = self.run.model;
        let mut rows: Vec<Row> = prompts.iter().map(|&prompt| self.rest(prompt, prefix)).collect();
        let mut drafts: Vec<Draft> = prompts.iter().map(|_| Draft::default()).collect();
        let mut pieces = self.no_pieces(rows.len());
        let longest = rows.iter().map(|row| row.tokens.len()).max().unwrap_or(0);
        let room = prompts.iter().map(|&prompt| self.room(prompt, decode)).max().unwrap_or(0);
        let mut cache = Cache::keeping(prefix.cache.as_ref(), longest + room);
        let batch: Vec<_> = prompts.iter().map(|&prompt| &self.run.prompts[prompt]).collect();
        let mut sampler = Sampler::new(
            decode,
            &batch,
            model.architecture().vocabulary(),
            model.decoder.output_device(),
        )?;

        // The rows in the cache. A finished one has no tokens, so it costs nothing outside attention.
        let mut cached = Vec::from_iter(0..rows.len());
        while rows.iter().any(|row| !row.tokens.is_empty()) {
            let going =
                Vec::from_iter((0..cached.len()).filter(|&at| !rows[cached[at]].tokens.is_empty()));
            if rows.iter().any(|row| self.has_just_become_long(row)) {
                cached = going.into_iter().map(|at| cached[at]).collect();
                cache = self.refill(&cached, &rows, &drafts, room, &mut pieces)?;
            } else if 4 * going.len() <= 3 * cached.len() {
                // Taking rows out copies the cache, so it waits for a quarter of them.
                cache.retain(&going)?;
                cached = going.into_iter().map(|at| cached[at]).collect();
            }
            let (mut open, mut read, mut packed) = (Vec::new(), Vec::new(), 0);
            for &index in &cached {
                let (row, draft) = (&rows[index], &mut drafts[index]);
                packed += row.tokens.len();
                draft.fed = row.tokens.last().map_or(draft.fed, |token| token.position + 1);
                if draft.stop.is_none() {
                    open.push(index);
                    read.push(packed - 1);
                }
            }
            let fed: Vec<_> = cached.iter().map(|&index| rows[index].clone()).collect();
            let (hooks, logits) = self.pass(&fed, &mut cache, &read)?;
            let mut taken: Vec<_> =
                cached.iter().map(|&index| std::mem::take(&mut pieces[index])).collect();
            self.collect(&hooks, &mut taken)?;
            cached.iter().zip(taken).for_each(|(&index, taken)| pieces[index] = taken);
            rows.iter_mut().for_each(|row| row.tokens.clear());
            let Some(logits) = logits else { break };
            check_numbers(&logits, Site::Logits, model.dtype(), |row| prompts[open[row]])?;
            for (&index, id) in open.iter().zip(sampler.next(widened(&logits)?, &open)?) {
                self.extend(&mut drafts[index], &mut rows[index], id, decode)?;
            }
        }
        let replies = drafts.into_iter().zip(&rows).map(|(draft, row)| self.reply(draft, row));
        replies.zip(pieces).map(|(reply, pieces)| Ok((reply?, pieces))).collect()
    }

    /// Whether the reply's next token makes its sequence long to longrope.
    fn has_just_become_long(&self, row: &Row) -> bool {
        let architecture = self.run.model.architecture();
        row.tokens.first().is_some_and(|next| {
            let is_generated = next.position >= self.ends[row.prompt];
            is_generated && next.in_long_sequence && !architecture.is_long(next.position)
        })
    }

    /// A new cache for the rows `going`, from all that they were fed, with `room` for more. Once a
    /// sequence is long, longrope turns its earlier tokens anew, so their captures are replaced too.
    fn refill(
        &self,
        going: &[usize],
        rows: &[Row],
        drafts: &[Draft],
        room: usize,
        pieces: &mut [Vec<Vec<Piece>>],
    ) -> Result<Cache<'static>> {
        let history = |&index: &usize| {
            let row = &rows[index];
            let next = row.tokens[0];
            let ids = self.run.prompts[row.prompt].ids().iter().chain(&drafts[index].ids);
            let tokens = (0..next.position).zip(ids);
            let tokens = tokens.map(|(position, &id)| Token { id, position, ..next });
            Row { tokens: tokens.collect(), ..row.clone() }
        };
        let histories: Vec<Row> = going.iter().map(history).collect();
        let longest = histories.iter().map(|row| row.tokens.len()).max().unwrap_or(0);
        let mut cache = Cache::keeping(None, longest + room);
        let (hooks, _) = self.pass(&histories, &mut cache, &[])?;
        let mut taken = self.no_pieces(going.len());
        self.collect(&hooks, &mut taken)?;
        for (&index, taken) in going.iter().zip(taken) {
            pieces[index] = taken;
        }
        Ok(cache)
    }

    /// Adds a token to a reply, and puts it in the row if it needs to be fed.
    fn extend(&self, draft: &mut Draft, row: &mut Row, id: u32, decode: &Decode) -> Result<()> {
        if self.run.model.end_tokens().contains(&id) {
            draft.stop = Some(Stop::EndOfTurn);
            return Ok(());
        }
        let position = draft.fed;
        draft.ids.push(id);
        if !decode.stop_texts.is_empty() || row.ranges.iter().any(|range| range.is_empty()) {
            let text = self.run.model.tokenizer()?.decode(&draft.ids)?;
            for (range, hook) in row.ranges.iter_mut().zip(&self.run.hooks) {
                if let Some(found) =
                    hook.at.found_in(&text, position).filter(|_| range.start == range.end)
                {
                    *range = found;
                }
            }
            let first =
                decode.stop_texts.iter().filter_map(|stop| Some((text.find(stop)?, stop))).min();
            draft.stop = first.map(|(_, stop)| Stop::Text(stop.clone()));
        }
        if draft.stop.is_none() && draft.ids.len() == self.room(row.prompt, decode) {
            draft.stop = Some(if draft.ids.len() == decode.max_tokens {
                Stop::MaxTokens
            } else {
                Stop::Context
            });
        }
        let captured = self
            .run
            .hooks
            .iter()
            .zip(&row.ranges)
            .any(|(hook, range)| hook.captures() && range.contains(&position));
        if draft.stop.is_none() || captured {
            let in_long_sequence = self.run.model.architecture().is_long(position + 1);
            row.tokens.push(Token { id, position, branch: 0, in_long_sequence });
        }
        Ok(())
    }

    fn reply(&self, draft: Draft, row: &Row) -> Result<Reply> {
        let Draft { ids, stop, fed } = draft;
        let mut text = self
            .run
            .model
            .tokenizer()
            .map_or(Ok(String::new()), |tokenizer| tokenizer.decode(&ids))?;
        if let Some(Stop::Text(stop)) = &stop {
            text.truncate(text.find(stop).unwrap_or(text.len()));
        }
        let edits =
            self.run.hooks.iter().zip(&row.ranges).filter(|(hook, _)| hook.edit().is_some());
        let edited =
            edits.map(|(_, range)| range.end.min(fed).saturating_sub(range.start)).collect();
        Ok(Reply { text, ids, stop: stop.unwrap_or(Stop::MaxTokens), edited })
    }
}
