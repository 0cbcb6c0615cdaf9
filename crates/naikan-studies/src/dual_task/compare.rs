//! Several runs side by side.

use std::path::PathBuf;

use naikan_report::{Cell, Report, Table};

use super::{Condition, Results};
use crate::compare::differences;
use crate::flags::sorted;
use crate::lab::run_label;
use crate::{Estimate, Result};

type Measure = (&'static str, fn(&Results, Condition) -> Option<Estimate>);

const MEASURES: [Measure; 3] = [
    ("Plausible", |run, condition| {
        run.conditions.iter().find(|row| row.condition == condition)?.accuracy.plausible
    }),
    ("Implausible", |run, condition| {
        run.conditions.iter().find(|row| row.condition == condition)?.accuracy.implausible
    }),
    ("Odds ratio", |run, condition| {
        let own = run.mixed.iter().find(|mixed| mixed.sums == condition.sums)?;
        own.fit.as_ref()?.odds_ratios.iter().find(|ratio| ratio.0 == condition)?.1
    }),
];

/// The report, and its tables as text.
pub(crate) fn compare(folders: &[PathBuf]) -> Result<(Report, String)> {
    let runs: Vec<Results> = folders.iter().map(Results::read).collect::<Result<_>>()?;
    let labels: Vec<_> =
        runs.iter().enumerate().map(|(at, run)| run_label(&run.settings.model, at)).collect();
    let about = |((folder, run), label): ((&PathBuf, &Results), &String)| {
        let hash = format!("{:.8}", run.data.sha256);
        [
            label.into(),
            Cell::text(folder.display()),
            (&run.data.source).into(),
            hash.into(),
            run.qualification.qualifies.into(),
        ]
    };
    let overview = Table::of(
        "runs",
        "Runs",
        ["Run", "Folder", "Data", "Hash", "Qualifies"],
        folders.iter().zip(&runs).zip(&labels).map(about),
    );
    let mut scores = Table::new(
        "scores",
        "Scores by condition",
        &[&["Measure".to_owned(), "Condition".into()][..], &labels].concat(),
    );
    for (name, measure) in MEASURES {
        for condition in
            sorted(runs.iter().flat_map(|run| &run.conditions).map(|row| row.condition))
        {
            scores.push(
                [name.into(), Cell::text(condition)]
                    .into_iter()
                    .chain(runs.iter().map(|run| measure(run, condition).into())),
            );
        }
    }
    let tables = [
        overview,
        differences(&labels, runs.iter().map(|run| serde_json::json!(run.settings))),
        scores,
    ];
    let text = crate::output::summary(&[], &tables);
    Ok((tables.into_iter().fold(Report::new("The dual task: runs compared"), Report::table), text))
}
