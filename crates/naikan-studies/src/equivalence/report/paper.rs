//! The paper's figures.

use naikan_report::{Cell, Table};

/// A score in hundredths that the paper does not give.
const NONE: u8 = u8::MAX;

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
/// Table 4.5: consistency, and accuracy on all, original and expanded problems.
const CONSISTENCY: [[u8; 4]; 11] = [
    [NONE, NONE, 36, NONE],
    [74, 43, 44, 43],
    [86, 33, 37, 30],
    [86, 44, 45, 43],
    [75, 40, 38, 40],
    [86, 52, 55, 52],
    [97, 39, 43, 37],
    [95, 57, 62, 55],
    [92, 40, 42, 39],
    [91, 41, 47, 38],
    [90, 51, 64, 45],
];
/// Table 4.6: accuracy, then each label's precision, recall and F1.
const ORIGINAL: [[u8; 10]; 11] = [
    [36, 36, 92, 52, 43, 5, 9, 20, 1, 3],
    [51, 49, 93, 64, 55, 39, 45, 62, 19, 29],
    [37, 35, 75, 48, 27, 9, 14, 53, 23, 32],
    [45, 44, 86, 58, 47, 15, 23, 48, 28, 36],
    [38, 36, 12, 18, 35, 38, 36, 40, 65, 49],
    [55, 64, 40, 49, 47, 79, 59, 62, 49, 55],
    [43, 41, 93, 57, 56, 33, 42, 0, 0, 0],
    [62, 63, 86, 73, 55, 74, 63, 82, 27, 41],
    [42, 39, 91, 54, 59, 30, 40, 66, 2, 5],
    [47, 54, 62, 58, 42, 80, 55, 0, 0, 0],
    [64, 77, 70, 73, 64, 66, 65, 53, 56, 54],
];
/// Table 4.7, in the same form.
const EXPANDED: [[u8; 10]; 11] = [
    [NONE; 10],
    [51, 49, 93, 64, 55, 39, 45, 62, 19, 29],
    [31, 30, 66, 42, 21, 9, 13, 55, 13, 22],
    [43, 40, 82, 54, 45, 8, 14, 54, 35, 42],
    [40, 21, 5, 9, 35, 63, 45, 54, 57, 56],
    [52, 53, 32, 40, 44, 76, 56, 67, 50, 57],
    [37, 37, 96, 54, 45, 9, 15, 0, 0, 0],
    [55, 59, 82, 69, 46, 68, 55, 96, 13, 24],
    [39, 36, 88, 52, 42, 6, 11, 63, 16, 26],
    [38, 42, 40, 41, 36, 77, 49, 1, 1, 3],
    [45, 58, 38, 46, 45, 44, 45, 39, 58, 46],
];

fn scores<const N: usize>(
    name: &str,
    title: &str,
    columns: [&str; N],
    rows: [[u8; N]; 11],
) -> Table {
    let mut table = Table::new(name, title, &[&["Model", "Arm"][..], &columns].concat());
    for ((model, arm), row) in ROWS.into_iter().zip(rows) {
        let cells = row.map(|score| Cell::from((score != NONE).then(|| f64::from(score) / 100.0)));
        table.push([model.into(), arm.into()].into_iter().chain(cells));
    }
    table
}

pub(super) fn consistency() -> Table {
    let columns = ["Consistency", "Accuracy, all", "Original", "Expanded"];
    scores("paper_consistency", "The paper's table 4.5", columns, CONSISTENCY)
        .with_note("On FOLIO's 204 validation problems and 525 expansions that people corrected.")
}

pub(super) fn labels() -> [Table; 2] {
    let columns = [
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
    [
        scores(
            "paper_labels_original",
            "The paper's table 4.6: original problems",
            columns,
            ORIGINAL,
        )
        .with_note("Its accuracy for the fine-tuned 7B model is 0.51 here and 0.44 in table 4.5."),
        scores(
            "paper_labels_expanded",
            "The paper's table 4.7: expanded problems",
            columns,
            EXPANDED,
        )
        .with_note("Its row for the fine-tuned 7B model is the same as in table 4.6."),
    ]
}

pub(super) fn sizes() -> Table {
    let rows = [
        ("train", "let", [347, 3647], Some([1299, 1234, 1096])),
        ("train", "corrected", [335, 3600], Some([1275, 1221, 1086])),
        ("test", "let", [86, 570], None),
        ("test", "corrected", [81, 525], Some([117, 90, 105])),
    ];
    let row = |(side, name, [a, b], labels): (&str, &str, [usize; 2], Option<[usize; 3]>)| {
        let [c, d, e] = [0, 1, 2].map(|at| labels.map(|counts| counts[at]).into());
        [side.into(), name.into(), a.into(), b.into(), c, d, e]
    };
    let columns = ["Side", "Source", "Paraphrases", "Added", "True", "False", "Uncertain"];
    Table::of("paper_sizes", "The paper's tables 4.2 and 4.3", columns, rows.map(row))
        .with_note("As printed: the counts by label do not sum to the problems added.")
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
