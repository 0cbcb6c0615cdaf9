use naikan_report::{Cell, Table};
use naikan_stats::Part;

use super::paper::Paper;
use crate::ambiguity::condition::{Condition, Position};
use crate::ambiguity::results::{Best, Counts, Probing, Results, Sample};

fn bests(results: &Results) -> impl Iterator<Item = (&Probing, &Best)> {
    results.probing.iter().filter_map(|probing| Some((probing, probing.best.as_ref()?)))
}

fn place(best: &Best) -> Cell {
    format!("{} {}", best.position, best.layer).into()
}

fn games(counts: Counts, part: Part) -> Cell {
    format!("{} + {}", counts.clear[part as usize], counts.ambiguous[part as usize]).into()
}

pub(super) fn probes(results: &Results) -> Table {
    let rows = bests(results).map(|(probing, best)| {
        [
            probing.title().into(),
            place(best),
            Cell::from(best.f1),
            Cell::from(best.words_f1),
            Cell::from(best.gain_over_words),
            Cell::from(best.auroc),
            best.shuffled_f1.into(),
            best.shuffled_auroc.into(),
            games(probing.games, Part::Test),
        ]
    });
    let columns = [
        "Condition",
        "Best probe",
        "Probe F1",
        "Words F1",
        "Probe − words",
        "AUROC",
        "Shuffled F1",
        "Shuffled AUROC",
        "Test games",
    ];
    Table::of("probes", "Probes beside the word baseline", columns, rows).with_note(
        "F1 is macro F1. Words: TF-IDF on the instruction alone. Shuffled: the mean over 20 shuffles of the labels; \
         chance is an AUROC of 0.5, and an F1 of 0.5 or a little under. There is no difference from a baseline that always gives \
         one answer, since a guess beats that. Games are clear + ambiguous.",
    )
}

pub(super) fn text(results: &Results) -> Table {
    let paper = Paper::nearest(results);
    let rows = results.replies.iter().map(|row| {
        [
            Cell::text(row.condition),
            Cell::from(row.exact_match),
            Cell::from(row.text_f1),
            Cell::from(row.text_f1_finished),
            games(row.games, Part::Test),
            paper.exact_match(row.condition).into(),
            paper.text_f1(row.condition).into(),
        ]
    });
    let columns = [
        "Condition",
        "Exact match",
        "Text F1",
        "Not cut off",
        "Test games",
        "Paper's exact match",
        "Paper's text F1",
    ];
    Table::of("text", "Replies, beside the paper's table 6.1", columns, rows).with_note(&format!(
        "Not cut off: text F1 on the replies that ended by themselves. {}",
        paper.note()
    ))
}

pub(super) fn probe_and_text(results: &Results) -> Table {
    let paper = Paper::nearest(results);
    let rows = bests(results).filter(|(_, best)| best.text_f1.is_some()).map(|(probing, best)| {
        [
            probing.title().into(),
            Cell::from(best.text_f1),
            Cell::from(best.f1_where_replied),
            Cell::from(best.gain_over_text),
            place(best),
            paper.text_f1(probing.condition).into(),
            paper.probe(probing.condition).into(),
        ]
    });
    let columns = [
        "Condition",
        "Text F1",
        "Probe F1",
        "Probe − text",
        "Best probe",
        "Paper's text F1",
        "Paper's probe F1",
    ];
    Table::of(
        "probe_and_text",
        "Replies and probes on the same games, beside the paper's tables 6.2 and 6.3",
        columns,
        rows,
    )
    .with_note(&paper.note())
}

pub(super) fn reasoning(results: &Results) -> Table {
    let paper = Paper::nearest(results);
    let was_run = |condition| results.settings.conditions.contains(&condition);
    let exact_match = |condition| results.replies_to(condition)?.exact_match;
    let probe_f1 = |condition| results.best(condition, Sample::All)?.f1;
    let mut rows = Vec::new();
    for without in Condition::all().filter(|condition| !condition.cot) {
        let with = Condition { cot: true, ..without };
        if !was_run(without) && !was_run(with) {
            continue;
        }
        rows.push([
            Cell::text(without),
            "Exact match".into(),
            exact_match(without).into(),
            exact_match(with).into(),
            paper.exact_match(without).into(),
            paper.exact_match(with).into(),
        ]);
        rows.push([
            Cell::text(without),
            "Probe F1".into(),
            probe_f1(without).into(),
            probe_f1(with).into(),
            paper.probe(without).into(),
            paper.probe(with).into(),
        ]);
    }
    let columns =
        ["Condition", "Measure", "Without reasoning", "With", "Paper's without", "Paper's with"];
    let note = format!(
        "Our probes are at prompt_end, on all games; the paper's are the best of any position. {}",
        paper.note()
    );
    Table::of("reasoning", "What reasoning changes, beside the paper's table 6.4", columns, rows)
        .with_note(&note)
}

