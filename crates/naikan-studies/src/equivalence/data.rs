//! The problems of a run, and the files that the user adds to them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use naikan_data::PublicSet;
use naikan_data::entailment::{Folio, Label, Pair, Pairs, Paraphrases, Problem};
use naikan_io::{sha256, warn};
use naikan_kit::{Error, Preset, Random, Result, locate};
use serde_json::json;

use super::flags::{Arm, Flags};
use super::problems::{jsonl, premises};
use super::results::DataInfo;
use super::settings::Settings;
use crate::lists::{in_turn, sorted};

/// Of the JSONL of FOLIO v0.0's problems, so that no other data is credited to its authors.
const FOLIO_DIGEST: &str = "6bb9b0ed3c08e5091bb040bc61d1d98e7900530b915c50c46ade765fc6f63b37";

#[derive(Debug)]
pub(super) struct Data {
    /// Where the problems were read, unless they were generated.
    pub(super) folder: Option<PathBuf>,
    pub(super) train: Vec<Problem>,
    pub(super) test: Vec<Problem>,
    pub(super) corrected: Option<Paraphrases>,
    pub(super) evaluation: Option<Paraphrases>,
    pub(super) pairs: Vec<Pair>,
    pub(super) info: DataInfo,
}

/// All the problems that a run may draw from.
struct Source {
    name: String,
    folder: Option<PathBuf>,
    train: Vec<Problem>,
    test: Vec<Problem>,
}

impl Data {
    pub(super) fn new(flags: &Flags, settings: &Settings) -> Result<Self> {
        let source = match &flags.study.data {
            Some(path) => Source::read(path)?,
            None if settings.preset == Preset::Paper => Source::read(Path::new("folio"))?,
            None => Source::generate(settings)?,
        };
        source.check()?;
        let known = premises(source.train.iter().chain(&source.test));
        let read = |path| read_paraphrases(path, &known);
        let corrected = flags.corrected.as_deref().map(read).transpose()?;
        let evaluation = flags.evaluation.as_deref().map(read).transpose()?;
        let pairs = flags.pairs.as_deref().map_or(Ok(Vec::new()), read_pairs)?;

        let train = take_by_story(&source.train, settings.train_items, settings.seed);
        let test = take_by_story(&source.test, settings.items, settings.seed);
        let texts = pairs.iter().map(|pair| (&pair.sentence, pair.formula.to_string()));
        let content = json!([train, test, corrected, evaluation, Vec::from_iter(texts)]);
        let info = DataInfo {
            source: source.name,
            sha256: sha256(content.to_string()),
            available: [source.train.len(), source.test.len()],
            problems: [train.len(), test.len()],
            stories: [count_stories(&train), count_stories(&test)],
            pairs: pairs.len(),
        };
        let data = Self { folder: source.folder, train, test, corrected, evaluation, pairs, info };
        data.check_against(settings)?;
        Ok(data)
    }

    fn check_against(&self, settings: &Settings) -> Result<()> {
        let shots = settings.shots;
        let problems = self.train.len();
        if settings.arms.contains(&Arm::FewShot) && shots > problems {
            return Err(Error::Setting(format!(
                "--shots is {shots}, and there are {problems} training problems"
            )));
        }
        if let Some(evaluation) = &self.evaluation
            && premises(&self.test).iter().all(|premise| evaluation.of(premise).is_empty())
        {
            let problem = "--evaluation has no paraphrase of any test premise";
            return Err(Error::Setting(problem.into()));
        }
        Ok(())
    }

    /// Solved problems for the prompt: the labels in turn, from different stories while those last.
    pub(super) fn shots(&self, settings: &Settings) -> Vec<&Problem> {
        let mut random = Random::new(settings.seed, "equivalence shots");
        let mut groups = by_label(&Vec::from_iter(&self.train));
        for group in &mut groups {
            random.shuffle(group);
        }
        let mut seen = HashSet::new();
        let (of_new_stories, of_seen_stories): (Vec<_>, Vec<_>) =
            in_turn(&groups).partition(|problem| seen.insert(&problem.story));
        let of_new_stories = by_label(&of_new_stories);
        random.shuffled(in_turn(&of_new_stories).chain(of_seen_stories).take(settings.shots))
    }
}

