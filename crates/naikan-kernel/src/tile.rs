//! The innermost loops of a product. Up to six rows of the left factor meet up to four
//! [panels](crate::panels) of the right one, in a *tile* of sums that stays in registers.
#![allow(unsafe_code, reason = "the bounds are checked once for a tile, and not for each term")]

use crate::Matrix;
use crate::element::{load_first, store_first};
use crate::simd::{LANES, Lanes, Simd, apart};
use crate::window::Window;

pub(crate) const TILE_ROWS: usize = 6;
pub(crate) const CACHE_LINE: usize = 64;
/// A narrow tile takes this many terms in each round of its loop, or counting would slow it.
const UNROLLED: usize = 4;

/// Whether a product replaces what its output holds, or is added to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Write {
    Replace,
    Add,
}

/// The left factor, `[rows, depth]`, which is read where it lies.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    values: &'a [f32],
    rows: usize,
    depth: usize,
    row_step: usize,
    term_step: usize,
}

impl<'a> Left<'a> {
    #[inline(always)]
    pub(crate) fn new(Matrix { values, rows, columns, step }: Matrix<'a>) -> Self {
        Self { values, rows, depth: columns, row_step: step, term_step: 1 }
    }

    #[inline(always)]
    pub(crate) fn transposed(Matrix { values, rows, columns, step }: Matrix<'a>) -> Self {
        Self { values, rows: columns, depth: rows, row_step: 1, term_step: step }
    }

    /// Past the end, the last row repeats.
    #[inline(always)]
    fn row(&self, row: usize) -> *const f32 {
        self.values.as_ptr().wrapping_add(row.min(self.rows - 1) * self.row_step)
    }
}

/// Memory that will be read next. A tile asks for it bit by bit, so that it arrives during the
/// arithmetic.
#[derive(Clone, Copy)]
pub(crate) struct Ahead {
    pub(crate) address: *const u8,
    /// How far it moves for each term of a tile. At most one cache line is asked for each time.
    pub(crate) bytes_per_term: usize,
}

impl Ahead {
    /// It stays on a line that is in the cache.
    pub(crate) fn nothing() -> Self {
        Self { address: std::ptr::from_ref(&Lanes::ZERO).cast(), bytes_per_term: 0 }
    }
}

/// How many tiles lie side by side on so many panels.
#[inline(always)]
pub(crate) fn tiles_across<S: Simd>(panels: usize) -> usize {
    if S::HAS_WIDE_TILES { panels.div_ceil(4) } else { panels }
}

/// Writes `left` times `panels` to `output`.
#[inline(always)]
pub(crate) fn multiply<S: Simd>(
    simd: S,
    left: Left<'_>,
    panels: &[Lanes],
    mut output: Window<'_>,
    write: Write,
    ahead: &mut Ahead,
) {
    let (rows, columns) = output.shape();
    let count = columns.div_ceil(LANES);
    let tiles = tiles_across::<S>(count);
    assert_eq!(rows, left.rows);
    for row in (0..rows).step_by(TILE_ROWS) {
        let end_row = rows.min(row + TILE_ROWS);
        let mut first = 0;
        for tiles_left in (1..=tiles).rev() {
            let end = first + (count - first).div_ceil(tiles_left);
            let tile = Tile {
                left,
                row,
                panels: &panels[first * left.depth..end * left.depth],
                output: output.part(row..end_row, first * LANES..columns.min(end * LANES)),
                write,
                ahead: *ahead,
            };
            match end_row - row {
                1 | 2 => tile.of_height::<S, 2>(simd, end - first),
                3 | 4 => tile.of_height::<S, 4>(simd, end - first),
                _ => tile.of_height::<S, TILE_ROWS>(simd, end - first),
            }
            ahead.address = ahead.address.wrapping_add(ahead.bytes_per_term * left.depth);
            first = end;
        }
    }
}

struct Tile<'a> {
    left: Left<'a>,
    /// Its first row in `left`.
    row: usize,
    panels: &'a [Lanes],
    output: Window<'a>,
    write: Write,
    ahead: Ahead,
}

