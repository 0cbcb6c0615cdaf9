//! A run's own files: its problems, its adapters, and a row for each trial, paraphrase and grade.

use naikan_data::entailment::Label;
use naikan_kit::{Files, Result};
use naikan_report::{Cell, Table};

use crate::equivalence::data::Data;
use crate::equivalence::expanded::Set;
use crate::equivalence::flags::Arm;
use crate::equivalence::problems::jsonl;
use crate::equivalence::results::Results;

/// Each name begins with `folder`. A file that would be empty is left out.
pub(in crate::equivalence) fn add_files(
    files: &mut Files,
    folder: &str,
    results: &Results,
    data: &Data,
) -> Result<()> {
    add_rows(files, folder, results)?;
    for (arm, set) in &results.sets.train {
        let problems = data.train.iter().chain(&set.problems);
        files.insert(format!("{folder}data/train-{arm}.jsonl"), jsonl(problems));
    }
    for (name, set) in &results.sets.test {
        if !set.problems.is_empty() {
            let problems = data.test.iter().chain(&set.problems);
            files.insert(format!("{folder}data/test-{name}.jsonl"), jsonl(problems));
        }
    }
    for fit in &results.fits {
        if let Some(adapter) = &fit.adapter {
            let name = format!("{folder}adapters/{}-{}", fit.arm, fit.run);
            files.insert_saved(&name, |place| Ok(adapter.save(place)?))?;
        }
    }
    Ok(())
}

fn add_rows(files: &mut Files, folder: &str, results: &Results) -> Result<()> {
    let tables = [
        ("trials.csv", trials(results)),
        ("paraphrases.csv", paraphrases(results)),
        ("grades.csv", grades(results)),
    ];
    for (name, table) in tables {
        if !table.is_empty() {
            files.insert(format!("{folder}{name}"), table.to_csv());
        }
    }
    let replied = Vec::from_iter(results.trials.iter().filter(|trial| trial.reply.is_some()));
    if !replied.is_empty() {
        files.insert_jsonl(&format!("{folder}replies.jsonl"), replied)?;
    }
    Ok(())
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
        "shift",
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
            trial.shift.into(),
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
