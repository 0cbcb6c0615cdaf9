//! One batch of replies, from their prompts to their last tokens.

use std::ops::Range;

use tch::Tensor;

use super::pass::{Leave, Pass};
use super::plan::Plan;
use super::sampling::Sampler;
use super::tree::{Pieces, Sequence};
use super::{Decode, Reply, Stop};
use crate::Result;
use crate::decoder::{Batch, Path, ReplyCache, Token};
use crate::hooks::Row;

pub(super) struct Writing<'a> {
    plan: &'a Plan<'a>,
    sequences: &'a [Sequence],
    decode: &'a Decode,
    sampler: Sampler<'a>,
    /// One for each sequence.
    drafts: Vec<Draft>,
}

/// A reply being written.
struct Draft {
    prompt: usize,
    ids: Vec<u32>,
    stop: Option<Stop>,
    /// How many positions have been fed to the model, the prompt's included.
    fed: usize,
    /// Its last token, if that is still to be fed.
    next: Option<Token>,
    /// The positions of each hook. Some are known only when the reply has a certain text.
    ranges: Vec<Range<usize>>,
    pieces: Pieces,
}

impl<'a> Writing<'a> {
    pub(super) fn new(
        plan: &'a Plan<'a>,
        sequences: &'a [Sequence],
        decode: &'a Decode,
    ) -> Result<Self> {
        let model = plan.run.model;
        let prompts = Vec::from_iter(sequences.iter().map(|one| &plan.run.prompts[one.prompt]));
        let vocabulary = model.architecture().vocabulary();
        let sampler = Sampler::new(decode, &prompts, vocabulary, model.decoder.output_device())?;
        let draft = |sequence: &Sequence| Draft {
            prompt: sequence.prompt,
            ids: Vec::new(),
            stop: None,
            fed: sequence.end,
            next: None,
            ranges: plan.ranges[sequence.prompt].clone(),
            pieces: Vec::new(),
        };
        Ok(Self { plan, sequences, decode, sampler, drafts: sequences.iter().map(draft).collect() })
    }

    /// Writes the replies. `own_tokens` says how many tokens of each prompt must be run.
    /// `next` is the first sequence of the next batch.
    pub(super) fn finish(
        mut self,
        own_tokens: &[usize],
        next: Option<&Sequence>,
    ) -> Result<Vec<(Reply, Pieces)>> {
        let (plan, sequences) = (self.plan, self.sequences);
        let read = plan.in_passes(sequences, own_tokens, |chosen, _| self.read_prompts(chosen))?;
        plan.shorten_trail(next)?;
        // A pass may be tried again, so no token is drawn until all are done.
        let (paths, logits): (Vec<Path>, Vec<Tensor>) = read.into_iter().unzip();
        self.choose(Tensor::f_stack(&logits, 0)?, &Vec::from_iter(0..sequences.len()))?;
        drop(logits);

        let mut going = Vec::from_iter(paths.into_iter().enumerate());
        loop {
            going.retain(|&(draft, _)| self.drafts[draft].next.is_some());
            if going.is_empty() {
                break;
            }
            going = self.write_with_one_cache(going)?;
        }
        self.drafts.into_iter().map(|draft| draft.into_reply(plan)).collect()
    }

    /// Runs those prompts. Returns where the keys of each are, and the logits of its last token.
    fn read_prompts(&mut self, chosen: Range<usize>) -> Result<Vec<(Path, Tensor)>> {
        let mut pass = Pass::new(self.plan);
        for sequence in &self.sequences[chosen.clone()] {
            pass.add(sequence);
            pass.read_last(1);
        }
        let outcome = pass.run(Leave::All)?;
        for (draft, pieces) in self.drafts[chosen].iter_mut().zip(outcome.pieces) {
            draft.pieces = pieces;
        }
        Ok(outcome.paths.into_iter().zip(outcome.logits.f_unbind(0)?).collect())
    }

