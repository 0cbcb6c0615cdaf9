//! Trains each arm, and puts every test problem to it.

use std::collections::HashMap;

use naikan_data::entailment::Problem;
use naikan_io::note;
use naikan_kit::{Divided, FineTuned, Result};

use super::context::Context;
use super::expanded::{Set, Sets};
use super::flags::Arm;
use super::gate::{self, HeldOutAnswers};
use super::problems::origin;
use super::results::{Fit, Trial};
use crate::lists::sorted;

/// What one run of one arm gave.
pub(super) struct ArmRun {
    /// Nothing for the few-shot arm.
    pub(super) fit: Option<Fit>,
    pub(super) trials: Vec<Trial>,
    pub(super) held_out: Vec<HeldOutAnswers>,
}

pub(super) fn run_each(context: &Context<'_>, sets: &Sets, rate: f64) -> Result<Divided<ArmRun>> {
    let mut runs = Vec::new();
    for &arm in &context.settings.arms {
        runs.extend((0..context.settings.runs_of(arm)).map(|run| (arm, run)));
    }
    context.lab.divide(runs, |(arm, run)| match arm {
        Arm::FewShot => few_shot(context, sets),
        _ => fine_tuned(context, sets, arm, run, rate),
    })
}

fn few_shot(context: &Context<'_>, sets: &Sets) -> Result<ArmRun> {
    note(format!("Arm {}", Arm::FewShot));
    let held_out = gate::ask_few_shot(context)?;
    let trials = test(context, sets, Arm::FewShot, 0, None)?;
    Ok(ArmRun { fit: None, trials, held_out })
}

fn fine_tuned(
    context: &Context<'_>,
    sets: &Sets,
    arm: Arm,
    run: usize,
    rate: f64,
) -> Result<ArmRun> {
    note(format!("Arm {arm}, run {} of {}", run + 1, context.settings.seeds));
    let mut problems = Vec::from_iter(&context.data.train);
    if let Some(added) = sets.train.get(&arm) {
        problems.extend(&added.problems);
    }
    let tuned = context.train(&problems, rate, run)?;
    let fit = Fit {
        arm,
        run,
        problems: problems.len(),
        rate,
        losses: tuned.losses().into(),
        digest: tuned.digest().into(),
        adapter: Some(tuned.adapter().clone()),
    };
    let held_out = gate::ask_fine_tuned(context, &fit, &problems, &tuned)?;
    let trials = test(context, sets, arm, run, Some(&tuned))?;
    Ok(ArmRun { fit: Some(fit), trials, held_out })
}

/// A model that was not fine-tuned gets solved problems in its prompt.
fn test(
    context: &Context<'_>,
    sets: &Sets,
    arm: Arm,
    run: usize,
    tuned: Option<&FineTuned>,
) -> Result<Vec<Trial>> {
    let Context { settings, data, .. } = context;
    let shots = if tuned.is_none() { data.shots(settings) } else { Vec::new() };
    let asked = sets.distinct_tested(&data.test);
    let choices = context.label(tuned, &asked, &shots)?;
    let choice_of: HashMap<_, _> = asked.iter().map(|one| one.id.as_str()).zip(choices).collect();
    let answer_to = |id: &str| choice_of[id].label();

    let mut trials = Vec::new();
    for (set, problem) in sets.tested(&data.test) {
        let choice = &choice_of[problem.id.as_str()];
        let shift = match set {
            Set::Original => None,
            _ => choice.distance_from(&choice_of[origin(problem)]),
        };
        trials.push(Trial {
            arm,
            run,
            set,
            id: problem.id.clone(),
            origin: origin(problem).into(),
            story: problem.story.clone(),
            rules: rules_of(problem),
            label: problem.label,
            answer: answer_to(&problem.id),
            origin_answer: answer_to(origin(problem)),
            log_probs: choice.log_probs.clone(),
            shift,
            reply: choice.reply.clone(),
        });
    }
    Ok(trials)
}

fn rules_of(problem: &Problem) -> Vec<String> {
    let by_premise = problem.origin.iter().flat_map(|origin| &origin.rules);
    sorted(by_premise.flatten().cloned())
}
