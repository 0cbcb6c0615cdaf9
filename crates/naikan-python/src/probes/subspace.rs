//! The class `Subspace`.

use naikan_linalg::{overlap, principal_angles};
use pyo3::prelude::*;

use crate::arrays::{Array, Numbers};
use crate::call::call;
use crate::error::Result;

/// A subspace, held as an orthonormal basis.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Subspace(pub(super) naikan_linalg::Subspace);

#[pymethods]
impl Subspace {
    /// The span of the rows of `vectors`, `[rank, width]`, which must be independent.
    #[staticmethod]
    fn of_rows(py: Python<'_>, vectors: Numbers) -> Result<Self> {
        call(py, move || {
            let rows = vectors.matrix("the vectors")?;
            Ok(Self(naikan_linalg::Subspace::of_columns(rows.transpose())?))
        })
    }

    /// The span of the columns of `vectors`, `[width, rank]`, which must be independent.
    #[staticmethod]
    fn of_columns(py: Python<'_>, vectors: Numbers) -> Result<Self> {
        call(py, move || {
            let columns = vectors.matrix("the vectors")?;
            Ok(Self(naikan_linalg::Subspace::of_columns(&columns)?))
        })
    }

    /// The basis, as columns: `[width, rank]`.
    #[getter]
    fn basis(&self) -> Array {
        Array::of_matrix(self.0.basis())
    }

    /// Its dimension.
    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    /// The mean squared cosine of the principal angles.
    ///
    /// It is 1 when one subspace holds the other, and 0 when they are orthogonal. Two random
    /// ones give `rank / width`.
    fn overlap(&self, py: Python<'_>, other: &Self) -> Result<f64> {
        Ok(py.detach(|| overlap(&self.0, &other.0))?)
    }

    /// The principal angles in radians, smallest first. There are as many as the smaller
    /// rank.
    fn principal_angles(&self, py: Python<'_>, other: &Self) -> Result<Array> {
        Ok(Array::of_vector(py.detach(|| principal_angles(&self.0, &other.0))?))
    }

    fn __repr__(&self) -> String {
        let (width, rank) = self.0.basis().shape();
        format!("<naikan.Subspace of rank {rank} in {width} dimensions>")
    }
}
