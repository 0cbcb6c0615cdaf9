use faer::{Mat, MatRef};

use crate::error::check_size;
use crate::{AsMatrix, Error, Result, Svd};

/// A subspace, held as an orthonormal basis.
#[derive(Debug, Clone)]
pub struct Subspace {
    basis: Mat<f64>,
}

impl Subspace {
    /// The span of the columns of `vectors`, which must be independent.
    pub fn of_columns(vectors: impl AsMatrix) -> Result<Self> {
        let rank = vectors.as_matrix().ncols();
        let svd = Svd::truncated(vectors, rank)?;
        match svd.rank_above(Svd::FLOOR) {
            found if found < rank => Err(Error::BelowFloor { rank, found, floor: Svd::FLOOR }),
            _ => Ok(Self { basis: svd.u().to_owned() }),
        }
    }

    pub(crate) fn from_orthonormal(basis: Mat<f64>) -> Self {
        Self { basis }
    }

    /// The orthonormal basis, as columns.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.basis.as_ref()
    }

    /// The dimension of the subspace.
    pub fn rank(&self) -> usize {
        self.basis.ncols()
    }
}

/// `‖V_Aᵀ V_B‖²_F / k`, the mean squared cosine of the principal angles, where `k` is the smaller
/// rank. It is 1 when one subspace holds the other and 0 when they are orthogonal. Two random
/// subspaces of rank `k` in `d` dimensions give `k / d`.
pub fn overlap(a: &Subspace, b: &Subspace) -> Result<f64> {
    Ok(cosines(a, b)?.squared_norm_l2() / a.rank().min(b.rank()) as f64)
}

/// The principal angles in radians, smallest first; as many as the smaller rank.
pub fn principal_angles(a: &Subspace, b: &Subspace) -> Result<Vec<f64>> {
    let (large, small) = if a.rank() >= b.rank() { (a, b) } else { (b, a) };
    let product = cosines(large, small)?;
    // A cosine alone cannot tell an angle below 1e-8 from zero, so the sines are taken too.
    let sines = Svd::new(small.basis() - large.basis() * &product)?;
    let cosines = Svd::new(product)?;
    Ok(sines
        .values()
        .iter()
        .rev()
        .zip(cosines.values())
        .map(|(sin, cos)| sin.atan2(*cos))
        .collect())
}

fn cosines(a: &Subspace, b: &Subspace) -> Result<Mat<f64>> {
    check_size("the second subspace's width", a.basis.nrows(), b.basis.nrows())?;
    Ok(a.basis().transpose() * b.basis())
}
