//! A sparse Cholesky factorisation whose pattern is fixed, and the entries of the inverse within it.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::SymbolicSupernodalCholesky;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par, Side};

use crate::{Error, Result};

/// The factor and the inverse each take eight bytes for an entry.
const MAX_ENTRIES: usize = 100_000_000;
/// A smaller factor is done sooner on one thread.
const PARALLEL_ENTRIES: usize = 500_000;

/// `P A Pᵀ = L Lᵀ`, where `P` is the approximate minimum degree order.
pub(super) struct Cholesky {
    /// Of `A`'s lower triangle.
    pattern: SymbolicSparseColMat<usize>,
    symbolic: SymbolicCholesky<usize>,
    supernodes: Vec<Supernode>,
    /// For each column of `L`, the number of its supernode.
    supernode_of: Vec<usize>,
    /// For each entry of `pattern`, its place among the values of `L`.
    places: Vec<usize>,
    factor: Vec<f64>,
    scratch: MemBuffer,
    threads: Par,
}

/// Neighbouring columns of `L` that are stored as one dense block, column by column.
struct Supernode {
    columns: Range<usize>,
    /// The block's rows below those of its own columns, in rising order.
    below: Vec<usize>,
    /// Where the block lies among the values.
    values: Range<usize>,
}

impl Supernode {
    fn all(symbolic: &SymbolicSupernodalCholesky<usize>) -> Vec<Self> {
        let starts = symbolic.col_ptr_for_val();
        let one = |at: usize| Self {
            columns: symbolic.supernode_begin()[at]..symbolic.supernode_end()[at],
            below: symbolic.supernode(at).pattern().to_vec(),
            values: starts[at]..starts[at + 1],
        };
        (0..symbolic.n_supernodes()).map(one).collect()
    }

    fn height(&self) -> usize {
        self.columns.len() + self.below.len()
    }

    /// The block's row for a row of `L` that it has.
    fn local_row(&self, row: usize) -> usize {
        if self.columns.contains(&row) {
            return row - self.columns.start;
        }
        self.columns.len() + self.below.partition_point(|&other| other < row)
    }

    /// Where a column of `L` starts among the values.
    fn start_of(&self, column: usize) -> usize {
        self.values.start + (column - self.columns.start) * self.height()
    }
}

impl Cholesky {
    /// `pattern` is a lower triangle with its diagonal, and has at least one row.
    pub(super) fn new(pattern: SymbolicSparseColMat<usize>) -> Result<Self> {
        let failed = |why: String| Error::Model(format!("the random effects are too many: {why}"));
        // faer's own FORCE_SUPERNODAL, which is 0, passes over a diagonal matrix.
        let always = SupernodalThreshold(-1.0);
        let settings = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: always,
            ..Default::default()
        };
        let order = SymmetricOrdering::Amd;
        let symbolic = factorize_symbolic_cholesky(pattern.as_ref(), Side::Lower, order, settings);
        let symbolic = symbolic.map_err(|error| failed(error.to_string()))?;
        let entries = symbolic.len_val();
        if entries > MAX_ENTRIES {
            return Err(failed(format!(
                "crossed as they are, their factorisation has {entries} entries, and the limit is \
                 {MAX_ENTRIES}"
            )));
        }
        let (SymbolicCholeskyRaw::Supernodal(blocks), Some(order)) =
            (symbolic.raw(), symbolic.perm())
        else {
            return Err(failed("faer made no supernodal factorisation".into()));
        };

        let supernodes = Supernode::all(blocks);
        let mut supernode_of = Vec::new();
        for (number, supernode) in supernodes.iter().enumerate() {
            supernode_of.resize(supernode.columns.end, number);
        }
        let (_, position_of) = order.arrays();
        let mut places = Vec::new();
        for column in 0..pattern.ncols() {
            for row in pattern.row_idx_of_col(column) {
                let left = position_of[row].min(position_of[column]);
                let lower = position_of[row].max(position_of[column]);
                let supernode = &supernodes[supernode_of[left]];
                places.push(supernode.start_of(left) + supernode.local_row(lower));
            }
        }