impl Source {
    fn read(path: &Path) -> Result<Self> {
        let folder = locate(path, &["folio"])?;
        let Folio { train, validation, .. } = Folio::read(&folder)?;
        let name = if sha256(jsonl(train.iter().chain(&validation))) == FOLIO_DIGEST {
            format!("FOLIO v0.0, by {}", PublicSet::named("folio")?.credit)
        } else {
            "the user's files in FOLIO's format".into()
        };
        Ok(Self { name, folder: Some(folder), train, test: validation })
    }

    fn generate(settings: &Settings) -> Result<Self> {
        // Stories have three problems, and none may be on both sides.
        let tested = settings.items.next_multiple_of(3);
        let mut test = Problem::generate(tested + settings.train_items, settings.seed)?;
        let train = test.split_off(tested);
        let name = "generated and labelled by naikan's prover, not FOLIO".into();
        Ok(Self { name, folder: None, train, test })
    }

    /// No story may be on both sides, and no problem may be an expansion already.
    fn check(&self) -> Result<()> {
        let trained: HashSet<_> = self.train.iter().map(|problem| premises([problem])).collect();
        let is_trained = |problem: &&Problem| trained.contains(&premises([*problem]));
        if let Some(Problem { id, .. }) = self.test.iter().find(is_trained) {
            return Err(Error::Setting(format!(
                "the test problem {id} has the premises of a training problem; split the data by story"
            )));
        }
        let mut all = self.train.iter().chain(&self.test);
        if let Some(Problem { id, .. }) = all.find(|problem| problem.origin.is_some()) {
            return Err(Error::Setting(format!(
                "the problem {id} is an expansion; --data takes the originals"
            )));
        }
        Ok(())
    }
}

fn by_label<'a>(problems: &[&'a Problem]) -> [Vec<&'a Problem>; 3] {
    Label::ALL.map(|label| problems.iter().copied().filter(|one| one.label == label).collect())
}

fn count_stories(problems: &[Problem]) -> usize {
    sorted(problems.iter().map(|problem| &problem.story)).len()
}

/// Whole stories in a random order, cut off at `most` problems, and then in the file's order.
fn take_by_story(problems: &[Problem], most: usize, seed: u64) -> Vec<Problem> {
    let mut rows_of_story = BTreeMap::<_, Vec<_>>::new();
    for (row, problem) in problems.iter().enumerate() {
        rows_of_story.entry(&problem.story).or_default().push(row);
    }
    let stories = Random::new(seed, "equivalence stories").shuffled(rows_of_story.into_values());
    let rows = sorted(stories.into_iter().flatten().take(most));
    rows.into_iter().map(|row| problems[row].clone()).collect()
}

/// A sentence that is no premise was probably edited by mistake, and would go unused in silence.
fn read_paraphrases(path: &Path, premises: &[&str]) -> Result<Paraphrases> {
    let all = Paraphrases::read(path)?;
    for (sentence, _) in all.iter() {
        if premises.binary_search(&sentence).is_err() {
            let problem = format!("\"{sentence}\" is not a premise of any problem");
            return Err(naikan_io::Error::content(path, problem).into());
        }
    }
    Ok(all)
}

fn read_pairs(path: &Path) -> Result<Vec<Pair>> {
    let Pairs { usable, skipped, .. } = Pairs::read(locate(path, &["malls"])?)?;
    if let Some(first) = skipped.first() {
        let file = path.display();
        let left_out = skipped.len();
        let all = left_out + usable.len();
        warn(format!("{file}: {left_out} of {all} pairs are left out. The first is {first}"));
    }
    Ok(usable)
}
