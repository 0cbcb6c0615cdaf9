//! The work ahead: what a dry run prints, and what a long run says of itself.

use naikan_chat::{Sampling, estimate_tokens};
use naikan_kit::{Result, to_json};
use naikan_report::{Cell, Table};

use super::context::Context;
use super::expanded::Sets;
use super::flags::Arm;
use super::{report, sets, verdicts};
use crate::wording::for_terminal;

pub(super) fn describe(context: &Context<'_>) -> Result<String> {
    let Context { settings, data, .. } = context;
    let sets = sets::build_without_models(context)?;
    let tables = [
        report::sizes(&sets::sizes(&sets, data)?),
        report::verdicts(&verdicts::prove(&sets, &data.test)?),
        work_ahead(context, &sets)?,
    ];
    Ok(for_terminal(&[to_json(settings)?, to_json(&data.info)?], tables))
}

fn work_ahead(context: &Context<'_>, sets: &Sets) -> Result<Table> {
    let columns =
        ["Arm", "Runs", "Training problems", "Steps", "Problems to answer", "Their tokens, about"];
    let mut rows = Vec::new();
    for &arm in &context.settings.arms {
        let Work { runs, problems, steps, answers, tokens, .. } = work(context, sets, arm)?;
        let name = Cell::text(arm);
        rows.push([
            name,
            runs.into(),
            problems.into(),
            steps.into(),
            answers.into(),
            tokens.into(),
        ]);
    }
    let note = "Paraphrases that a model writes are not counted, nor are the gate and the trials of \
                --rates and --difficulty. Of several difficulties, this is the first.";
    Ok(Table::of("plan", "Work ahead, for each run", columns, rows).with_note(note))
}

/// Says how long a local model will take to be trained and to answer.
pub(super) fn announce(context: &Context<'_>, sets: &Sets) -> Result<()> {
    let Context { lab, settings, models, .. } = context;
    if settings.arms.is_empty() {
        return Ok(());
    }
    let Some(model) = models.local_studied()? else { return Ok(()) };
    let mut all_tokens = 0;
    for &arm in &settings.arms {
        let Work { runs, steps, answers, unshared_tokens: tokens, .. } = work(context, sets, arm)?;
        let examples = steps.unwrap_or(0).saturating_mul(settings.batch * settings.accumulation);
        // Training reads each example forwards and backwards.
        let trained = examples.saturating_mul(2 * tokens / answers.max(1));
        all_tokens = trained.saturating_add(tokens).saturating_mul(runs).saturating_add(all_tokens);
    }
    lab.announce(model, all_tokens)
}

/// What each run of an arm does.
struct Work {
    runs: usize,
    /// Those that it is trained on.
    problems: Option<usize>,
    steps: Option<usize>,
    answers: usize,
    /// In the prompts of those answers.
    tokens: usize,
    /// In their last turns. A local model reads the turns before those once for many prompts.
    unshared_tokens: usize,
}

fn work(context: &Context<'_>, sets: &Sets, arm: Arm) -> Result<Work> {
    let Context { settings, data, prompts, models, .. } = context;
    let shots = if arm == Arm::FewShot { data.shots(settings) } else { Vec::new() };
    let mut asked = prompts.answer_each(&sets.distinct_tested(&data.test), &shots)?;
    if let Some(server) = models.server() {
        let sampling = Sampling::greedy(settings.max_tokens);
        asked.retain(|turns| !server.has_reply(turns, &sampling));
    }
    let tokens: usize = asked.iter().map(|turns| estimate_tokens(turns)).sum();
    let last_turns = asked.iter().filter_map(|turns| turns.last());
    let unshared_tokens = last_turns.map(|turn| estimate_tokens(std::slice::from_ref(turn))).sum();

    let added_by = |source| sets.train.get(&source).map(|set| set.problems.len());
    let added = match arm {
        Arm::FewShot => None,
        Arm::FineTuned => Some(0),
        // A model writes about as many paraphrases as LET makes.
        Arm::Free | Arm::Let | Arm::Unchecked => added_by(Arm::Let),
        Arm::Corrected => added_by(Arm::Corrected),
    };
    let problems = added.map(|added| data.train.len() + added);
    let steps = problems.map(|count| settings.steps(settings.length, count));
    Ok(Work {
        runs: settings.runs_of(arm),
        problems,
        steps,
        answers: asked.len(),
        tokens,
        unshared_tokens,
    })
}
