//! Matrices and notes in and out of stored bundles.

use faer::MatRef;
use naikan_io::{Array, Bundle, Origin};
use naikan_linalg::kernels::check_finite;

use crate::Result;

pub(crate) fn insert_matrix(bundle: &mut Bundle, name: &str, matrix: MatRef<'_, f64>) {
    bundle.insert(name, Array::matrix(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)]));
}

pub(crate) fn matrix<'a>(bundle: &'a Bundle, name: &str) -> Result<MatRef<'a, f64>> {
    let array = bundle.array(name, 2)?;
    Ok(MatRef::from_row_major_slice(array.values(), array.shape()[0], array.shape()[1]))
}

/// Its entries are finite.
pub(crate) fn vector<'a>(bundle: &'a Bundle, name: &'static str) -> Result<&'a [f64]> {
    let values = bundle.array(name, 1)?.values();
    check_finite(name, MatRef::from_row_major_slice(values, 1, values.len()))?;
    Ok(values)
}

pub(crate) fn insert_origin(bundle: &mut Bundle, origin: Option<&Origin>) -> Result<()> {
    if let Some(origin) = origin {
        bundle.insert_note(Origin::NOTE, origin)?;
    }
    Ok(())
}
