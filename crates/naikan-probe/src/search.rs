//! Choosing `C` without seeing the test rows.

use faer::{Mat, MatRef};
use naikan_linalg::AsMatrix;
use naikan_stats::{Confusion, Part, group_indices};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::held_out::{HeldOut, entries_at, rows_at};
use crate::labelled::Labelled;
use crate::probe::first_largest;
use crate::{Error, Learner, Probe, Result};

/// A learner and the values of `C` to try. The best by macro F1 wins, and the smallest on a tie.
///
/// ```
/// use naikan_linalg::faer::Mat;
/// use naikan_probe::{Learner, Part, Search};
///
/// let features = Mat::from_fn(60, 3, |row, column| ((row * 7 + column) % 5 + 9 * (row % 2)) as f64);
/// let labels: Vec<&str> = (0..60).map(|row| ["even", "odd"][row % 2]).collect();
/// let tasks: Vec<usize> = (0..60).map(|row| row / 4).collect();
///
/// let parts = Part::split(&labels, &tasks, [0.6, 0.2, 0.2], 0)?;
/// let search = Search::new(Learner::logistic().with_balance(true).with_standardising(true));
/// let found = search.validate(&features, &labels, &parts)?;
/// assert_eq!(found.test.unwrap().macro_f1, 1.0);
/// # Ok::<(), naikan_probe::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Search {
    learner: Learner,
    cs: Vec<f64>,
}

/// The outcome of a [`Search`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Selection {
    /// Refitted with the chosen `C` on all rows but the test ones.
    pub probe: Probe,
    /// The chosen `C`.
    pub c: f64,
    /// Its macro F1 on the rows that chose it, which flatters it.
    pub validation_f1: f64,
    /// Each `C` with its macro F1 on those rows.
    pub tried: Vec<(f64, f64)>,
    /// Whether every fit on the way converged.
    pub converged: bool,
    /// How it did on the test rows, if there are any.
    pub test: Option<Tested>,
}

/// A probe's answers for the test rows.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Tested {
    /// The rows' indices.
    pub rows: Vec<usize>,
    /// Their true classes.
    pub truth: Vec<String>,
    /// Their predicted classes.
    pub predicted: Vec<String>,
    /// Their [scores](Probe::scores).
    pub scores: Mat<f64>,
    /// Of the predictions.
    pub macro_f1: f64,
}

impl Tested {
    /// For each row, whether its predicted class is its true one.
    pub fn correct(&self) -> Vec<bool> {
        self.predicted
            .iter()
            .zip(&self.truth)
            .map(|(predicted, truth)| predicted == truth)
            .collect()
    }
}

impl Selection {
    /// [`test`](Self::test), or an error if there were no test rows.
    pub fn tested(&self) -> Result<&Tested> {
        self.test.as_ref().ok_or_else(|| Error::Setting("there are no test rows".into()))
    }
}

impl Search {
    /// Tries `C` = 0.0001, 0.001, 0.01, 0.1 and 1, which suit standardised activations.
    pub fn new(learner: Learner) -> Self {
        Self { learner, cs: vec![1e-4, 1e-3, 1e-2, 1e-1, 1.0] }
    }

    /// Sets the values to try.
    pub fn with_cs(self, cs: &[f64]) -> Self {
        let mut cs = cs.to_vec();
        cs.sort_by(f64::total_cmp);
        Self { cs, ..self }
    }

    /// Fits the training rows, chooses `C` on the validation rows, refits on both and then
    /// scores the test rows.
    pub fn validate(
        &self,
        features: impl AsMatrix,
        labels: &[impl AsRef<str>],
        parts: &[Part],
    ) -> Result<Selection> {
        let rows = Rows::new(features.as_matrix(), labels)?;
        self.select(&rows, &HeldOut::of_parts(parts, labels.len())?)
    }

    /// The same, but `C` is chosen on the pooled predictions for each fold from the other folds.
    /// A test row has no fold. [`split_groups`](naikan_stats::split_groups) makes folds.
    pub fn cross_validate(
        &self,
        features: impl AsMatrix,
        labels: &[impl AsRef<str>],
        folds: &[Option<usize>],
    ) -> Result<Selection> {
        let rows = Rows::new(features.as_matrix(), labels)?;
        self.select(&rows, &HeldOut::of_folds(folds, labels.len())?)
    }

