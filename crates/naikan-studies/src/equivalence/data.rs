//! The problems of a run, and the files that the user adds to them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use naikan_data::PublicSet;
use naikan_data::entailment::{Folio, Label, Pair, Pairs, Paraphrases, Problem};
use naikan_io::{sha256, warn};
use serde_json::json;

use super::{Arm, DataInfo, Flags, Settings};
use crate::flags::locate;
use crate::random::{in_turn, shuffled, stream};
use crate::{Error, Preset, Result};

/// Of the JSONL of FOLIO v0.0's problems, so that no other data is credited to its authors.
const FOLIO_DIGEST: &str = "6bb9b0ed3c08e5091bb040bc61d1d98e7900530b915c50c46ade765fc6f63b37";

#[derive(Debug)]
pub(super) struct Data {
    pub(super) train: Vec<Problem>,
    pub(super) test: Vec<Problem>,
    pub(super) corrected: Option<Paraphrases>,
    pub(super) evaluation: Option<Paraphrases>,
    pub(super) pairs: Vec<Pair>,
    pub(super) info: DataInfo,
}

impl Data {
    pub(super) fn new(flags: &Flags, settings: &Settings) -> Result<Self> {
        let folio = (settings.preset == Preset::Paper).then_some(Path::new("folio"));
        let (source, train, test) = match flags.study.data.as_deref().or(folio) {
            Some(data) => {
                let Folio { train, validation, .. } = Folio::read(locate(data, &["folio"])?)?;
                let source = match sha256(jsonl(train.iter().chain(&validation))) == FOLIO_DIGEST {
                    true => format!("FOLIO v0.0, by {}", PublicSet::named("folio")?.credit),
                    false => "the user's files in FOLIO's format".into(),
                };
                (source, train, validation)
            }
            None => {
                // Stories have three problems, and none may be on both sides.
                let tested = settings.items.next_multiple_of(3);
                let mut test = Problem::generate(tested + settings.train_items, settings.seed)?;
                (
                    "generated and labelled by naikan's prover, not FOLIO".into(),
                    test.split_off(tested),
                    test,
                )
            }
        };
        refuse_overlap(&train, &test)?;
        let known = premises(train.iter().chain(&test));
        let read = |path: &Option<PathBuf>| {
            path.as_deref().map(|path| paraphrases(path, &known)).transpose()
        };
        let (corrected, evaluation) = (read(&flags.corrected)?, read(&flags.evaluation)?);
        let pairs = flags.pairs.as_deref().map_or(Ok(Vec::new()), pairs)?;

        let available = [train.len(), test.len()];
        let train = by_story(train, settings.train_items, settings.seed);
        let test = by_story(test, settings.items, settings.seed);
        if settings.arms.contains(&Arm::FewShot) && settings.shots > train.len() {
            return Err(Error::Setting(format!(
                "--shots is {}, and there are {} training problems",
                settings.shots,
                train.len()
            )));
        }
        if evaluation
            .as_ref()
            .is_some_and(|all| premises(&test).iter().all(|one| all.of(one).is_empty()))
        {
            return Err(Error::Setting(
                "--evaluation has no paraphrase of any test premise".into(),
            ));
        }
        let texts: Vec<_> =
            pairs.iter().map(|pair| (&pair.sentence, pair.formula.to_string())).collect();
        let info = DataInfo {
            source,
            sha256: sha256(json!([train, test, corrected, evaluation, texts]).to_string()),
            available,
            problems: [train.len(), test.len()],
            stories: [&train, &test]
                .map(|all| HashSet::<&String>::from_iter(all.iter().map(|one| &one.story)).len()),
            pairs: pairs.len(),
        };
        Ok(Self { train, test, corrected, evaluation, pairs, info })
    }

    /// Solved problems for the prompt: the labels in turn, from different stories while those last.
    pub(super) fn shots(&self, settings: &Settings) -> Vec<&Problem> {
        let mut rng = stream(settings.seed, "equivalence shots");
        let by_label = Label::ALL
            .map(|label| shuffled(self.train.iter().filter(|one| one.label == label), &mut rng));
        let mut stories = HashSet::new();
        let (fresh, repeated): (Vec<_>, Vec<_>) =
            in_turn(&by_label).partition(|one| stories.insert(&one.story));
        let fresh = Label::ALL
            .map(|label| Vec::from_iter(fresh.iter().copied().filter(|one| one.label == label)));
        shuffled(in_turn(&fresh).chain(repeated).take(settings.shots), &mut rng)
    }
}

pub(super) fn jsonl<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> String {
    problems.into_iter().map(Problem::to_jsonl).collect()
}

pub(super) fn premises<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Vec<&'a str> {
    crate::flags::sorted(problems.into_iter().flat_map(|one| &one.premises).map(String::as_str))
}

fn refuse_overlap(train: &[Problem], test: &[Problem]) -> Result<()> {
    let trained: HashSet<_> = train.iter().map(|one| premises([one])).collect();
    if let Some(both) = test.iter().find(|one| trained.contains(&premises([*one]))) {
        return Err(Error::Setting(format!(
            "the test problem {} has the premises of a training problem; split the data by story",
            both.id
        )));
    }
    match train.iter().chain(test).find(|one| one.origin.is_some()) {
        Some(one) => Err(Error::Setting(format!(
            "the problem {} is an expansion; --data takes the originals",
            one.id
        ))),
        None => Ok(()),
    }
}

/// Whole stories in a random order, cut off at `most` problems, and then in the file's order.
fn by_story(problems: Vec<Problem>, most: usize, seed: u64) -> Vec<Problem> {
    let mut stories = BTreeMap::<_, Vec<_>>::new();
    problems
        .iter()
        .enumerate()
        .for_each(|(at, one)| stories.entry(&one.story).or_default().push(at));
    let order = shuffled(stories.into_values(), &mut stream(seed, "equivalence stories"));
    let kept: HashSet<_> = order.into_iter().flatten().take(most).collect();
    problems
        .into_iter()
        .enumerate()
        .filter(|(at, _)| kept.contains(at))
        .map(|pair| pair.1)
        .collect()
}

/// A sentence that is no premise was probably edited by mistake, and would go unused in silence.
fn paraphrases(path: &Path, premises: &[&str]) -> Result<Paraphrases> {
    let all = Paraphrases::read(path)?;
    let stray =
        all.iter().map(|pair| pair.0).find(|sentence| premises.binary_search(sentence).is_err());
    let problem = stray.map(|sentence| format!("\"{sentence}\" is not a premise of any problem"));
    problem.map_or(Ok(all), |problem| Err(naikan_io::Error::content(path, problem).into()))
}

fn pairs(path: &Path) -> Result<Vec<Pair>> {
    let Pairs { usable, skipped, .. } = Pairs::read(locate(path, &["malls"])?)?;
    if let Some(first) = skipped.first() {
        let (left, all) = (skipped.len(), skipped.len() + usable.len());
        warn(format!(
            "{}: {left} of {all} pairs are left out. The first is {first}",
            path.display()
        ));
    }
    Ok(usable)
}
