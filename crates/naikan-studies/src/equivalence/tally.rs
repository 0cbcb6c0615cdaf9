//! Counts of answers, and the measures that are taken from them.

use std::collections::BTreeMap;

use naikan_data::entailment::Label;
use naikan_stats::{Confusion, rate};

use super::results::Trial;

/// The three labels, and an answer that could not be read.
const CLASSES: usize = 4;
const UNREAD: usize = 3;

type Counts = [[usize; CLASSES]; CLASSES];

/// The counts of one run on some stories.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// By the right label and the answer.
    against_label: Counts,
    /// By the original's answer and the expansion's.
    against_original: Counts,
    /// How many originals have expansions here.
    originals: usize,
    /// The sum of each original's share of expansions that agree with it.
    agreeing_shares: f64,
    /// How many trials have a shift, and the sum of those.
    shifted: usize,
    shifts: f64,
}

impl Tally {
    pub(super) fn new(trials: &[&Trial]) -> Self {
        let class = |answer: Option<Label>| answer.map_or(UNREAD, |label| label as usize);
        let mut tally = Self::default();
        let mut agreements = BTreeMap::<_, Vec<bool>>::new();
        for trial in trials {
            tally.against_label[trial.label as usize][class(trial.answer)] += 1;
            if let Some(shift) = trial.shift {
                tally.shifted += 1;
                tally.shifts += shift;
            }
            if let Some(agrees) = trial.consistent() {
                tally.against_original[class(trial.origin_answer)][class(trial.answer)] += 1;
                agreements.entry(&trial.origin).or_default().push(agrees);
            }
        }
        tally.originals = agreements.len();
        tally.agreeing_shares = agreements.into_values().filter_map(rate).sum();
        tally
    }

    pub(super) fn plus(mut self, other: &Self) -> Self {
        add_counts(&mut self.against_label, &other.against_label);
        add_counts(&mut self.against_original, &other.against_original);
        self.originals += other.originals;
        self.agreeing_shares += other.agreeing_shares;
        self.shifted += other.shifted;
        self.shifts += other.shifts;
        self
    }

    /// The answers against the right labels.
    pub(super) fn confusion(&self) -> Option<Confusion<usize>> {
        confusion(&self.against_label)
    }

    pub(super) fn accuracy(&self) -> Option<f64> {
        Some(self.confusion()?.accuracy())
    }

    /// The paper's measure: the share of expansions that get their original's answer.
    pub(super) fn consistency(&self) -> Option<f64> {
        Some(confusion(&self.against_original)?.accuracy())
    }

    /// The same, with every original counting alike.
    pub(super) fn consistency_per_problem(&self) -> Option<f64> {
        Some(self.agreeing_shares / self.originals as f64)
    }

    pub(super) fn shift(&self) -> Option<f64> {
        if self.shifted == 0 { None } else { Some(self.shifts / self.shifted as f64) }
    }

    pub(super) fn kappa(&self) -> Option<f64> {
        confusion(&self.against_original)?.kappa()
    }

    /// The share of all answers that are this label.
    pub(super) fn share_of(&self, answer: Label) -> Option<f64> {
        let all: usize = self.against_label.as_flattened().iter().sum();
        let given: usize = self.against_label.iter().map(|row| row[answer as usize]).sum();
        if all == 0 { None } else { Some(given as f64 / all as f64) }
    }
}

fn add_counts(sums: &mut Counts, more: &Counts) {
    for (sum, count) in sums.as_flattened_mut().iter_mut().zip(more.as_flattened()) {
        *sum += count;
    }
}

fn confusion(counts: &Counts) -> Option<Confusion<usize>> {
    let mut cells = Vec::with_capacity(CLASSES * CLASSES);
    for (expected, row) in counts.iter().enumerate() {
        for (answer, &count) in row.iter().enumerate() {
            // An unread answer is a class of its own on each side, so it agrees with nothing.
            let answer = if answer == UNREAD { UNREAD + 1 } else { answer };
            cells.push((expected, answer, count));
        }
    }
    Confusion::from_counts(cells).ok()
}