        let threads =
            if entries < PARALLEL_ENTRIES { Par::Seq } else { faer::get_global_parallelism() };
        let scratch = MemBuffer::new(StackReq::any_of(&[
            symbolic.factorize_numeric_llt_scratch::<f64>(threads, Default::default()),
            symbolic.solve_in_place_scratch::<f64>(1, Par::Seq),
        ]));
        let factor = vec![0.0; entries];
        Ok(Self { pattern, symbolic, supernodes, supernode_of, places, factor, scratch, threads })
    }

    /// `entries` are `A`'s, in the pattern's order. Nothing if `A` is not positive definite.
    pub(super) fn factorise(&mut self, entries: &[f64]) -> Option<()> {
        let factorised = self.symbolic.factorize_numeric_llt(
            &mut self.factor,
            SparseColMatRef::new(self.pattern.as_ref(), entries),
            Side::Lower,
            Default::default(),
            self.threads,
            MemStack::new(&mut self.scratch),
            Default::default(),
        );
        factorised.ok().map(drop)
    }

    /// Replaces `vector` by `A⁻¹ vector`.
    pub(super) fn solve(&mut self, vector: &mut [f64]) {
        let rows = vector.len();
        LltRef::new(&self.symbolic, &self.factor).solve_in_place_with_conj(
            Conj::No,
            MatMut::from_column_major_slice_mut(vector, rows, 1),
            Par::Seq,
            MemStack::new(&mut self.scratch),
        );
    }

    /// `log |A|`
    pub(super) fn log_determinant(&self) -> f64 {
        let mut sum = 0.0;
        for supernode in &self.supernodes {
            for (local_row, column) in supernode.columns.clone().enumerate() {
                sum += self.factor[supernode.start_of(column) + local_row].ln();
            }
        }
        2.0 * sum
    }

    /// The entries of `S = A⁻¹` that lie in the pattern, in its order.
    ///
    /// This is Takahashi's recurrence. Take a supernode with the columns `J` and the rows `R` below
    /// them, and let `Y = L[R,J] L[J,J]⁻¹`. Then `S[R,J] = −S[R,R] Y`, and
    /// `S[J,J] = L[J,J]⁻ᵀ L[J,J]⁻¹ − Yᵀ S[R,J]`. All of `S[R,R]` lies in later supernodes.
    pub(super) fn inverse_entries(&self) -> Vec<f64> {
        let mut inverse = vec![0.0; self.factor.len()];
        let mut gathered = Vec::new();
        let mut gathered_rows: &[usize] = &[];
        for supernode in self.supernodes.iter().rev() {
            let width = supernode.columns.len();
            let height = supernode.height();
            let depth = supernode.below.len();
            let threads = if height * height < PARALLEL_ENTRIES { Par::Seq } else { self.threads };
            let block = &self.factor[supernode.values.clone()];
            let (l_jj, l_rj) =
                MatRef::from_column_major_slice(block, height, width).split_at_row(width);
            let mut l_inverse = Mat::zeros(width, width);
            invert_lower_triangular(l_inverse.as_mut(), l_jj, threads);
            let mut y = Mat::zeros(depth, width);
            matmul(y.as_mut(), Accum::Replace, l_rj, l_inverse.as_ref(), 1.0, threads);

            // Subjects who saw the same items have the same `R`.
            if supernode.below != gathered_rows {
                gathered_rows = &supernode.below;
                self.gather(&inverse, gathered_rows, &mut gathered);
            }
            let s_rr = MatRef::from_column_major_slice(&gathered, depth, depth);
            let block = &mut inverse[supernode.values.clone()];
            let (mut s_jj, mut s_rj) =
                MatMut::from_column_major_slice_mut(block, height, width).split_at_row_mut(width);
            matmul(s_rj.as_mut(), Accum::Replace, s_rr, y.as_ref(), -1.0, threads);
            let l_inverse = l_inverse.as_ref();
            matmul(s_jj.as_mut(), Accum::Replace, l_inverse.transpose(), l_inverse, 1.0, threads);
            matmul(s_jj.as_mut(), Accum::Add, y.transpose(), s_rj.as_ref(), -1.0, threads);
        }
        self.places.iter().map(|&place| inverse[place]).collect()
    }

    /// Copies the square of `inverse` at `rows` into `square`, with both of its triangles.
    fn gather(&self, inverse: &[f64], rows: &[usize], square: &mut Vec<f64>) {
        let size = rows.len();
        square.resize(size * size, 0.0);
        let mut local_rows = vec![0; size];
        let mut current = None;
        for (across, &column) in rows.iter().enumerate() {
            let number = self.supernode_of[column];
            let supernode = &self.supernodes[number];
            if current.replace(number) != Some(number) {
                for down in across..size {
                    local_rows[down] = supernode.local_row(rows[down]);
                }
            }
            let source = &inverse[supernode.start_of(column)..];
            for down in across..size {
                let entry = source[local_rows[down]];
                square[across * size + down] = entry;
                square[down * size + across] = entry;
            }
        }
    }
}
