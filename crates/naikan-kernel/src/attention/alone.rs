//! Keys that one query sees, as a reply's own are when it is generated. Each key has a lane.

use super::{Keys, Softmaxes, Task};
use crate::Matrix;
use crate::dots::dots;
use crate::element::{load_first, store_first};
use crate::exp::exp;
use crate::simd::{LANES, Lanes, Simd};
use crate::window::Window;

/// The keys that all heads of a group read before any goes on, so that they stay in the cache.
const KEYS_AT_ONCE: usize = 4 * LANES;
/// The vectors of a head that are summed side by side.
const VECTORS_AT_ONCE: usize = 4;

/// Adds `keys` to the softmaxes of their query.
#[inline(always)]
pub(super) fn read<S: Simd>(simd: S, task: &Task<'_>, keys: &Keys<'_>, softmaxes: &mut Softmaxes) {
    let query = keys.queries.start;
    let seen = task.attention.seen(keys, query);
    let first_reader = (query - task.queries.start) * task.group;
    let head_dim = task.head_dim;
    for first in seen.clone().step_by(KEYS_AT_ONCE) {
        let block = first..seen.end.min(first + KEYS_AT_ONCE);
        let values = keys.values[task.kv_head].part(block.clone(), 0..head_dim);
        let keys = keys.keys[task.kv_head].part(block, 0..head_dim);
        for head in 0..task.group {
            let reader = first_reader + head;
            let query = task.heads_of(query).part(head..head + 1, 0..head_dim);
            let mut weights = scores(simd, query, keys, task.attention.scale);

            let before = softmaxes.largest[reader];
            let largest = largest(simd, &weights, before);
            let mut sum = simd.splat(0.0);
            for vector in &mut weights {
                let weight = exp(simd, simd.sub(simd.load(&vector.0), simd.splat(largest)));
                sum = simd.add(sum, weight);
                vector.0 = simd.to_array(weight);
            }
            let decay = simd.to_array(exp(simd, simd.splat(before - largest)))[0];
            softmaxes.largest[reader] = largest;
            softmaxes.totals[reader] = softmaxes.totals[reader] * decay + simd.sum(sum);

            let mixed = &mut softmaxes.mixed[reader * head_dim..][..head_dim];
            mix(simd, &weights, values, decay, mixed);
        }
    }
}

type Block = [Lanes; KEYS_AT_ONCE / LANES];

/// One head's scaled scores, with −∞ past the last key.
#[inline(always)]
fn scores<S: Simd>(simd: S, query: Matrix<'_>, keys: Matrix<'_>, scale: f32) -> Block {
    let mut scores = [Lanes::ZERO; _];
    dots(simd, query, keys, Window::of_panels(&mut scores, 1).part(0..1, 0..keys.rows));
    for vector in &mut scores {
        vector.0 = simd.to_array(simd.mul(simd.load(&vector.0), simd.splat(scale)));
    }
    for key in keys.rows..KEYS_AT_ONCE {
        scores[key / LANES].0[key % LANES] = f32::NEG_INFINITY;
    }
    scores
}

#[inline(always)]
fn largest<S: Simd>(simd: S, scores: &Block, before: f32) -> f32 {
    let mut largest = simd.splat(before);
    for vector in scores {
        largest = simd.max(largest, simd.load(&vector.0));
    }
    simd.to_array(largest).into_iter().fold(before, f32::max)
}

/// `mixed = decay · mixed + Σ weight · value`.
#[inline(always)]
fn mix<S: Simd>(simd: S, weights: &Block, values: Matrix<'_>, decay: f32, mixed: &mut [f32]) {
    let mut done = 0;
    while mixed.len() - done >= VECTORS_AT_ONCE * LANES {
        mix_from::<S, VECTORS_AT_ONCE>(simd, weights, values, decay, mixed, done);
        done += VECTORS_AT_ONCE * LANES;
    }
    for start in (done..mixed.len()).step_by(LANES) {
        mix_from::<S, 1>(simd, weights, values, decay, mixed, start);
    }
}

/// [`mix`] for so many vectors, from the dimension `start` on.
#[inline(always)]
fn mix_from<S: Simd, const VECTORS: usize>(
    simd: S,
    weights: &Block,
    values: Matrix<'_>,
    decay: f32,
    mixed: &mut [f32],
    start: usize,
) {
    let mut sums = [simd.splat(0.0); VECTORS];
    for key in 0..values.rows {
        let weight = simd.splat(weights[key / LANES].0[key % LANES]);
        let value = &values.row(key)[start..];
        for (vector, sum) in sums.iter_mut().enumerate() {
            *sum = simd.mul_add(weight, load_first(simd, &value[vector * LANES..]), *sum);
        }
    }
    for (vector, sum) in sums.into_iter().enumerate() {
        let entries = &mut mixed[start + vector * LANES..];
        store_first(simd, simd.mul_add(load_first(simd, entries), simd.splat(decay), sum), entries);
    }
}
