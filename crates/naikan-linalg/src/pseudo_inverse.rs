use faer::{Mat, MatRef};

use crate::error::check_size;
use crate::kernels::check_finite;
use crate::{AsMatrix, Result, Subspace};

/// `A⁺ = V diag(1/s) Uᵀ` at a low rank `k`, from [`Svd::pseudo_inverse`](crate::Svd::pseudo_inverse).
/// It stays in factors, so applying it costs `2dk` per vector and not `d²`.
#[derive(Debug, Clone)]
pub struct PseudoInverse {
    u: Mat<f64>,
    values: Vec<f64>,
    v: Subspace,
}

impl PseudoInverse {
    pub(crate) fn new(u: Mat<f64>, values: Vec<f64>, v: Subspace) -> Self {
        Self { u, values, v }
    }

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
