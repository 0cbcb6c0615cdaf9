//! Whether each arm can do the task, on problems of training stories that it was not trained on.
//!
//! An arm that gives one label to everything is perfectly consistent, so its consistency is no answer.

use naikan_data::entailment::{Label, Problem};
use naikan_io::note;
use naikan_kit::{Check, DEFAULT_MODEL, FineTuned, Gate, Lab, Result};
use naikan_stats::{Estimate, Jackknife, rate};

use super::context::Context;
use super::defaults::LARGER_MODEL;
use super::flags::Arm;
use super::results::Fit;
use super::settings::Settings;
use super::stories::of_other_stories;
use crate::lists::sorted;

/// A run must give more than this share of its answers to other labels than its commonest.
const LEAST_OTHER_ANSWERS: f64 = 0.1;

/// What one run of an arm said to the held-out problems.
pub(super) struct HeldOutAnswers {
    pub(super) arm: Arm,
    /// The run was trained on these problems, so they show only whether its answers vary.
    were_trained_on: bool,
    pub(super) rows: Vec<Answered>,
}

pub(super) struct Answered {
    pub(super) story: String,
    pub(super) label: Label,
    pub(super) answer: Option<Label>,
}

pub(super) fn skill(arm: Arm) -> String {
    format!("do the task in the arm `{arm}`")
}

/// A server's model is not asked, since that would be paid for and no claim is about this arm.
pub(super) fn ask_few_shot(context: &Context<'_>) -> Result<Vec<HeldOutAnswers>> {
    if context.models.local_studied()?.is_none() {
        return Ok(Vec::new());
    }
    let shots = context.data.shots(context.settings);
    Ok(vec![ask(context, Arm::FewShot, None, &shots)?])
}

/// `tuned` was trained on `problems`. If those hold the gate's stories, the arm's first run is
/// trained once more without them, for the check of accuracy.
pub(super) fn ask_fine_tuned(
    context: &Context<'_>,
    fit: &Fit,
    problems: &[&Problem],
    tuned: &FineTuned,
) -> Result<Vec<HeldOutAnswers>> {
    let others = of_other_stories(problems.iter().copied(), &context.data.held_out);
    let were_trained_on = others.len() < problems.len();
    let mut all =
        vec![HeldOutAnswers { were_trained_on, ..ask(context, fit.arm, Some(tuned), &[])? }];
    if were_trained_on && fit.run == 0 {
        note(format!("Arm {}, once more without the gate's stories", fit.arm));
        let without_them = context.train(&others, fit.rate, fit.run)?;
        all.push(ask(context, fit.arm, Some(&without_them), &[])?);
    }
    Ok(all)
}

pub(super) fn ask(
    context: &Context<'_>,
    arm: Arm,
    tuned: Option<&FineTuned>,
    shots: &[&Problem],
) -> Result<HeldOutAnswers> {
    let problems = of_other_stories(&context.data.held_out, shots.iter().copied());
    let choices = context.label(tuned, &problems, shots)?;
    let mut rows = Vec::new();
    for (Problem { story, label, .. }, choice) in problems.into_iter().zip(choices) {
        rows.push(Answered { story: story.clone(), label: *label, answer: choice.label() });
    }
    Ok(HeldOutAnswers { arm, were_trained_on: false, rows })
}

/// Two checks for each arm that was asked.
pub(super) fn check(lab: &Lab, settings: &Settings, runs: &[HeldOutAnswers]) -> Gate {
    let mut checks = Vec::new();
    for arm in sorted(runs.iter().map(|run| run.arm)) {
        let own = Vec::from_iter(runs.iter().filter(|run| run.arm == arm));
        for check in [check_variety(arm, &own), check_accuracy(arm, &own)] {
            checks.push(check.with_capable_model(model_that_passes(arm, settings)));
        }
    }
    lab.gate(checks)
}

/// One that is known to pass, unless it is the one that failed.
fn model_that_passes(arm: Arm, settings: &Settings) -> &'static str {
    let is_quick_as_it_stands = settings.model == DEFAULT_MODEL && settings.difficulty == [1];
    match arm {
        Arm::FewShot if settings.model != LARGER_MODEL => LARGER_MODEL,
        Arm::FewShot => "",
        _ if is_quick_as_it_stands => "",
        _ => "SmolLM2-135M-Instruct on the generated problems of a run with no flags",
    }
}

