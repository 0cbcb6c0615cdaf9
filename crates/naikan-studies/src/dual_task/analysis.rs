//! From trials to results.

use naikan_chat::{Finish, Usage};
use naikan_data::sentences::{Construction, Sums};
use naikan_stats::mixed::{Frame, MixedModel, Warning};
use naikan_stats::{Bootstrap, Detection, wilson};

use super::{
    Accuracy, Condition, ConditionRow, DataInfo, FORMAT, Group, GroupRow, Mixed, MixedFit,
    OddsRatio, Qualification, Results, Settings, SumCounts, Task, Trial,
};
use crate::flags::sorted;
use crate::{Estimate, Result};

pub(super) fn results(settings: &Settings, data: &DataInfo, trials: Vec<Trial>) -> Result<Results> {
    let select = |keep: &dyn Fn(&Trial) -> bool| {
        trials.iter().filter(|trial| keep(trial)).collect::<Vec<_>>()
    };
    let conditions = sorted(trials.iter().map(|trial| trial.condition));
    let row = |&condition: &Condition| {
        condition_row(condition, &select(&|trial| trial.condition == condition), settings.seed)
    };
    let conditions: Vec<_> = conditions.iter().map(row).collect();

    let mut groups = Vec::new();
    let all = Construction::ALL
        .map(Group::Construction)
        .into_iter()
        .chain([true, false].map(Group::Answer));
    for (group, task) in all.flat_map(|group| Task::ALL.map(|task| (group, task))) {
        let member = |trial: &Trial| {
            [Group::Construction(trial.construction), Group::Answer(trial.right_answer)]
                .contains(&group)
        };
        let own = select(&|trial| {
            member(trial) && trial.condition.task == task && trial.condition.window.is_none()
        });
        groups.extend((!own.is_empty()).then(|| GroupRow {
            group,
            task,
            accuracy: accuracy(&own, settings.seed),
        }));
    }

    let kinds = settings
        .sums
        .iter()
        .copied()
        .map(Some)
        .chain((!settings.windows.is_empty()).then_some(None));
    let mixed = kinds.map(|sums| {
        let baseline =
            |condition: Condition| condition.task == Task::Single && condition.window.is_none();
        mixed(sums, &select(&|trial| trial.condition.sums == sums || baseline(trial.condition)))
    });
    let usage =
        trials.iter().filter_map(|trial| trial.reply.usage).fold(Usage::default(), |sum, usage| {
            Usage::new(
                sum.prompt_tokens + usage.prompt_tokens,
                sum.completion_tokens + usage.completion_tokens,
            )
        });
    Ok(Results {
        kind: FORMAT.kind.into(),
        version: FORMAT.version,
        settings: settings.clone(),
        model: None,
        served_as: sorted(trials.iter().filter_map(|trial| trial.reply.model.clone())),
        data: data.clone(),
        qualification: qualification(&trials, &conditions),
        mixed: mixed.collect(),
        conditions,
        groups,
        usage,
        trials,
    })
}

/// Wilson's interval if each item counts once, and else a bootstrap over items.
fn accuracy(trials: &[&Trial], seed: u64) -> Accuracy {
    let share = |plausible: bool| {
        let own = trials.iter().filter(|trial| trial.plausible == plausible);
        let (values, items): (Vec<_>, Vec<_>) =
            own.filter_map(|trial| Some((f64::from(trial.correct()?), &trial.item))).unzip();
        let value =
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)?;
        let distinct = sorted(&items).len();
        let interval = if distinct == items.len() {
            wilson(value, distinct)
        } else {
            Bootstrap::new(seed).mean(&values, &items)
        };
        // A bootstrap of items that all agree has no width.
        let interval =
            interval.ok().filter(|ends| ends.low < ends.high).or(wilson(value, distinct).ok());
        Some(Estimate { value, interval })
    };
    Accuracy { plausible: share(true), implausible: share(false) }
}

