//! `C = A B` in f32 with AVX2. `A` is a weight, and is read where it lies: six of its rows meet a
//! *panel*, a packed copy of 16 columns of `B`, in a tile of `C` that stays in registers.
#![allow(unsafe_code, reason = "vector loads and stores on the tensors' own memory")]

use std::arch::x86_64::*;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::LazyLock;

use tch::{Device, Kind, Tensor};

use super::team::Team;
use super::tile::{ROWS, Tile, tile, tiles};
use crate::Result;

const LANES: usize = 16;
/// The most terms of a sum that are taken at once. Six rows of that length fit the L1 cache.
const DEPTH: usize = 768;
/// The floats of `B` that are packed at once: a quarter of a small L2 cache.
const PACKED: usize = 36 << 10;
/// Up to this many tokens take dot products, for which nothing is packed.
const FEW: usize = 3;
/// MKL is tuned for Intel's processors, so there it keeps products of more columns than this.
const INTEL_LIMIT: usize = 32;
/// Fewer multiplications than this are not worth a second thread.
const SMALL: usize = 1 << 16;

/// A matrix in a CPU tensor of f32, valid while the tensor is borrowed.
#[derive(Clone, Copy)]
struct View {
    start: *mut f32,
    rows: usize,
    columns: usize,
    /// From one row to the next, and from one column to the next.
    steps: [usize; 2],
}

// SAFETY: threads only read the inputs, and each writes its own part of the output.
unsafe impl Sync for View {}

impl View {
    /// Nothing unless the tensor is such a matrix, not empty, and outside autograd's graph.
    fn of(tensor: &Tensor) -> Option<Self> {
        let plain = tensor.device() == Device::Cpu
            && tensor.kind() == Kind::Float
            && !tensor.requires_grad();
        let (&[rows @ (1..), columns @ (1..)], &[down, across], true) =
            (&tensor.size()[..], &tensor.stride()[..], plain)
        else {
            return None;
        };
        let steps = [down as usize, if columns == 1 { 1 } else { across as usize }];
        Some(Self {
            start: tensor.data_ptr().cast(),
            rows: rows as usize,
            columns: columns as usize,
            steps,
        })
    }

    fn by_rows(tensor: &Tensor) -> Option<Self> {
        Self::of(tensor).filter(|view| view.steps[1] == 1)
    }

    fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            steps: [self.steps[1], self.steps[0]],
            ..self
        }
    }

    fn at(self, row: usize, column: usize) -> *mut f32 {
        self.start.wrapping_add(row * self.steps[0] + column * self.steps[1])
    }

    /// Six rows from `row` on. Past the end the last one repeats, and its sums are not stored.
    fn six(self, row: usize, column: usize) -> [*const f32; ROWS] {
        std::array::from_fn(|at| self.at((row + at).min(self.rows - 1), column).cast_const())
    }
}

/// A matrix, and perhaps a factor for each of its rows. `B` is a sum of these.
type Term = (View, Option<View>);

/// The threads, if this kernel is the one for a `B` of so many columns.
fn team(columns: usize) -> Option<Team> {
    static INTEL: LazyLock<bool> = LazyLock::new(|| {
        #[allow(unused_unsafe, reason = "later versions of Rust call it safe")]
        // SAFETY: every x86-64 processor has the instruction.
        let vendor = unsafe { __cpuid(0) };
        vendor.ebx.to_le_bytes() == *b"Genu"
    });
    let able = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    Team::find().filter(|_| able && (columns <= INTEL_LIMIT || !*INTEL))
}

/// Makes a tensor of `shape`, and has `fill` write all of it.
fn output(shape: [usize; 2], fill: impl FnOnce(View)) -> Result<Option<Tensor>> {
    let tensor = Tensor::f_empty(shape.map(|size| size as i64), (Kind::Float, Device::Cpu))?;
    Ok(View::of(&tensor).map(fill).map(|()| tensor))
}

pub(super) fn linear(x: &Tensor, weight: &Tensor) -> Result<Option<Tensor>> {
    let (Some(x), Some(a)) = (View::by_rows(x), View::by_rows(weight)) else { return Ok(None) };
    let Some(team) = team(x.rows).filter(|_| x.columns == a.columns) else { return Ok(None) };
    output([x.rows, a.rows], |y| multiply(team, a, &[(x.transposed(), None)], y.transposed()))
}