/// One run that has collapsed is enough to raise the arm's consistency, so the worst run counts.
fn check_variety(arm: Arm, runs: &[&HeldOutAnswers]) -> Check {
    let by_run = runs.iter().filter_map(|run| run.share_of_other_answers());
    let worst = by_run.min_by(|first, second| first.value.total_cmp(&second.value));
    let measure = "share of answers other than the commonest, in the worst run";
    Check::new(skill(arm), measure, worst, runs[0].rows.len(), LEAST_OTHER_ANSWERS)
}

/// The gate is about these very runs, so its interval leaves out the spread of seeds.
fn check_accuracy(arm: Arm, runs: &[&HeldOutAnswers]) -> Check {
    let unseen = runs.iter().filter(|run| !run.were_trained_on);
    let rows = Vec::from_iter(unseen.flat_map(|run| &run.rows));
    let majority = commonest(rows.iter().map(|row| Some(row.label)));
    let lead = by_story(rows.iter().copied()).difference_of_shares(|kept| {
        let accuracy = rate(kept.iter().map(|&row| rows[row].is_right()))?;
        let of_the_majority = rate(kept.iter().map(|&row| Some(rows[row].label) == majority))?;
        Some(accuracy - of_the_majority)
    });
    Check::new(skill(arm), "accuracy less the majority label's", lead, runs[0].rows.len(), 0.0)
}

impl Answered {
    fn is_right(&self) -> bool {
        self.answer == Some(self.label)
    }
}

impl HeldOutAnswers {
    pub(super) fn accuracy(&self) -> Option<Estimate> {
        by_story(&self.rows).rate(&Vec::from_iter(self.rows.iter().map(Answered::is_right)))
    }

    fn share_of_other_answers(&self) -> Option<Estimate> {
        let commonest = commonest(self.rows.iter().map(|row| row.answer));
        let is_other = Vec::from_iter(self.rows.iter().map(|row| row.answer != commonest));
        by_story(&self.rows).rate(&is_other)
    }
}

fn by_story<'a>(rows: impl IntoIterator<Item = &'a Answered>) -> Jackknife {
    Jackknife::new(&Vec::from_iter(rows.into_iter().map(|row| &row.story)))
}

fn commonest(labels: impl Iterator<Item = Option<Label>> + Clone) -> Option<Label> {
    let count = |label: &Label| labels.clone().filter(|one| *one == Some(*label)).count();
    Label::ALL.into_iter().max_by_key(count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::equivalence::Flags;

    /// 60 stories of three problems. `labels` has the right answers to a story.
    fn run(labels: [Label; 3], answer: impl Fn(usize, Label) -> Label) -> HeldOutAnswers {
        let row = |(at, label): (usize, Label)| Answered {
            story: (at / 3).to_string(),
            label,
            answer: Some(answer(at, label)),
        };
        let rows = labels.repeat(60).into_iter().enumerate().map(row).collect();
        HeldOutAnswers { arm: Arm::Let, were_trained_on: false, rows }
    }

    fn passed(runs: &[HeldOutAnswers]) -> Vec<bool> {
        let flags = Flags::default();
        let gate = check(&Lab::new(&flags.study), &Settings::new(&flags).unwrap(), runs);
        gate.checks.iter().map(|check| check.passed).collect()
    }

    #[test]
    fn one_collapsed_run_fails_its_arm_though_the_others_are_right() {
        let right = || run(Label::ALL, |_, label| label);
        assert_eq!(passed(&[right(), right()]), [true, true]);
        let nearly_constant =
            run(Label::ALL, |at, label| if at < 15 { label } else { Label::False });
        assert_eq!(passed(&[right(), right(), nearly_constant]), [false, true]);
    }

    #[test]
    fn right_answers_to_problems_that_were_trained_on_do_not_count() {
        let memorised =
            HeldOutAnswers { were_trained_on: true, ..run(Label::ALL, |_, label| label) };
        let guessing = run(Label::ALL, |at, _| Label::ALL[at / 3 % 3]);
        assert_eq!(passed(&[memorised, guessing]), [true, false]);
    }

    #[test]
    fn varied_answers_fail_unless_they_beat_the_majority_label() {
        assert_eq!(passed(&[run(Label::ALL, |at, _| Label::ALL[at / 3 % 3])]), [true, false]);
        // It is right in 0.6 of the problems, and two thirds of them are True.
        let skewed = [Label::True, Label::True, Label::False];
        let above_chance =
            run(skewed, |at, label| if at % 5 < 3 { label } else { Label::Uncertain });
        assert_eq!(passed(&[above_chance]), [true, false]);
    }
}
