//! The files with a row for each trial, paraphrase and grade.

use naikan_data::entailment::Label;
use naikan_kit::{Files, Result};
use naikan_report::{Cell, Table};

use crate::equivalence::expanded::Set;
use crate::equivalence::flags::Arm;
use crate::equivalence::results::Results;

/// A file that would be empty is left out.
pub(in crate::equivalence) fn row_files(results: &Results) -> Result<Files> {
    let mut files = Files::default();
    let tables = [
        ("trials.csv", trials(results)),
        ("paraphrases.csv", paraphrases(results)),
        ("grades.csv", grades(results)),
    ];
    for (name, table) in tables {
        if !table.is_empty() {
            files.insert(name, table.to_csv());
        }
    }
    let replied = Vec::from_iter(results.trials.iter().filter(|trial| trial.reply.is_some()));
    if !replied.is_empty() {
        files.insert_jsonl("replies.jsonl", replied)?;
    }
    Ok(files)
}

fn trials(results: &Results) -> Table {
    let columns = [
        "arm",
        "run",
        "set",
        "problem",
        "origin",
        "story",
        "rules",
        "label",
        "answer",
        "origin_answer",
        "correct",
        "consistent",
        "log_p_true",
        "log_p_false",
        "log_p_uncertain",
    ];
    let rows = results.trials.iter().map(|trial| {
        let log_prob = |label: Label| trial.log_probs.as_ref().map(|all| all[label as usize]);
        [
            Cell::text(trial.arm),
            trial.run.into(),
            Cell::text(trial.set),
            (&trial.id).into(),
            (&trial.origin).into(),
            (&trial.story).into(),
            trial.rules.join("; ").into(),
            trial.label.name().into(),
            trial.answer.map(Label::name).into(),
            trial.origin_answer.map(Label::name).into(),
            usize::from(trial.answer == Some(trial.label)).into(),
            trial.consistent().map(usize::from).into(),
            log_prob(Label::True).into(),
            log_prob(Label::False).into(),
            log_prob(Label::Uncertain).into(),
        ]
    });
    Table::of("trials", "Trials", columns, rows)
}

/// LET's, of training and test premises, in the form that `--corrected` reads.
fn paraphrases(results: &Results) -> Table {
    let sets =
        [("train", results.sets.train.get(&Arm::Let)), ("test", results.sets.test.get(&Set::Let))];
    let mut rows = Vec::new();
    for (side, set) in sets {
        for (sentence, one) in set.iter().flat_map(|set| set.paraphrases.iter()) {
            rows.push([sentence.into(), (&one.text).into(), (&one.rule).into(), side.into()]);
        }
    }
    Table::of("paraphrases", "Paraphrases", ["sentence", "paraphrase", "rule", "side"], rows)
}

fn grades(results: &Results) -> Table {
    let rows = results.grades.iter().map(|one| {
        [
            Cell::text(one.writer),
            (&one.sentence).into(),
            (&one.text).into(),
            one.grade.into(),
            usize::from(one.checked).into(),
        ]
    });
    Table::of("grades", "Grades", ["writer", "sentence", "text", "grade", "checked"], rows)
}