    /// Writes on until all replies end or the cache must be made anew. `going` has each draft that
    /// has a token to feed, with what it was fed so far. So has the result.
    fn write_with_one_cache(&mut self, going: Vec<(usize, Path)>) -> Result<Vec<(usize, Path)>> {
        let plan = self.plan;
        let (drafts, mut paths): (Vec<usize>, Vec<Path>) = going.into_iter().unzip();
        let mut room = 0;
        for (&draft, path) in drafts.iter().zip(&mut paths) {
            let draft = &mut self.drafts[draft];
            if draft.has_just_become_long(plan) {
                *path = draft.feed_again(plan)?;
            }
            room = room.max(plan.room(draft.prompt, self.decode) + 1 - draft.ids.len());
        }
        let mut cache = match plan.attends_by_libtorch() {
            true => ReplyCache::side_by_side(&paths, room, plan.keeps_inputs())?,
            false => ReplyCache::after(&paths, room, plan.keeps_inputs()),
        };
        drop(paths);

        loop {
            self.step(&mut cache, &drafts)?;
            let has_next = |&row: &usize| self.drafts[drafts[row]].next.is_some();
            let rows = Vec::from_iter((0..drafts.len()).filter(has_next));
            let is_long = |&row: &usize| self.drafts[drafts[row]].has_just_become_long(plan);
            if rows.is_empty() || cache.is_sparse(rows.len()) || rows.iter().any(is_long) {
                return Ok(rows.into_iter().map(|row| (drafts[row], cache.path(row))).collect());
            }
        }
    }

    /// Feeds each draft its next token. `drafts` has the draft in each row of `cache`.
    fn step(&mut self, cache: &mut ReplyCache, drafts: &[usize]) -> Result<()> {
        let mut tokens = Vec::new();
        let mut rows = Vec::new();
        // The drafts that go on after this token, and their places in the batch.
        let mut open = Vec::new();
        let mut read = Vec::new();
        for (row, &index) in drafts.iter().enumerate() {
            let draft = &mut self.drafts[index];
            let Some(token) = draft.next.take() else { continue };
            if draft.stop.is_none() {
                open.push(index);
                read.push(tokens.len());
            }
            tokens.push((row, token));
            rows.push(draft.row(token.position..token.position + 1));
            draft.fed += 1;
        }
        let (hooks, logits) = self.plan.run_batch(&cache.step(&tokens), &rows, &read)?;
        let pieces = self.plan.collect(&hooks, rows.len())?;
        if !open.is_empty() {
            self.choose(logits, &open)?;
        }
        for ((row, _), pieces) in tokens.into_iter().zip(pieces) {
            let draft = &mut self.drafts[drafts[row]];
            self.plan.append(&mut draft.pieces, pieces);
            if draft.next.is_none() && self.plan.run.fills_cache {
                draft.store(self.plan, &cache.path(row))?;
            }
        }
        Ok(())
    }

    /// Adds a token to each of those drafts, from its row of `logits`.
    fn choose(&mut self, logits: Tensor, drafts: &[usize]) -> Result<()> {
        for (&draft, id) in drafts.iter().zip(self.sampler.next(logits, drafts)?) {
            self.drafts[draft].extend(self.plan, id, self.decode)?;
        }
        Ok(())
    }
}

impl Draft {
    fn row(&self, positions: Range<usize>) -> Row {
        Row { prompt: self.prompt, positions, ranges: self.ranges.clone() }
    }

    fn fed_ids(&self, plan: &Plan<'_>) -> Vec<u32> {
        let prompt = plan.run.prompts[self.prompt].ids();
        prompt.iter().chain(&self.ids).copied().take(self.fed).collect()
    }

    /// Whether its next token makes its sequence long to longrope.
    fn has_just_become_long(&self, plan: &Plan<'_>) -> bool {
        let architecture = plan.run.model.architecture();
        architecture.is_long(self.fed + 1) && !architecture.is_long(self.fed)
    }

