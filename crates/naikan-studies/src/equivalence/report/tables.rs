use naikan_data::entailment::Label;
use naikan_report::{Cell, Table};

use crate::equivalence::expanded::Set;
use crate::equivalence::results::{Results, Size, Verdicts};

fn side(size: &Size) -> Cell {
    if size.test { "test" } else { "train" }.into()
}

pub(in crate::equivalence) fn sizes(sizes: &[Size]) -> Table {
    let columns = [
        "Side",
        "Source",
        "Premises",
        "Paraphrases",
        "Pass the check",
        "Problems",
        "Added",
        "True",
        "False",
        "Uncertain",
        "With no cap",
    ];
    let rows = sizes.iter().map(|size| {
        let with_label = |label: Label| {
            format!("{} + {}", size.originals[label as usize], size.added[label as usize])
        };
        [
            side(size),
            (&size.name).into(),
            size.premises.into(),
            size.rules.values().sum::<usize>().into(),
            size.checked.into(),
            size.originals.iter().sum::<usize>().into(),
            size.added.iter().sum::<usize>().into(),
            with_label(Label::True).into(),
            with_label(Label::False).into(),
            with_label(Label::Uncertain).into(),
            Cell::text(size.uncapped),
        ]
    });
    Table::of("sizes", "What each source adds, as in the paper's tables 4.2 and 4.3", columns, rows)
}

pub(super) fn paraphrases(results: &Results) -> Table {
    let rows = results.sizes.iter().flat_map(|size| {
        size.rules
            .iter()
            .map(move |(rule, &count)| [side(size), (&size.name).into(), rule.into(), count.into()])
    });
    Table::of(
        "rules",
        "Paraphrases by rule, as in the paper's table 4.4",
        ["Side", "Source", "Rule", "Paraphrases"],
        rows,
    )
}

pub(in crate::equivalence) fn verdicts(verdicts: &[Verdicts]) -> Table {
    let rows = verdicts.iter().map(|row| {
        [
            Cell::text(row.set),
            row.problems.into(),
            row.read.into(),
            (row.read - row.differ.len()).into(),
        ]
    });
    Table::of(
        "verdicts",
        "The prover on the test expansions",
        ["Set", "Problems", "Parsed in full", "With their original's verdict"],
        rows,
    )
}

pub(super) fn consistency(results: &Results) -> Table {
    let columns =
        ["Set", "Arm", "Consistency", "Per problem", "κ", "Shift", "Accuracy, all", "Expanded"];
    let rows = results.scores.iter().filter_map(|row| {
        let own = row.consistency.as_ref()?;
        Some([
            Cell::text(row.set),
            Cell::text(row.arm),
            own.share.into(),
            own.per_problem.into(),
            own.kappa.into(),
            own.shift.into(),
            own.accuracy_with_originals.into(),
            row.accuracy.into(),
        ])
    });
    Table::of("consistency", "Consistency and accuracy, as in the paper's table 4.5", columns, rows)
        .with_note("A model that always gives one answer has a consistency of 1, and no κ. The shift is the \
             share of the three labels' probability that moves when a problem is reworded.")
}

pub(super) fn originals(results: &Results) -> Table {
    let columns = ["Arm", "Accuracy", "Says True", "Says False", "Says Uncertain", "No answer"];
    let rows = results.scores.iter().filter(|row| row.set == Set::Original).map(|row| {
        let says = |label: Label| row.labels[label as usize].share;
        [
            Cell::text(row.arm),
            row.accuracy.into(),
            says(Label::True).into(),
            says(Label::False).into(),
            says(Label::Uncertain).into(),
            row.unread.into(),
        ]
    });
    Table::of("originals", "Accuracy and answers on the original problems", columns, rows)
}

pub(super) fn gains(results: &Results) -> Table {
    let rows = results.scores.iter().filter(|row| row.accuracy_gain.is_some()).map(|row| {
        let consistency = row.consistency.as_ref().and_then(|own| own.gain);
        [Cell::text(row.set), Cell::text(row.arm), consistency.into(), row.accuracy_gain.into()]
    });
    Table::of(
        "gains",
        "Each arm less the fine-tuned arm",
        ["Set", "Arm", "Consistency", "Accuracy"],
        rows,
    )
}

