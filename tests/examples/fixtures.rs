//! What `tests/fixtures/make_fixtures.py` made, and how a run is compared with it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::Desk;

/// They differ from run to run, or with the last bit of a weight.
const NOT_COMPARED: [&str; 2] = ["seconds", "digest"];

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub(crate) fn fixture_json(name: &str) -> Value {
    naikan_io::read_json(fixture(name)).unwrap()
}

/// A line of `commands.json`.
pub(crate) fn command_line(group: &str, name: &str) -> String {
    fixture_json("commands.json")[group][name].as_str().unwrap().into()
}

pub(crate) fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            std::fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// A desk with the inputs that the fixtures were made from. Its model is `model`.
pub(crate) fn desk_with_inputs() -> Desk {
    let desk = Desk::new();
    copy_folder(&fixture("inputs"), &desk.path(""));
    desk
}

/// Everything in `expected` is in `found`, with each number within `tolerance` times the larger of
/// 1 and its size. `found` may have more fields.
#[track_caller]
pub(crate) fn assert_contains(found: &Value, expected: &Value, tolerance: f64) {
    let mut differences = Vec::new();
    compare(Some(found), expected, tolerance, "", &mut differences);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn compare(
    found: Option<&Value>,
    expected: &Value,
    tolerance: f64,
    at: &str,
    out: &mut Vec<String>,
) {
    match (found, expected) {
        (Some(Value::Object(found)), Value::Object(expected)) => {
            for (name, value) in expected {
                if !NOT_COMPARED.contains(&name.as_str()) {
                    compare(found.get(name), value, tolerance, &format!("{at}/{name}"), out);
                }
            }
        }
        (Some(Value::Array(found)), Value::Array(expected)) if found.len() == expected.len() => {
            for (index, value) in expected.iter().enumerate() {
                compare(found.get(index), value, tolerance, &format!("{at}/{index}"), out);
            }
        }
        (Some(Value::Number(found)), Value::Number(expected)) => {
            let [found, expected] = [found, expected].map(|number| number.as_f64().unwrap());
            if (found - expected).abs() > tolerance * expected.abs().max(1.0) {
                out.push(format!("{at}: {found}, and {expected} was expected"));
            }
        }
        _ if found == Some(expected) => {}
        _ => out.push(format!("{at}: {found:?}, and {expected} was expected")),
    }
}
