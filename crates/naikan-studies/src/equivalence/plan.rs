//! What a dry run prints.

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
        report::sizes(&sets::sizes(&sets, data)),
        report::verdicts(&verdicts::prove(&sets, &data.test)?),
        work_ahead(context, &sets)?,
    ];
    Ok(for_terminal(&[to_json(settings)?, to_json(&data.info)?], tables))
}

fn work_ahead(context: &Context<'_>, sets: &Sets) -> Result<Table> {
    let columns =
        ["Arm", "Runs", "Training problems", "Steps", "Problems to answer", "Their tokens, about"];
    let rows = context.settings.arms.iter().map(|&arm| row(context, sets, arm));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    let note = "Paraphrases that a model writes are not counted, nor are the trials of --rates.";
    Ok(Table::of("plan", "Work ahead, for each run", columns, rows).with_note(note))
}

fn row(context: &Context<'_>, sets: &Sets, arm: Arm) -> Result<[Cell; 6]> {
    let Context { settings, data, prompts, models, .. } = context;
    let shots = if arm == Arm::FewShot { data.shots(settings) } else { Vec::new() };
    let mut asked = prompts.answer_each(&sets.distinct_tested(&data.test), &shots)?;
    if let Some(server) = models.server() {
        let sampling = Sampling::greedy(settings.max_tokens);
        asked.retain(|turns| !server.has_reply(turns, &sampling));
    }
    let tokens: usize = asked.iter().map(|turns| estimate_tokens(turns)).sum();

    let added_by = |source| sets.train.get(&source).map(|set| set.problems.len());
    let added = match arm {
        Arm::FewShot => None,
        Arm::FineTuned => Some(0),
        // The free arm gets as many paraphrases as LET makes.
        Arm::Free | Arm::Let => added_by(Arm::Let),
        Arm::Corrected => added_by(Arm::Corrected),
    };
    let problems = added.map(|added| data.train.len() + added);
    let steps = problems.map(|count| settings.steps(settings.length, count));
    Ok([
        Cell::text(arm),
        settings.runs_of(arm).into(),
        problems.into(),
        steps.into(),
        asked.len().into(),
        tokens.into(),
    ])
}
