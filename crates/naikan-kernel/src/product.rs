//! Matrix products, cut into blocks that stay in a core's cache.

use std::cell::RefCell;
use std::ops::Range;

use crate::dots::{FEW_ROWS, dots};
use crate::element::{Element, load_first, store_first};
use crate::error::check_size;
use crate::matrix::with_type;
use crate::panels::{pack_sum, pack_transposed};
use crate::simd::{LANES, Lanes, Simd, apart, with_simd};
use crate::tile::{self, Ahead, CACHE_LINE, Left, TILE_ROWS, Write};
use crate::window::{Grid, Window};
use crate::{AnyMatrix, Error, Kernel, Matrix, MatrixMut, Result, pool};

/// The most terms of a sum that are taken at once.
const MOST_DEPTH: usize = 320;
/// The most panels that are packed at once. At that depth they take 180 kB of the L2 cache.
const MOST_PANELS: usize = 9;
/// With more tasks than threads, one that is held up does fewer.
const TASKS_PER_THREAD: usize = 4;

/// `diag(factors) · matrix`. The right factor of a [product](Kernel::product) is a sum of these.
#[derive(Debug, Clone, Copy)]
pub struct Term<'a> {
    pub(crate) matrix: AnyMatrix<'a>,
    pub(crate) factors: Option<&'a [f32]>,
}

impl<'a> Term<'a> {
    /// The matrix as it is.
    pub fn new(matrix: AnyMatrix<'a>) -> Self {
        Self { matrix, factors: None }
    }

    /// Multiplies each row by its factor.
    pub fn with_factors(self, factors: &'a [f32]) -> Self {
        Self { factors: Some(factors), ..self }
    }
}

#[derive(Clone, Copy)]
enum Right<'a> {
    Sum(&'a [Term<'a>]),
    TransposeOf(AnyMatrix<'a>),
}

struct Product<'a> {
    left: AnyMatrix<'a>,
    right: Right<'a>,
    write: Write,
}

#[derive(Default)]
struct Scratch {
    panels: Vec<Lanes>,
    /// A tile's rows of a left factor that is not in f32.
    widened: Vec<f32>,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl Kernel {
    /// Writes `x Wᵀ`, `[tokens, out]`, for `x` of `[tokens, in]` and `weight` of `[out, in]`.
    ///
    /// Up to four tokens are summed in another order than more are, so their rounding differs.
    pub fn linear(
        &self,
        x: Matrix<'_>,
        weight: AnyMatrix<'_>,
        output: MatrixMut<'_>,
    ) -> Result<()> {
        let (outputs, inputs) = weight.shape();
        check_size("the width of the weight", x.columns, inputs)?;
        output.check_shape(x.rows, outputs)?;
        if x.rows <= FEW_ROWS {
            self.dots(x, weight, output);
        } else {
            let right = Right::TransposeOf(weight);
            self.multiply(&Product { left: x.into(), right, write: Write::Replace }, output);
        }
        Ok(())
    }

    /// Writes `left · Σ right`. The sum is formed a block at a time, and never stored.
    pub fn product(
        &self,
        left: AnyMatrix<'_>,
        right: &[Term<'_>],
        output: MatrixMut<'_>,
    ) -> Result<()> {
        check_terms(left, right, &output)?;
        self.multiply(&Product { left, right: Right::Sum(right), write: Write::Replace }, output);
        Ok(())
    }

    /// Adds the same [product](Self::product) to what `output` holds.
    pub fn add_product(
        &self,
        left: AnyMatrix<'_>,
        right: &[Term<'_>],
        output: MatrixMut<'_>,
    ) -> Result<()> {
        check_terms(left, right, &output)?;
        self.multiply(&Product { left, right: Right::Sum(right), write: Write::Add }, output);
        Ok(())
    }

    fn dots(&self, x: Matrix<'_>, weight: AnyMatrix<'_>, output: MatrixMut<'_>) {
        let threads = self.threads_for(x.columns.saturating_mul(output.columns));
        let across = if threads == 1 { 1 } else { 2 * TASKS_PER_THREAD * threads };
        let grid = Grid { down: 1, across, row_unit: 1, column_unit: LANES };
        grid.each(threads, output, |_, rows, window| {
            with_type!(weight, |weight| {
                let weight = weight.part(rows, 0..x.columns);
                with_simd!(self.instructions, |simd| dots(simd, x, weight, window));
            });
        });
    }

    fn multiply(&self, product: &Product<'_>, output: MatrixMut<'_>) {
        let (rows, depth) = product.left.shape();
        let threads = self.threads_for(depth.saturating_mul(rows * output.columns));
        grid(rows, output.columns, threads).each(threads, output, |rows, columns, window| {
            SCRATCH.with_borrow_mut(|scratch| {
                scratch.panels.resize(MOST_DEPTH * MOST_PANELS, Lanes::ZERO);
                scratch.widened.resize(MOST_DEPTH * TILE_ROWS, 0.0);
                with_simd!(self.instructions, |simd| {
                    product.fill(simd, rows, columns, window, scratch);
                });
            });
        });
    }
}

fn check_terms(left: AnyMatrix<'_>, terms: &[Term<'_>], output: &MatrixMut<'_>) -> Result<()> {
    let (rows, depth) = left.shape();
    let first = terms.first().ok_or(Error::Argument("the right factor has no terms"))?;
    let (_, columns) = first.matrix.shape();
    for term in terms {
        let (height, width) = term.matrix.shape();
        check_size("the height of the right factor", depth, height)?;
        check_size("the width of a term", columns, width)?;
        check_size(
            "the number of a term's factors",
            depth,
            term.factors.map_or(depth, <[_]>::len),
        )?;
    }
    output.check_shape(rows, columns)
}

/// Tasks take different columns, since those that share columns each pack them. Only if the columns
/// are too few are the rows divided too.
fn grid(rows: usize, columns: usize, threads: usize) -> Grid {
    let whole = Grid { down: 1, across: 1, row_unit: TILE_ROWS, column_unit: LANES };
    if threads == 1 {
        return whole;
    }
    let blocks = columns.div_ceil(MOST_PANELS * LANES);
    if blocks < threads {
        return Grid { across: blocks, down: threads, ..whole };
    }
    // With few rows the weights must arrive ahead, which they do only within a task.
    let most = if rows < 16 * TILE_ROWS { TASKS_PER_THREAD * threads } else { blocks };
    Grid { across: blocks.min(most).next_multiple_of(threads), ..whole }
}

impl Product<'_> {
    /// Computes those rows and columns, which `output` holds.
    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        columns: Range<usize>,
        mut output: Window<'_>,
        scratch: &mut Scratch,
    ) {
        let (_, depth) = self.left.shape();
        let stages = depth.div_ceil(MOST_DEPTH);
        let blocks = columns.len().div_ceil(MOST_PANELS * LANES);
        for block in 0..blocks {
            let own = pool::part(columns.len(), LANES, blocks, block);
            let columns = columns.start + own.start..columns.start + own.end;
            let mut ahead = self.right.after::<S>(&columns, rows.len());
            for stage in 0..stages {
                let terms = pool::part(depth, 2 * LANES, stages, stage);
                self.right.pack(simd, terms.clone(), columns.clone(), &mut scratch.panels);

                let write = if stage == 0 { self.write } else { Write::Add };
                let output = output.part(0..rows.len(), own.clone());
                let Scratch { panels, widened } = scratch;
                match self.left {
                    AnyMatrix::F32(left) => {
                        let left = Left::new(left.part(rows.clone(), terms));
                        apart!(simd, tile::multiply(simd, left, panels, output, write, &mut ahead));
                    }
                    narrow => with_type!(narrow, |left| {
                        let left = left.part(rows.clone(), terms);
                        apart!(simd, multiply_widened(simd, left, widened, panels, output, write));
                    }),
                }
            }
        }
    }
}

