//! Keys that several queries see. Each reader has a lane, so the scores are the product `K Qᵀ`, the
//! mix is `Vᵀ P`, and the softmax never looks across a vector.

use std::ops::Range;

use super::{Keys, Softmaxes, Task};
use crate::exp::exp;
use crate::panels::pack_rows;
use crate::simd::{LANES, Lanes, Simd, apart};
use crate::tile::{self, Ahead, Left, Write};
use crate::window::Window;

/// The keys whose scores are held at once.
const KEYS_AT_ONCE: usize = 96;

/// How many queries a task takes. Their readers fill whole vectors, and at least four.
pub(super) fn queries_at_once(group: usize) -> usize {
    let fills_vectors = |queries: &usize| (queries * group).is_multiple_of(4 * LANES);
    let fewest = (1..=4 * LANES).find(fills_vectors).unwrap_or(4 * LANES);
    fewest.max(LANES)
}

/// A task's readers as panels of 16.
struct Readers {
    /// A panel of `head_dim` vectors for each 16 readers.
    queries: Vec<Lanes>,
    /// The same shape.
    mixed: Vec<Lanes>,
    largest: Vec<Lanes>,
    totals: Vec<Lanes>,
    /// Room for a block's scores, which become its weights.
    scores: Vec<Lanes>,
}

