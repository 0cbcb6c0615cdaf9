//! Several runs side by side, as the paper's tables set its models.

use std::path::PathBuf;

use naikan_report::{Cell, Figure, Panel, Report, Series};

use super::{Condition, Estimate, Results, Sample};
use crate::Result;
use crate::compare::Compared;
use crate::flags::sorted;

type Measure = (&'static str, fn(&Results, Condition) -> Option<Estimate>);

const MEASURES: [Measure; 5] = [
    ("Exact match", |run, condition| run.replies_to(condition)?.exact_match),
    ("Text F1", |run, condition| run.replies_to(condition)?.text_f1),
    ("Probe F1 at prompt_end", |run, condition| run.best(condition, Sample::All)?.f1),
    ("Probe F1 at the best position", |run, condition| run.best(condition, Sample::Replied)?.f1),
    ("Probe − words", |run, condition| run.best(condition, Sample::All)?.gain_over_words),
];

/// The report, and its tables as text.
pub(crate) fn compare(folders: &[PathBuf]) -> Result<(Report, String)> {
    let compared = Compared::<Results>::load(folders, super::results::FORMAT)?;
    let Compared { runs, labels, .. } = &compared;
    let [overview, differing] = compared.overview(["Data", "Games", "Tags"], |run| {
        let tags = if run.settings.force_tags { "forced" } else { "free" };
        [(&run.data.source).into(), run.data.games.total().into(), tags.into()]
    });

    let conditions = sorted(runs.iter().flat_map(|run| run.settings.conditions.iter().copied()));
    let ticks = Vec::from_iter(conditions.iter().map(Condition::to_string));
    let mut scores = compared.scores("Scores by condition", &["Measure", "Condition"]);
    let mut figure =
        Figure::new("scores", "Scores by condition").with_note("Whiskers are 95% intervals.");
    for (name, measure) in MEASURES {
        let measured = Vec::from_iter(
            conditions
                .iter()
                .filter(|&&condition| runs.iter().any(|run| measure(run, condition).is_some())),
        );
        for &condition in &measured {
            scores.push(
                [name.into(), Cell::text(condition)]
                    .into_iter()
                    .chain(runs.iter().map(|run| Cell::from(measure(run, *condition)))),
            );
        }
        let series = runs.iter().zip(labels).map(|(run, label)| {
            Series::new(
                label,
                conditions.iter().map(|&condition| Cell::from(measure(run, condition))),
            )
        });
        if !measured.is_empty() {
            figure = figure.panel(Panel::bars(name, &ticks, series.collect()));
        }
    }
    let text = crate::output::summary(&[], &[overview.clone(), differing.clone(), scores.clone()]);
    Ok((
        Report::new("Instruction ambiguity: runs compared")
            .table(overview)
            .table(differing)
            .table(scores)
            .figure(figure),
        text,
    ))
}
