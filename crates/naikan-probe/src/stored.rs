//! Matrices in and out of stored bundles.

use faer::MatRef;
use naikan_io::{Array, Bundle};

use crate::Result;

pub(crate) fn insert_matrix(bundle: &mut Bundle, name: &str, matrix: MatRef<'_, f64>) {
    bundle.insert(name, Array::matrix(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)]));
}

pub(crate) fn matrix<'a>(bundle: &'a Bundle, name: &str) -> Result<MatRef<'a, f64>> {
    let array = bundle.array(name, 2)?;
    Ok(MatRef::from_row_major_slice(array.values(), array.shape()[0], array.shape()[1]))
}