impl Right<'_> {
    #[inline(always)]
    fn pack<S: Simd>(
        self,
        simd: S,
        rows: Range<usize>,
        columns: Range<usize>,
        panels: &mut [Lanes],
    ) {
        match self {
            Self::Sum(terms) => apart!(simd, pack_sum(simd, terms, rows, columns, panels)),
            Self::TransposeOf(weight) => with_type!(weight, |weight| {
                apart!(simd, pack_transposed(simd, weight.part(columns, rows), panels));
            }),
        }
    }

    /// The next block of a weight, paced to arrive while `rows` rows meet the block of `columns`.
    #[inline(always)]
    fn after<S: Simd>(self, columns: &Range<usize>, rows: usize) -> Ahead {
        let Self::TransposeOf(weight) = self else { return Ahead::nothing() };
        let panels = columns.len().div_ceil(LANES);
        let tiles = rows.div_ceil(TILE_ROWS) * tile::tiles_across::<S>(panels);
        with_type!(weight, |weight| {
            let bytes_per_term = columns.len() * size_of_val(&weight.values[0]);
            Ahead {
                address: weight.values.as_ptr().wrapping_add(columns.end * weight.step).cast(),
                bytes_per_term: (bytes_per_term / tiles).min(CACHE_LINE),
            }
        })
    }
}

/// [`tile::multiply`] for a left factor that must be widened, which it is a tile's rows at a time.
#[inline(always)]
fn multiply_widened<S: Simd, E: Element>(
    simd: S,
    left: Matrix<'_, E>,
    widened: &mut [f32],
    panels: &[Lanes],
    mut output: Window<'_>,
    write: Write,
) {
    let depth = left.columns;
    let (_, columns) = output.shape();
    for first in (0..left.rows).step_by(TILE_ROWS) {
        let rows = first..left.rows.min(first + TILE_ROWS);
        for (row, target) in rows.clone().zip(widened.chunks_exact_mut(depth)) {
            widen(simd, left.row(row), target, TILE_ROWS * left.step);
        }
        let values = &widened[..rows.len() * depth];
        let left = Left::new(Matrix { values, rows: rows.len(), columns: depth, step: depth });
        let output = output.part(rows, 0..columns);
        tile::multiply(simd, left, panels, output, write, &mut Ahead::nothing());
    }
}

/// On the way it asks for the entries that lie `ahead` of these.
#[inline(always)]
fn widen<S: Simd, E: Element>(simd: S, entries: &[E], target: &mut [f32], ahead: usize) {
    let (lines, _) = entries.as_chunks::<LANES>().0.as_chunks::<2>();
    let targets = target.as_chunks_mut::<LANES>().0.as_chunks_mut::<2>().0;
    for (line, target) in lines.iter().zip(targets) {
        simd.prefetch(line[0].as_ptr().wrapping_add(ahead).cast());
        target[0] = simd.to_array(E::load(simd, &line[0]));
        target[1] = simd.to_array(E::load(simd, &line[1]));
    }
    let done = 2 * LANES * lines.len();
    for (entries, target) in entries[done..].chunks(LANES).zip(target[done..].chunks_mut(LANES)) {
        store_first(simd, load_first(simd, entries), target);
    }
}
