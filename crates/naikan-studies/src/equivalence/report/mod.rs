//! Results as a page, and as text for the terminal.

mod paper;
mod rows;
mod tables;

use naikan_report::{Figure, Panel, Report, Series, Table};
pub(super) use rows::rows;
pub(super) use tables::{sizes, verdicts};

use super::settings::TEMPLATE;
use super::{Arm, Length, Results, Scores, Set};
use crate::Estimate;
use crate::flags::sorted;
use crate::respondent::describe;

fn introduction(results: &Results) -> Vec<String> {
    let Results { settings, data, .. } = results;
    let mut lines = vec![format!(
        "Data: {}. Training: {} of {} problems, in {} stories. Test: {} of {}, in {}. Seed: {}.",
        data.source,
        data.problems[0],
        data.available[0],
        data.stories[0],
        data.problems[1],
        data.available[1],
        data.stories[1],
        settings.seed
    )];
    if results.model.is_some() || !results.scores.is_empty() {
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
            if results.model.is_some() { "the likeliest of the three labels" } else { "free" };
        let nf4 = if settings.nf4 { ", with its projections in NF4" } else { "" };
        lines.push(format!("Model: {model}{nf4}. Prompts: {template}. Answers: {answers}."));
    }
    let checked = if settings.unchecked {
        "unchecked paraphrases included"
    } else {
        "checked paraphrases only"
    };
    lines.push(format!(
        "LET for training: reader {}, writer {}, {checked}.",
        settings.reader, settings.writer
    ));
    if settings.needs_a_helper() {
        let helper = results.helper.as_ref().map(ToString::to_string).or(settings.helper.clone());
        lines
            .push(format!("Helper: {}.", helper.as_deref().unwrap_or("the same model, untrained")));
    }
    if !results.fits.is_empty() {
        lines.push(match settings.length {
            Length::Steps(steps) => format!("Every fine-tuned arm took {steps} steps."),
            Length::Epochs(epochs) => format!(
                "Passes over each arm's own data: {epochs}. An arm with more data took more steps."
            ),
        });
    }
    lines.into_iter().chain(cautions(results)).collect()
}

fn cautions(results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    for Scores { arm, set, commonest, unread, .. } in &results.scores {
        if *set == Set::Original && *commonest >= 0.9 {
            lines.push(format!("A run of the arm {arm} gives one label to {:.0}% of the problems, so its consistency says little.", 100.0 * commonest));
        }
        if *unread > 0 {
            lines.push(format!("Replies with no answer in the set {set}: {unread}. They count as wrong and as inconsistent."));
        }
    }
    let written = |arm: Arm| {
        let size = results.sizes.iter().find(|size| !size.test && size.name == arm.to_string())?;
        Some(size.rules.values().sum::<usize>())
    };
    let short = written(Arm::Free).zip(written(Arm::Let)).filter(|(free, ours)| free < ours);
    lines.extend(short.map(|(free, ours)| {
        format!("The helper gave only {free} free paraphrases for LET's {ours}.")
    }));
    lines
}

pub(super) fn summary(results: &Results) -> String {
    let tables = [tables::originals, tables::consistency, tables::gains, tables::writers]
        .map(|table| table(results));
    crate::output::summary(
        &introduction(results),
        &[&[sizes(&results.sizes)][..], &tables].concat(),
    )
}

fn figure(results: &Results) -> Figure {
    let panel = |title: &str, first: Set, measure: fn(&Scores) -> Option<Estimate>| {
        let sets = sorted(results.scores.iter().map(|row| row.set).filter(|&set| set >= first));
        let series = results.settings.arms.iter().map(|&arm| {
            Series::new(
                &arm.to_string(),
                sets.iter().map(|&set| results.scores_of(arm, set).and_then(measure).into()),
            )
        });
        Panel::bars(title, &Vec::from_iter(sets.iter().map(Set::to_string)), series.collect())
            .with_axes("Test set", title)
    };
    Figure::new("arms", "The arms on each test set")
        .panel(panel("Consistency", Set::Let, |row| Some(row.consistency.as_ref()?.share)))
        .panel(panel("κ", Set::Let, |row| row.consistency.as_ref()?.kappa))
        .panel(panel("Accuracy", Set::Original, |row| row.accuracy).with_level("Chance", 1.0 / 3.0))
}

pub(super) fn report(results: &Results) -> Report {
    let mut report = introduction(results)
        .iter()
        .fold(Report::new("Logical equivalence"), |report, line| report.paragraph(line));
    report = report.paragraph(
        "Intervals are 95%, from resampling the test stories. They leave out the spread between runs of fine-tuning. A dash means that a value is not estimable.",
    );
    if !results.scores.is_empty() {
        report = report.figure(figure(results));
    }
    let [original, expanded] = paper::labels();
    let sections: [(&str, Vec<Table>, Vec<Table>); 6] = [
        (
            "Consistency and accuracy",
            vec![
                tables::originals(results),
                tables::consistency(results),
                tables::gains(results),
                tables::runs(results),
            ],
            vec![paper::consistency()],
        ),
        ("By rule", vec![tables::by_rule(results)], vec![]),
        ("By label", vec![tables::labels(results)], vec![original, expanded]),
        ("Training", vec![tables::fits(results), tables::rates(results)], vec![]),
        (
            "The data",
            vec![sizes(&results.sizes), tables::paraphrases(results), verdicts(&results.verdicts)],
            vec![paper::sizes(), paper::rules()],
        ),
        ("The writers", vec![tables::writers(results)], vec![paper::writers()]),
    ];
    for (heading, mut ours, papers) in sections {
        ours.retain(|table| !table.is_empty());
        if !ours.is_empty() {
            report = ours.into_iter().chain(papers).fold(report.heading(heading), Report::table);
        }
    }
    report
}