pub(super) fn reply_counts(results: &Results) -> Table {
    let rows = results.replies.iter().map(|row| {
        let missing = |position| row.missing.get(&position).copied().into();
        [
            Cell::text(row.condition),
            row.games.total().into(),
            row.cut_off.into(),
            row.untagged.into(),
            row.with_keyword.into(),
            row.without_command.into(),
            row.with_invalid_command.into(),
            missing(Position::ThinkingEnd),
            missing(Position::PlanStart),
            missing(Position::OutputEnd),
        ]
    });
    let columns = [
        "Condition",
        "Replies",
        "Cut off",
        "No tag",
        "Keyword",
        "No command",
        "Bad call",
        "No thinking_end",
        "No plan_start",
        "No output_end",
    ];
    Table::of("replies", "What the replies were like", columns, rows).with_note(
        "Over all replies, test or not. A missing position is never replaced by another.",
    )
}

pub(super) fn thresholds(results: &Results) -> Table {
    let rows = results.thresholds.iter().map(|row| {
        [
            Cell::text(row.condition),
            row.log_probability.into(),
            Cell::from(row.f1),
            Cell::from(row.auroc),
        ]
    });
    Table::of(
        "thresholds",
        "A threshold on the probability that the plan is AMBIGUOUS",
        ["Condition", "Log threshold", "F1", "AUROC"],
        rows,
    )
}

pub(super) fn steering(results: &Results) -> Table {
    let rows = results.steering.iter().map(|row| {
        [
            (&row.direction).into(),
            Cell::Exact(row.strength),
            Cell::from(row.keyword),
            Cell::from(row.without_command),
            Cell::from(row.exact_match),
            row.cut_off.into(),
        ]
    });
    let note = results.steering.first().map(|row| {
        format!("{} test games under {}. Strength × ‖h‖ × the unit direction is added at layer {}, from \
             the prompt's last token on.", row.games, row.condition, row.layer)
    });
    let columns =
        ["Direction", "Strength", "Says AMBIGUOUS", "No command", "Exact match", "Cut off"];
    Table::of("steering", "Steering towards ambiguity", columns, rows)
        .with_note(&note.unwrap_or_default())
}

pub(super) fn samples(results: &Results) -> Table {
    let rows = results.probing.iter().map(|probing| {
        [
            probing.title().into(),
            games(probing.games, Part::Train),
            games(probing.games, Part::Validation),
            games(probing.games, Part::Test),
        ]
    });
    Table::of(
        "samples",
        "Games, clear + ambiguous",
        ["Condition", "Training", "Validation", "Test"],
        rows,
    )
}

pub(super) fn curves(results: &Results) -> Table {
    let rows = results.probing.iter().flat_map(|probing| {
        probing.curve.iter().map(move |point| {
            [
                probing.title().into(),
                Cell::text(point.position),
                point.layer.into(),
                Cell::Exact(point.c),
                point.validation_f1.into(),
                point.test_f1.into(),
                point.auroc.into(),
                point.converged.into(),
            ]
        })
    });
    Table::of(
        "curves",
        "Every probe",
        ["Condition", "Position", "Layer", "C", "Validation F1", "Test F1", "AUROC", "Converged"],
        rows,
    )
}

/// The tidy table: a row for each test game, condition and sample.
pub(crate) fn items(results: &Results) -> Table {
    let rows = results.items.iter().map(|item| {
        [
            Cell::text(item.condition),
            serde_json::json!(item.sample).as_str().into(),
            (&item.game).into(),
            (&item.task).into(),
            item.ambiguous.into(),
            item.probe_score.into(),
            item.words_score.into(),
            item.says_ambiguous.into(),
            item.exact_match.into(),
        ]
    });
    let columns = [
        "condition",
        "sample",
        "game",
        "task",
        "ambiguous",
        "probe_score",
        "words_score",
        "says_ambiguous",
        "exact_match",
    ];
    Table::of("items", "Items", columns, rows)
}
