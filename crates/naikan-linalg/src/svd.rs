use faer::{Mat, MatRef};

use crate::kernels::check_finite;
use crate::{AsMatrix, Error, PseudoInverse, Result, Subspace};

/// The leading singular triplets of a matrix: `A ≈ U diag(s) Vᵀ`, with `s` descending.
///
/// Decompose once, then take as many ranks from it as a sweep needs.
#[derive(Debug, Clone)]
pub struct Svd {
    u: Mat<f64>,
    values: Vec<f64>,
    v: Mat<f64>,
}

impl Svd {
    /// The default floor on singular values, relative to the largest. Jacobians usually come from
    /// f32 arithmetic, so what lies below it is rounding error.
    pub const FLOOR: f64 = 1e-6;

    /// All `min(rows, columns)` triplets.
    pub fn new(matrix: impl AsMatrix) -> Result<Self> {
        Self::of_view(matrix.as_matrix())
    }

    /// The first `rank` triplets, which give the nearest matrix of that rank. The rest of the
    /// spectrum is computed only where that is the faster or the safer way.
    pub fn truncated(matrix: impl AsMatrix, rank: usize) -> Result<Self> {
        Self::truncated_within(matrix, rank, 1e-10)
    }

    /// [`truncated`](Self::truncated), stopping sooner: when every triplet has `‖Aᵀu − s v‖` within
    /// `tolerance` times its own `s`. A vector's angle to the true subspace is then about that
    /// residual over its value's distance from those left out.
    pub fn truncated_within(matrix: impl AsMatrix, rank: usize, tolerance: f64) -> Result<Self> {
        Self::leading(matrix.as_matrix(), rank, tolerance)
    }

    fn leading(matrix: MatRef<'_, f64>, rank: usize, tolerance: f64) -> Result<Self> {
        check_rank(rank, matrix.nrows().min(matrix.ncols()))?;
        check_finite("the matrix", matrix)?;
        if !(tolerance > 0.0 && tolerance < 1.0) {
            return Err(Error::Tolerance { tolerance });
        }
        match crate::lanczos::leading(matrix, rank, tolerance)? {
            Some(svd) => Ok(svd),
            None => Self::of_view(matrix)?.truncate(rank),
        }
    }

    /// From the SVD of `A V` for an orthonormal `V`, that of `A` within its span.
    pub(crate) fn within(self, basis: MatRef<'_, f64>) -> Self {
        Self { v: basis * &self.v, ..self }
    }

    /// `U diag(s) Vᵀ` as one matrix.
    pub fn to_dense(&self) -> Mat<f64> {
        &self.u * faer::ColRef::from_slice(&self.values).as_diagonal() * self.v.transpose()
    }

    pub(crate) fn of_view(matrix: MatRef<'_, f64>) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        if rows == 0 || columns == 0 {
            return Err(Error::Empty { what: "the matrix" });
        }
        check_finite("the matrix", matrix)?;
        // faer squares entries, so very large or small ones are brought near 1 first.
        let scale = Some(matrix.norm_max()).filter(|&largest| largest > 0.0).unwrap_or(1.0);
        let scaled = Mat::from_fn(rows, columns, |row, column| matrix[(row, column)] / scale);
        let svd = scaled.thin_svd().map_err(|_| Error::NoConvergence { rows, columns })?;
        let values: Vec<f64> = svd.S().column_vector().iter().map(|value| value * scale).collect();
        let finite = values.iter().all(|value| value.is_finite());
        if !(finite && svd.U().is_all_finite() && svd.V().is_all_finite()) {
            return Err(Error::NoConvergence { rows, columns });
        }
        Ok(Self { u: svd.U().to_owned(), values, v: svd.V().to_owned() })
    }

    /// The first `rank` of these triplets.
    pub fn truncate(&self, rank: usize) -> Result<Self> {
        check_rank(rank, self.values.len())?;
        Ok(Self {
            u: self.u.subcols(0, rank).to_owned(),
            values: self.values[..rank].to_vec(),
            v: self.v.subcols(0, rank).to_owned(),
        })
    }

    /// The left singular vectors, as columns.
    pub fn u(&self) -> MatRef<'_, f64> {
        self.u.as_ref()
    }

    /// The singular values, largest first.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The right singular vectors, as columns.
    pub fn v(&self) -> MatRef<'_, f64> {
        self.v.as_ref()
    }

    /// How many of the singular values exceed `floor` times the largest.
    pub fn rank_above(&self, floor: f64) -> usize {
        self.values.iter().take_while(|&&value| value > floor * self.values[0]).count()
    }

    /// The pseudo-inverse of the nearest matrix of rank `rank`, with the default [floor](Self::FLOOR).
    pub fn pseudo_inverse(&self, rank: usize) -> Result<PseudoInverse> {
        self.pseudo_inverse_with_floor(rank, Self::FLOOR)
    }

    /// Like [`pseudo_inverse`](Self::pseudo_inverse) with another floor.
    ///
    /// Inverting a singular value that is only rounding error would let noise dominate the
    /// result, and dropping it would change the rank unseen. So it is an error.
    pub fn pseudo_inverse_with_floor(&self, rank: usize, floor: f64) -> Result<PseudoInverse> {
        if !(0.0..1.0).contains(&floor) {
            return Err(Error::Floor { floor });
        }
        let Self { u, values, v } = self.truncate(rank)?;
        let found = self.rank_above(floor);
        if found < rank {
            return Err(Error::BelowFloor { rank, found, floor });
        }
        Ok(PseudoInverse::new(u, values, Subspace::from_orthonormal(v)))
    }
}

pub(crate) fn check_rank(rank: usize, most: usize) -> Result<()> {
    if (1..=most).contains(&rank) { Ok(()) } else { Err(Error::Rank { rank, most }) }
}
