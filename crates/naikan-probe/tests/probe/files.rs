use naikan_probe::{Labels, Result, read_features};

use crate::common::*;

fn labels(content: &str) -> Result<Labels> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), content).unwrap();
    Labels::read(file.path(), None)
}

#[test]
fn labels_are_read_as_people_save_them() {
    for content in [
        "1\n0\n1\n",
        "Label\r\n1.0\r\n0.000e+00\r\n 1\r\n",
        "My labels;\nid;LABEL\na;1\nb;0\nc;1",
        "{\"label\": 1}\n{\"label\": \"0\"}\n{\"label\": 1.0}",
        "[1, \"0\", 1.0]",
        "[{\"label\": 1}, {\"label\": 0}, {\"label\": 1}]",
        "\"label\"\n\"1\" 1\n\"2\" 0\n\"3\" 1\n",
        "id label\n1 a 1\n2 b 0\n3 c 1\n",
    ] {
        assert_eq!(labels(content).unwrap().labels, ["1", "0", "1"], "{content}");
    }
    assert_eq!(labels("y\nn\ny").unwrap().labels, ["y", "n", "y"]);
    assert_eq!(labels("group,label\na,x\nb,y").unwrap().groups.unwrap(), ["a", "b"]);
    assert_fails(labels("label,group\nx,a\nNA,b"), "row 3: the label is missing");
    assert_fails(labels("label,group\nx,a\ny,"), "row 3: the group is missing");
    assert_fails(labels("yes\nno\nYes"), "row 3: `Yes` is also spelt `yes`");
    assert_fails(labels("0\n1\nTrue"), "row 3: `True` is also spelt `1`");
    assert_fails(labels("0,1\n1,0"), "needs a header");
}

#[test]
fn spellings_of_one_group_are_one_group() {
    let found = labels("label,group\nx,1\ny,1.0\nx,A\ny,a\nx,b").unwrap();
    assert_eq!(found.groups.unwrap(), ["1", "1", "A", "A", "b"]);
    // These are one number in an f64.
    let long_ids = labels("label,group\nx,90071992547409921\ny,90071992547409922").unwrap();
    assert_eq!(long_ids.groups.unwrap(), ["90071992547409921", "90071992547409922"]);
}

#[test]
fn a_gap_or_a_shifted_cell_never_becomes_a_class() {
    for mark in ["<NA>", "#N/A", "NULL", "#DIV/0!"] {
        assert_fails(labels(&format!("a\nb\n{mark}")), "row 3: the label is missing");
    }
    assert_fails(labels("[\"a\", null]"), "item 2: the label is missing");
    assert_fails(labels("0\n1\n.\n1"), "row 3: `.` stands among numbers");
    assert_fails(labels("text,label\nfine,a\nwell, fine,b"), "row 3 has more cells");
    assert_fails(labels(r#"{"label": {"0": "a", "1": "b"}}"#), "orient=\"records\"");
}

#[test]
fn measurements_are_told_from_numbered_classes() {
    let column = |rows: usize, cell: fn(usize) -> String| {
        labels(&String::from_iter((0..rows).map(|row| cell(row) + "\n"))).unwrap()
    };
    let latitudes = column(197, |row| format!("{}.5", row as i64 - 90));
    assert!(latitudes.are_measurements());
    assert_eq!(latitudes.numbers().unwrap()[..2], [-90.5, -89.5]);
    assert!(column(60, |row| (1900 + row).to_string()).are_measurements());
    assert!(!column(300, |row| (row % 30).to_string()).are_measurements());
    assert!(!column(30, |row| format!("{}.5", row % 3)).are_measurements());
}

#[test]
fn npy_labels_may_be_strings_but_not_pickles() {
    let read = |name: &str| Labels::read(format!("tests/fixtures/{name}.npy"), None);
    assert_eq!(read("words").unwrap().labels, ["owl", "東京", "barn owl"]);
    assert_eq!(read("bytes").unwrap().labels, ["owl", "koi"]);
    assert_fails(read("objects"), "object");
}

#[test]
fn npy_is_read_in_either_order_and_every_precision() {
    for name in ["c_f8", "fortran_f4", "big_endian_f4", "fortran_f2"] {
        let features = read_features(format!("tests/fixtures/{name}.npy"), None).unwrap();
        assert_eq!(features, faer::mat![[0.0, 0.5, 1.0], [1.5, 2.0, 2.5]], "{name}");
    }
    assert_eq!(Labels::read("tests/fixtures/labels.npy", None).unwrap().labels, ["1", "0"]);
    assert_fails(read_features("tests/fixtures/labels.npy", None), "features are [rows, width]");
    assert_fails(read_features("tests/fixtures/make.py", None), "neither a .npy file");

    let (file, bytes) = (
        tempfile::NamedTempFile::new().unwrap(),
        std::fs::read("tests/fixtures/c_f8.npy").unwrap(),
    );
    std::fs::write(file.path(), &bytes[..bytes.len() - 1]).unwrap();
    assert_fails(read_features(file.path(), None), "truncated");
}
