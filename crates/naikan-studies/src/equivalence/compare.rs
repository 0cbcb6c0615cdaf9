//! Several runs side by side.

use naikan_kit::{Compared, Comparison};
use naikan_report::{Cell, Report};
use naikan_stats::Estimate;

use super::results::{Results, Scores};
use crate::lists::sorted;

type Measure = fn(&Scores) -> Option<Estimate>;

const MEASURES: [(&str, Measure); 3] = [
    ("Consistency", |row| Some(row.consistency.as_ref()?.share)),
    ("κ", |row| row.consistency.as_ref()?.kappa),
    ("Accuracy", |row| row.accuracy),
];

pub(super) fn side_by_side(compared: &Compared<Results>) -> Comparison {
    let runs = compared.runs();
    let overview = compared.overview(["Data"], |run| [(&run.data.source).into()]);

    let keys = sorted(runs.iter().flat_map(|run| &run.scores).map(|row| (row.set, row.arm)));
    let mut scores = compared.table("scores", "Scores by set and arm", &["Measure", "Set", "Arm"]);
    for (name, measure) in MEASURES {
        for &(set, arm) in &keys {
            let values = Vec::from_iter(runs.iter().map(|run| measure(run.scores_of(arm, set)?)));
            if values.iter().any(Option::is_some) {
                let mut row = vec![name.into(), Cell::text(set), Cell::text(arm)];
                row.extend(values.into_iter().map(Cell::from));
                scores.push(row);
            }
        }
    }
    let report = Report::new("Logical equivalence: runs compared");
    Comparison::new(report.tables([overview, compared.findings(), compared.differences(), scores]))
}
