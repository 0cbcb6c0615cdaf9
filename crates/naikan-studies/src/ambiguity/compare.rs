//! Several runs side by side, as the paper's tables set its models.

use std::path::PathBuf;

use naikan_report::{Cell, Figure, Panel, Report, Series, Table};

use super::{Condition, Estimate, Results, Sample};
use crate::Result;
use crate::compare::differences;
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
    let runs: Vec<Results> = folders.iter().map(Results::read).collect::<Result<_>>()?;
    let labels = Vec::from_iter(runs.iter().enumerate().map(|(index, run)| run.model.label(index)));
    let rows = folders.iter().zip(&runs).zip(&labels).map(|((folder, run), label)| {
        let tags = if run.settings.force_tags { "forced" } else { "free" };
        [
            label.into(),
            Cell::text(folder.display()),
            (&run.data.source).into(),
            format!("{:.8}", run.data.sha256).into(),
            run.data.games.total().into(),
            tags.into(),
        ]
    });
    let overview =
        Table::of("runs", "Runs", ["Run", "Folder", "Data", "Hash", "Games", "Tags"], rows)
            .with_note("Runs with different hashes were scored on different games.");

    let conditions = sorted(runs.iter().flat_map(|run| run.settings.conditions.iter().copied()));
    let ticks = Vec::from_iter(conditions.iter().map(Condition::to_string));
    let mut scores = Table::new(
        "scores",
        "Scores by condition",
        &[&["Measure".to_owned(), "Condition".into()][..], &labels].concat(),
    );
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
        let series = runs.iter().zip(&labels).map(|(run, label)| {
            Series::new(
                label,
                conditions.iter().map(|&condition| Cell::from(measure(run, condition))),
            )
        });
        if !measured.is_empty() {
            figure = figure.panel(Panel::bars(name, &ticks, series.collect()));
        }
    }
    let differing = differences(&labels, runs.iter().map(|run| serde_json::json!(run.settings)));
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