    fn select(&self, rows: &Rows<'_>, split: &HeldOut) -> Result<Selection> {
        let test = split.test.clone();
        let truth = rows.labels(&split.validation.concat());
        let classes = group_indices(&truth).len();
        if self.cs.is_empty() {
            return Err(Error::Setting("no value of C was given".into()));
        } else if classes < 2 {
            return Err(Error::Setting(format!(
                "the validation rows need 2 different labels, and have {classes}"
            )));
        }
        let kept = split.training_without(&[]);
        let trained = group_indices(rows.labels(&kept));
        if let Some(label) =
            rows.labels(&test).into_iter().find(|label| !trained.contains_key(label))
        {
            return Err(Error::Setting(format!(
                "the label `{label}` occurs only in the test rows"
            )));
        }
        let (mut predicted, mut converged) = (vec![Vec::<String>::new(); self.cs.len()], true);
        for held in &split.validation {
            let kept = split.training_without(held);
            let features = rows.features(held);
            for (probe, predicted) in self
                .learner
                .path(rows.features(&kept), &rows.labels(&kept), &self.cs)?
                .iter()
                .zip(&mut predicted)
            {
                predicted.extend(probe.predict(&features)?.into_iter().map(String::from));
                converged &= probe.converged();
            }
        }
        let scores: Vec<f64> =
            predicted.iter().map(|predicted| macro_f1(&truth, predicted)).collect::<Result<_>>()?;
        let best = first_largest(&scores);
        let probe =
            self.learner.with_c(self.cs[best]).fit(rows.features(&kept), &rows.labels(&kept))?;
        let tested = |test: Vec<usize>| -> Result<Tested> {
            let features = rows.features(&test);
            let predicted: Vec<String> =
                probe.predict(&features)?.into_iter().map(String::from).collect();
            Ok(Tested {
                macro_f1: macro_f1(&rows.labels(&test), &predicted)?,
                scores: probe.scores(&features)?,
                truth: rows.labels(&test).into_iter().map(String::from).collect(),
                predicted,
                rows: test,
            })
        };
        Ok(Selection {
            test: Some(test).filter(|test| !test.is_empty()).map(tested).transpose()?,
            c: self.cs[best],
            validation_f1: scores[best],
            tried: self.cs.iter().copied().zip(scores).collect(),
            converged: converged && probe.converged(),
            probe,
        })
    }
}

fn macro_f1(truth: &[&str], predicted: &[String]) -> Result<f64> {
    Ok(Confusion::new(truth, &Vec::from_iter(predicted.iter().map(String::as_str)))?.macro_f1())
}

struct Rows<'a> {
    features: MatRef<'a, f64>,
    labels: Vec<&'a str>,
}

impl<'a> Rows<'a> {
    fn new(features: MatRef<'a, f64>, labels: &'a [impl AsRef<str>]) -> Result<Self> {
        Labelled::new(features, labels, 2)?;
        Ok(Self { features, labels: labels.iter().map(AsRef::as_ref).collect() })
    }

    fn features(&self, rows: &[usize]) -> Mat<f64> {
        rows_at(self.features, rows)
    }

    fn labels(&self, rows: &[usize]) -> Vec<&'a str> {
        entries_at(&self.labels, rows)
    }
}

/// The labels in a random order within each part, for a control that should score at chance.
/// Every part keeps its counts of each label.
pub fn shuffle_labels<L: Clone, P: Ord>(labels: &[L], parts: &[P], seed: u64) -> Result<Vec<L>> {
    if parts.len() != labels.len() {
        return Err(Error::Labels { rows: parts.len(), labels: labels.len() });
    }
    let (mut shuffled, mut rng) = (labels.to_vec(), ChaCha8Rng::seed_from_u64(seed));
    for rows in group_indices(parts).into_values() {
        let mut sources = rows.clone();
        sources.shuffle(&mut rng);
        rows.into_iter()
            .zip(sources)
            .for_each(|(row, source)| shuffled[row] = labels[source].clone());
    }
    Ok(shuffled)
}
