//! Scoring each row against concept vectors that it did not help to build.

use faer::MatRef;
use naikan_linalg::AsMatrix;
use naikan_stats::group_indices;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::embedding::check_width;
use crate::held_out::rows_at;
use crate::{Concepts, Error, Result};

/// The fold of each row. A label's rows are dealt to different folds, so a label with two or more
/// keeps a row whichever fold is left out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folds {
    of_rows: Vec<usize>,
    count: usize,
}

impl Folds {
    /// Deals the rows into `count` folds, in an order that `seed` decides.
    pub fn new<L: Ord>(labels: &[L], count: usize, seed: u64) -> Result<Self> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        Self::shuffled_by(labels, count, |rows| rows.shuffle(&mut rng))
    }

    /// [`new`](Self::new) with a source of randomness of your own. `shuffle` reorders the rows of
    /// each label in turn.
    pub fn shuffled_by<L: Ord>(
        labels: &[L],
        count: usize,
        mut shuffle: impl FnMut(&mut [usize]),
    ) -> Result<Self> {
        if count < 2 {
            return Err(Error::Setting(format!("at least 2 folds are needed, not {count}")));
        }
        let mut order = Vec::new();
        for mut rows in group_indices(labels).into_values() {
            shuffle(&mut rows);
            order.extend(rows);
        }
        let mut of_rows = vec![0; labels.len()];
        for (turn, row) in order.into_iter().enumerate() {
            of_rows[row] = turn % count;
        }
        Ok(Self { of_rows, count })
    }

    /// Each row's fold, counted from 0.
    pub fn of_rows(&self) -> &[usize] {
        &self.of_rows
    }
}

/// For each fold, the concepts that were built from the rows of the other folds.
///
/// ```
/// use naikan_probe::{Concepts, CrossFit, Folds, faer::mat};
///
/// let states = mat![[1.0, 0.1], [0.9, 0.0], [0.0, 1.0], [0.2, 0.8]];
/// let parents = ["Chad", "Chad", "Peru", "Peru"];
/// let folds = Folds::new(&parents, 2, 0)?;
/// let fitted = CrossFit::new(&states, &parents, &folds, |rows, labels| {
///     Concepts::input_average(rows, labels)
/// })?;
/// assert_eq!(fitted.predict(&states)?, parents);
/// # Ok::<(), naikan_probe::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct CrossFit {
    folds: Folds,
    concepts: Vec<Concepts>,
}

impl CrossFit {
    /// Calls `build` once for each fold, with the rows and labels of all the others.
    pub fn new(
        rows: impl AsMatrix,
        labels: &[impl AsRef<str>],
        folds: &Folds,
        build: impl Fn(MatRef<'_, f64>, &[&str]) -> Result<Concepts>,
    ) -> Result<Self> {
        let rows = rows.as_matrix();
        if labels.len() != rows.nrows() {
            return Err(Error::Labels { rows: rows.nrows(), labels: labels.len() });
        }
        check_width("the number of rows", folds.of_rows.len(), rows.nrows())?;
        let mut concepts = Vec::new();
        for fold in 0..folds.count {
            let kept = Vec::from_iter((0..rows.nrows()).filter(|&row| folds.of_rows[row] != fold));
            let kept_rows = rows_at(rows, &kept);
            let kept_labels = Vec::from_iter(kept.iter().map(|&row| labels[row].as_ref()));
            concepts.push(build(kept_rows.as_ref(), &kept_labels)?);
        }
        Ok(Self { folds: folds.clone(), concepts })
    }

    /// For each row in turn, the concepts that were built without it.
    pub fn held_out(&self) -> impl Iterator<Item = &Concepts> {
        self.folds.of_rows.iter().map(|&fold| &self.concepts[fold])
    }

    /// Each row's label, by the concepts that were built without it. `subjects` has a row for each
    /// row that was fitted, and may be in another space than those, as with relational concepts.
    pub fn predict(&self, subjects: impl AsMatrix) -> Result<Vec<&str>> {
        let subjects = subjects.as_matrix();
        check_width("the number of subjects", self.folds.of_rows.len(), subjects.nrows())?;
        let by_fold = self.concepts.iter().map(|concepts| concepts.predict(subjects));
        let by_fold = by_fold.collect::<Result<Vec<_>>>()?;
        Ok(self.folds.of_rows.iter().enumerate().map(|(row, &fold)| by_fold[fold][row]).collect())
    }
}
