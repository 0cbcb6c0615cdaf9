use naikan_report::Report;

use super::{figures, tables};
use crate::dual_task::results::Results;
use crate::dual_task::settings::TEMPLATE;
use crate::wording::{describe_model, describe_template, for_terminal};

pub(in crate::dual_task) fn summary(results: &Results) -> String {
    let tables = [
        tables::conditions(results),
        tables::exclusions(results),
        tables::detection(results),
        tables::odds_ratios(results),
        tables::interactions(results),
    ];
    for_terminal(&introduction(results), tables)
}

pub(in crate::dual_task) fn page(results: &Results) -> Report {
    let usage = results.usage;
    Report::new("The dual task")
        .paragraphs(introduction(results))
        .paragraph(
            "Intervals are 95%. The paper's figures are GPT-4o's on all of GELP. A dash means that \
             a value is not estimable.",
        )
        .heading("Accuracy")
        .table(tables::conditions(results))
        .table(tables::detection(results))
        .table(tables::exclusions(results))
        .paragraph(&format!(
            "Generating read {} tokens and wrote {}.",
            usage.prompt_tokens, usage.completion_tokens
        ))
        .heading("Mixed models")
        .paragraph(
            "Each is correct ~ task * plausibility + (1 | item), over the single task and one kind \
             of sum, or over the windows.",
        )
        .figure(figures::odds_ratios(results))
        .table(tables::odds_ratios(results))
        .table(tables::interactions(results))
        .table(tables::coefficients(results))
        .heading("By construction and by answer")
        .table(tables::by_construction(results))
        .table(tables::by_answer(results))
}

fn introduction(results: &Results) -> Vec<String> {
    let mut lines = vec![qualification(results), method(results), data(results)];
    for model in &results.mixed {
        for warning in &model.warnings {
            lines.push(format!("Mixed model {}: {warning}.", model.name()));
        }
    }
    lines
}

fn qualification(results: &Results) -> String {
    let qualification = results.qualification;
    let verdict = if qualification.qualifies {
        "qualifies"
    } else {
        "does not qualify, so what follows does not test the hypothesis"
    };
    let implausible = 100.0 * qualification.implausible;
    let sums = 100.0 * qualification.sums;
    format!(
        "The model {verdict}. Implausible items in the single task: {implausible:.1}% (70% \
         needed). Sums: {sums:.1}% (95% needed)."
    )
}

fn method(results: &Results) -> String {
    let settings = &results.settings;
    let model = describe_model(
        results.model.as_ref(),
        &settings.model,
        settings.endpoint.as_deref(),
        &results.served_as,
    );
    let template = describe_template(&settings.template, TEMPLATE);
    let answers =
        if settings.forced_choice { "forced: the likelier of [Yes] and [No]" } else { "free" };
    format!("Model: {model}. Prompts: {template}. Answers: {answers}. Seed: {}.", settings.seed)
}

fn data(results: &Results) -> String {
    let data = &results.data;
    let mut line = format!("Data: {}. {} of {} items.", data.source, data.items, data.available);
    if !data.flawed.is_empty() {
        line += &format!(" Left out as wrong: {}.", data.flawed.join(", "));
    }
    line
}
