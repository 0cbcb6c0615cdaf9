//! The results that the manual publishes, and the pages that quote them.

use naikan_kit::report::Cell;
use naikan_kit::stats::Estimate;
use naikan_kit::{Finding, Findings};
use naikan_studies::{ambiguity, dual_task, equivalence, hierarchy};

fn results_of(study: &str) -> String {
    format!("{}/docs/results/{study}.json", env!("CARGO_MANIFEST_DIR"))
}

fn cells(finding: &Finding) -> String {
    let estimate = finding.estimate.map(|value| Estimate::new(value, finding.interval));
    format!("{} | {}", finding.verdict, Cell::from(estimate))
}

fn assert_opens_with(page: &str, findings: &Findings) {
    let (opening, _) = page.split_once("\n## ").unwrap();
    assert!(!findings.is_empty());
    for finding in findings.iter() {
        let row = format!("| {} | {} |", finding.claim, cells(finding));
        assert!(opening.contains(&row), "{row}");
    }
}

#[test]
fn the_ambiguity_page_opens_with_the_verdicts_of_its_results() {
    let results = ambiguity::Results::load(results_of("ambiguity")).unwrap();
    assert_opens_with(include_str!("../../docs/ambiguity.md"), &results.findings);
}

#[test]
fn the_hierarchy_page_opens_with_the_verdicts_of_its_results() {
    let results = hierarchy::Results::load(results_of("hierarchy")).unwrap();
    assert_opens_with(include_str!("../../docs/hierarchy.md"), &results.findings);
}

/// It has a row for each claim, with the margin's verdict after that on right and wrong.
#[test]
fn the_dual_task_page_opens_with_the_verdicts_of_its_results() {
    let results = dual_task::Results::load(results_of("dual_task")).unwrap();
    let (opening, _) = include_str!("../../docs/dual_task.md").split_once("\n## ").unwrap();
    assert_eq!(results.findings.len(), 14);
    for both in results.findings.chunks(2) {
        let row = format!("| {} | {} | {} |", both[0].claim, cells(&both[0]), cells(&both[1]));
        assert!(opening.contains(&row), "{row}");
    }
}

#[test]
fn the_equivalence_page_opens_with_the_verdicts_of_its_results() {
    let results = equivalence::Results::load(results_of("equivalence")).unwrap();
    assert_opens_with(include_str!("../../docs/equivalence.md"), &results.findings);
}
