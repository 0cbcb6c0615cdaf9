//! Sharing work along a tree of prefixes.
//!
//! A run sorts its sequences by their [histories](History), which walks their trie depth first. All
//! that a sequence shares with any earlier one it then shares with the one just before. So the run
//! needs to remember only that one's keys: its *trail*.

use std::ops::Range;
use std::rc::Rc;

use super::history::{Effect, History, Mark};
use super::plan::Plan;
use crate::Result;
use crate::decoder::Path;
use crate::hooks::{Action, Piece};

/// The tokens of a prompt that a run needs.
#[derive(Clone)]
pub(super) struct Sequence {
    pub(super) prompt: usize,
    /// Whether it is long to longrope, with whatever will follow it.
    pub(super) is_long: bool,
    /// How many of the prompt's tokens it has.
    pub(super) end: usize,
    /// It stops at the first edit that is this prompt's alone.
    pub(super) history: Rc<History>,
    /// How many of its first tokens it can take from another sequence.
    pub(super) sharable: usize,
}

/// What each hook captured of one sequence.
pub(super) type Pieces = Vec<Vec<Piece>>;

/// The sequence that was run last, as far as the next one needs it.
pub(super) struct Trail {
    pub(super) sequence: Sequence,
    pub(super) path: Path,
    pub(super) pieces: Pieces,
}

impl Plan<'_> {
    /// One for each prompt, in the order of the tree.
    pub(super) fn sequences(&self) -> Result<Vec<Sequence>> {
        let prompts = 0..self.run.prompts.len();
        let sequences = prompts.map(|prompt| self.sequence(prompt, self.is_long(prompt)));
        let mut sequences = sequences.collect::<Result<Vec<_>>>()?;
        sequences.sort_by(|a, b| a.history.cmp(&b.history));
        Ok(sequences)
    }

    pub(super) fn sequence(&self, prompt: usize, is_long: bool) -> Result<Sequence> {
        let end = self.ends[prompt];
        let ranges = &self.ranges[prompt];
        let ids = &self.run.prompts[prompt].ids()[..end];
        let history = self.history(prompt, ids, ranges, is_long)?;

        // Every sequence runs its last token, which gives it a row and its logits.
        let mut sharable = if self.run.share_prefix { history.len().min(end - 1) } else { 0 };
        for (hook, range) in self.run.hooks.iter().zip(ranges) {
            if hook.edit().is_none() && !self.exports_captures {
                sharable = sharable.min(range.start);
            }
        }
        Ok(Sequence { prompt, is_long, end, history: Rc::new(history), sharable })
    }

    /// The history of `ids`, which start with a prompt's. `ranges` has each hook's positions.
    pub(super) fn history(
        &self,
        prompt: usize,
        ids: &[u32],
        ranges: &[Range<usize>],
        is_long: bool,
    ) -> Result<History> {
        let mut known = ids.len();
        let mut marks = Vec::new();
        for ((hook, range), &number) in self.run.hooks.iter().zip(ranges).zip(&self.edit_numbers) {
            let Action::Edit(edit) = &hook.action else { continue };
            if !edit.is_uniform() {
                known = known.min(range.start);
                continue;
            }
            let effect = match edit.is_patch() {
                true => Effect::PatchesFrom(number, range.start),
                false => Effect::Edits(number),
            };
            marks.push(Mark { effect, positions: range.clone() });
            let kept = edit.kept(self.run.prompts, prompt)?;
            marks.push(Mark { effect: Effect::KeepsVisible(number), positions: kept });
        }
        Ok(History::new(&ids[..known], is_long, &marks))
    }

    /// How many tokens `sequence` can take from `before`, with whatever it captures of them.
    pub(super) fn shared(&self, before: &Sequence, sequence: &Sequence) -> usize {
        let mut shared = before.history.shared_with(&sequence.history).min(sequence.sharable);
        if !self.exports_captures {
            // Otherwise this sequence's gradient would flow into the positions that `before` tracks.
            shared = shared.min(before.sharable);
        }
        let ranges = self.ranges[sequence.prompt].iter().zip(&self.ranges[before.prompt]);
        for (hook, (wanted, taken)) in self.run.hooks.iter().zip(ranges) {
            if !hook.captures() {
                continue;
            }
            // A shared token's capture comes from `before`, so sharing stops at the first position
            // that this sequence wants and that one did not take.
            let first_missing =
                if taken.contains(&wanted.start) { taken.end } else { wanted.start };
            if wanted.contains(&first_missing) {
                shared = shared.min(first_missing);
            }
        }
        shared
    }

    /// What the run's [cache](crate::PrefixCache) has of `sequence`. That holds no captures.
    pub(super) fn cached(&self, sequence: &Sequence) -> Path {
        let Some(cache) = self.run.cache else { return Path::default() };
        let hooks = self.run.hooks.iter().zip(&self.ranges[sequence.prompt]);
        let captured = hooks.filter(|(hook, _)| hook.captures()).map(|(_, range)| range.start);
        let most = captured.fold(sequence.sharable, usize::min);
        cache.longest(&sequence.history, self.blocks().end).start(most)
    }

    /// After passes that kept all their tokens: copies what `next` shares of the trail, so that the
    /// trail holds on to no others.
    pub(super) fn shorten_trail(&self, next: Option<&Sequence>) -> Result<()> {
        if let Some(Trail { sequence, path, .. }) = &mut *self.trail.borrow_mut() {
            let shared = next.map_or(0, |next| self.shared(sequence, next));
            *path = path.start(shared).apart()?;
        }
        Ok(())
    }

    /// How many tokens each sequence adds to a batch, if they are run in this order.
    pub(super) fn own_tokens(&self, sequences: &[Sequence]) -> Vec<usize> {
        let mut counts = Vec::new();
        let mut before = None;
        for sequence in sequences {
            let shared = before.map_or(0, |before| self.shared(before, sequence));
            // libtorch needs room for cached keys too, so with it they count.
            let cached = if self.attends_by_libtorch() { 0 } else { self.cached(sequence).len() };
            counts.push(sequence.end - shared.max(cached));
            before = Some(sequence);
        }
        counts
    }
}

/// Results that follow the order of `sequences`, one for each prompt, in the order of the prompts.
pub(super) fn by_prompt<T>(sequences: &[Sequence], results: Vec<T>) -> Vec<T> {
    let mut placed = Vec::from_iter(sequences.iter().map(|sequence| sequence.prompt).zip(results));
    placed.sort_by_key(|&(prompt, _)| prompt);
    placed.into_iter().map(|(_, result)| result).collect()
}
