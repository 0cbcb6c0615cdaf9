//! The files with a row for each trial, paraphrase and grade.

use naikan_data::entailment::Label;
use naikan_report::{Cell, Table};
use serde_json::json;

use crate::equivalence::{Arm, Results, Set};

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
        let [a, b, c] = [0, 1, 2].map(|at| trial.log_probs.as_ref().map(|all| all[at]).into());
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
            a,
            b,
            c,
        ]
    });
    Table::of("trials", "Trials", columns, rows)
}

/// LET's, of training and test premises, in the form that `--corrected` reads.
fn paraphrases(results: &Results) -> Table {
    let sets =
        [("train", results.sets.train.get(&Arm::Let)), ("test", results.sets.test.get(&Set::Let))];
    let rows = sets.into_iter().flat_map(|(side, set)| {
        let all = set.into_iter().flat_map(|set| set.paraphrases.iter());
        all.map(move |(sentence, one)| {
            [sentence.into(), (&one.text).into(), (&one.rule).into(), side.into()]
        })
    });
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

/// By name, but for those that would be empty.
pub(in crate::equivalence) fn rows(results: &Results) -> Vec<(String, String)> {
    let tables = [
        ("trials", trials(results)),
        ("paraphrases", paraphrases(results)),
        ("grades", grades(results)),
    ];
    let tables = tables.into_iter().filter(|pair| !pair.1.is_empty());
    let replied = results.trials.iter().filter(|trial| trial.reply.is_some());
    let replies: String = replied.map(|trial| format!("{}\n", json!(trial))).collect();
    let replies = (!replies.is_empty()).then(|| ("replies.jsonl".into(), replies));
    tables.map(|(name, table)| (format!("{name}.csv"), table.to_csv())).chain(replies).collect()
}
