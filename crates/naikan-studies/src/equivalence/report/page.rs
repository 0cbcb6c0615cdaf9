use naikan_report::{Report, Table};

use super::{figure, paper, setting, tables};
use crate::equivalence::flags::Arm;
use crate::equivalence::gate::skill;
use crate::equivalence::results::Results;
use crate::equivalence::source::GENERATED;

const QUESTION: &str = "Does fine-tuning on logically equivalent paraphrases make a model answer \
    equivalent problems alike? Consistency is the share of reworded problems that get their original's answer.";
const METHOD: &str = "A problem has premises and a claim that is True, False or Uncertain. It is expanded \
    by putting paraphrases for its premises. The arm fine-tuned trains on the problems alone. The arm let \
    also trains on expansions by checked paraphrases, the arm free on a model's free ones, and the arm \
    unchecked on what a model writes for the rewritten formulas.";
const CITATION: &str = "The paper is a master's thesis by 田中健史朗 (JAIST, 2024), at \
    http://hdl.handle.net/10119/19359. Its figures are Llama 2's on FOLIO, and its correct paraphrases \
    were corrected by people.";
const HOW_TESTED: &str = "Each contrast is paired by story. Intervals are 95%, from leaving out one test \
    story at a time, and cover the spread between runs of fine-tuning where there are several. A dash \
    means that a value is not estimable.";

fn opening(results: &Results) -> Report {
    let problems = match results.data.source == GENERATED {
        true => "These verdicts are on generated problems, and not on FOLIO.".into(),
        false => format!("The problems are {}.", results.data.source),
    };
    let model = match results.model.is_some() || results.settings.endpoint.is_some() {
        true => format!(" The model is {}.", results.settings.model),
        false => String::new(),
    };
    let question = format!("{QUESTION}{model} {problems}");
    results
        .findings
        .opening("Logical equivalence", &question)
        .paragraphs(setting::cautions(results))
}

pub(in crate::equivalence) fn summary(results: &Results) -> String {
    let tables = [
        tables::originals(results),
        tables::consistency(results),
        tables::difficulties(results),
        tables::sizes(&results.sizes),
        tables::writers(results),
    ];
    let report = opening(results).tables(tables).paragraphs(setting::describe(results));
    with_few_shot_run(report, results).text().into()
}

pub(in crate::equivalence) fn page(results: &Results) -> Report {
    let mut report = opening(results);
    if !results.scores.is_empty() {
        report = report.figure(figure::arms(results).large());
    }
    report = report
        .heading("What was run")
        .paragraph(METHOD)
        .paragraphs(setting::describe(results))
        .paragraph(CITATION)
        .verbatim("The prompt, for a made-up problem", &results.example_prompt)
        .heading("How the claims were tested")
        .paragraph(HOW_TESTED)
        .table(results.gate.table());
    report = with_few_shot_run(report, results);
    for Section { heading, mut ours, papers } in sections(results) {
        ours.retain(|table| !table.is_empty());
        if !ours.is_empty() {
            report = report.heading(heading).tables(ours).tables(papers);
        }
    }
    report
}

fn with_few_shot_run(report: Report, results: &Results) -> Report {
    let Some(run) = &results.few_shot_run else { return report };
    let gate = match run.gate.stops(&skill(Arm::FewShot)) {
        Some(reason) => format!("Its consistency says little, since {reason}."),
        None if run.gate.checks.iter().all(|check| check.passed) => "It passed the gate.".into(),
        None => String::new(),
    };
    report
        .heading("A second model, few-shot")
        .paragraph(&format!("{} {} {gate}", setting::model(run), setting::data(run)))
        .paragraphs(setting::cautions(run))
        .table(tables::few_shot_run(run))
}

/// It is left out if none of our tables has a row.
struct Section {
    heading: &'static str,
    ours: Vec<Table>,
    papers: Vec<Table>,
}

fn sections(results: &Results) -> [Section; 6] {
    [
        Section {
            heading: "Consistency and accuracy",
            ours: vec![
                tables::originals(results),
                tables::consistency(results),
                tables::gains(results),
                tables::runs(results),
            ],
            papers: vec![paper::consistency()],
        },
        Section { heading: "By rule", ours: vec![tables::by_rule(results)], papers: vec![] },
        Section {
            heading: "By label",
            ours: vec![tables::labels(results)],
            papers: vec![paper::labels_of_originals(), paper::labels_of_expansions()],
        },
        Section {
            heading: "Training",
            ours: vec![
                tables::fits(results),
                tables::difficulties(results),
                tables::rates(results),
            ],
            papers: vec![],
        },
        Section {
            heading: "The data",
            ours: vec![
                tables::sizes(&results.sizes),
                tables::paraphrases(results),
                tables::verdicts(&results.verdicts),
            ],
            papers: vec![paper::sizes(), paper::rules()],
        },
        Section {
            heading: "The writers",
            ours: vec![tables::writers(results)],
            papers: vec![paper::writers()],
        },
    ]
}
