//! Causal attention over stretches of keys, in memory that does not grow with their number.
//!
//! The softmax is *online* (Milakov and Gimelshein, 2018): each head of each query keeps its largest
//! score so far, the sum of `exp(score − largest)`, and the values weighted by those terms.

mod alone;
mod together;

use std::ops::Range;

use crate::element::{load_first, store_first};
use crate::error::check_size;
use crate::simd::{LANES, Simd, apart, with_simd};
use crate::window::{Grid, Window};
use crate::{Error, Kernel, Matrix, MatrixMut, Result};

/// The keys and values of tokens at consecutive positions, and the queries that come after them in
/// their sequence. Several queries may share a stretch, as the prompts below a common prefix do.
#[derive(Debug, Clone)]
pub struct Keys<'a> {
    /// For each key-value head, `[tokens, head_dim]`.
    keys: Vec<Matrix<'a>>,
    values: Vec<Matrix<'a>>,
    positions: Range<usize>,
    queries: Range<usize>,
}

impl<'a> Keys<'a> {
    /// `keys` and `values` have a matrix `[tokens, head_dim]` for each key-value head. The first
    /// token is at `position`. Each of the rows `queries` sees the tokens up to its own position.
    pub fn new(
        keys: Vec<Matrix<'a>>,
        values: Vec<Matrix<'a>>,
        position: usize,
        queries: Range<usize>,
    ) -> Result<Self> {
        let first = keys.first().ok_or(Error::Argument("keys need at least one head"))?;
        check_size("the number of value heads", keys.len(), values.len())?;
        for head in keys.iter().chain(&values) {
            check_size("a head's number of tokens", first.rows, head.rows)?;
            check_size("a head's width", first.columns, head.columns)?;
        }
        let end =
            position.checked_add(first.rows).ok_or(Error::Argument("a position overflows"))?;
        Ok(Self { keys, values, positions: position..end, queries })
    }
}

/// `softmax(scale · Q Kᵀ) V`, in which a group of query heads shares each key-value head.
///
/// ```
/// use naikan_kernel::{Attention, Kernel, Keys, Matrix, MatrixMut};
///
/// // Two tokens with one head of width 1. With keys of 0, each query takes the mean of its values.
/// let column = |values| Matrix::new(values, 2, 1);
/// let keys = [Keys::new(vec![column(&[0.0, 0.0])?], vec![column(&[4.0, 8.0])?], 0, 0..2)?];
/// let attention = Attention::new(column(&[1.0, 1.0])?, &[0, 1], &keys, 1.0);
/// let mut mixed = [0.0; 2];
/// Kernel::detect().unwrap().attend(&attention, MatrixMut::new(&mut mixed, 2, 1)?)?;
/// assert_eq!(mixed, [4.0, 6.0]);
/// # Ok::<(), naikan_kernel::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Attention<'a> {
    queries: Matrix<'a>,
    positions: &'a [usize],
    keys: &'a [Keys<'a>],
    scale: f32,
    window: usize,
}

impl<'a> Attention<'a> {
    /// `queries` is `[tokens, heads · head_dim]`, and `positions` has the position of each.
    pub fn new(
        queries: Matrix<'a>,
        positions: &'a [usize],
        keys: &'a [Keys<'a>],
        scale: f32,
    ) -> Self {
        Self { queries, positions, keys, scale, window: usize::MAX }
    }

    /// Lets a query see only its last `window` positions, its own included.
    pub fn with_window(self, window: Option<usize>) -> Self {
        Self { window: window.unwrap_or(usize::MAX), ..self }
    }

    /// The tokens of `keys` that a query sees, counted from the first of them.
    #[inline(always)]
    fn seen(&self, keys: &Keys<'_>, query: usize) -> Range<usize> {
        if !keys.queries.contains(&query) {
            return 0..0;
        }
        let Range { start: first, end: last } = keys.positions;
        let end = self.positions[query].saturating_add(1);
        let start = end.saturating_sub(self.window);
        start.clamp(first, last) - first..end.clamp(first, last) - first
    }

    /// Checks the shapes, and returns the number of scores in each head.
    fn check(&self, output: &MatrixMut<'_>) -> Result<usize> {
        let (tokens, width) = self.queries.shape();
        check_size("the number of positions", tokens, self.positions.len())?;
        check_size("the height of the output", tokens, output.rows)?;
        check_size("the width of the output", width, output.columns)?;
        let mut seen = vec![0_usize; tokens];
        for keys in self.keys {
            let first = &self.keys[0].keys;
            check_size("the number of key heads", first.len(), keys.keys.len())?;
            check_size("a head's width", first[0].columns, keys.keys[0].columns)?;
            if !width.is_multiple_of(first.len() * first[0].columns) {
                return Err(Error::Argument("the queries are no whole groups of heads"));
            } else if keys.queries.end > tokens {
                return Err(Error::Argument("keys name a query that does not exist"));
            }
            for query in keys.queries.clone() {
                seen[query] = seen[query].saturating_add(self.seen(keys, query).len());
            }
        }
        if seen.contains(&0) {
            return Err(Error::Argument("a query sees no key"));
        }
        Ok(seen.into_iter().fold(0, usize::saturating_add))
    }
}

