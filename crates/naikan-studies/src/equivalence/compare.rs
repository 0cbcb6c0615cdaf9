//! Several runs side by side.

use std::path::PathBuf;

use naikan_report::{Cell, Report};

use super::{Results, Scores};
use crate::compare::Compared;
use crate::flags::sorted;
use crate::{Estimate, Result};

type Measure = (&'static str, fn(&Scores) -> Option<Estimate>);

const MEASURES: [Measure; 3] = [
    ("Consistency", |row| Some(row.consistency.as_ref()?.share)),
    ("κ", |row| row.consistency.as_ref()?.kappa),
    ("Accuracy", |row| row.accuracy),
];

/// The report, and its tables as text.
pub(crate) fn compare(folders: &[PathBuf]) -> Result<(Report, String)> {
    let compared = Compared::<Results>::load(folders, super::results::FORMAT)?;
    let [overview, differing] = compared.overview(["Data"], |run| [(&run.data.source).into()]);
    let runs = &compared.runs;
    let mut scores = compared.scores("Scores by set and arm", &["Measure", "Set", "Arm"]);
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
    let tables = [overview, differing, scores];
    let text = crate::output::summary(&[], &tables);
    Ok((
        tables.into_iter().fold(Report::new("Logical equivalence: runs compared"), Report::table),
        text,
    ))
}
