//! The paper's figures.

use naikan_report::{Cell, Table};

/// The model and the arm of each row of tables 4.5 to 4.7.
const ROWS: [(&str, &str); 11] = [
    ("Llama 2 7B", "few-shot"),
    ("Llama 2 7B", "fine-tuned"),
    ("Llama 2 7B", "free, by GPT-3.5"),
    ("Llama 2 7B", "free, by GPT-4"),
    ("Llama 2 7B", "let"),
    ("Llama 2 7B", "corrected"),
    ("Llama 2 13B", "few-shot"),
    ("Llama 2 13B", "fine-tuned"),
    ("Llama 2 13B", "corrected"),
    ("GPT-3.5", "few-shot"),
    ("GPT-4", "few-shot"),
];

/// Consistency, and accuracy on three sets of problems.
struct Overall {
    consistency: Option<f64>,
    all: Option<f64>,
    original: f64,
    expanded: Option<f64>,
}

const TABLE_4_5: [Overall; 11] = [
    // Llama 2 7B, few-shot
    Overall { consistency: None, all: None, original: 0.36, expanded: None },
    // Llama 2 7B, fine-tuned
    Overall { consistency: Some(0.74), all: Some(0.43), original: 0.44, expanded: Some(0.43) },
    // Llama 2 7B, free, by GPT-3.5
    Overall { consistency: Some(0.86), all: Some(0.33), original: 0.37, expanded: Some(0.30) },
    // Llama 2 7B, free, by GPT-4
    Overall { consistency: Some(0.86), all: Some(0.44), original: 0.45, expanded: Some(0.43) },
    // Llama 2 7B, let
    Overall { consistency: Some(0.75), all: Some(0.40), original: 0.38, expanded: Some(0.40) },
    // Llama 2 7B, corrected
    Overall { consistency: Some(0.86), all: Some(0.52), original: 0.55, expanded: Some(0.52) },
    // Llama 2 13B, few-shot
    Overall { consistency: Some(0.97), all: Some(0.39), original: 0.43, expanded: Some(0.37) },
    // Llama 2 13B, fine-tuned
    Overall { consistency: Some(0.95), all: Some(0.57), original: 0.62, expanded: Some(0.55) },
    // Llama 2 13B, corrected
    Overall { consistency: Some(0.92), all: Some(0.40), original: 0.42, expanded: Some(0.39) },
    // GPT-3.5, few-shot
    Overall { consistency: Some(0.91), all: Some(0.41), original: 0.47, expanded: Some(0.38) },
    // GPT-4, few-shot
    Overall { consistency: Some(0.90), all: Some(0.51), original: 0.64, expanded: Some(0.45) },
];

struct Published {
    precision: f64,
    recall: f64,
    f1: f64,
}

struct ByLabel {
    accuracy: f64,
    /// For True, False and Uncertain.
    labels: [Published; 3],
}

const fn prf(precision: f64, recall: f64, f1: f64) -> Published {
    Published { precision, recall, f1 }
}

const fn by_label(
    accuracy: f64,
    of_true: Published,
    of_false: Published,
    of_uncertain: Published,
) -> Option<ByLabel> {
    Some(ByLabel { accuracy, labels: [of_true, of_false, of_uncertain] })
}

