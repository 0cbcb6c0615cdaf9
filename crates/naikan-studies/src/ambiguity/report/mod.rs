//! Results as a page, and as text for the terminal.

mod figures;
mod paper;
mod tables;

use naikan_data::blocks::Grouping;
use naikan_report::Report;
pub(super) use paper::Paper;
pub(super) use tables::items;

use super::scores::LEAST;
use super::settings::TEMPLATE;
use super::{Probing, Results, Sample};

fn title(probing: &Probing) -> String {
    format!(
        "{}{}",
        probing.condition,
        if probing.sample == Sample::Replied { ", replied games" } else { "" }
    )
}

fn introduction(results: &Results) -> Vec<String> {
    let (settings, data) = (&results.settings, &results.data);
    let template = if settings.template == TEMPLATE {
        "naikan's own, not the paper's"
    } else {
        "the user's own"
    };
    let dialog = match data.with_dialog {
        0 => "The earlier dialog was absent, so the prompts lack it.".into(),
        some if some < data.games.total() => {
            format!("{} games lack their earlier dialog.", data.games.total() - some)
        }
        _ => String::new(),
    };
    let split = if settings.split == Grouping::Task { "task" } else { "session" };
    let mut lines = vec![
        format!("Model: {}. Prompts: {template}. Seed: {}.", results.model, settings.seed),
        format!(
            "Data: {}. {} of {} games, split by {split}. {dialog}",
            data.source,
            data.games.total(),
            data.available
        ),
    ];
    if let Some(games) =
        results.replies.first().map(|row| row.games).filter(|_| settings.ambiguous_share.is_some())
    {
        let (ambiguous, total) = (games.ambiguous.iter().sum::<usize>(), games.total());
        lines.push(format!("The share of ambiguous games among the replies was set, and is {ambiguous} of {total}. F1 depends on it."));
    }
    if settings.force_tags {
        lines.push(
            "Tags were forced: the opening tags and </thinking> were written for the model.".into(),
        );
    }
    let short = results.probing.iter().filter(|probing| probing.best.is_none());
    lines.extend(short.map(|probing| {
        format!(
            "Not estimable, probes for {}: each part needs {LEAST} games of each label, and there are {:?} clear and {:?} ambiguous.",
            title(probing), probing.games.clear, probing.games.ambiguous,
        )
    }));
    lines
}

pub(super) fn summary(results: &Results) -> String {
    let tables = [
        tables::probes(results),
        tables::text(results),
        tables::reply_counts(results),
        tables::thresholds(results),
        tables::steering(results),
    ];
    crate::output::summary(&introduction(results), &tables)
}

pub(super) fn report(results: &Results) -> Report {
    let mut report = (introduction(results).iter().fold(Report::new("Instruction ambiguity"), |report, line| report.paragraph(line)))
        .paragraph(
            "Scores are on test games, with 95% intervals by bootstrap over the split's groups. C, the layer and \
             the position were chosen on validation games. A dash means that a score was not run, or had too few games.",
        )
        .heading("Probes")
        .table(tables::probes(results))
        .figure(figures::curves(results))
        .table_files(tables::curves(results));
    if !results.replies.is_empty() {
        report = (report.heading("Replies"))
            .table(tables::text(results))
            .table(tables::probe_and_text(results))
            .table(tables::reply_counts(results));
    }
    report = report.heading("Reasoning").table(tables::reasoning(results));
    if !results.thresholds.is_empty() {
        report = report.heading("The probability of AMBIGUOUS").table(tables::thresholds(results));
    }
    if !results.steering.is_empty() {
        report = report
            .heading("Steering")
            .figure(figures::steering(results))
            .table(tables::steering(results));
    }
    report.heading("Sample").table(tables::samples(results))
}