/// Starts `softmaxes`, which have read nothing yet, with all of `stretches`.
#[inline(always)]
pub(super) fn read<S: Simd>(
    simd: S,
    task: &Task<'_>,
    stretches: &[&Keys<'_>],
    softmaxes: &mut Softmaxes,
) {
    let mut readers = Readers::new(simd, task);
    let mut seen = Vec::new();
    for keys in stretches {
        seen.clear();
        for query in task.queries.clone() {
            seen.extend(std::iter::repeat_n(task.attention.seen(keys, query), task.group));
        }
        let sights = seen.iter().filter(|range| !range.is_empty());
        let start = sights.clone().map(|range| range.start).min().unwrap_or(0);
        let end = sights.map(|range| range.end).max().unwrap_or(0);
        for first in (start..end).step_by(KEYS_AT_ONCE) {
            readers.read_block(simd, task, keys, first..end.min(first + KEYS_AT_ONCE), &seen);
        }
    }
    readers.unpack(task.head_dim, softmaxes);
}

impl Readers {
    #[inline(always)]
    fn new<S: Simd>(simd: S, task: &Task<'_>) -> Self {
        let panels = task.readers().div_ceil(LANES);
        let mut queries = vec![Lanes::ZERO; panels * task.head_dim];
        for (index, panel) in queries.chunks_exact_mut(task.head_dim).enumerate() {
            let rows = std::array::from_fn(|lane| {
                let reader = (index * LANES + lane).min(task.readers() - 1);
                task.heads_of(task.queries.start + reader / task.group).row(reader % task.group)
            });
            pack_rows(simd, rows, panel);
        }
        Self {
            queries,
            mixed: vec![Lanes::ZERO; panels * task.head_dim],
            largest: vec![Lanes([Softmaxes::NO_SCORE; LANES]); panels],
            totals: vec![Lanes::ZERO; panels],
            scores: vec![Lanes::ZERO; panels * KEYS_AT_ONCE],
        }
    }

    /// Reads the tokens `block` of `keys`. `seen` has the tokens that each reader sees.
    #[inline(always)]
    fn read_block<S: Simd>(
        &mut self,
        simd: S,
        task: &Task<'_>,
        keys: &Keys<'_>,
        block: Range<usize>,
        seen: &[Range<usize>],
    ) {
        let sees_some = |own: &Range<usize>| own.start.max(block.start) < own.end.min(block.end);
        let Some(first) = seen.iter().position(sees_some) else { return };
        let last = seen.iter().rposition(sees_some).unwrap_or(first);
        let panels = first / LANES..last / LANES + 1;
        let head_dim = task.head_dim;
        let dimensions = panels.start * head_dim..panels.end * head_dim;

        let scores = &mut self.scores[..panels.len() * block.len()];
        let left = Left::new(keys.keys[task.kv_head].part(block.clone(), 0..head_dim));
        let queries = &self.queries[dimensions.clone()];
        let output = Window::of_panels(scores, block.len());
        tile::multiply(simd, left, queries, output, Write::Replace, &mut Ahead::nothing());

        for (panel, scores) in panels.zip(scores.chunks_exact_mut(block.len())) {
            let seen = &seen[panel * LANES..seen.len().min((panel + 1) * LANES)];
            scale_and_hide(simd, scores, task.attention.scale, &block, seen);
            let largest = &mut self.largest[panel];
            let total = &mut self.totals[panel];
            let mixed = &mut self.mixed[panel * head_dim..][..head_dim];
            apart!(simd, weigh(simd, scores, largest, total, mixed));
        }

        let left = Left::transposed(keys.values[task.kv_head].part(block, 0..head_dim));
        let output = Window::of_panels(&mut self.mixed[dimensions], head_dim);
        tile::multiply(simd, left, scores, output, Write::Add, &mut Ahead::nothing());
    }

    fn unpack(&self, head_dim: usize, softmaxes: &mut Softmaxes) {
        for (reader, mixed) in softmaxes.mixed.chunks_exact_mut(head_dim).enumerate() {
            let panel = reader / LANES;
            let lane = reader % LANES;
            softmaxes.largest[reader] = self.largest[panel].0[lane];
            softmaxes.totals[reader] = self.totals[panel].0[lane];
            for (value, vector) in mixed.iter_mut().zip(&self.mixed[panel * head_dim..]) {
                *value = vector.0[lane];
            }
        }
    }
}

/// Scales one panel's scores for the tokens `block`, and sets those that a reader does not see to
/// −∞.
#[inline(always)]
fn scale_and_hide<S: Simd>(
    simd: S,
    scores: &mut [Lanes],
    scale: f32,
    block: &Range<usize>,
    seen: &[Range<usize>],
) {
    let scale = simd.splat(scale);
    if seen.iter().all(|own| own.start <= block.start && block.end <= own.end) {
        for score in scores {
            score.0 = simd.to_array(simd.mul(simd.load(&score.0), scale));
        }
        return;
    }
    let within_block = |token: usize| (token.clamp(block.start, block.end) - block.start) as f32;
    let mut starts = [0.0; LANES];
    let mut ends = [0.0; LANES];
    for (lane, own) in seen.iter().enumerate() {
        starts[lane] = within_block(own.start);
        ends[lane] = within_block(own.end);
    }
    let hidden = simd.splat(f32::NEG_INFINITY);
    for (token, score) in scores.iter_mut().enumerate() {
        let token = simd.splat(token as f32);
        let scaled = simd.mul(simd.load(&score.0), scale);
        let before_end = simd.if_less(token, simd.load(&ends), scaled, hidden);
        score.0 = simd.to_array(simd.if_less(token, simd.load(&starts), hidden, before_end));
    }
}

/// Turns one panel's scores into `exp(score − largest)`, and brings what was summed before to the
/// same `largest`.
#[inline(always)]
fn weigh<S: Simd>(
    simd: S,
    scores: &mut [Lanes],
    largest: &mut Lanes,
    total: &mut Lanes,
    mixed: &mut [Lanes],
) {
    let before = simd.load(&largest.0);
    let mut now = before;
    for score in &*scores {
        now = simd.max(now, simd.load(&score.0));
    }
    let mut sum = simd.splat(0.0);
    for score in scores {
        let weight = exp(simd, simd.sub(simd.load(&score.0), now));
        sum = simd.add(sum, weight);
        score.0 = simd.to_array(weight);
    }
    let decay = exp(simd, simd.sub(before, now));
    for vector in mixed {
        vector.0 = simd.to_array(simd.mul(simd.load(&vector.0), decay));
    }
    total.0 = simd.to_array(simd.mul_add(simd.load(&total.0), decay, sum));
    largest.0 = simd.to_array(now);
}
