//! Whether the model can read the sentences, and whether it can do the sums.

use naikan_data::sentences::Sums;
use naikan_kit::{Check, Gate, Lab};
use naikan_stats::Jackknife;

use super::condition::{Condition, Task};
use super::measures;
use super::settings::{LOCAL_MODEL, LOCAL_SUMS, PAPER_MODEL, Settings};
use super::trial::{SumCounts, Trial};

pub(super) const READS: &str = "read an implausible sentence as it is written";

/// The skill of the dual task with one kind of sum.
pub(super) fn adds(sums: Sums) -> String {
    format!("do the sums {sums}")
}

pub(super) fn check(lab: &Lab, settings: &Settings, trials: &[Trial]) -> Gate {
    let capable = match settings.model.as_str() {
        LOCAL_MODEL => PAPER_MODEL,
        PAPER_MODEL => "",
        _ => LOCAL_MODEL,
    };
    let mut checks = vec![check_reading(settings, trials).with_capable_model(capable)];
    for &sums in &settings.sums {
        // The paper's model is known to do its four kinds, and ours only the default one.
        let is_known = match capable {
            PAPER_MODEL => Sums::PAPER.contains(&sums),
            _ => sums == LOCAL_SUMS,
        };
        checks.push(check_sums(sums, trials).with_capable_model(if is_known {
            capable
        } else {
            ""
        }));
    }
    lab.gate(checks)
}

/// A model that follows plausibility alone has an AUROC of 0 here, and one that always says yes has
/// 0.5.
fn check_reading(settings: &Settings, trials: &[Trial]) -> Check {
    let is_read = |trial: &&Trial| trial.condition == Condition::BASELINE && !trial.plausible;
    let is_scored = |trial: &&Trial| measures::score(trial).is_some();
    let trials = Vec::from_iter(trials.iter().filter(is_read).filter(is_scored));
    let measure = match settings.forced_choice {
        true => "AUROC of the margin in the single task",
        false => "balanced accuracy in the single task",
    };
    Check::new(READS, measure, measures::auroc(&trials), trials.len(), 0.5)
}

/// A sum that is skipped is not done, so here it counts as wrong.
fn check_sums(sums: Sums, trials: &[Trial]) -> Check {
    let dual = Condition::with_sums(Task::Dual, sums);
    let own = trials.iter().filter(|trial| trial.condition == dual);
    let counts = Vec::from_iter(own.filter_map(|trial| trial.sum_counts));
    let mut is_right = Vec::new();
    let mut items = Vec::new();
    for (item, SumCounts { asked, right, .. }) in counts.iter().enumerate() {
        is_right.extend((0..*asked).map(|sum| sum < *right));
        items.extend((0..*asked).map(|_| item));
    }
    let estimate = Jackknife::new(&items).rate(&is_right);
    Check::new(adds(sums), "share of the sums that are right", estimate, counts.len(), 0.5)
}