fn condition_row(condition: Condition, trials: &[&Trial], seed: u64) -> ConditionRow {
    let count = |test: fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count();
    let detection = |plausible: bool| {
        let own = trials.iter().filter(|trial| trial.plausible == plausible);
        Detection::new(own.filter_map(|trial| Some((trial.right_answer, trial.answer?)))).ok()
    };
    let answered = count(|trial| trial.answer.is_some());
    let add = |a: SumCounts, b: SumCounts| SumCounts {
        asked: a.asked + b.asked,
        read: a.read + b.read,
        right: a.right + b.right,
    };
    ConditionRow {
        condition,
        accuracy: accuracy(trials, seed),
        detection: [true, false].map(detection),
        yes: (answered > 0)
            .then(|| count(|trial| trial.answer == Some(true)) as f64 / answered as f64),
        trials: trials.len(),
        unreadable: trials.len() - answered,
        cut_off: count(|trial| trial.reply.finish == Finish::Length),
        refused: count(|trial| matches!(trial.reply.finish, Finish::Refused(_))),
        sum_counts: trials.iter().filter_map(|trial| trial.sum_counts).reduce(add),
    }
}

/// What cannot be read counts as wrong here, since skipping the work is not doing it. `rows` starts
/// with the single task.
fn qualification(trials: &[Trial], rows: &[ConditionRow]) -> Qualification {
    let single = |trial: &&Trial| trial.condition == rows[0].condition && !trial.plausible;
    let right = trials.iter().filter(single).filter(|trial| trial.correct() == Some(true)).count();
    let implausible = right as f64 / trials.iter().filter(single).count().max(1) as f64;
    let shares = rows
        .iter()
        .filter_map(|row| row.sum_counts)
        .map(|sums| sums.right as f64 / sums.asked.max(1) as f64);
    let sums = shares.fold(1.0, f64::min);
    Qualification { implausible, sums, qualifies: implausible >= 0.7 && sums >= 0.95 }
}

pub(super) fn plausibility(plausible: bool) -> &'static str {
    if plausible { "plausible" } else { "implausible" }
}

fn mixed(sums: Option<Sums>, trials: &[&Trial]) -> Mixed {
    let (factor, reference) = if sums.is_some() { ("task", "dual") } else { ("window", "none") };
    let level = |condition: Condition| match sums {
        Some(_) => condition.task.name().into(),
        None => condition.window.map_or("none".into(), |size| format!("w{size}")),
    };
    let data = Frame::default()
        .with_column(
            "correct",
            trials
                .iter()
                .map(|trial| trial.correct().map_or("NA".into(), |correct| correct.to_string())),
        )
        .with_column(factor, trials.iter().map(|trial| level(trial.condition)))
        .with_column("plausibility", trials.iter().map(|trial| plausibility(trial.plausible)))
        .with_column("item", trials.iter().map(|trial| &trial.item));
    let fit = |join: char| {
        let model =
            MixedModel::new(&format!("correct ~ {factor} {join} plausibility + (1 | item)"))?;
        model
            .with_reference(factor, reference)
            .with_reference("plausibility", "plausible")
            .fit(&data)
    };
    let full = match fit('*') {
        Ok(full) => full,
        Err(why) => return Mixed { sums, fit: None, warnings: vec![format!("not fitted: {why}")] },
    };
    let mut warnings: Vec<_> = full.warnings.iter().map(Warning::to_string).collect();
    if full
        .warnings
        .iter()
        .any(|warning| matches!(warning, Warning::NotConverged | Warning::SeparatedGroups(_)))
        || full.fixed.iter().any(|row| !row.value.p.is_finite())
    {
        return Mixed { sums, fit: None, warnings };
    }
    let interaction = fit('+').and_then(|smaller| full.likelihood_ratio(&smaller));
    warnings
        .extend(interaction.as_ref().err().map(|why| format!("no test of the interaction: {why}")));
    let odds_ratio = |condition: Condition| {
        let level = level(condition);
        let [a, b] = [true, false]
            .map(|plausible| [(factor, level.as_str()), ("plausibility", plausibility(plausible))]);
        let ratio = full
            .difference(&a, &b)
            .ok()
            .map(|log| log.odds_ratio())
            .filter(|ratio| ratio.1.high.is_finite());
        let ratio = ratio.map(|(value, interval)| Estimate { value, interval: Some(interval) });
        OddsRatio { condition, ratio }
    };
    let odds_ratios =
        sorted(trials.iter().map(|trial| trial.condition)).into_iter().map(odds_ratio).collect();
    let fit = MixedFit {
        item_sd: full.random_sd["item"],
        fixed: full.fixed,
        interaction: interaction.ok(),
        odds_ratios,
    };
    Mixed { sums, fit: Some(fit), warnings }
}
