//! Packing a block of a product's right factor into *panels*.
//!
//! A panel is 16 of the block's columns in f32, as one vector for each row. Panels follow each other
//! in memory, so that a tile reads each in one stream. Columns past the block's end are zero or
//! repeat the last one, and their sums are never stored.

use std::ops::Range;

use half::bf16;

use crate::element::{Element, load_first};
use crate::matrix::with_type;
use crate::simd::{LANES, Lanes, Simd};
use crate::{Matrix, Term};

/// How many rows ahead the next ones are asked for. They lie too far apart for the processor to
/// see them coming.
const ROWS_AHEAD: usize = 8;

/// Packs those rows and columns of the sum of `terms`.
#[inline(always)]
pub(crate) fn pack_sum<S: Simd>(
    simd: S,
    terms: &[Term<'_>],
    rows: Range<usize>,
    columns: Range<usize>,
    panels: &mut [Lanes],
) {
    let depth = rows.len();
    for (place, row) in rows.enumerate() {
        for (index, term) in terms.iter().enumerate() {
            let factor = simd.splat(term.factors.map_or(1.0, |factors| factors[row]));
            with_type!(term.matrix, |matrix| {
                let entries = &matrix.row(row)[columns.clone()];
                let ahead = entries.as_ptr().wrapping_add(ROWS_AHEAD * matrix.step);
                for (panel, entries) in entries.chunks(LANES).enumerate() {
                    simd.prefetch(ahead.wrapping_add(panel * LANES).cast());
                    let packed = &mut panels[panel * depth + place].0;
                    let values = load_first(simd, entries);
                    *packed = simd.to_array(match index {
                        0 => simd.mul(values, factor),
                        _ => simd.mul_add(values, factor, simd.load(packed)),
                    });
                }
            });
        }
    }
}

/// Packs the transpose of `matrix`, so that each panel holds 16 of its rows.
#[inline(always)]
pub(crate) fn pack_transposed<S: Simd, E: Element>(
    simd: S,
    matrix: Matrix<'_, E>,
    panels: &mut [Lanes],
) {
    let firsts = (0..matrix.rows).step_by(LANES);
    for (first, panel) in firsts.zip(panels.chunks_exact_mut(matrix.columns)) {
        let rows = std::array::from_fn(|lane| matrix.row((first + lane).min(matrix.rows - 1)));
        pack_rows(simd, rows, panel);
    }
}

/// Packs one panel from 16 rows that are as long as it is.
#[inline(always)]
pub(crate) fn pack_rows<S: Simd, E: Element>(simd: S, rows: [&[E]; LANES], panel: &mut [Lanes]) {
    let mut done = 0;
    if E::as_bf16(rows[0]).is_some() {
        done = pack_bf16_pairs(simd, rows.map(|row| E::as_bf16(row).unwrap_or_default()), panel);
    }
    for start in (done..panel.len()).step_by(LANES) {
        let mut square = [simd.splat(0.0); LANES];
        for lane in 0..LANES {
            square[lane] = load_first(simd, &rows[lane][start..]);
        }
        let columns = simd.transpose(square);
        match panel[start..].first_chunk_mut::<LANES>() {
            Some(whole) => store_all(simd, &columns, whole),
            None => store_all(simd, &columns, &mut panel[start..]),
        }
    }
}

/// Two bf16 move as one lane, which halves the work of transposing. Returns how many columns are
/// done.
#[inline(always)]
fn pack_bf16_pairs<S: Simd>(simd: S, rows: [&[bf16]; LANES], panel: &mut [Lanes]) -> usize {
    let (squares, _) = panel.as_chunks_mut::<{ 2 * LANES }>();
    let rows = rows.map(|row| &row.as_chunks::<{ 2 * LANES }>().0[..squares.len()]);
    for (index, packed) in squares.iter_mut().enumerate() {
        let mut square = [simd.splat(0.0); LANES];
        for lane in 0..LANES {
            square[lane] = simd.load(&bytemuck::cast(rows[lane][index]));
        }
        for (pair, bits) in simd.transpose(square).into_iter().enumerate() {
            let [even, odd] = simd.split_bf16(bits);
            packed[2 * pair].0 = simd.to_array(even);
            packed[2 * pair + 1].0 = simd.to_array(odd);
        }
    }
    squares.len() * 2 * LANES
}

#[inline(always)]
fn store_all<S: Simd>(simd: S, vectors: &[S::Vector], targets: &mut [Lanes]) {
    for (target, &vector) in targets.iter_mut().zip(vectors) {
        target.0 = simd.to_array(vector);
    }
}