pub(super) fn product(
    left: &Tensor,
    terms: &[(&Tensor, Option<&Tensor>)],
) -> Result<Option<Tensor>> {
    let (Some(a), Some(first)) = (View::by_rows(left), View::by_rows(terms[0].0)) else {
        return Ok(None);
    };
    let shaped = |tensor, columns| {
        View::by_rows(tensor).filter(|view| (view.rows, view.columns) == (a.columns, columns))
    };
    let term = |&(matrix, factors): &(_, Option<_>)| match factors {
        Some(factors) => Some((shaped(matrix, first.columns)?, Some(shaped(factors, 1)?))),
        None => Some((shaped(matrix, first.columns)?, None)),
    };
    let (Some(team), Some(b)) =
        (team(first.columns), terms.iter().map(term).collect::<Option<Vec<_>>>())
    else {
        return Ok(None);
    };
    output([a.rows, first.columns], |c| multiply(team, a, &b, c))
}

/// `0..total` in `count` nearly equal parts, each starting at a multiple of `unit`.
fn part(total: usize, unit: usize, count: usize, index: usize) -> Range<usize> {
    let bound = |index: usize| (total.div_ceil(unit) * index / count * unit).min(total);
    bound(index)..bound(index + 1)
}

/// The callers have checked that the shapes fit, that `A` lies by rows, and that there is AVX2.
fn multiply(team: Team, a: View, b: &[Term], c: View) {
    thread_local!(static PANELS: RefCell<Vec<__m512>> = const { RefCell::new(Vec::new()) });
    let threads = if a.rows * a.columns * c.columns < SMALL { 1 } else { team.size() };
    if let [(x, None)] = *b
        && x.steps[0] == 1
        && x.columns <= FEW
    {
        // SAFETY: see above. The tasks' rows do not overlap.
        return team
            .each(threads, |task| unsafe { dots(a, x, c, part(a.rows, ROWS, threads, task)) });
    }
    let depths = a.columns.div_ceil(DEPTH);
    let depth = a.columns.div_ceil(8 * depths) * 8;
    // Blocks of columns go to different threads. If they are too few, the rows are divided too.
    let (panels, fewest) =
        (c.columns.div_ceil(LANES), c.columns.div_ceil(LANES).div_ceil(PACKED / (depth * LANES)));
    let across =
        if fewest >= threads { fewest.next_multiple_of(threads).min(panels) } else { fewest };
    let down = if across % threads == 0 { 1 } else { threads };
    team.each(across * down, |task| {
        let (rows, columns) =
            (part(a.rows, ROWS, down, task % down), part(c.columns, LANES, across, task / down));
        // SAFETY: see above. The tasks' parts of `C` do not overlap, and `PACKED` floats hold a
        // block's panels.
        PANELS.with_borrow_mut(|packed| unsafe {
            packed.resize(PACKED / LANES, std::mem::zeroed());
            let packed = packed.as_mut_ptr().cast::<__m256>();
            for start in (0..a.columns).step_by(depth) {
                let terms = start..(start + depth).min(a.columns);
                pack(b, terms.clone(), columns.clone(), packed);
                block(a, packed, c, [rows.clone(), columns.clone(), terms]);
            }
        });
    });
}

