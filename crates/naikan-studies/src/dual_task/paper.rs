//! The paper's accuracies for GPT-4o.

use naikan_data::sentences::Sums;

use super::condition::{Condition, Task};
use super::results::Group;

#[derive(Clone, Copy)]
pub(super) struct Published {
    pub(super) plausible: f64,
    pub(super) implausible: f64,
}

impl Published {
    pub(super) fn mean(self) -> f64 {
        (self.plausible + self.implausible) / 2.0
    }

    pub(super) fn gap(self) -> f64 {
        self.plausible - self.implausible
    }

    /// That of the two accuracies. The paper's figure 2 has its mixed models', and gives no numbers.
    pub(super) fn odds_ratio(self) -> f64 {
        let odds = |accuracy: f64| accuracy / (1.0 - accuracy);
        odds(self.plausible) / odds(self.implausible)
    }
}

#[derive(Clone, Copy)]
struct ByTask {
    single: Published,
    noisy: Published,
    dual: Published,
}

const fn pair(plausible: f64, implausible: f64) -> Published {
    Published { plausible, implausible }
}

const SINGLE: Published = pair(0.91, 0.77);
/// Table 1, in the order of [`Sums::PAPER`].
const BY_SUMS: [ByTask; 4] = [
    ByTask { single: SINGLE, noisy: pair(0.91, 0.64), dual: pair(0.87, 0.57) },
    ByTask { single: SINGLE, noisy: pair(0.89, 0.66), dual: pair(0.87, 0.57) },
    ByTask { single: SINGLE, noisy: pair(0.90, 0.64), dual: pair(0.87, 0.56) },
    ByTask { single: SINGLE, noisy: pair(0.88, 0.63), dual: pair(0.87, 0.58) },
];
/// Table 2, in the order of the constructions.
const BY_CONSTRUCTION: [ByTask; 8] = [
    ByTask { single: pair(1.00, 0.91), noisy: pair(1.00, 0.64), dual: pair(1.00, 0.53) },
    ByTask { single: pair(1.00, 0.90), noisy: pair(0.98, 0.68), dual: pair(0.97, 0.61) },
    ByTask { single: pair(0.99, 0.70), noisy: pair(0.99, 0.59), dual: pair(0.96, 0.54) },
    ByTask { single: pair(0.64, 0.48), noisy: pair(0.64, 0.56), dual: pair(0.56, 0.49) },
    ByTask { single: pair(0.93, 0.84), noisy: pair(0.95, 0.61), dual: pair(0.95, 0.52) },
    ByTask { single: pair(0.76, 0.57), noisy: pair(0.64, 0.66), dual: pair(0.58, 0.59) },
    ByTask { single: pair(0.99, 0.89), noisy: pair(0.99, 0.75), dual: pair(0.98, 0.65) },
    ByTask { single: pair(0.98, 0.88), noisy: pair(0.99, 0.67), dual: pair(0.96, 0.64) },
];
/// Table 3.
const ANSWER_IS_NO: ByTask =
    ByTask { single: pair(0.86, 0.71), noisy: pair(0.83, 0.41), dual: pair(0.77, 0.31) };
const ANSWER_IS_YES: ByTask =
    ByTask { single: pair(0.96, 0.83), noisy: pair(0.96, 0.88), dual: pair(0.97, 0.83) };

impl ByTask {
    fn of(self, task: Task) -> Published {
        match task {
            Task::Single => self.single,
            Task::Noisy => self.noisy,
            Task::Dual => self.dual,
        }
    }
}

/// Nothing if the paper does not have this condition.
pub(super) fn condition(condition: Condition) -> Option<Published> {
    if condition.window.is_some() {
        return None;
    }
    let Some(sums) = condition.sums else { return Some(SINGLE) };
    let row = Sums::PAPER.iter().position(|&known| known == sums)?;
    Some(BY_SUMS[row].of(condition.task))
}

/// The mean over its four kinds of sum.
pub(super) fn task(task: Task) -> Published {
    let rows = BY_SUMS.map(|row| row.of(task));
    let mean = |of: fn(&Published) -> f64| rows.iter().map(of).sum::<f64>() / rows.len() as f64;
    pair(mean(|row| row.plausible), mean(|row| row.implausible))
}

pub(super) fn group(group: Group, task: Task) -> Published {
    let row = match group {
        Group::Construction(construction) => BY_CONSTRUCTION[construction as usize],
        Group::Answer(true) => ANSWER_IS_YES,
        Group::Answer(false) => ANSWER_IS_NO,
    };
    row.of(task)
}
