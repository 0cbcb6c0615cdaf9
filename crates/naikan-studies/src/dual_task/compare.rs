//! Several runs side by side.

use std::path::PathBuf;

use naikan_report::{Cell, Report};

use super::{Condition, Results};
use crate::compare::Compared;
use crate::flags::sorted;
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
        own.fit.as_ref()?.odds_ratios.iter().find(|row| row.condition == condition)?.ratio
    }),
];

/// The report, and its tables as text.
pub(crate) fn compare(folders: &[PathBuf]) -> Result<(Report, String)> {
    let compared = Compared::<Results>::load(folders, super::results::FORMAT)?;
    let [overview, differing] = compared.overview(["Data", "Qualifies"], |run| {
        [(&run.data.source).into(), run.qualification.qualifies.into()]
    });
    let runs = &compared.runs;
    let mut scores = compared.scores("Scores by condition", &["Measure", "Condition"]);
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
    let tables = [overview, differing, scores];
    let text = crate::output::summary(&[], &tables);
    Ok((tables.into_iter().fold(Report::new("The dual task: runs compared"), Report::table), text))
}
