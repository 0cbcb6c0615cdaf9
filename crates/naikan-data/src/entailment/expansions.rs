use std::collections::BTreeSet;

use rand::Rng;

use super::{Origin, Problem, Wording};
use crate::stream;

/// Every combination of a problem's premises and their paraphrases, but for the problem itself.
/// None is built until it is asked for: 40 premises with a paraphrase each have a trillion.
#[derive(Debug, Clone)]
pub struct Expansions<'a> {
    problem: &'a Problem,
    /// For each premise. A *choice* has 0 for the premise itself, or counts these from 1.
    wordings: Vec<&'a [Wording]>,
}

impl<'a> Expansions<'a> {
    pub(super) fn new(problem: &'a Problem, wordings: Vec<&'a [Wording]>) -> Self {
        Self { problem, wordings }
    }

    /// How many there are, or `u64::MAX` if more.
    pub fn count(&self) -> u64 {
        let mut sizes = self.wordings.iter().map(|wordings| wordings.len() as u64 + 1);
        sizes.try_fold(1, u64::checked_mul).map_or(u64::MAX, |all| all - 1)
    }

    /// All of them. The first premise changes fastest.
    pub fn iter(&self) -> impl Iterator<Item = Problem> {
        let next = |choice: &Vec<usize>| {
            let at = (0..choice.len()).find(|&at| choice[at] < self.wordings[at].len())?;
            let mut next = choice.clone();
            next[..at].fill(0);
            next[at] += 1;
            Some(next)
        };
        let choices = std::iter::successors(Some(vec![0; self.wordings.len()]), next);
        choices.skip(1).map(|choice| self.build(&choice))
    }

    /// All if there are at most `cap`, and otherwise that many, drawn evenly without repeats. The
    /// draw depends on the seed and the problem's text alone.
    pub fn sample(&self, cap: usize, seed: u64) -> Vec<Problem> {
        if self.count() <= cap as u64 {
            return self.iter().collect();
        }
        let Problem { premises, conclusion, .. } = self.problem;
        let mut rng = stream(seed, &format!("{} {conclusion}", premises.join(" ")));
        let mut chosen = BTreeSet::new();
        while chosen.len() < cap {
            let choice =
                self.wordings.iter().map(|all| rng.random_range(0..=all.len() as u64) as usize);
            chosen.extend(
                Some(Vec::from_iter(choice)).filter(|choice| choice.iter().any(|&at| at > 0)),
            );
        }
        chosen.iter().map(|choice| self.build(choice)).collect()
    }

    fn build(&self, choice: &[usize]) -> Problem {
        let (mut expanded, mut rules) = (self.problem.clone(), Vec::new());
        for ((premise, wordings), at) in
            expanded.premises.iter_mut().zip(&self.wordings).zip(choice)
        {
            let wording = at.checked_sub(1).map(|at| &wordings[at]);
            wording.iter().for_each(|wording| premise.clone_from(&wording.text));
            rules.push(wording.map(|wording| wording.rule.clone()));
        }
        // Named by its text, so that it has the same id in every set and under every cap.
        expanded.id =
            format!("{}+{:.12}", self.problem.id, naikan_io::sha256(expanded.premises.join("\n")));
        expanded.origin = Some(Origin { id: self.problem.id.clone(), rules });
        expanded
    }
}