const TABLE_4_6: [Option<ByLabel>; 11] = [
    // Llama 2 7B, few-shot
    by_label(0.36, prf(0.36, 0.92, 0.52), prf(0.43, 0.05, 0.09), prf(0.20, 0.01, 0.03)),
    // Llama 2 7B, fine-tuned
    by_label(0.51, prf(0.49, 0.93, 0.64), prf(0.55, 0.39, 0.45), prf(0.62, 0.19, 0.29)),
    // Llama 2 7B, free, by GPT-3.5
    by_label(0.37, prf(0.35, 0.75, 0.48), prf(0.27, 0.09, 0.14), prf(0.53, 0.23, 0.32)),
    // Llama 2 7B, free, by GPT-4
    by_label(0.45, prf(0.44, 0.86, 0.58), prf(0.47, 0.15, 0.23), prf(0.48, 0.28, 0.36)),
    // Llama 2 7B, let
    by_label(0.38, prf(0.36, 0.12, 0.18), prf(0.35, 0.38, 0.36), prf(0.40, 0.65, 0.49)),
    // Llama 2 7B, corrected
    by_label(0.55, prf(0.64, 0.40, 0.49), prf(0.47, 0.79, 0.59), prf(0.62, 0.49, 0.55)),
    // Llama 2 13B, few-shot
    by_label(0.43, prf(0.41, 0.93, 0.57), prf(0.56, 0.33, 0.42), prf(0.00, 0.00, 0.00)),
    // Llama 2 13B, fine-tuned
    by_label(0.62, prf(0.63, 0.86, 0.73), prf(0.55, 0.74, 0.63), prf(0.82, 0.27, 0.41)),
    // Llama 2 13B, corrected
    by_label(0.42, prf(0.39, 0.91, 0.54), prf(0.59, 0.30, 0.40), prf(0.66, 0.02, 0.05)),
    // GPT-3.5, few-shot
    by_label(0.47, prf(0.54, 0.62, 0.58), prf(0.42, 0.80, 0.55), prf(0.00, 0.00, 0.00)),
    // GPT-4, few-shot
    by_label(0.64, prf(0.77, 0.70, 0.73), prf(0.64, 0.66, 0.65), prf(0.53, 0.56, 0.54)),
];
const TABLE_4_7: [Option<ByLabel>; 11] = [
    // Llama 2 7B, few-shot
    None,
    // Llama 2 7B, fine-tuned
    by_label(0.51, prf(0.49, 0.93, 0.64), prf(0.55, 0.39, 0.45), prf(0.62, 0.19, 0.29)),
    // Llama 2 7B, free, by GPT-3.5
    by_label(0.31, prf(0.30, 0.66, 0.42), prf(0.21, 0.09, 0.13), prf(0.55, 0.13, 0.22)),
    // Llama 2 7B, free, by GPT-4
    by_label(0.43, prf(0.40, 0.82, 0.54), prf(0.45, 0.08, 0.14), prf(0.54, 0.35, 0.42)),
    // Llama 2 7B, let
    by_label(0.40, prf(0.21, 0.05, 0.09), prf(0.35, 0.63, 0.45), prf(0.54, 0.57, 0.56)),
    // Llama 2 7B, corrected
    by_label(0.52, prf(0.53, 0.32, 0.40), prf(0.44, 0.76, 0.56), prf(0.67, 0.50, 0.57)),
    // Llama 2 13B, few-shot
    by_label(0.37, prf(0.37, 0.96, 0.54), prf(0.45, 0.09, 0.15), prf(0.00, 0.00, 0.00)),
    // Llama 2 13B, fine-tuned
    by_label(0.55, prf(0.59, 0.82, 0.69), prf(0.46, 0.68, 0.55), prf(0.96, 0.13, 0.24)),
    // Llama 2 13B, corrected
    by_label(0.39, prf(0.36, 0.88, 0.52), prf(0.42, 0.06, 0.11), prf(0.63, 0.16, 0.26)),
    // GPT-3.5, few-shot
    by_label(0.38, prf(0.42, 0.40, 0.41), prf(0.36, 0.77, 0.49), prf(0.01, 0.01, 0.03)),
    // GPT-4, few-shot
    by_label(0.45, prf(0.58, 0.38, 0.46), prf(0.45, 0.44, 0.45), prf(0.39, 0.58, 0.46)),
];

pub(super) fn consistency() -> Table {
    let columns = ["Model", "Arm", "Consistency", "Accuracy, all", "Original", "Expanded"];
    let rows = ROWS.into_iter().zip(TABLE_4_5).map(|((model, arm), row)| {
        [
            model.into(),
            arm.into(),
            row.consistency.into(),
            row.all.into(),
            row.original.into(),
            row.expanded.into(),
        ]
    });
    Table::of("paper_consistency", "The paper's table 4.5", columns, rows)
        .with_note("On FOLIO's 204 validation problems and 525 expansions that people corrected.")
}