/// Writes those rows and columns of `B` as panels `[rows, 16]`.
#[target_feature(enable = "avx2,fma")]
unsafe fn pack(b: &[Term], rows: Range<usize>, columns: Range<usize>, packed: *mut __m256) {
    let depth = rows.len();
    // SAFETY: the ranges lie in every term, and `packed` has room for the panels.
    unsafe {
        let factor = |term: &Term, row| term.1.map_or(1.0, |factors| *factors.at(row, 0));
        let whole = if b[0].0.steps[1] == 1 { columns.len() / LANES } else { 0 };
        for (at, row) in rows.clone().enumerate() {
            for (index, term) in b.iter().enumerate() {
                let (from, factor) =
                    (term.0.at(row, columns.start), _mm256_set1_ps(factor(term, row)));
                // The rows' pieces lie too far apart for the processor to see the next one coming.
                let ahead = term.0.at(row + 8, columns.start);
                for panel in 0..whole {
                    _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(LANES * panel).cast());
                    for half in 0..2 {
                        let to = packed.add(2 * (panel * depth + at) + half);
                        let values = _mm256_loadu_ps(from.add(LANES * panel + 8 * half));
                        *to = if index == 0 {
                            _mm256_mul_ps(values, factor)
                        } else {
                            _mm256_fmadd_ps(values, factor, *to)
                        };
                    }
                }
            }
        }
        for (panel, first) in columns.clone().step_by(LANES).enumerate().skip(whole) {
            let (panel, width) = (packed.add(2 * panel * depth), LANES.min(columns.end - first));
            let mut done = 0;
            if let [(x, None)] = *b
                && x.steps[0] == 1
            {
                done = depth / 8 * 8;
                for half in 0..2 {
                    // Lanes past the width repeat the last one, and their sums are not stored.
                    let lanes: [_; 8] = std::array::from_fn(|lane| {
                        x.at(rows.start, first + (8 * half + lane).min(width - 1))
                    });
                    for at in (0..done).step_by(8) {
                        let mut square = [_mm256_setzero_ps(); 8];
                        for (values, lane) in square.iter_mut().zip(lanes) {
                            *values = _mm256_loadu_ps(lane.add(at));
                        }
                        for (offset, values) in transpose(square).into_iter().enumerate() {
                            *panel.add(2 * (at + offset) + half) = values;
                        }
                    }
                }
            }
            for (at, row) in rows.clone().enumerate().skip(done) {
                for lane in 0..LANES {
                    let terms = b.iter().filter(|_| lane < width);
                    *panel.cast::<f32>().add(at * LANES + lane) =
                        terms.map(|term| factor(term, row) * *term.0.at(row, first + lane)).sum();
                }
            }
        }
    }
}

#[target_feature(enable = "avx2,fma")]
#[inline]
fn transpose([a, b, c, d, e, f, g, h]: [__m256; 8]) -> [__m256; 8] {
    let quarter = |a, b, c, d| {
        let (low, high) = (
            [_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d)],
            [_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d)],
        );
        [
            _mm256_shuffle_ps::<0x44>(low[0], low[1]),
            _mm256_shuffle_ps::<0xee>(low[0], low[1]),
            _mm256_shuffle_ps::<0x44>(high[0], high[1]),
            _mm256_shuffle_ps::<0xee>(high[0], high[1]),
        ]
    };
    let (top, bottom, mut turned) = (quarter(a, b, c, d), quarter(e, f, g, h), [a; 8]);
    for at in 0..4 {
        turned[at] = _mm256_permute2f128_ps::<0x20>(top[at], bottom[at]);
        turned[at + 4] = _mm256_permute2f128_ps::<0x31>(top[at], bottom[at]);
    }
    turned
}

/// Those rows and columns of `C`, summed over those terms. The first terms replace what is there.
#[target_feature(enable = "avx2,fma")]
unsafe fn block(
    a: View,
    packed: *const __m256,
    c: View,
    [rows, columns, terms]: [Range<usize>; 3],
) {
    let (depth, panels) = (terms.len(), columns.len().div_ceil(LANES));
    let most = if is_x86_feature_detected!("avx512f") { 4 } else { 1 };
    for row in rows.clone().step_by(ROWS) {
        let (left, next) = (a.six(row, terms.start), a.six(row + ROWS, terms.start));
        for first in (0..panels).step_by(most) {
            let count = most.min(panels - first);
            let starts = (first..first + count).map(|panel| columns.start + LANES * panel);
            // The tiles' parts of `C` are on their way while the sums are made.
            for column in starts.clone() {
                for line in 0..if c.steps[1] == 1 { ROWS } else { LANES } {
                    let corner = if c.steps[1] == 1 {
                        c.at(row + line, column)
                    } else {
                        c.at(row + ROWS - 1, column + line)
                    };
                    _mm_prefetch::<_MM_HINT_T0>(corner.cast());
                }
            }
            // SAFETY: the ranges lie in `A` and `C`, and `packed` holds their panels. Several are
            // taken at once only if there is AVX-512.
            unsafe {
                let keep = |tiles: &[Tile]| {
                    for (sums, column) in tiles.iter().zip(starts.clone()) {
                        let size = [ROWS.min(rows.end - row), LANES.min(columns.end - column)];
                        store(sums, c, [row, column], size, terms.start > 0);
                    }
                };
                let panel = packed.add(2 * first * depth);
                let ahead = if first == 0 { next } else { left };
                match count {
                    1 => keep(&[tile(left, panel, depth, ahead)]),
                    2 => keep(&tiles::<2>(left, panel, depth, ahead)),
                    3 => keep(&tiles::<3>(left, panel, depth, ahead)),
                    _ => keep(&tiles::<4>(left, panel, depth, ahead)),
                }
            }
        }
    }
}

