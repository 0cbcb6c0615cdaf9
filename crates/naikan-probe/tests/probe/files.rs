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
    ] {
        assert_eq!(labels(content).unwrap().labels, ["1", "0", "1"], "{content}");
    }
    assert_eq!(labels("y\nn\ny").unwrap().labels, ["y", "n", "y"]);
    assert_eq!(labels("group,label\na,x\nb,y").unwrap().groups.unwrap(), ["a", "b"]);
    assert_fails(labels("label,group\nx,a\nNA,b"), "row 3: the label is missing");
    assert_fails(labels("label,group\nx,a\ny,"), "row 3: the group is missing");
    assert_fails(labels("yes\nno\nYes"), "row 3: `Yes` is also spelt `yes`");
    assert_fails(labels("0,1\n1,0"), "needs a header");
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
