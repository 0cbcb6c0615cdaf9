//! The rows that a search keeps out of a fit.

use faer::{Mat, MatRef};
use naikan_stats::{Part, group_indices};

use crate::{Error, Result};

/// Each list of rows is sorted.
pub(crate) struct HeldOut {
    /// Each is held out in turn, to choose a setting.
    pub(crate) validation: Vec<Vec<usize>>,
    pub(crate) test: Vec<usize>,
    rows: usize,
}

impl HeldOut {
    pub(crate) fn of_parts(parts: &[Part], rows: usize) -> Result<Self> {
        check_length(parts.len(), rows)?;
        let of = |part| Vec::from_iter((0..rows).filter(|&row| parts[row] == part));
        Ok(Self { validation: vec![of(Part::Validation)], test: of(Part::Test), rows })
    }

    /// A test row has no fold.
    pub(crate) fn of_folds(folds: &[Option<usize>], rows: usize) -> Result<Self> {
        check_length(folds.len(), rows)?;
        let mut members = group_indices(folds.iter().copied());
        let test = members.remove(&None).unwrap_or_default();
        Ok(Self { validation: members.into_values().collect(), test, rows })
    }

    /// The rows that are neither test rows nor in `fold`.
    pub(crate) fn training_without(&self, fold: &[usize]) -> Vec<usize> {
        let is_kept =
            |row: &usize| fold.binary_search(row).is_err() && self.test.binary_search(row).is_err();
        (0..self.rows).filter(is_kept).collect()
    }
}

fn check_length(split: usize, rows: usize) -> Result<()> {
    if split != rows {
        return Err(Error::Setting(format!("{rows} rows came with a split of {split}")));
    }
    Ok(())
}

pub(crate) fn rows_at(matrix: MatRef<'_, f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), matrix.ncols(), |i, j| matrix[(rows[i], j)])
}

pub(crate) fn entries_at<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
