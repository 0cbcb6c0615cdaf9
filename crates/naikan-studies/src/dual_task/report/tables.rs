use naikan_chat::Finish;
use naikan_report::{Cell, Table};

use crate::dual_task::condition::plausibility;
use crate::dual_task::paper::{self, Published};
use crate::dual_task::results::{Accuracy, Group, GroupRow, Results};

/// A table whose columns are `keys` and then those of [`scores`].
fn accuracy_table(name: &str, title: &str, keys: &[&str]) -> Table {
    let scores =
        ["Plausible", "Implausible", "Difference", "Paper's plausible", "Paper's implausible"];
    Table::new(name, title, &[keys, &scores].concat())
}

fn scores(accuracy: Accuracy, paper: Option<Published>) -> [Cell; 5] {
    let Accuracy { plausible, implausible } = accuracy;
    let difference = plausible.zip(implausible).map(|(first, second)| first.value - second.value);
    [
        plausible.into(),
        implausible.into(),
        difference.into(),
        paper.map(|paper| paper.plausible).into(),
        paper.map(|paper| paper.implausible).into(),
    ]
}

fn yes_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

pub(super) fn conditions(results: &Results) -> Table {
    let mut table =
        accuracy_table("accuracy", "Accuracy, beside the paper's table 1", &["Condition"]);
    for row in &results.conditions {
        let mut cells = vec![Cell::text(row.condition)];
        cells.extend(scores(row.accuracy, paper::condition(row.condition)));
        table.push(cells);
    }
    table
}

pub(super) fn by_construction(results: &Results) -> Table {
    let title = "By construction, beside the paper's table 2";
    let mut table = accuracy_table("by_construction", title, &["Construction", "Task"]);
    for row in &results.groups {
        if let Group::Construction(construction) = row.group {
            table.push(group_cells(Cell::text(construction), row));
        }
    }
    table
}

pub(super) fn by_answer(results: &Results) -> Table {
    let title = "By the right answer, beside the paper's table 3";
    let mut table = accuracy_table("by_answer", title, &["Answer", "Task"]);
    for row in &results.groups {
        if let Group::Answer(answer) = row.group {
            table.push(group_cells(yes_no(answer).into(), row));
        }
    }
    table
}

fn group_cells(name: Cell, row: &GroupRow) -> Vec<Cell> {
    let mut cells = vec![name, row.task.name().into()];
    cells.extend(scores(row.accuracy, Some(paper::group(row.group, row.task))));
    cells
}

pub(super) fn margins(results: &Results) -> Table {
    let columns = [
        "Condition",
        "Mean, plausible",
        "Mean, implausible",
        "AUROC, plausible",
        "AUROC, implausible",
    ];
    let rows = results.conditions.iter().filter_map(|row| {
        let [plausible, implausible] = row.margins;
        Some([
            Cell::text(row.condition),
            plausible?.mean.into(),
            implausible?.mean.into(),
            plausible?.auroc.into(),
            implausible?.auroc.into(),
        ])
    });
    Table::of("margins", "Margins", columns, rows).with_note(
        "A margin is the log-odds of the right answer. A steady bias towards yes or no never moves \
         the AUROC, nor the mean if Yes and No items are equally many.",
    )
}

pub(super) fn detection(results: &Results) -> Table {
    let columns = [
        "Condition",
        "Says yes",
        "d′, plausible",
        "d′, implausible",
        "Bias, plausible",
        "Bias, implausible",
    ];
    let rows = results.conditions.iter().map(|row| {
        let [plausible, implausible] = row.detection;
        [
            Cell::text(row.condition),
            row.yes.into(),
            plausible.map(|found| found.d_prime).into(),
            implausible.map(|found| found.d_prime).into(),
            plausible.map(|found| found.bias).into(),
            implausible.map(|found| found.bias).into(),
        ]
    });
    Table::of("detection", "Sensitivity and bias", columns, rows)
        .with_note("d′ is 0 for guessing. A bias below 0 favours yes.")
}

pub(super) fn exclusions(results: &Results) -> Table {
    let columns = [
        "Condition",
        "Trials",
        "No answer",
        "Cut off",
        "Refused",
        "Sums",
        "Sums read",
        "Sums right",
    ];
    let rows = results.conditions.iter().map(|row| {
        [
            Cell::text(row.condition),
            row.trials.into(),
            row.unreadable.into(),
            row.cut_off.into(),
            row.refused.into(),
            row.sum_counts.map(|sums| sums.asked).into(),
            row.sum_counts.map(|sums| sums.read).into(),
            row.sum_counts.map(|sums| sums.right).into(),
        ]
    });
    Table::of("exclusions", "What could be read", columns, rows)
        .with_note("Only trials with no answer are left out.")
}

pub(in crate::dual_task) fn trials(results: &Results) -> Table {
    let columns = [
        "item",
        "task",
        "sums",
        "window",
        "plausibility",
        "construction",
        "right_answer",
        "answer",
        "correct",
        "log_odds",
        "sums_asked",
        "sums_read",
        "sums_right",
        "cut_off",
        "margin",
        "question",
    ];
    let rows = results.trials.iter().map(|trial| {
        let sums = trial.sum_counts;
        [
            (&trial.item).into(),
            trial.condition.task.name().into(),
            trial.condition.sums.map_or("none".into(), Cell::text),
            trial.condition.window.map_or("none".into(), Cell::from),
            plausibility(trial.plausible).into(),
            Cell::text(trial.construction),
            yes_no(trial.right_answer).into(),
            trial.answer.map(yes_no).into(),
            trial.correct().map(usize::from).into(),
            trial.log_odds.into(),
            sums.map(|sums| sums.asked).into(),
            sums.map(|sums| sums.read).into(),
            sums.map(|sums| sums.right).into(),
            usize::from(trial.reply.finish == Finish::Length).into(),
            trial.margin().into(),
            (&trial.question).into(),
        ]
    });
    Table::of("trials", "Trials", columns, rows)
}
