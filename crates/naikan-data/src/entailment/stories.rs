//! Generated sentences as problems, labelled by the prover.

use std::collections::HashSet;

use naikan_logic::Prover;

use super::frames::Sentence;
use super::{Label, Problem};
use crate::Result;

/// For each label the first conclusion that has it. There are none if a label is lacking, as it is
/// when the premises contradict each other.
pub(super) fn problem_for_each_label(
    premises: &[Sentence],
    conclusions: &[Sentence],
) -> Result<Vec<Problem>> {
    let formulas = Vec::from_iter(premises.iter().map(|premise| premise.formula.clone()));
    let mut labels = Vec::new();
    for conclusion in conclusions {
        labels.push(Label::of(Prover::default().verdict(&formulas, &conclusion.formula)?));
    }

    let mut problems = Vec::new();
    for label in Label::ALL {
        let Some(first) = labels.iter().position(|found| *found == Some(label)) else {
            return Ok(Vec::new());
        };
        problems.push(Problem {
            id: String::new(),
            story: String::new(),
            premises: premises.iter().map(|premise| premise.text.clone()).collect(),
            conclusion: conclusions[first].text.clone(),
            label,
            premise_formulas: Some(formulas.iter().map(ToString::to_string).collect()),
            conclusion_formula: Some(conclusions[first].formula.to_string()),
            origin: None,
        });
    }
    Ok(problems)
}

/// Draws stories until there are `count` problems, and numbers them. A story whose premises were
/// drawn before is passed over.
pub(super) fn distinct_stories(
    count: usize,
    mut draw: impl FnMut() -> Result<Vec<Problem>>,
) -> Result<Vec<Problem>> {
    let mut seen = HashSet::new();
    let mut problems = Vec::new();
    while problems.len() < count {
        let story = draw()?;
        let Some(first) = story.first() else { continue };
        let mut premises = first.premises.clone();
        premises.sort();
        if seen.insert(premises) {
            for problem in story {
                let id = (problems.len() + 1).to_string();
                problems.push(Problem { id, story: seen.len().to_string(), ..problem });
            }
        }
    }
    problems.truncate(count);
    Ok(problems)
}
