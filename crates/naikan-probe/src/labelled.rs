use faer::{Mat, MatRef};
use naikan_linalg::kernels::check_finite;
use naikan_stats::group_indices;

use crate::{Error, Result};

/// Finite rows with a label each. Classes are sorted, as numbers if they all are numbers, so the
/// order of the rows never decides which class comes first.
pub(crate) struct Labelled<'a> {
    pub(crate) rows: MatRef<'a, f64>,
    pub(crate) names: Vec<String>,
    /// The rows of each class.
    pub(crate) members: Vec<Vec<usize>>,
}

impl<'a> Labelled<'a> {
    pub(crate) fn new(
        rows: MatRef<'a, f64>,
        labels: &[impl AsRef<str>],
        classes_needed: usize,
    ) -> Result<Self> {
        if rows.nrows() != labels.len() {
            return Err(Error::Labels { rows: rows.nrows(), labels: labels.len() });
        }
        check_finite("the matrix of examples", rows)?;
        let classes = group_indices(labels.iter().map(AsRef::as_ref));
        if classes.len() < classes_needed {
            return Err(Error::TooFewClasses { needed: classes_needed, found: classes.len() });
        }
        let mut classes = Vec::from_iter(classes);
        if classes.iter().all(|(name, _)| name.parse::<f64>().is_ok()) {
            let number = |name: &str| name.parse::<f64>().unwrap_or_default();
            classes.sort_by(|a, b| number(a.0).total_cmp(&number(b.0)));
        }
        let (names, members) = classes.into_iter().map(|(name, rows)| (name.into(), rows)).unzip();
        Ok(Self { rows, names, members })
    }

    /// The index of each row's class.
    pub(crate) fn classes(&self) -> Vec<usize> {
        let mut classes = vec![0; self.rows.nrows()];
        for (class, rows) in self.members.iter().enumerate() {
            rows.iter().for_each(|&row| classes[row] = class);
        }
        classes
    }

    /// Each class's mean row, less `origin`.
    pub(crate) fn means_from(&self, origin: &[f64]) -> Mat<f64> {
        Mat::from_fn(self.names.len(), self.rows.ncols(), |class, column| {
            let members = &self.members[class];
            let sum: f64 = members.iter().map(|&row| self.rows[(row, column)]).sum();
            sum / members.len() as f64 - origin[column]
        })
    }
}