pub(super) fn runs(results: &Results) -> Table {
    let rows = results.scores.iter().filter(|row| row.accuracy_by_run.len() > 1).flat_map(|row| {
        row.accuracy_by_run.iter().enumerate().map(move |(run, &accuracy)| {
            let consistency = row.consistency.as_ref().and_then(|own| own.by_run.get(run).copied());
            [
                Cell::text(row.set),
                Cell::text(row.arm),
                run.into(),
                consistency.into(),
                accuracy.into(),
            ]
        })
    });
    Table::of("runs", "Run by run", ["Set", "Arm", "Run", "Consistency", "Accuracy"], rows)
}

pub(super) fn labels(results: &Results) -> Table {
    let columns = ["Set", "Arm", "Label", "Share of answers", "Precision", "Recall", "F1"];
    let rows = results.scores.iter().flat_map(|row| {
        row.labels.iter().map(move |own| {
            [
                Cell::text(row.set),
                Cell::text(row.arm),
                Cell::text(own.label),
                own.share.into(),
                own.precision.into(),
                own.recall.into(),
                own.f1.into(),
            ]
        })
    });
    Table::of("labels", "By label, as in the paper's tables 4.6 and 4.7", columns, rows)
}

pub(super) fn by_rule(results: &Results) -> Table {
    let rows = results.rules.iter().map(|row| {
        [
            Cell::text(row.set),
            (&row.rule).into(),
            Cell::text(row.arm),
            row.problems.into(),
            row.stories.into(),
            row.consistency.into(),
        ]
    });
    Table::of(
        "by_rule",
        "Consistency by rule",
        ["Set", "Rule", "Arm", "Problems", "Stories", "Consistency"],
        rows,
    )
    .with_note("Over the expansions that use one rule alone.")
}

pub(super) fn fits(results: &Results) -> Table {
    let columns =
        ["Arm", "Run", "Problems", "Steps", "Rate", "Loss, first tenth", "Loss, last tenth"];
    let rows = results.fits.iter().map(|fit| {
        let steps = fit.losses.len();
        let tenth = steps.div_ceil(10);
        let mean = |losses: &[f64]| Cell::from(losses.iter().sum::<f64>() / tenth as f64);
        [
            Cell::text(fit.arm),
            fit.run.into(),
            fit.problems.into(),
            steps.into(),
            Cell::text(fit.rate),
            mean(&fit.losses[..tenth]),
            mean(&fit.losses[steps - tenth..]),
        ]
    });
    Table::of("training", "Training", columns, rows)
}

pub(super) fn rates(results: &Results) -> Table {
    let rows = results.rates.iter().map(|row| [Cell::text(row.rate), row.loss.into()]);
    Table::of(
        "rates",
        "Choosing the learning rate",
        ["Rate", "Loss on held-out training stories"],
        rows,
    )
}

pub(super) fn difficulties(results: &Results) -> Table {
    let rows = results.difficulties.iter().map(|row| {
        [row.rules.into(), row.accuracy.into(), if row.chosen { "yes" } else { "no" }.into()]
    });
    let columns = ["Rules in a story", "Accuracy on held-out training stories", "Chosen"];
    Table::of("difficulties", "Choosing the difficulty", columns, rows).with_note(
        "Each row is one run of plain fine-tuning. The study goes on until an interval lies below \
         0.95, and takes the hardest that is above chance.",
    )
}

/// The run of `--few-shot-model`.
pub(super) fn few_shot_run(run: &Results) -> Table {
    let columns = ["Set", "Problems", "Accuracy", "Consistency", "κ", "Shift", "Commonest answer"];
    let rows = run.scores.iter().map(|row| {
        let own = row.consistency.as_ref();
        [
            Cell::text(row.set),
            row.problems.into(),
            row.accuracy.into(),
            own.map(|own| own.share).into(),
            own.and_then(|own| own.kappa).into(),
            own.and_then(|own| own.shift).into(),
            row.commonest.into(),
        ]
    });
    Table::of("few_shot_run", "The second model, few-shot on the real problems", columns, rows)
}

pub(super) fn writers(results: &Results) -> Table {
    let columns = [
        "Writer",
        "Formulas",
        "Written",
        "Graded",
        "Mean grade",
        "Variance",
        "Share that pass the check",
    ];
    let rows = results.writers.iter().map(|row| {
        let checked = match row.sentences {
            0 => None,
            sentences => Some(row.checked as f64 / sentences as f64),
        };
        [
            Cell::text(row.writer),
            row.sentences.into(),
            row.written.into(),
            row.graded.into(),
            row.mean.into(),
            row.variance.into(),
            checked.into(),
        ]
    });
    Table::of("writers", "Logic to text, as in the paper's table 4.1", columns, rows).with_note(
        "Grades are model-labelled, from 1 to 5. The check favours the rules, which write only what the parser reads.",
    )
}