/// Writes, or adds, the first `size` rows and columns of a tile to `C` at `corner`.
#[target_feature(enable = "avx2,fma")]
#[inline]
unsafe fn store(sums: &Tile, c: View, [row, column]: [usize; 2], size: [usize; 2], add: bool) {
    // SAFETY: that part of the tile lies in `C`, and is this thread's alone.
    unsafe {
        if c.steps[1] == 1 && size == [ROWS, LANES] {
            for (at, sums) in sums.iter().enumerate() {
                for (half, &sum) in sums.iter().enumerate() {
                    let to = c.at(row + at, column + 8 * half);
                    _mm256_storeu_ps(
                        to,
                        if add { _mm256_add_ps(sum, _mm256_loadu_ps(to)) } else { sum },
                    );
                }
            }
            return;
        } else if c.steps[0] == 1 && size == [ROWS, LANES] {
            for half in [0, 1] {
                let square = std::array::from_fn(|at| sums[at.min(ROWS - 1)][half]);
                for (lane, sum) in transpose(square).into_iter().enumerate() {
                    let to = c.at(row, column + 8 * half + lane);
                    let (mut four, mut two) =
                        (_mm256_castps256_ps128(sum), _mm256_extractf128_ps::<1>(sum));
                    if add {
                        four = _mm_add_ps(four, _mm_loadu_ps(to));
                        two = _mm_add_ps(two, _mm_castsi128_ps(_mm_loadu_si64(to.add(4).cast())));
                    }
                    _mm_storeu_ps(to, four);
                    _mm_storeu_si64(to.add(4).cast(), _mm_castps_si128(two));
                }
            }
            return;
        }
        let values = sums.as_ptr().cast::<f32>();
        for lane in 0..size[1] {
            for at in 0..size[0] {
                let (to, sum) = (c.at(row + at, column + lane), *values.add(at * LANES + lane));
                *to = if add { *to + sum } else { sum };
            }
        }
    }
}

/// Those rows of `C`, for a `B` of a few columns that each lie in one piece.
#[target_feature(enable = "avx2,fma")]
unsafe fn dots(a: View, b: View, c: View, rows: Range<usize>) {
    let whole = a.columns / 8 * 8;
    for row in rows.clone().step_by(ROWS) {
        let (left, next) = (a.six(row, 0), a.six(row + ROWS, 0));
        for column in 0..b.columns {
            let (right, mut sums) = (b.at(0, column), [_mm256_setzero_ps(); 8]);
            // SAFETY: the rows and the column are as long as `A` is wide, and `rows` lie in `C`.
            unsafe {
                for at in (0..whole).step_by(8) {
                    let values = _mm256_loadu_ps(right.add(at));
                    for index in 0..ROWS {
                        _mm_prefetch::<_MM_HINT_T0>(next[index].add(at).cast());
                        sums[index] = _mm256_fmadd_ps(
                            _mm256_loadu_ps(left[index].add(at)),
                            values,
                            sums[index],
                        );
                    }
                }
                let mut total = _mm256_setzero_ps();
                for part in transpose(sums) {
                    total = _mm256_add_ps(total, part);
                }
                let totals = std::mem::transmute::<__m256, [f32; 8]>(total);
                for index in 0..ROWS.min(rows.end - row) {
                    let rest = (whole..a.columns).map(|at| *left[index].add(at) * *right.add(at));
                    *c.at(row + index, column) = totals[index] + rest.sum::<f32>();
                }
            }
        }
    }
}
