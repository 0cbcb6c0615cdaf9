//! Several runs side by side.

use std::path::PathBuf;

use naikan_report::{Cell, Report, Table};

use super::{Results, Scores};
use crate::compare::differences;
use crate::flags::sorted;
use crate::lab::run_label;
use crate::{Estimate, Result};

type Measure = (&'static str, fn(&Scores) -> Option<Estimate>);

const MEASURES: [Measure; 3] = [
    ("Consistency", |row| Some(row.consistency.as_ref()?.share)),
    ("κ", |row| row.consistency.as_ref()?.kappa),
    ("Accuracy", |row| row.accuracy),
];

/// The report, and its tables as text.
pub(crate) fn compare(folders: &[PathBuf]) -> Result<(Report, String)> {
    let runs: Vec<Results> = folders.iter().map(Results::read).collect::<Result<_>>()?;
    let labels: Vec<_> =
        runs.iter().enumerate().map(|(at, run)| run_label(&run.settings.model, at)).collect();
    let about = |((folder, run), label): ((&PathBuf, &Results), &String)| {
        [
            label.into(),
            Cell::text(folder.display()),
            (&run.data.source).into(),
            format!("{:.8}", run.data.sha256).into(),
        ]
    };
    let overview = Table::of(
        "runs",
        "Runs",
        ["Run", "Folder", "Data", "Hash"],
        folders.iter().zip(&runs).zip(&labels).map(about),
    );
    let columns = [&["Measure", "Set", "Arm"].map(String::from)[..], &labels].concat();
    let mut scores = Table::new("scores", "Scores by set and arm", &columns);
    for (name, measure) in MEASURES {
        for (set, arm) in
            sorted(runs.iter().flat_map(|run| &run.scores).map(|row| (row.set, row.arm)))
        {
            let values: Vec<_> = runs.iter().map(|run| measure(run.scores_of(arm, set)?)).collect();
            if values.iter().any(Option::is_some) {
                scores.push(
                    [name.into(), Cell::text(set), Cell::text(arm)]
                        .into_iter()
                        .chain(values.into_iter().map(Cell::from)),
                );
            }
        }
    }
    let tables = [
        overview,
        differences(&labels, runs.iter().map(|run| serde_json::json!(run.settings))),
        scores,
    ];
    let text = crate::output::summary(&[], &tables);
    Ok((
        tables.into_iter().fold(Report::new("Logical equivalence: runs compared"), Report::table),
        text,
    ))
}
