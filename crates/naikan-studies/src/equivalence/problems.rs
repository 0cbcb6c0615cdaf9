//! Small facts about lists of problems.

use naikan_data::entailment::Problem;

use crate::lists::sorted;

pub(super) fn jsonl<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> String {
    problems.into_iter().map(Problem::to_jsonl).collect()
}

/// Each premise once, in alphabetical order.
pub(super) fn premises<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Vec<&'a str> {
    sorted(problems.into_iter().flat_map(|problem| &problem.premises).map(String::as_str))
}

/// The id of a problem's original, which may be itself.
pub(super) fn origin(problem: &Problem) -> &str {
    problem.origin.as_ref().map_or(&problem.id, |origin| &origin.id)
}
