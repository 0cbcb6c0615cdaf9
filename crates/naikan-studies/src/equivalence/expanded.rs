//! Problems whose premises are replaced by paraphrases.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use naikan_data::entailment::{Paraphrases, Problem};
use naikan_kit::{Error, Random, Result};
use serde::{Deserialize, Serialize};

use super::flags::Arm;
use super::problems::{origin, premises};
use crate::lists::{in_turn, sorted};

const MOST_EXPANSIONS: u64 = 2_000_000;

/// Test problems of one kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Set {
    /// As the data has them.
    Original,
    /// Expanded by the rules that the LET arm trains on.
    Let,
    /// Expanded by the other rules, one at a time.
    HeldOut,
    /// Expanded by a model's free paraphrases that pass the check.
    Reworded,
    /// Expanded by the user's corrected paraphrases.
    Corrected,
    /// Expanded by the user's evaluation file.
    Evaluation,
}

impl fmt::Display for Set {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Original => "original",
            Self::Let => "let",
            Self::HeldOut => "held-out",
            Self::Reworded => "reworded",
            Self::Corrected => "corrected",
            Self::Evaluation => "evaluation",
        })
    }
}

/// Paraphrases, and the problems made with them.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Expanded {
    pub(super) paraphrases: Paraphrases,
    /// Without their originals.
    pub(super) problems: Vec<Problem>,
    /// How many there would be with no cap.
    pub(super) uncapped: u64,
}

impl Expanded {
    /// At most `cap` expansions of each original.
    pub(super) fn new(
        paraphrases: &Paraphrases,
        originals: &[Problem],
        cap: usize,
        seed: u64,
    ) -> Result<Self> {
        let known = premises(originals);
        let paraphrases = paraphrases.filter(|sentence, _| known.binary_search(&sentence).is_ok());
        let all = Vec::from_iter(originals.iter().map(|problem| paraphrases.expansions(problem)));
        let capped: u64 = all.iter().map(|expansions| expansions.count().min(cap as u64)).sum();
        if capped > MOST_EXPANSIONS {
            let problem =
                "a set would have over two million expansions; lower --train-cap or --test-cap";
            return Err(Error::Setting(problem.into()));
        }
        let uncapped = all.iter().map(|expansions| expansions.count()).fold(0, u64::saturating_add);
        let problems = all.iter().flat_map(|expansions| expansions.sample(cap, seed)).collect();
        Ok(Self { paraphrases, problems, uncapped })
    }

    /// Each expansion uses one rule, so that it says something about that rule. The rules take
    /// turns to fill a problem's cap.
    pub(super) fn rule_by_rule(
        paraphrases: Paraphrases,
        originals: &[Problem],
        cap: usize,
        seed: u64,
    ) -> Result<Self> {
        // Each original has a group of expansions for each rule.
        let mut groups_of = HashMap::<String, Vec<Vec<Problem>>>::new();
        let mut uncapped = 0_u64;
        for rule in sorted(paraphrases.iter().map(|(_, paraphrase)| &paraphrase.rule)) {
            let of_rule = paraphrases.filter(|_, paraphrase| paraphrase.rule == *rule);
            let expanded = Self::new(&of_rule, originals, cap, seed)?;
            uncapped = uncapped.saturating_add(expanded.uncapped);
            for group in expanded.problems.chunk_by(|a, b| origin(a) == origin(b)) {
                groups_of.entry(origin(&group[0]).into()).or_default().push(group.into());
            }
        }

        let mut problems = Vec::new();
        for original in originals {
            let mut random = Random::new(seed, &format!("equivalence rules {}", original.id));
            let mut groups = random.shuffled(groups_of.remove(&original.id).unwrap_or_default());
            for group in &mut groups {
                random.shuffle(group);
            }
            problems.extend(in_turn(&groups).take(cap));
        }
        Ok(Self { paraphrases, problems, uncapped })
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Sets {
    /// What an arm adds to the training problems.
    pub(super) train: BTreeMap<Arm, Expanded>,
    pub(super) test: BTreeMap<Set, Expanded>,
}

impl Sets {
    /// The originals, and then each test set's problems.
    pub(super) fn tested<'a>(&'a self, originals: &'a [Problem]) -> Vec<(Set, &'a Problem)> {
        let mut all = Vec::from_iter(originals.iter().map(|problem| (Set::Original, problem)));
        for (&name, set) in &self.test {
            all.extend(set.problems.iter().map(|problem| (name, problem)));
        }
        all
    }

    /// The problems to ask, by id. One that is in two sets is asked once.
    pub(super) fn distinct_tested<'a>(&'a self, originals: &'a [Problem]) -> Vec<&'a Problem> {
        let by_id = self.tested(originals).into_iter().map(|(_, problem)| (&problem.id, problem));
        BTreeMap::from_iter(by_id).into_values().collect()
    }
}