pub(super) fn labels_of_originals() -> Table {
    labels("paper_labels_original", "The paper's table 4.6: original problems", TABLE_4_6)
        .with_note("Its accuracy for the fine-tuned 7B model is 0.51 here and 0.44 in table 4.5.")
}

pub(super) fn labels_of_expansions() -> Table {
    labels("paper_labels_expanded", "The paper's table 4.7: expanded problems", TABLE_4_7)
        .with_note("Its row for the fine-tuned 7B model is the same as in table 4.6.")
}

fn labels(name: &str, title: &str, rows: [Option<ByLabel>; 11]) -> Table {
    let columns = [
        "Model",
        "Arm",
        "Accuracy",
        "True P",
        "True R",
        "True F1",
        "False P",
        "False R",
        "False F1",
        "Uncertain P",
        "Uncertain R",
        "Uncertain F1",
    ];
    let mut table = Table::new(name, title, &columns);
    for ((model, arm), row) in ROWS.into_iter().zip(rows) {
        let mut cells = vec![model.into(), arm.into()];
        if let Some(ByLabel { accuracy, labels }) = row {
            cells.push(accuracy.into());
            for Published { precision, recall, f1 } in labels {
                cells.extend([precision, recall, f1].map(Cell::from));
            }
        }
        cells.resize(columns.len(), None::<f64>.into());
        table.push(cells);
    }
    table
}

pub(super) fn sizes() -> Table {
    // `labels` counts True, False and Uncertain.
    let row =
        |side: &str, source: &str, paraphrases: usize, added: usize, labels: Option<[usize; 3]>| {
            let [of_true, of_false, of_uncertain] = label_cells(labels);
            [
                side.into(),
                source.into(),
                paraphrases.into(),
                added.into(),
                of_true,
                of_false,
                of_uncertain,
            ]
        };
    let columns = ["Side", "Source", "Paraphrases", "Added", "True", "False", "Uncertain"];
    let rows = [
        row("train", "let", 347, 3647, Some([1299, 1234, 1096])),
        row("train", "corrected", 335, 3600, Some([1275, 1221, 1086])),
        row("test", "let", 86, 570, None),
        row("test", "corrected", 81, 525, Some([117, 90, 105])),
    ];
    Table::of("paper_sizes", "The paper's tables 4.2 and 4.3", columns, rows)
        .with_note("As printed: the counts by label do not sum to the problems added.")
}

fn label_cells(counts: Option<[usize; 3]>) -> [Cell; 3] {
    counts.map_or([None; 3], |counts| counts.map(Some)).map(Cell::from)
}

pub(super) fn rules() -> Table {
    let rows = [
        ("rule-1", 2_usize, 0_usize),
        ("rule-2", 23, 12),
        ("donkey (its rule 4, reversed)", 322, 322),
    ];
    let rows =
        rows.map(|(rule, automatic, corrected)| [rule.into(), automatic.into(), corrected.into()]);
    Table::of(
        "paper_rules",
        "The paper's table 4.4: training paraphrases",
        ["Rule", "let", "corrected"],
        rows,
    )
}

pub(super) fn writers() -> Table {
    let rows = [
        ("GPT-3.5", "zero-shot", 2.80, 0.69),
        ("GPT-3.5", "two-shot", 3.58, 0.75),
        ("GPT-4", "zero-shot", 3.10, 0.83),
        ("GPT-4", "two-shot", 3.58, 0.73),
        ("Llama 2 7B", "fine-tuned", 3.78, 1.05),
    ];
    let rows = rows.map(|(model, writer, mean, variance)| {
        [model.into(), writer.into(), mean.into(), variance.into()]
    });
    Table::of(
        "paper_writers",
        "The paper's table 4.1",
        ["Model", "Writer", "Mean grade", "Variance"],
        rows,
    )
}
