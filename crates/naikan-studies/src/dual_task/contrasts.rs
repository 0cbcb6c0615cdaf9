//! Paired contrasts between conditions and between kinds of item.
//!
//! An item has one value: its outcome in some conditions, perhaps less its outcome in others. The items
//! fall into four cells by plausibility and right answer, and a contrast is a weighted sum of the cells'
//! means. Yes and No items weigh alike, so a steady bias towards one answer cancels in the margins.

use std::collections::{BTreeMap, BTreeSet};

use naikan_stats::{Estimate, Interval, Jackknife, mean};

use super::condition::Condition;
use super::trial::Trial;

/// What is measured of a trial.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// 1 if it is right and 0 if it is wrong.
    Accuracy,
    Margin,
}

impl Outcome {
    fn of(self, trial: &Trial) -> Option<f64> {
        match self {
            Self::Accuracy => trial.correct().map(f64::from),
            Self::Margin => trial.margin(),
        }
    }
}

/// A weighted sum of the four cells' means.
#[derive(Clone, Copy)]
pub(super) enum Weights {
    /// The mean of all four.
    Overall,
    /// Plausible less implausible.
    Gap,
    /// The gap among No items less that among Yes items.
    GapInNoItems,
}

impl Weights {
    fn of(self, plausible: bool, is_yes: bool) -> f64 {
        let by_plausibility = if plausible { 1.0 } else { -1.0 };
        match self {
            Self::Overall => 0.25,
            Self::Gap => by_plausibility / 2.0,
            Self::GapInNoItems if is_yes => -by_plausibility,
            Self::GapInNoItems => by_plausibility,
        }
    }
}

/// `[plausible, is_yes]`
const CELLS: [[bool; 2]; 4] = [[true, true], [true, false], [false, true], [false, false]];

/// An item's value in a contrast.
pub(super) struct Scored<'a> {
    /// Any of the item's trials.
    pub(super) item: &'a Trial,
    pub(super) value: f64,
}

impl Scored<'_> {
    fn cell(&self) -> [bool; 2] {
        [self.item.plausible, self.item.right_answer]
    }
}

/// Each item's mean outcome in the conditions `of`, less that in `less` if there are any. An item that
/// lacks an answer on either side is left out.
pub(super) fn by_item<'a>(
    trials: &'a [Trial],
    outcome: Outcome,
    of: &[Condition],
    less: &[Condition],
) -> Vec<Scored<'a>> {
    let mut items = BTreeMap::<_, Vec<_>>::new();
    for trial in trials {
        items.entry(&trial.item).or_default().push(trial);
    }
    let score = |own: Vec<&'a Trial>| {
        let mean_in = |conditions: &[Condition]| {
            let chosen = own.iter().filter(|trial| conditions.contains(&trial.condition));
            mean(&Vec::from_iter(chosen.filter_map(|trial| outcome.of(trial)))).ok()
        };
        let baseline = if less.is_empty() { 0.0 } else { mean_in(less)? };
        Some(Scored { item: own[0], value: mean_in(of)? - baseline })
    };
    items.into_values().filter_map(score).collect()
}

/// With an interval over the questions, since the items that ask one question belong together.
pub(super) fn estimate(
    items: &[Scored<'_>],
    outcome: Outcome,
    weights: Weights,
) -> Option<Estimate> {
    if !CELLS.iter().all(|&cell| has_two_questions(items, cell)) {
        return None;
    }
    let contrast = |rows: &[usize]| {
        let mut total = 0.0;
        for cell @ [plausible, is_yes] in CELLS {
            let own = rows.iter().map(|&row| &items[row]).filter(|one| one.cell() == cell);
            let values = Vec::from_iter(own.map(|one| one.value));
            total += weights.of(plausible, is_yes) * mean(&values).ok()?;
        }
        Some(total)
    };
    let by_question = Jackknife::new(&Vec::from_iter(items.iter().map(|one| &one.item.question)));
    if outcome == Outcome::Margin {
        return by_question.estimate(contrast);
    }
    // Over the sum of its weights' sizes, it lies from −1 to 1 as a difference of shares does.
    let size: f64 =
        CELLS.iter().map(|&[plausible, is_yes]| weights.of(plausible, is_yes).abs()).sum();
    let scaled = by_question.difference_of_shares(|rows| Some(contrast(rows)? / size))?;
    let interval =
        scaled.interval.map(|ends| Interval { low: ends.low * size, high: ends.high * size });
    Some(Estimate::new(scaled.value * size, interval))
}

/// With fewer, nothing shows how much the cell's mean varies.
fn has_two_questions(items: &[Scored<'_>], cell: [bool; 2]) -> bool {
    let own = items.iter().filter(|one| one.cell() == cell);
    BTreeSet::from_iter(own.map(|one| &one.item.question)).len() >= 2
}