    /// Runs all that it was fed as the start of a long sequence. Longrope turns those tokens anew,
    /// so their captures are replaced too.
    fn feed_again(&mut self, plan: &Plan<'_>) -> Result<Path> {
        let token = |(position, id)| Token { id, position, in_long_sequence: true };
        let mut batch = Batch::default();
        let path =
            batch.push(&Path::default(), self.fed_ids(plan).into_iter().enumerate().map(token));
        let path = batch.keep(&[path], plan.keeps_inputs()).remove(0);
        let (hooks, _) = plan.run_batch(&batch, &[self.row(0..self.fed)], &[])?;
        self.pieces = plan.collect(&hooks, 1)?.remove(0);
        Ok(path)
    }

    /// Adds all that it was fed to the run's cache.
    fn store(&self, plan: &Plan<'_>, path: &Path) -> Result<()> {
        let is_long = plan.run.model.architecture().is_long(self.fed);
        plan.store(&plan.history(self.prompt, &self.fed_ids(plan), &self.ranges, is_long)?, path);
        Ok(())
    }

    /// Adds a token, and makes it the next to be fed if anything depends on that.
    fn extend(&mut self, plan: &Plan<'_>, id: u32, decode: &Decode) -> Result<()> {
        let model = plan.run.model;
        if model.end_tokens().contains(&id) {
            self.stop = Some(Stop::EndOfTurn);
            return Ok(());
        }
        let position = self.fed;
        self.ids.push(id);
        if !decode.stop_texts.is_empty() || self.ranges.iter().any(Range::is_empty) {
            self.look_for_texts(plan, decode)?;
        }
        if self.stop.is_none() && self.ids.len() == plan.room(self.prompt, decode) {
            let is_at_most = self.ids.len() == decode.max_tokens;
            self.stop = Some(if is_at_most { Stop::MaxTokens } else { Stop::Context });
        }
        let mut hooks = plan.run.hooks.iter().zip(&self.ranges);
        let is_captured = hooks.any(|(hook, range)| hook.captures() && range.contains(&position));
        if self.stop.is_none() || is_captured {
            let in_long_sequence = model.architecture().is_long(position + 1);
            self.next = Some(Token { id, position, in_long_sequence });
        }
        Ok(())
    }

    /// Those that hooks wait for, and those that stop the reply.
    fn look_for_texts(&mut self, plan: &Plan<'_>, decode: &Decode) -> Result<()> {
        let text = plan.run.model.tokenizer()?.decode(&self.ids)?;
        for (range, hook) in self.ranges.iter_mut().zip(&plan.run.hooks) {
            if Range::is_empty(range)
                && let Some(found) = hook.at.found_in(&text, self.fed)
            {
                *range = found;
            }
        }
        let stops = decode.stop_texts.iter().filter_map(|stop| Some((text.find(stop)?, stop)));
        self.stop = stops.min().map(|(_, stop)| Stop::Text(stop.clone()));
        Ok(())
    }

    fn into_reply(self, plan: &Plan<'_>) -> Result<(Reply, Pieces)> {
        let Self { ids, stop, fed, ranges, pieces, .. } = self;
        let mut text = match plan.run.model.tokenizer() {
            Ok(tokenizer) => tokenizer.decode(&ids)?,
            Err(_) => String::new(),
        };
        if let Some(Stop::Text(stop)) = &stop {
            text.truncate(text.find(stop).unwrap_or(text.len()));
        }
        let edits = plan.run.hooks.iter().zip(&ranges).filter(|(hook, _)| hook.edit().is_some());
        let edited =
            edits.map(|(_, range)| range.end.min(fed).saturating_sub(range.start)).collect();
        Ok((Reply { text, ids, stop: stop.unwrap_or(Stop::MaxTokens), edited }, pieces))
    }
}
