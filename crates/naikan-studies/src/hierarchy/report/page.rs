use naikan_report::Report;

use super::{figures, tables};
use crate::hierarchy::prompts::CHOICE;
use crate::hierarchy::results::Results;
use crate::hierarchy::settings::Analysis;
use crate::wording::for_terminal;

pub(crate) fn prompt_name(results: &Results) -> &'static str {
    match results.settings.prompt.as_deref() {
        None => "plain",
        Some(CHOICE) => "multiple-choice",
        Some(_) => "custom",
    }
}

fn introduction(results: &Results) -> Vec<String> {
    let Results { model, settings, .. } = results;
    let kept = if settings.keep_unknown {
        "Triples were kept whether or not"
    } else {
        "Triples were kept if"
    };
    let mut lines = vec![format!(
        "Model: {model}. Prompt: {}, up to {} shots. Seeds: {}, from {}. \
         {kept} greedy decoding gave their parent.",
        prompt_name(results),
        settings.shots,
        settings.seeds,
        settings.seed,
    )];
    lines.extend(results.data.domains.iter().map(|domain| {
        format!(
            "Data for {}: {}. Tested on {}.",
            domain.name,
            domain.source,
            domain.test_branches.join(", ")
        )
    }));
    lines
}

fn gaps(results: &Results) -> impl Iterator<Item = String> {
    let relations = results.relations.iter();
    relations.filter_map(|relation| {
        Some(format!("Not estimable, {}: {}.", relation.step, relation.not_estimable.as_ref()?))
    })
}

pub(crate) fn summary(results: &Results) -> String {
    let tables = [tables::counts(results), tables::scores(results), tables::examples(results)];
    for_terminal(&[introduction(results), gaps(results).collect()].concat(), tables)
}

pub(crate) fn page(results: &Results) -> Report {
    let wants = |analysis| results.settings.analyses.contains(&analysis);
    let mut report = Report::new("Linear hierarchical concepts").paragraphs(introduction(results))
        .paragraph(
            "Accuracy: a child's state has its largest dot product with its true parent's vector. \
             Causality: adding the difference of two parents' vectors to the child's state makes the \
             other parent the likelier answer. No child is scored against a vector that it helped to \
             build, and no setting was chosen on test items.",
        )
        .heading("Scores").paragraphs(gaps(results))
        .table(tables::beside_paper(results))
        .figure(figures::by_depth(results))
        .table(tables::scores(results))
        .table(tables::without_giveaways(results))
        .table(tables::examples(results));
    if wants(Analysis::Rank) {
        report = report
            .heading("Rank")
            .figure(figures::by_rank(results))
            .table_files(tables::by_rank(results));
    }
    if wants(Analysis::Transfer) {
        report = report
            .heading("Transfer")
            .figure(figures::across_depths(results))
            .figure(figures::across_domains(results))
            .table_files(tables::transfer(results));
    }
    if wants(Analysis::Overlap) {
        report = report
            .heading("Subspaces")
            .figure(figures::overlap(results))
            .table_files(tables::overlap(results));
    }
    if wants(Analysis::Layers) {
        report = report
            .heading("Layers")
            .figure(figures::by_layers(results))
            .table_files(tables::by_layers(results));
    }
    report
        .heading("Sample and settings")
        .table(tables::counts(results))
        .table(tables::choices(results))
        .table_files(tables::trials(results))
}
