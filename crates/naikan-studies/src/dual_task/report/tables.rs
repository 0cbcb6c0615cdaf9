use naikan_chat::Finish;
use naikan_report::{Cell, Table};

use super::paper;
use crate::dual_task::analysis::plausibility;
use crate::dual_task::{Accuracy, Group, Mixed, OddsRatio, Results};

const SCORES: [&str; 5] =
    ["Plausible", "Implausible", "Difference", "Paper's plausible", "Paper's implausible"];

fn scores(accuracy: Accuracy, paper: Option<[f64; 2]>) -> [Cell; 5] {
    let Accuracy { plausible, implausible } = accuracy;
    let difference = plausible.zip(implausible).map(|(a, b)| a.value - b.value);
    [
        plausible.into(),
        implausible.into(),
        difference.into(),
        paper.map(|pair| pair[0]).into(),
        paper.map(|pair| pair[1]).into(),
    ]
}

fn yes_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

pub(super) fn model_name(mixed: &Mixed) -> String {
    mixed.sums.map_or("windows".into(), |sums| sums.to_string())
}

fn p_value(p: f64) -> Cell {
    Cell::Text(if p < 0.001 { format!("{p:.1e}") } else { format!("{p:.3}") })
}

pub(super) fn conditions(results: &Results) -> Table {
    let mut table = Table::new(
        "accuracy",
        "Accuracy, beside the paper's table 1",
        &[&["Condition"][..], &SCORES].concat(),
    );
    for row in &results.conditions {
        table.push(
            [Cell::text(row.condition)]
                .into_iter()
                .chain(scores(row.accuracy, paper::condition(row.condition))),
        );
    }
    table
}

pub(super) fn groups(results: &Results) -> [Table; 2] {
    let new =
        |name, title, first| Table::new(name, title, &[&[first, "Task"][..], &SCORES].concat());
    let mut tables = [
        new("by_construction", "By construction, beside the paper's table 2", "Construction"),
        new("by_answer", "By the right answer, beside the paper's table 3", "Answer"),
    ];
    for row in &results.groups {
        let (table, name) = match row.group {
            Group::Construction(construction) => (0, Cell::text(construction)),
            Group::Answer(answer) => (1, yes_no(answer).into()),
        };
        tables[table].push(
            [name, row.task.name().into()]
                .into_iter()
                .chain(scores(row.accuracy, Some(paper::group(row.group, row.task)))),
        );
    }
    tables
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
        let ([a, b], [c, d]) =
            (row.detection.map(|d| d.map(|d| d.d_prime)), row.detection.map(|d| d.map(|d| d.bias)));
        [Cell::text(row.condition), row.yes.into(), a.into(), b.into(), c.into(), d.into()]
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
        let [asked, read, right] =
            row.sum_counts.map_or([None; 3], |sums| [sums.asked, sums.read, sums.right].map(Some));
        let [trials, unreadable, cut_off, refused] =
            [row.trials, row.unreadable, row.cut_off, row.refused].map(Cell::from);
        [
            Cell::text(row.condition),
            trials,
            unreadable,
            cut_off,
            refused,
            asked.into(),
            read.into(),
            right.into(),
        ]
    });
    Table::of("exclusions", "What could be read", columns, rows)
        .with_note("Only trials with no answer are left out.")
}

pub(super) fn odds_ratios(results: &Results) -> Table {
    let rows =
        results.mixed.iter().filter_map(|mixed| Some((mixed, mixed.fit.as_ref()?))).flat_map(
            |(mixed, fit)| {
                fit.odds_ratios.iter().map(move |&OddsRatio { condition, ratio }| {
                    [model_name(mixed).into(), Cell::text(condition), ratio.into()]
                })
            },
        );
    Table::of(
        "odds_ratios",
        "Odds of a right answer, plausible over implausible",
        ["Model", "Condition", "Odds ratio"],
        rows,
    )
}

pub(super) fn interactions(results: &Results) -> Table {
    let rows = results.mixed.iter().map(|mixed| {
        let (fit, test) = (mixed.fit.as_ref(), mixed.fit.as_ref().and_then(|fit| fit.interaction));
        [
            model_name(mixed).into(),
            test.map(|test| test.chi_squared).into(),
            test.map(|test| test.df).into(),
            test.map(|test| p_value(test.p)).into(),
            fit.map(|fit| fit.item_sd).into(),
        ]
    });
    Table::of(
        "interactions",
        "Does the effect of plausibility differ between tasks?",
        ["Model", "χ²", "df", "p", "Item SD"],
        rows,
    )
}

pub(super) fn coefficients(results: &Results) -> Table {
    let rows = results
        .mixed
        .iter()
        .flat_map(|mixed| mixed.fit.iter().flat_map(|fit| &fit.fixed).map(move |row| (mixed, row)));
    let rows = rows.map(|(mixed, row)| {
        let value = row.value;
        [
            model_name(mixed).into(),
            (&row.term).into(),
            value.estimate.into(),
            value.se.into(),
            value.z.into(),
            p_value(value.p),
        ]
    });
    Table::of("coefficients", "Fixed effects", ["Model", "Term", "Estimate", "SE", "z", "p"], rows)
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
        ]
    });
    Table::of("trials", "Trials", columns, rows)
}
