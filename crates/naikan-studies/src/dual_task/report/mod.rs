//! Results as a page, and as text for the terminal.

mod paper;
mod tables;

use naikan_report::{Figure, Panel, Report, Series};
pub(super) use tables::trials;

use super::settings::TEMPLATE;
use super::{Mixed, Results, Task};
use crate::respondent::describe;

fn introduction(results: &Results) -> Vec<String> {
    let (settings, data, qualification) = (&results.settings, &results.data, results.qualification);
    let share = |share: f64| format!("{:.1}%", 100.0 * share);
    let verdict = if qualification.qualifies {
        "qualifies"
    } else {
        "does not qualify, so what follows does not test the hypothesis"
    };
    let model = describe(
        results.model.as_ref(),
        &settings.model,
        settings.endpoint.as_deref(),
        &results.served_as,
    );
    let template = if settings.template == TEMPLATE {
        "naikan's own, not the paper's"
    } else {
        "the user's own"
    };
    let answers =
        if settings.forced_choice { "forced: the likelier of [Yes] and [No]" } else { "free" };
    let flawed = if data.flawed.is_empty() {
        String::new()
    } else {
        format!(" Left out as wrong: {}.", data.flawed.join(", "))
    };
    let mut lines = vec![
        format!(
            "The model {verdict}. Implausible items in the single task: {} (70% needed). Sums: {} (95% needed).",
            share(qualification.implausible),
            share(qualification.sums)
        ),
        format!(
            "Model: {model}. Prompts: {template}. Answers: {answers}. Seed: {}.",
            settings.seed
        ),
        format!("Data: {}. {} of {} items.{flawed}", data.source, data.items, data.available),
    ];
    for mixed in &results.mixed {
        lines.extend(
            mixed
                .warnings
                .iter()
                .map(|warning| format!("Mixed model {}: {warning}.", tables::model_name(mixed))),
        );
    }
    lines
}

pub(super) fn summary(results: &Results) -> String {
    let tables = [
        tables::conditions,
        tables::exclusions,
        tables::detection,
        tables::odds_ratios,
        tables::interactions,
    ];
    crate::output::summary(&introduction(results), &tables.map(|table| table(results)))
}

fn odds_figure(results: &Results) -> Figure {
    let (by_sums, windows): (Vec<&Mixed>, Vec<_>) =
        results.mixed.iter().partition(|mixed| mixed.sums.is_some());
    let series = Task::ALL.map(|task| {
        let ratio = |mixed: &&Mixed| {
            mixed.fit.as_ref()?.odds_ratios.iter().find(|row| row.condition.task == task)?.ratio
        };
        Series::new(task.name(), by_sums.iter().map(|mixed| ratio(mixed).into()))
    });
    let ticks: Vec<_> = by_sums.iter().map(|mixed| tables::model_name(mixed)).collect();
    let finish = |panel: Panel, x| panel.with_axes(x, "Odds ratio").with_level("No effect", 1.0);
    let mut figure =
        Figure::new("odds_ratios", "The effect of plausibility, as in the paper's figure 2")
            .with_note("Whiskers are 95% intervals; the paper's are standard errors.")
            .panel(finish(Panel::bars("By task", &ticks, series.into()), "Digits × addends"));
    if let Some(fit) = windows.first().and_then(|mixed| mixed.fit.as_ref()) {
        let ticks: Vec<_> = fit
            .odds_ratios
            .iter()
            .map(|row| row.condition.window.map_or("none".into(), |size| size.to_string()))
            .collect();
        let series = Series::new("single", fit.odds_ratios.iter().map(|row| row.ratio.into()));
        figure = figure
            .panel(finish(Panel::bars("By attention window", &ticks, vec![series]), "Tokens"));
    }
    figure
}

pub(super) fn report(results: &Results) -> Report {
    let report = introduction(results)
        .iter()
        .fold(Report::new("The dual task"), |report, line| report.paragraph(line));
    let [by_construction, by_answer] = tables::groups(results);
    let usage = results.usage;
    (report.paragraph("Intervals are 95%. The paper's figures are GPT-4o's on all of GELP. A dash means that a value is not estimable."))
        .heading("Accuracy")
        .table(tables::conditions(results))
        .table(tables::detection(results))
        .table(tables::exclusions(results))
        .paragraph(&format!("Generating read {} tokens and wrote {}.", usage.prompt_tokens, usage.completion_tokens))
        .heading("Mixed models")
        .paragraph("Each is correct ~ task * plausibility + (1 | item), over the single task and one kind of sum, or over the windows.")
        .figure(odds_figure(results))
        .table(tables::odds_ratios(results))
        .table(tables::interactions(results))
        .table(tables::coefficients(results))
        .heading("By construction and by answer")
        .table(by_construction)
        .table(by_answer)
}
