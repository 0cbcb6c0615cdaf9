use naikan_data::blocks::Grouping;
use naikan_report::Report;

use super::{figures, tables};
use crate::ambiguity::results::{LEAST_GAMES, Results};
use crate::ambiguity::settings::TEMPLATE;
use crate::wording::{describe_template, for_terminal};

fn introduction(results: &Results) -> Vec<String> {
    let Results { settings, data, model, .. } = results;
    let template = describe_template(&settings.template, TEMPLATE);
    let games = data.games.total();
    let dialog = match data.with_dialog {
        0 => "The earlier dialog was absent, so the prompts lack it.".into(),
        some if some < games => format!("{} games lack their earlier dialog.", games - some),
        _ => String::new(),
    };
    let split = if settings.split == Grouping::Task { "task" } else { "session" };
    let mut lines = vec![
        format!("Model: {model}. Prompts: {template}. Seed: {}.", settings.seed),
        format!(
            "Data: {}. {games} of {} games, split by {split}. {dialog}",
            data.source, data.available
        ),
    ];
    lines.extend(cautions(results));
    lines
}

fn cautions(results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    if results.settings.ambiguous_share.is_some()
        && let Some(replies) = results.replies.first()
    {
        let ambiguous: usize = replies.games.ambiguous.iter().sum();
        let total = replies.games.total();
        lines.push(format!(
            "The share of ambiguous games among the replies was set, and is {ambiguous} of \
             {total}. F1 depends on it."
        ));
    }
    if results.settings.force_tags {
        lines.push(
            "Tags were forced: the opening tags and </thinking> were written for the model.".into(),
        );
    }
    for probing in results.probing.iter().filter(|probing| probing.best.is_none()) {
        lines.push(format!(
            "Not estimable, probes for {}: each part needs {LEAST_GAMES} games of each label, and \
             there are {:?} clear and {:?} ambiguous.",
            probing.title(),
            probing.games.clear,
            probing.games.ambiguous,
        ));
    }
    lines
}

pub(crate) fn summary(results: &Results) -> String {
    let tables = [
        tables::probes(results),
        tables::text(results),
        tables::reply_counts(results),
        tables::thresholds(results),
        tables::steering(results),
    ];
    for_terminal(&introduction(results), tables)
}

pub(crate) fn page(results: &Results) -> Report {
    let mut report = Report::new("Instruction ambiguity")
        .paragraphs(introduction(results))
        .paragraph(
            "Scores are on test games, with 95% intervals by bootstrap over the split's groups. C, \
             the layer and the position were chosen on validation games. A dash means that a score \
             was not run, or had too few games.",
        )
        .heading("Probes")
        .table(tables::probes(results))
        .figure(figures::curves(results))
        .table_files(tables::curves(results));
    if !results.replies.is_empty() {
        report = report
            .heading("Replies")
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
