use faer::{Mat, MatRef};

use crate::error::check_rank;
use crate::matrix::check_finite;
use crate::triplets::Triplets;
use crate::{AsMatrix, Error, Result, lanczos};

/// The leading singular triplets of a matrix: `A ≈ U diag(s) Vᵀ`, with `s` descending.
///
/// Decompose once, then take as many ranks from it as a sweep needs.
#[derive(Debug, Clone)]
pub struct Svd(pub(crate) Triplets);

impl Svd {
    /// The default floor on singular values, relative to the largest. Jacobians usually come from
    /// f32 arithmetic, so what lies below it is rounding error.
    pub const FLOOR: f64 = 1e-6;

    /// All `min(rows, columns)` triplets.
    pub fn new(matrix: impl AsMatrix) -> Result<Self> {
        Triplets::dense(matrix.as_matrix()).map(Self)
    }

    /// The first `rank` triplets, which give the nearest matrix of that rank. The rest of the
    /// spectrum is computed only where that is the faster or the safer way.
    pub fn truncated(matrix: impl AsMatrix, rank: usize) -> Result<Self> {
        Self::truncated_within(matrix, rank, 1e-10)
    }

    /// [`truncated`](Self::truncated), stopping sooner: when every triplet has `‖Aᵀu − s v‖` within
    /// `tolerance` times its own `s`. A vector's angle to the true subspace is then about that
    /// residual over its value's distance from those left out. From a tolerance of 0.001 up, most of
    /// the work is done in f32, wherever its rounding is well within that.
    pub fn truncated_within(matrix: impl AsMatrix, rank: usize, tolerance: f64) -> Result<Self> {
        Self::leading(matrix.as_matrix(), rank, tolerance)
    }

    fn leading(matrix: MatRef<'_, f64>, rank: usize, tolerance: f64) -> Result<Self> {
        check_rank(rank, matrix.nrows().min(matrix.ncols()))?;
        check_finite("the matrix", matrix)?;
        if !(tolerance > 0.0 && tolerance < 1.0) {
            return Err(Error::Tolerance { tolerance });
        }
        match lanczos::leading(matrix, rank, tolerance)? {
            Some(triplets) => Ok(Self(triplets)),
            None => Triplets::dense(matrix)?.truncate(rank).map(Self),
        }
    }

    /// `U diag(s) Vᵀ` as one matrix.
    pub fn to_dense(&self) -> Mat<f64> {
        self.u() * faer::ColRef::from_slice(self.values()).as_diagonal() * self.v().transpose()
    }

    /// The first `rank` of these triplets.
    pub fn truncate(&self, rank: usize) -> Result<Self> {
        self.0.truncate(rank).map(Self)
    }

    /// The left singular vectors, as columns.
    pub fn u(&self) -> MatRef<'_, f64> {
        self.0.u.as_ref()
    }

    /// The singular values, largest first.
    pub fn values(&self) -> &[f64] {
        &self.0.values
    }

    /// The right singular vectors, as columns.
    pub fn v(&self) -> MatRef<'_, f64> {
        self.0.v.as_ref()
    }

    /// How many of the singular values exceed `floor` times the largest.
    pub fn rank_above(&self, floor: f64) -> usize {
        self.values().iter().take_while(|&&value| value > floor * self.values()[0]).count()
    }
}
