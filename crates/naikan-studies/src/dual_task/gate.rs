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

/// Which trials the gate reads.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    /// Those of its own items.
    HeldOut,
    /// The run's, since a server's replies are paid for.
    OwnTrials,
}

pub(super) fn check(lab: &Lab, settings: &Settings, trials: &[Trial], evidence: Evidence) -> Gate {
    let mut checks =
        vec![suggest(check_reading(settings, trials, evidence), settings, evidence, None)];
    for &sums in &settings.sums {
        checks.push(suggest(check_sums(sums, trials), settings, evidence, Some(sums)));
    }
    lab.gate(checks)
}

/// Names a stronger model, if one is known to have the skill. That is of adding if there are `sums`.
fn suggest(check: Check, settings: &Settings, evidence: Evidence, sums: Option<Sums>) -> Check {
    let is_like = |name: &str| settings.model.contains(name.rsplit('/').next().unwrap_or(name));
    let ours_can = sums.is_none_or(|sums| sums == LOCAL_SUMS);
    let the_papers_can = sums.is_none_or(|sums| Sums::PAPER.contains(&sums));
    if evidence == Evidence::HeldOut && ours_can && !is_like(LOCAL_MODEL) {
        check.with_capable_model(LOCAL_MODEL)
    } else if the_papers_can && settings.model != PAPER_MODEL {
        check.with_capable_model(PAPER_MODEL)
    } else {
        check
    }
}

/// A model that follows plausibility alone has an AUROC of 0 here, and one that always says yes has
/// 0.5.
fn check_reading(settings: &Settings, trials: &[Trial], evidence: Evidence) -> Check {
    let is_read = |trial: &&Trial| trial.condition == Condition::BASELINE && !trial.plausible;
    let is_scored = |trial: &&Trial| measures::score(trial).is_some();
    let trials = Vec::from_iter(trials.iter().filter(is_read).filter(is_scored));
    let score = if settings.forced_choice { "AUROC of the margin" } else { "balanced accuracy" };
    let mut measure = format!("{score} in the single task");
    if evidence == Evidence::OwnTrials {
        measure += &format!(", on {} items, to which --items adds", trials.len());
    }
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
