//! Scores of a classifier, with scikit-learn's conventions.

use std::collections::BTreeMap;

use crate::groups::check;
use crate::{Error, Result};

/// Predictions counted against the truth, for every class that occurs in either.
///
/// A ratio with nothing under it, such as the precision of a class never predicted, is 0.
///
/// ```
/// use naikan_stats::Confusion;
///
/// let confusion = Confusion::new(&["a", "a", "b", "b"], &["a", "b", "b", "b"])?;
/// assert_eq!((confusion.precision(&"a"), confusion.recall(&"a")), (1.0, 0.5));
/// assert!((confusion.macro_f1() - 11.0 / 15.0).abs() < 1e-12);
/// # Ok::<(), naikan_stats::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Confusion<L>(BTreeMap<L, Counts>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Counts {
    actual: usize,
    predicted: usize,
    both: usize,
}

impl Counts {
    fn f1(self) -> f64 {
        ratio(2 * self.both, self.actual + self.predicted)
    }
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl<L: Ord + Clone> Confusion<L> {
    /// Counts at least one pair.
    pub fn new(truth: &[L], predicted: &[L]) -> Result<Self> {
        if truth.len() != predicted.len() {
            return Err(Error::Lengths { values: predicted.len(), labels: truth.len() });
        }
        Self::from_counts(truth.iter().zip(predicted).map(|(a, b)| (a.clone(), b.clone(), 1)))
    }

    /// From each true class and predicted class with how often they met, at least once in all.
    pub fn from_counts(counts: impl IntoIterator<Item = (L, L, usize)>) -> Result<Self> {
        let mut classes = BTreeMap::<L, Counts>::new();
        for (actual, predicted, count) in counts.into_iter().filter(|cell| cell.2 > 0) {
            let both = if actual == predicted { count } else { 0 };
            classes.entry(predicted).or_default().predicted += count;
            let counts = classes.entry(actual).or_default();
            counts.actual += count;
            counts.both += both;
        }
        if classes.is_empty() { Err(Error::Empty) } else { Ok(Self(classes)) }
    }

    fn of(&self, class: &L) -> Counts {
        self.0.get(class).copied().unwrap_or_default()
    }

    /// The share of the predictions of `class` that are right.
    pub fn precision(&self, class: &L) -> f64 {
        ratio(self.of(class).both, self.of(class).predicted)
    }

    /// The share of `class` that is found.
    pub fn recall(&self, class: &L) -> f64 {
        ratio(self.of(class).both, self.of(class).actual)
    }

    /// The harmonic mean of its precision and recall.
    pub fn f1(&self, class: &L) -> f64 {
        self.of(class).f1()
    }

    /// The mean of the classes' F1.
    pub fn macro_f1(&self) -> f64 {
        self.0.values().map(|counts| counts.f1()).sum::<f64>() / self.0.len() as f64
    }

    /// The share of all predictions that are right.
    pub fn accuracy(&self) -> f64 {
        ratio(self.0.values().map(|c| c.both).sum(), self.0.values().map(|c| c.actual).sum())
    }

    /// Cohen's κ: 1 for full agreement, and 0 for what the two sides' shares of the classes would
    /// give by chance. It is undefined if both only ever give one and the same class.
    pub fn kappa(&self) -> Option<f64> {
        let all: usize = self.0.values().map(|c| c.actual).sum();
        let chance: f64 =
            self.0.values().map(|c| ratio(c.actual, all) * ratio(c.predicted, all)).sum();
        (self.0.len() > 1).then(|| (self.accuracy() - chance) / (1.0 - chance))
    }
}

/// A score, and how many negatives and positives have it.
type Level = (f64, [usize; 2]);

/// Each distinct score from the lowest, and the totals of negatives and positives.
fn ranked(scores: &[f64], positive: &[bool]) -> Result<(Vec<Level>, [usize; 2])> {
    if scores.len() != positive.len() {
        return Err(Error::Lengths { values: scores.len(), labels: positive.len() });
    }
    check(scores)?;
    let mut pairs: Vec<(f64, bool)> =
        scores.iter().copied().zip(positive.iter().copied()).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = |pairs: &[(f64, bool)]| {
        [false, true].map(|class| pairs.iter().filter(|pair| pair.1 == class).count())
    };
    if count(&pairs).contains(&0) {
        return Err(Error::OneClass);
    }
    Ok((
        pairs.chunk_by(|a, b| a.0 == b.0).map(|tied| (tied[0].0, count(tied))).collect(),
        count(&pairs),
    ))
}

/// The area under the ROC curve: the chance that a positive outscores a negative, a tie counting half.
pub fn auroc(scores: &[f64], positive: &[bool]) -> Result<f64> {
    let (levels, [negatives, positives]) = ranked(scores, positive)?;
    let (mut below, mut twice_won) = (0, 0);
    for (_, [tied, here]) in levels {
        twice_won += here * (2 * below + tied);
        below += tied;
    }
    Ok(ratio(twice_won, 2 * negatives * positives))
}

/// The threshold that gives the best macro F1 when scores above it count as positive: midway
/// between two scores, or the highest score if no split beats calling everything negative.
pub fn best_threshold(scores: &[f64], positive: &[bool]) -> Result<f64> {
    let (levels, [negatives, positives]) = ranked(scores, positive)?;
    let (mut below, mut best) = ([0, 0], (f64::NEG_INFINITY, 0.0));
    for (index, &(score, here)) in levels.iter().enumerate() {
        below = [below[0] + here[0], below[1] + here[1]];
        let (low, high) = (below[0] + below[1], negatives + positives - below[0] - below[1]);
        let sum = Counts { actual: negatives, predicted: low, both: below[0] }.f1()
            + Counts { actual: positives, predicted: high, both: positives - below[1] }.f1();
        if sum > best.0 {
            best = (sum, levels.get(index + 1).map_or(score, |next| score.midpoint(next.0)));
        }
    }
    Ok(best.1)
}
