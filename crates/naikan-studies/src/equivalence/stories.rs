//! Dividing problems story by story, so that no premises are on two sides.

use std::collections::{BTreeMap, HashSet};

use naikan_data::entailment::Problem;
use naikan_kit::Random;
use naikan_stats::{Part, split_groups};

use crate::lists::sorted;

/// The share of the training stories that is held out, to choose a rate or for the gate.
pub(super) const HELD_OUT: f64 = 0.15;

#[derive(Default)]
pub(super) struct Split<'a> {
    pub(super) trained: Vec<&'a Problem>,
    pub(super) held_out: Vec<&'a Problem>,
}

pub(super) fn split_by_story(problems: &[Problem], seed: u64) -> naikan_stats::Result<Split<'_>> {
    let labels = Vec::from_iter(problems.iter().map(|problem| problem.label));
    let stories = Vec::from_iter(problems.iter().map(|problem| &problem.story));
    let parts = split_groups(&labels, &stories, &[1.0 - HELD_OUT, HELD_OUT], seed)?;
    let mut split = Split::default();
    for (problem, part) in problems.iter().zip(parts) {
        match Part::ALL[part] {
            Part::Train => split.trained.push(problem),
            _ => split.held_out.push(problem),
        }
    }
    Ok(split)
}

/// Whole stories in a random order, cut off at `most` problems, and then in the file's order.
pub(super) fn take_by_story(problems: &[Problem], most: usize, seed: u64) -> Vec<Problem> {
    let mut rows_of_story = BTreeMap::<_, Vec<_>>::new();
    for (row, problem) in problems.iter().enumerate() {
        rows_of_story.entry(&problem.story).or_default().push(row);
    }
    let stories = Random::new(seed, "equivalence stories").shuffled(rows_of_story.into_values());
    let rows = sorted(stories.into_iter().flatten().take(most));
    rows.into_iter().map(|row| problems[row].clone()).collect()
}

/// The `problems` whose stories none of `others` has.
pub(super) fn of_other_stories<'a, 'b>(
    problems: impl IntoIterator<Item = &'a Problem>,
    others: impl IntoIterator<Item = &'b Problem>,
) -> Vec<&'a Problem> {
    let taken: HashSet<_> = others.into_iter().map(|problem| &problem.story).collect();
    problems.into_iter().filter(|problem| !taken.contains(&problem.story)).collect()
}