impl Tile<'_> {
    #[inline(always)]
    fn of_height<S: Simd, const ROWS: usize>(self, simd: S, panels: usize) {
        if !S::HAS_WIDE_TILES || panels == 1 {
            return apart!(simd, self.compute::<S, ROWS, 1>(simd));
        }
        match panels {
            2 => apart!(simd, self.compute::<S, ROWS, 2>(simd)),
            3 => apart!(simd, self.compute::<S, ROWS, 3>(simd)),
            _ => apart!(simd, self.compute::<S, ROWS, 4>(simd)),
        }
    }

    #[inline(always)]
    fn compute<S: Simd, const ROWS: usize, const PANELS: usize>(mut self, simd: S) {
        if self.left.depth > 4 * LANES {
            self.prefetch_output::<S, ROWS, PANELS>(simd);
        }
        let sums = self.sums::<S, ROWS, PANELS>(simd);
        if self.output.shape() != (ROWS, PANELS * LANES) {
            let mut stored = [[Lanes::ZERO; PANELS]; ROWS];
            for row in 0..ROWS {
                for panel in 0..PANELS {
                    stored[row][panel] = Lanes(simd.to_array(sums[row][panel]));
                }
            }
            return self.write_edge(simd, stored.as_flattened(), PANELS);
        }
        for (row, sums) in sums.into_iter().enumerate() {
            for (panel, sum) in sums.into_iter().enumerate() {
                self.write_vector(simd, row, panel, sum);
            }
        }
    }

    #[inline(always)]
    fn prefetch_output<S: Simd, const ROWS: usize, const PANELS: usize>(&self, simd: S) {
        for row in 0..ROWS {
            for panel in 0..PANELS {
                simd.prefetch(self.output.address(row, panel).cast());
            }
        }
    }

    #[inline(always)]
    fn sums<S: Simd, const ROWS: usize, const PANELS: usize>(
        &self,
        simd: S,
    ) -> [[S::Vector; PANELS]; ROWS] {
        let Left { depth, term_step, .. } = self.left;
        assert_eq!(self.panels.len(), PANELS * depth);
        let rows: [_; ROWS] = std::array::from_fn(|row| self.left.row(self.row + row));
        let mut sums = [[simd.splat(0.0); PANELS]; ROWS];
        let mut ahead = self.ahead.address;
        let bytes_per_term = self.ahead.bytes_per_term;

        let is_unrolled =
            !S::HAS_WIDE_TILES && term_step == 1 && UNROLLED * bytes_per_term <= CACHE_LINE;
        let rounds = if is_unrolled { depth / UNROLLED } else { 0 };
        for round in 0..rounds {
            simd.prefetch(ahead);
            ahead = ahead.wrapping_add(UNROLLED * bytes_per_term);
            for step in 0..UNROLLED {
                let term = UNROLLED * round + step;
                // SAFETY: the term is below `depth`, and `term_step` is 1.
                unsafe { self.add_term(simd, &mut sums, term, rows.map(|row| row.add(term))) };
            }
        }
        for term in UNROLLED * rounds..depth {
            simd.prefetch(ahead);
            ahead = ahead.wrapping_add(bytes_per_term);
            let place = term * term_step;
            // SAFETY: the term is below `depth`, so `left`'s slice holds it for each row.
            unsafe { self.add_term(simd, &mut sums, term, rows.map(|row| row.add(place))) };
        }
        sums
    }

    /// # Safety
    /// There must be `PANELS` panels that have this term, and `left` must point to numbers.
    #[inline(always)]
    unsafe fn add_term<S: Simd, const ROWS: usize, const PANELS: usize>(
        &self,
        simd: S,
        sums: &mut [[S::Vector; PANELS]; ROWS],
        term: usize,
        left: [*const f32; ROWS],
    ) {
        let mut right = [simd.splat(0.0); PANELS];
        for (panel, right) in right.iter_mut().enumerate() {
            let place = panel * self.left.depth + term;
            // SAFETY: the caller promises it.
            *right = simd.load(unsafe { &self.panels.get_unchecked(place).0 });
        }
        for row in 0..ROWS {
            // SAFETY: the caller promises it.
            let left = simd.splat(unsafe { *left[row] });
            for panel in 0..PANELS {
                sums[row][panel] = simd.mul_add(left, right[panel], sums[row][panel]);
            }
        }
    }

    /// For a tile that reaches past the output's last row or column.
    #[inline(always)]
    fn write_edge<S: Simd>(&mut self, simd: S, sums: &[Lanes], panels: usize) {
        for (row, sums) in sums.chunks(panels).take(self.output.shape().0).enumerate() {
            for (panel, sum) in sums.iter().enumerate() {
                self.write_vector(simd, row, panel, simd.load(&sum.0));
            }
        }
    }

    #[inline(always)]
    fn write_vector<S: Simd>(&mut self, simd: S, row: usize, panel: usize, mut sum: S::Vector) {
        let entries = self.output.vector(row, panel);
        if self.write == Write::Add {
            sum = simd.add(sum, load_first(simd, entries));
        }
        store_first(simd, sum, entries);
    }
}
