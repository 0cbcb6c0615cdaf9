//! The problems that each arm trains on, and those that all are scored on.

use std::collections::{BTreeMap, HashMap};

use naikan_data::entailment::{Label, Paraphrases, Problem};
use naikan_io::warn;
use naikan_logic::{English, Paraphraser, Prover, Reader as _, Rules};
use rayon::prelude::*;

use super::data::premises;
use super::{Arm, Set, Size, Verdicts, Work};
use crate::flags::sorted;
use crate::random::{in_turn, shuffled, stream};
use crate::{Error, Result};

/// Paraphrases, and the problems made with them.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Expanded {
    pub(super) paraphrases: Paraphrases,
    /// Without their originals.
    pub(super) problems: Vec<Problem>,
    /// How many there would be with no cap.
    uncapped: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Sets {
    /// What an arm adds to the training problems.
    pub(super) train: BTreeMap<Arm, Expanded>,
    pub(super) test: BTreeMap<Set, Expanded>,
}

impl Expanded {
    fn new(
        paraphrases: &Paraphrases,
        originals: &[Problem],
        cap: usize,
        seed: u64,
    ) -> Result<Self> {
        const MOST: u64 = 2_000_000;
        let known = premises(originals);
        let paraphrases = paraphrases.filter(|sentence, _| known.binary_search(&sentence).is_ok());
        let all: Vec<_> = originals.iter().map(|problem| paraphrases.expansions(problem)).collect();
        if all.iter().map(|one| one.count().min(cap as u64)).sum::<u64>() > MOST {
            return Err(Error::Setting(
                "a set would have over two million expansions; lower --train-cap or --test-cap"
                    .into(),
            ));
        }
        let uncapped = all.iter().fold(0, |sum: u64, one| sum.saturating_add(one.count()));
        let problems = all.iter().flat_map(|one| one.sample(cap, seed)).collect();
        Ok(Self { paraphrases, problems, uncapped })
    }

    /// Each expansion uses one rule, so that it says something about that rule. The rules take
    /// turns to fill a problem's cap.
    fn rule_by_rule(
        paraphrases: Paraphrases,
        originals: &[Problem],
        cap: usize,
        seed: u64,
    ) -> Result<Self> {
        let (mut by_origin, mut uncapped) = (HashMap::<_, Vec<Vec<Problem>>>::new(), 0_u64);
        for rule in sorted(paraphrases.iter().map(|pair| &pair.1.rule)) {
            let own =
                Self::new(&paraphrases.filter(|_, one| one.rule == *rule), originals, cap, seed)?;
            uncapped = uncapped.saturating_add(own.uncapped);
            for group in own.problems.chunk_by(|a, b| origin(a) == origin(b)) {
                by_origin.entry(origin(&group[0]).to_owned()).or_default().push(group.into());
            }
        }
        let chosen = |original: &Problem| {
            let mut rng = stream(seed, &format!("equivalence rules {}", original.id));
            let groups = shuffled(by_origin.remove(&original.id).unwrap_or_default(), &mut rng);
            let groups: Vec<_> =
                groups.into_iter().map(|group| shuffled(group, &mut rng)).collect();
            Vec::from_iter(in_turn(&groups).take(cap))
        };
        Ok(Self { problems: originals.iter().flat_map(chosen).collect(), paraphrases, uncapped })
    }

    fn size(&self, name: String, test: bool, originals: &[Problem]) -> Size {
        let mut rules = BTreeMap::new();
        self.paraphrases
            .iter()
            .for_each(|pair| *rules.entry(pair.1.rule.clone()).or_default() += 1);
        let count = |all: &[Problem]| {
            Label::ALL.map(|label| all.iter().filter(|one| one.label == label).count())
        };
        Size {
            name,
            test,
            premises: premises(originals).len(),
            rules,
            originals: count(originals),
            added: count(&self.problems),
            uncapped: self.uncapped,
        }
    }
}

/// The id of a problem's original, which may be itself.
pub(super) fn origin(problem: &Problem) -> &str {
    problem.origin.as_ref().map_or(&problem.id, |origin| &origin.id)
}

