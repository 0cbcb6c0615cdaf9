use faer::{Mat, MatRef};

use crate::error::check_size;
use crate::kernels::check_finite;
use crate::triplets::Triplets;
use crate::{AsMatrix, Error, Result, Subspace, Svd};

/// `A⁺ = V diag(1/s) Uᵀ` at a low rank `k`, from [`Svd::pseudo_inverse`].
/// It stays in factors, so applying it costs `2dk` per vector and not `d²`.
#[derive(Debug, Clone)]
pub struct PseudoInverse {
    u: Mat<f64>,
    values: Vec<f64>,
    v: Subspace,
}

impl Svd {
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
        let Triplets { u, values, v } = self.0.truncate(rank)?;
        let found = self.rank_above(floor);
        if found < rank {
            return Err(Error::BelowFloor { rank, found, floor });
        }
        Ok(PseudoInverse { u, values, v: Subspace::from_orthonormal(v) })
    }
}

impl PseudoInverse {
    /// The rank `k`.
    pub fn rank(&self) -> usize {
        self.values.len()
    }

    /// The span of `V`: the inputs that `A` reads, and where `A⁺` lands.
    pub fn subspace(&self) -> &Subspace {
        &self.v
    }

    /// `A⁺ y` for each row `y` of `rows`.
    pub fn apply(&self, rows: impl AsMatrix) -> Result<Mat<f64>> {
        self.apply_view(rows.as_matrix())
    }

    fn apply_view(&self, rows: MatRef<'_, f64>) -> Result<Mat<f64>> {
        check_size("the width of the rows", self.u.nrows(), rows.ncols())?;
        check_finite("the input of the pseudo-inverse", rows)?;
        Ok(self.divided((rows * &self.u).as_ref()) * self.v.basis().transpose())
    }

    /// `A⁺` as one matrix.
    pub fn to_dense(&self) -> Mat<f64> {
        self.divided(self.v.basis()) * self.u.transpose()
    }

    /// `matrix · diag(1/s)`.
    fn divided(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        Mat::from_fn(matrix.nrows(), self.rank(), |row, k| matrix[(row, k)] / self.values[k])
    }
}
