//! A batch in pieces for libtorch's attention, which takes one table of keys and a mask.
//!
//! A *chunk* is some consecutive queries, with every key that one of them sees. Neighbours in the
//! tree of prefixes see mostly the same keys, so little is masked. Only one chunk's mask and scores
//! exist at a time, so memory grows in line with a prompt's length.

use std::ops::Range;

use tch::{Device, Tensor};

use super::batch::{Batch, Sight};
use super::cache::Stretch;
use crate::Result;
use crate::tensors::indices;

/// The masks of a batch are kept for all its layers if they have no more entries than this.
const KEPT_MASK_ENTRIES: usize = 1 << 25;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Chunking {
    pub(super) window: Option<usize>,
    pub(super) scores: Scores,
}

/// What becomes of the attention scores.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scores {
    /// They stay inside a fused kernel.
    Fused,
    /// They are formed, to be capped.
    Formed,
    /// A hook gets those of the whole batch at once.
    Hooked,
}

pub(super) struct Chunk {
    pub(super) queries: Range<usize>,
    /// One after another they are the columns of the mask.
    pub(super) keys: Vec<Stretch>,
    /// The queries that have each of `keys` in their sequence.
    readers: Vec<Range<usize>>,
    /// Of the queries, `[queries, 1]`.
    positions: Tensor,
    window: Option<usize>,
    /// Whether it is a whole sequence in which each token sees all before it, which needs no mask.
    pub(super) is_causal: bool,
    mask: Option<Tensor>,
}

impl Chunking {
    /// `positions` has that of each of the batch's tokens.
    pub(super) fn divide(
        self,
        batch: &Batch,
        sights: &[Sight],
        positions: &Tensor,
    ) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        for (queries, is_causal) in self.ranges(batch, positions.device()) {
            let mut keys = Vec::new();
            let mut readers = Vec::new();
            for sight in sights {
                let start = sight.queries.start.max(queries.start);
                let end = sight.queries.end.min(queries.end);
                if let Some(seen) = self.seen_by(batch, start..end, &sight.keys) {
                    keys.push(seen);
                    readers.push(start..end);
                }
            }
            let own = positions.f_narrow(0, queries.start as i64, queries.len() as i64)?;
            let positions = own.f_unsqueeze(1)?;
            let window = self.window;
            chunks.push(Chunk { queries, keys, readers, positions, window, is_causal, mask: None });
        }
        if chunks.iter().map(Chunk::mask_entries).sum::<usize>() <= KEPT_MASK_ENTRIES {
            for chunk in chunks.iter_mut().filter(|chunk| !chunk.is_causal) {
                chunk.mask = Some(chunk.mask()?);
            }
        }
        Ok(chunks)
    }

    /// The queries of each chunk, and whether it is causal. Short rows are joined, and long ones cut.
    fn ranges(self, batch: &Batch, device: Device) -> Vec<(Range<usize>, bool)> {
        // Each query is also multiplied with the keys of the other rows in its chunk. A GPU needs
        // that much work to be busy.
        let most = match (self.scores, device) {
            (Scores::Hooked, _) => return vec![(0..batch.len(), false)],
            (_, Device::Cpu) => 128,
            _ => 1024,
        };
        let mut ranges: Vec<(Range<usize>, bool)> = Vec::new();
        for row in &batch.rows {
            let length = row.tokens.len();
            let is_whole =
                row.path.len() == length && self.window.is_none_or(|size| length <= size);
            if self.scores == Scores::Fused && is_whole && 2 * length > most {
                ranges.push((row.tokens.clone(), true));
                continue;
            }
            for start in row.tokens.clone().step_by(most) {
                let end = row.tokens.end.min(start + most);
                match ranges.last_mut() {
                    Some((last, false)) if end - last.start <= most => last.end = end,
                    _ => ranges.push((start..end, false)),
                }
            }
        }
        ranges
    }

    /// The part of `keys` that lies between the earliest and the latest key that `queries` see.
    fn seen_by(self, batch: &Batch, queries: Range<usize>, keys: &Stretch) -> Option<Stretch> {
        let positions = batch.tokens.get(queries)?.iter().map(|token| token.position);
        let start =
            (positions.clone().min()? + 1).saturating_sub(self.window.unwrap_or(usize::MAX));
        keys.within(&(start..positions.max()? + 1))
    }
}

impl Chunk {
    fn mask_entries(&self) -> usize {
        let keys: usize = self.keys.iter().map(|keys| keys.slots.len()).sum();
        if self.is_causal { 0 } else { self.queries.len() * keys }
    }

    /// `[keys]`.
    pub(super) fn key_positions(&self) -> Result<Tensor> {
        indices(self.keys.iter().flat_map(Stretch::positions), self.positions.device())
    }

    /// Which keys each query sees, `[queries, keys]`.
    pub(super) fn mask(&self) -> Result<Tensor> {
        if let Some(mask) = &self.mask {
            return Ok(mask.shallow_clone());
        }
        let device = self.positions.device();
        let for_each_key = |bound: fn(&Range<usize>) -> usize| {
            let stretches = self.keys.iter().zip(&self.readers);
            let bounds = stretches.map(|(keys, readers)| vec![bound(readers); keys.slots.len()]);
            indices(bounds.flatten(), device)
        };
        let queries = indices(self.queries.clone(), device)?.f_unsqueeze(1)?;
        let from_first = queries.f_ge_tensor(&for_each_key(|readers| readers.start)?)?;
        let before_end = queries.f_lt_tensor(&for_each_key(|readers| readers.end)?)?;
        let is_in_sequence = from_first.f_logical_and(&before_end)?;
        let is_visible = visible(&self.positions, &self.key_positions()?, self.window)?;
        Ok(is_in_sequence.f_logical_and(&is_visible)?)
    }
}

/// By their positions: a query sees its own key and those before it, as many as the window holds.
pub(super) fn visible(queries: &Tensor, keys: &Tensor, window: Option<usize>) -> Result<Tensor> {
    let is_causal = keys.f_le_tensor(queries)?;
    let Some(window) = window else { return Ok(is_causal) };
    Ok(is_causal.f_logical_and(&keys.f_gt_tensor(&queries.f_sub_scalar(window as i64)?)?)?)
}