impl Work<'_> {
    /// Without `ask`, the sets that need a model are left out.
    pub(super) fn sets(&self, ask: bool) -> Result<Sets> {
        Ok(Sets { train: self.training_sets(ask)?, test: self.test_sets(ask)? })
    }

    fn training_sets(&self, ask: bool) -> Result<BTreeMap<Arm, Expanded>> {
        let (settings, mut sources) = (self.settings, BTreeMap::new());
        if ask || !settings.let_needs_a_model() {
            let transformed = self.transformed()?;
            if ask && settings.arms.contains(&Arm::Free) {
                let counts = premises(&self.data.train)
                    .into_iter()
                    .map(|one| (one, transformed.of(one).len()));
                sources.insert(
                    Arm::Free,
                    self.reworded(&Vec::from_iter(counts.filter(|pair| pair.1 > 0)))?,
                );
            }
            sources.insert(Arm::Let, transformed);
        }
        sources.extend(self.data.corrected.clone().map(|corrected| (Arm::Corrected, corrected)));
        let mut sets = BTreeMap::new();
        for (arm, paraphrases) in sources {
            let set =
                Expanded::new(&paraphrases, &self.data.train, settings.train_cap, settings.seed)?;
            if set.problems.is_empty() && settings.arms.contains(&arm) {
                return Err(Error::Setting(format!(
                    "the arm `{arm}` has no paraphrase of any training premise; leave it out of --arms"
                )));
            }
            sets.insert(arm, set);
        }
        Ok(sets)
    }

    /// Whatever the stages are for training, these come from the built-in ones and are checked.
    fn test_sets(&self, ask: bool) -> Result<BTreeMap<Set, Expanded>> {
        let (settings, test) = (self.settings, &self.data.test);
        let (cap, seed) = (settings.test_cap, settings.seed);
        let by_rules =
            |rules| Paraphrases::of_premises(test, &Paraphraser::default().with_rewriter(rules));
        let trained = by_rules(Rules::named(&settings.rules)?)?;
        let new_wording = |sentence: &str, text: &str| {
            trained.of(sentence).iter().all(|known| known.text != text)
        };
        let held_out = by_rules(Rules::default())?.filter(|sentence, one| {
            new_wording(sentence, &one.text)
                && one.rule.split(", ").all(|rule| !settings.rules.iter().any(|used| used == rule))
        });
        let mut sets = BTreeMap::from([
            (Set::Let, Expanded::new(&trained, test, cap, seed)?),
            (Set::HeldOut, Expanded::rule_by_rule(held_out, test, cap, seed)?),
        ]);
        if ask && settings.reworded {
            let parsed = premises(test).into_iter().filter(|one| English.parse(one).is_ok());
            let all = self.reworded(&Vec::from_iter(parsed.map(|one| (one, 1))))?;
            let pairs: Vec<_> =
                all.iter().map(|(sentence, one)| (sentence, one.text.as_str())).collect();
            let mut checked = Paraphraser::default().check(&pairs)?.into_iter();
            let passed = all.filter(|sentence, one| {
                checked.next() == Some(true)
                    && new_wording(sentence, &one.text)
                    && letters(sentence) != letters(&one.text)
            });
            sets.insert(Set::Reworded, Expanded::new(&passed, test, cap, seed)?);
        }
        for (set, paraphrases) in
            [(Set::Corrected, &self.data.corrected), (Set::Evaluation, &self.data.evaluation)]
        {
            if let Some(paraphrases) = paraphrases {
                sets.insert(set, Expanded::new(paraphrases, test, cap, seed)?);
            }
        }
        Ok(sets)
    }
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

impl Sets {
    pub(super) fn sizes(&self, train: &[Problem], test: &[Problem]) -> Vec<Size> {
        let trained = self.train.iter().map(|(arm, set)| set.size(arm.to_string(), false, train));
        trained
            .chain(self.test.iter().map(|(name, set)| set.size(name.to_string(), true, test)))
            .collect()
    }

    /// Reads each test expansion afresh, and proves it beside its original.
    pub(super) fn verdicts(&self, originals: &[Problem]) -> Result<Vec<Verdicts>> {
        let all = || originals.iter().chain(self.test.values().flat_map(|set| &set.problems));
        let sentences =
            sorted(premises(all()).into_iter().chain(all().map(|one| one.conclusion.as_str())));
        let readings: HashMap<_, _> =
            sentences.iter().copied().zip(English.read(&sentences)?).collect();
        let verdict = |problem: &Problem| {
            let formula =
                |text: &String| Some(readings[text.as_str()].as_ref().ok()?.formula().clone());
            let premises: Vec<_> = problem.premises.iter().map(formula).collect::<Option<_>>()?;
            Some(Prover::default().verdict(&premises, &formula(&problem.conclusion)?))
        };
        let known = originals
            .par_iter()
            .filter_map(|one| Some(verdict(one)?.map(|found| (one.id.as_str(), found))));
        let known: HashMap<_, _> = known.collect::<naikan_logic::Result<_>>()?;
        let mut rows = Vec::new();
        for (&set, Expanded { problems, .. }) in &self.test {
            let same = problems.par_iter().filter_map(|one| {
                let original = known.get(origin(one))?;
                Some(verdict(one)?.map(|found| (found == *original, &one.id)))
            });
            let same: Vec<_> = same.collect::<naikan_logic::Result<_>>()?;
            let differ: Vec<_> =
                same.iter().filter(|pair| !pair.0).map(|pair| pair.1.clone()).collect();
            if let Some(first) = differ.first() {
                warn(format!(
                    "{} problems of the set `{set}`, such as {first}, do not get their original's verdict",
                    differ.len()
                ));
            }
            rows.push(Verdicts { set, problems: problems.len(), read: same.len(), differ });
        }
        Ok(rows)
    }
}
