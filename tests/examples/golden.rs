//! Each study's `results.json` at a tiny size stays as it is.
//!
//! If a change is meant to move a number, run `tests/fixtures/make_fixtures.py golden .`, and say
//! in the commit why it moved.

use crate::common::files;
use crate::fixtures::*;

/// The model runs in f64. What is left is f32 inside the probes' solver and in the adapters.
/// A narrower window than the dual task's would give items equal margins, whose order in an AUROC
/// a processor's rounding decides.
const TOLERANCE: f64 = 1e-5;

fn check(study: &str) {
    let desk = desk_with_inputs();
    let line = command_line("golden", study);
    desk.run(&format!("{line} --model model --device cpu --dtype f64 --threads 1 --out out"));

    let found = desk.json("out/results.json");
    let golden = fixture_json(&format!("golden/{study}.json"));
    assert_contains(&found, &golden, TOLERANCE);
    assert_contains(&golden, &found, TOLERANCE);

    for table in files(&desk.path("out/tables")) {
        let text = std::fs::read_to_string(&table).unwrap();
        assert!(table.extension().unwrap() != "tex" || text.is_ascii(), "{table:?}");
    }
    assert!(!desk.read("out/report.html").contains("Nothing could be estimated"));
}

#[test]
fn hierarchy() {
    check("hierarchy");
}

#[test]
fn ambiguity() {
    check("ambiguity");
}

#[test]
fn equivalence() {
    check("equivalence");
}

#[test]
fn dual_task() {
    check("dual_task");
}
