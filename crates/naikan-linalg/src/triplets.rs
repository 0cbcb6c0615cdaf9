//! The factors that every way of taking an SVD gives, and the dense way.

use faer::{Mat, MatRef};

use crate::error::check_rank;
use crate::matrix::check_finite;
use crate::{Error, Result};

/// `A ≈ U diag(values) Vᵀ`, with the values descending.
#[derive(Debug, Clone)]
pub(crate) struct Triplets {
    pub(crate) u: Mat<f64>,
    pub(crate) values: Vec<f64>,
    pub(crate) v: Mat<f64>,
}

impl Triplets {
    /// All `min(rows, columns)` of them.
    pub(crate) fn dense(matrix: MatRef<'_, f64>) -> Result<Self> {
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

    /// From the SVD of `A V` for an orthonormal `V`, that of `A` within its span.
    pub(crate) fn within(self, basis: MatRef<'_, f64>) -> Self {
        Self { v: basis * &self.v, ..self }
    }

    /// The first `rank` of them.
    pub(crate) fn truncate(&self, rank: usize) -> Result<Self> {
        check_rank(rank, self.values.len())?;
        Ok(Self {
            u: self.u.subcols(0, rank).to_owned(),
            values: self.values[..rank].to_vec(),
            v: self.v.subcols(0, rank).to_owned(),
        })
    }
}
