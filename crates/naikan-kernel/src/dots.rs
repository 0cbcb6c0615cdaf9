//! `x Wᵀ` for a few rows of `x`, as dot products. Memory bounds that, so nothing is packed: the
//! weights are read once, in order, and widened in the registers.

use crate::Matrix;
use crate::element::{Element, load_first};
use crate::simd::{LANES, Simd, apart};
use crate::window::Window;

/// The most rows of `x` for which this is faster than packing.
pub(crate) const FEW_ROWS: usize = 4;
/// The weight is read in this many parts side by side, since one stream cannot fill the bus.
const STREAMS: usize = 4;
/// How far ahead of its use each stream is asked for.
const BYTES_AHEAD: usize = 1024;

#[inline(always)]
pub(crate) fn dots<S: Simd, E: Element>(
    simd: S,
    x: Matrix<'_>,
    weight: Matrix<'_, E>,
    mut output: Window<'_>,
) {
    let stream_rows = weight.rows.div_ceil(STREAMS);
    for step in 0..stream_rows {
        // Past the end, the last row repeats.
        let places: [_; STREAMS] =
            std::array::from_fn(|stream| (stream * stream_rows + step).min(weight.rows - 1));
        let rows = places.map(|place| weight.row(place));
        for token in 0..x.rows {
            let sums = apart!(simd, dot_each(simd, x.row(token), rows));
            for (place, sum) in places.into_iter().zip(sums) {
                output.row(token)[place] = sum;
            }
        }
    }
}

/// The product of `x` with each of `rows`.
#[inline(always)]
fn dot_each<S: Simd, E: Element>(simd: S, x: &[f32], rows: [&[E]; STREAMS]) -> [f32; STREAMS] {
    let (vectors, rest) = x.as_chunks::<LANES>();
    let whole = rows.map(|row| &row.as_chunks::<LANES>().0[..vectors.len()]);
    let mut sums = [simd.splat(0.0); STREAMS];
    for (index, values) in vectors.iter().enumerate() {
        let values = simd.load(values);
        for row in 0..STREAMS {
            let weights = &whole[row][index];
            simd.prefetch(weights.as_ptr().wrapping_byte_add(BYTES_AHEAD).cast());
            sums[row] = simd.mul_add(E::load(simd, weights), values, sums[row]);
        }
    }
    if !rest.is_empty() {
        let values = load_first(simd, rest);
        for row in 0..STREAMS {
            let weights = load_first(simd, &rows[row][x.len() - rest.len()..]);
            sums[row] = simd.mul_add(weights, values, sums[row]);
        }
    }
    let mut totals = [0.0; STREAMS];
    for row in 0..STREAMS {
        totals[row] = simd.sum(sums[row]);
    }
    totals
}
