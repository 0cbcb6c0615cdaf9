//! `A = (ZΛ)ᵀ W (ZΛ) + I`, the curvature of the log-density in the random effects `u`.

use faer::sparse::SymbolicSparseColMat;
use nalgebra::{DMatrix, DVector};

use super::cholesky::Cholesky;
use super::random::{Loadings, RandomEffects};
use crate::{Error, Result};

/// Each takes about 24 bytes while the pattern is found.
const MAX_PAIRS: usize = 200_000_000;

pub(super) struct Curvature {
    /// Nothing if the model has no random effects.
    cholesky: Option<Cholesky>,
    /// The number of pairs of a row's slots, each slot with itself among them.
    pairs_in_a_row: usize,
    /// `[rows, pairs_in_a_row]`: the entry of `A`'s lower triangle to which each pair adds.
    entry_of_pair: Vec<usize>,
    /// The entries of the identity matrix.
    identity: Vec<f64>,
}

/// What is left of some columns `X` when the random effects have taken up what they can.
pub(super) struct Projection {
    /// `B = A⁻¹ (ZΛ)ᵀ W X`, `[effects, columns]`
    pub(super) effects: DMatrix<f64>,
    /// `X − ZΛB`, `[rows, columns]`
    pub(super) rest: DMatrix<f64>,
}

impl Curvature {
    pub(super) fn new(effects: &RandomEffects) -> Result<Self> {
        let pairs_in_a_row = effects.width * (effects.width + 1) / 2;
        if effects.rows * pairs_in_a_row > MAX_PAIRS {
            return Err(Error::Model(format!(
                "rows times pairs of random columns pass the limit of {MAX_PAIRS}"
            )));
        }
        // For each column of `A`, the pairs that fall in it, by their row of `A` and their number.
        let mut columns = vec![Vec::new(); effects.count];
        let mut pairs = 0;
        for row in 0..effects.rows {
            let places = effects.places(row);
            for (slot, &down) in places.iter().enumerate() {
                for &across in &places[..=slot] {
                    columns[across].push((down, pairs));
                    pairs += 1;
                }
            }
        }

        let mut entry_of_pair = vec![0; pairs];
        let mut identity = Vec::new();
        let mut column_starts = vec![0];
        let mut entry_rows = Vec::new();
        for (across, mut column) in columns.into_iter().enumerate() {
            column.sort_unstable();
            for alike in column.chunk_by(|a, b| a.0 == b.0) {
                let (down, _) = alike[0];
                for &(_, pair) in alike {
                    entry_of_pair[pair] = entry_rows.len();
                }
                entry_rows.push(down);
                identity.push(f64::from(down == across));
            }
            column_starts.push(entry_rows.len());
        }

        let size = effects.count;
        let pattern =
            SymbolicSparseColMat::new_checked(size, size, column_starts, None, entry_rows);
        let cholesky = if size == 0 { None } else { Some(Cholesky::new(pattern)?) };
        Ok(Self { cholesky, pairs_in_a_row, entry_of_pair, identity })
    }

    fn entries_of(&self, row: usize) -> &[usize] {
        &self.entry_of_pair[row * self.pairs_in_a_row..][..self.pairs_in_a_row]
    }

    /// Forms `A` and factorises it. The other methods use the last `A`.
    pub(super) fn factorise(&mut self, loadings: &Loadings<'_>, weights: &[f64]) -> Option<()> {
        let mut entries = self.identity.clone();
        for (row, weight) in weights.iter().enumerate() {
            let values = loadings.row(row);
            let entry_of_pair = self.entries_of(row);
            let mut pair = 0;
            for (slot, down) in values.iter().enumerate() {
                for across in &values[..=slot] {
                    entries[entry_of_pair[pair]] += weight * down * across;
                    pair += 1;
                }
            }
        }
        self.cholesky.as_mut().map_or(Some(()), |cholesky| cholesky.factorise(&entries))
    }

    /// `A⁻¹ vector`
    pub(super) fn solve(&mut self, mut vector: DVector<f64>) -> DVector<f64> {
        if let Some(cholesky) = &mut self.cholesky {
            cholesky.solve(vector.as_mut_slice());
        }
        vector
    }

    /// `log |A|`
    pub(super) fn log_determinant(&self) -> f64 {
        self.cholesky.as_ref().map_or(0.0, Cholesky::log_determinant)
    }

    /// `A⁻¹ zᵢ` for each row `zᵢ` of `ZΛ`, at that row's own slots. Times the row's weight, it is half
    /// the slope of `log |A|` by `zᵢ`.
    pub(super) fn solve_rows(&self, loadings: &Loadings<'_>) -> Vec<f64> {
        let Some(cholesky) = &self.cholesky else { return Vec::new() };
        let inverse = cholesky.inverse_entries();
        let effects = loadings.effects;
        let mut solved = vec![0.0; effects.rows * effects.width];
        for (row, solved) in solved.chunks_exact_mut(effects.width).enumerate() {
            let values = loadings.row(row);
            let entry_of_pair = self.entries_of(row);
            let mut pair = 0;
            for down in 0..effects.width {
                for across in 0..=down {
                    let entry = inverse[entry_of_pair[pair]];
                    solved[down] += entry * values[across];
                    if across < down {
                        solved[across] += entry * values[down];
                    }
                    pair += 1;
                }
            }
        }
        solved
    }

    /// `weights` are those of the last `A`.
    pub(super) fn project(
        &mut self,
        loadings: &Loadings<'_>,
        weights: &DVector<f64>,
        columns: &DMatrix<f64>,
    ) -> Projection {
        let mut effects = DMatrix::zeros(loadings.effects.count, columns.ncols());
        let mut rest = columns.clone();
        for (at, column) in columns.column_iter().enumerate() {
            let weighted = column.component_mul(weights);
            let solved = self.solve(loadings.gather(weighted.as_slice()));
            rest.column_mut(at).axpy(-1.0, &loadings.spread(solved.as_slice()), 1.0);
            effects.set_column(at, &solved);
        }
        Projection { effects, rest }
    }
}