impl Kernel {
    /// Writes each query's mix of values, `[tokens, heads · head_dim]`.
    ///
    /// A NaN or an infinity among the values can reach queries that do not see it.
    pub fn attend(&self, attention: &Attention<'_>, output: MatrixMut<'_>) -> Result<()> {
        let scores = attention.check(&output)?;
        let (tokens, width) = attention.queries.shape();
        let kv_heads = attention.keys[0].keys.len();
        let head_dim = attention.keys[0].keys[0].columns;
        let group = width / kv_heads / head_dim;

        let row_unit = together::queries_at_once(group);
        let down = tokens.div_ceil(row_unit);
        let grid = Grid { down, across: kv_heads, row_unit, column_unit: group * head_dim };
        let threads = self.threads_for(scores.saturating_mul(4 * width));
        grid.each(threads, output, |queries, columns, window| {
            let kv_head = columns.start / columns.len();
            let task = Task { attention, queries, kv_head, group, head_dim };
            with_simd!(self.instructions, |simd| task.run(simd, window));
        });
        Ok(())
    }
}

/// The heads that share one key-value head, for some queries. Each head of each query is a
/// *reader*, numbered query by query.
struct Task<'a> {
    attention: &'a Attention<'a>,
    queries: Range<usize>,
    kv_head: usize,
    group: usize,
    head_dim: usize,
}

/// The online softmax of each reader.
struct Softmaxes {
    largest: Vec<f32>,
    totals: Vec<f32>,
    /// `[readers, head_dim]`.
    mixed: Vec<f32>,
}

impl Softmaxes {
    /// No score lies below it, and unlike −∞ it can be subtracted from itself.
    const NO_SCORE: f32 = f32::MIN;

    fn new(readers: usize, head_dim: usize) -> Self {
        Self {
            largest: vec![Self::NO_SCORE; readers],
            totals: vec![0.0; readers],
            mixed: vec![0.0; readers * head_dim],
        }
    }
}

impl Task<'_> {
    fn readers(&self) -> usize {
        self.queries.len() * self.group
    }

    /// The heads of a query, `[group, head_dim]`.
    #[inline(always)]
    fn heads_of(&self, query: usize) -> Matrix<'_> {
        let width = self.group * self.head_dim;
        let values = &self.attention.queries.row(query)[self.kv_head * width..][..width];
        Matrix { values, rows: self.group, columns: self.head_dim, step: self.head_dim }
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, mut output: Window<'_>) {
        let is_needed = |keys: &&Keys<'_>| {
            keys.queries.start.max(self.queries.start) < keys.queries.end.min(self.queries.end)
        };
        let needed = self.attention.keys.iter().filter(is_needed);
        let (private, shared): (Vec<_>, Vec<_>) = needed.partition(|keys| keys.queries.len() == 1);

        let mut softmaxes = Softmaxes::new(self.readers(), self.head_dim);
        if !shared.is_empty() {
            apart!(simd, together::read(simd, self, &shared, &mut softmaxes));
        }
        for keys in private {
            apart!(simd, alone::read(simd, self, keys, &mut softmaxes));
        }

        let Softmaxes { totals, mut mixed, .. } = softmaxes;
        for (head, total) in mixed.chunks_exact_mut(self.head_dim).zip(totals) {
            head.iter_mut().for_each(|value| *value /= total);
        }
        for (row, heads) in mixed.chunks_exact(self.group * self.head_dim).enumerate() {
            for (vector, values) in heads.chunks(LANES).enumerate() {
                store_first(simd, load_first(simd, values), output.vector(row, vector));
            }
        }
    }
}
