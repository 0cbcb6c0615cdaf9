//! Several runs side by side.

use naikan_kit::{Compared, Comparison};
use naikan_report::{Cell, Report};
use naikan_stats::Estimate;

use super::condition::Condition;
use super::results::{Accuracy, Results};
use crate::lists::sorted;

type Measure = fn(&Results, Condition) -> Option<Estimate>;

const MEASURES: [(&str, Measure); 3] = [
    ("Plausible", |run, condition| accuracy(run, condition)?.plausible),
    ("Implausible", |run, condition| accuracy(run, condition)?.implausible),
    ("Odds ratio", |run, condition| run.odds_ratio(condition.sums, condition)),
];

fn accuracy(run: &Results, condition: Condition) -> Option<Accuracy> {
    Some(run.conditions.iter().find(|row| row.condition == condition)?.accuracy)
}

pub(super) fn side_by_side(compared: &Compared<Results>) -> Comparison {
    let runs = compared.runs();
    let overview = compared.overview(["Data", "Qualifies"], |run| {
        [(&run.data.source).into(), run.qualification.qualifies.into()]
    });

    let conditions = sorted(runs.iter().flat_map(|run| &run.conditions).map(|row| row.condition));
    let mut scores = compared.table("scores", "Scores by condition", &["Measure", "Condition"]);
    for (name, measure) in MEASURES {
        for &condition in &conditions {
            let mut row = vec![name.into(), Cell::text(condition)];
            row.extend(runs.iter().map(|run| Cell::from(measure(run, condition))));
            scores.push(row);
        }
    }
    let report = Report::new("The dual task: runs compared");
    Comparison::new(report.tables([overview, compared.findings(), compared.differences(), scores]))
}
