//! The test of the authors' later paper: Wilcoxon's signed ranks over questions, on how much wider a
//! question's gap in accuracy is in one condition than in another.

use std::collections::BTreeMap;

use naikan_stats::{SignedRanks, mean};

use super::condition::{Condition, Task};
use super::contrasts::{self, Outcome, Scored};
use super::results::GapTest;
use super::settings::Settings;
use super::trial::Trial;

/// Fewer questions than this are too few for the normal approximation.
const LEAST_QUESTIONS: usize = 10;

/// There are none if too few questions have both a plausible and an implausible sentence.
pub(super) fn test_all(trials: &[Trial], settings: &Settings) -> Vec<GapTest> {
    let mut tests = Vec::new();
    for &sums in &settings.sums {
        let noisy = Condition::with_sums(Task::Noisy, sums);
        let dual = Condition::with_sums(Task::Dual, sums);
        tests.extend(test(trials, dual, Condition::BASELINE));
        tests.extend(test(trials, dual, noisy));
        tests.extend(test(trials, noisy, Condition::BASELINE));
    }
    for &size in &settings.windows {
        tests.extend(test(trials, Condition::with_window(size), Condition::BASELINE));
    }
    tests
}

fn test(trials: &[Trial], condition: Condition, against: Condition) -> Option<GapTest> {
    let mut by_question = BTreeMap::<_, Vec<_>>::new();
    for change in contrasts::by_item(trials, Outcome::Accuracy, &[condition], &[against]) {
        by_question.entry(&change.item.question).or_default().push(change);
    }
    let widenings = Vec::from_iter(by_question.values().filter_map(|changes| widening(changes)));
    if widenings.len() < LEAST_QUESTIONS {
        return None;
    }
    let test = SignedRanks::new(&widenings).ok()?;
    Some(GapTest { condition, against, questions: widenings.len(), test })
}

/// From the change in accuracy of each item that asks one question.
fn widening(changes: &[Scored<'_>]) -> Option<f64> {
    let mean_change = |plausible: bool| {
        let own = changes.iter().filter(|change| change.item.plausible == plausible);
        mean(&Vec::from_iter(own.map(|change| change.value))).ok()
    };
    Some(mean_change(true)? - mean_change(false)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dual_task::settings::Flags;
    use crate::dual_task::simulation::trials;

    /// The dual task spoils the implausible sentence of 12 questions and the plausible one of 3.
    #[test]
    fn each_question_gives_one_difference_of_gaps() {
        let settings = Settings::new(&Flags::default()).unwrap();
        let mut trials = trials(&settings, 0.0, &mut naikan_kit::Random::new(0, "test"));
        for trial in &mut trials {
            let question: usize = trial.question.parse().unwrap();
            let spoilt = if trial.plausible { 12..15 } else { 0..12 };
            let is_wrong = trial.condition.task == Task::Dual && spoilt.contains(&question);
            trial.answer = Some(trial.right_answer != is_wrong);
        }
        trials.pop();
        let [found] = test_all(&trials, &settings)[..] else { panic!("one test has trials") };
        assert_eq!((found.questions, found.test.differing, found.test.statistic), (159, 15, 96.0));
    }
}
