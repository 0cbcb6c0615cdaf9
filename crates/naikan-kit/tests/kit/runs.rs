//! A small study under a runner: dry runs, shards, its folder, and comparisons.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use naikan_kit::io::{Format, read_json, write_atomic};
use naikan_kit::model::Dtype;
use naikan_kit::report::Report;
use naikan_kit::{
    Batches, Files, Lab, Result, Runner, Shard, Study, compare, compare_any, load_results,
};
use serde::{Deserialize, Serialize};

use crate::common::*;

/// Scores some numbers, and then the best of them with each ending.
#[derive(Serialize, Default)]
struct TwoStages {
    first: usize,
    #[serde(skip)]
    input: Option<PathBuf>,
    #[serde(skip)]
    runs: Cell<usize>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Results {
    best: String,
    endings: Vec<f64>,
}

fn score(lab: &Lab, batches: Batches, texts: &[String]) -> Result<Vec<f64>> {
    let model = lab.model()?;
    let scores = lab.map(batches.with_size(2), texts, |batch| {
        let prompts = batch.iter().map(|text| model.encode(text)).collect::<Result<Vec<_>>>()?;
        let scores = model.run(&prompts).score(&vec![[" is"]; batch.len()])?;
        Ok(scores.iter().map(|scores| scores[0].total()).collect())
    });
    scores?.gather()
}

impl Study for TwoStages {
    const FORMAT: Format = Format::new("stages results", 1);
    type Results = Results;

    fn settings(&self) -> impl Serialize {
        self
    }

    fn run(&self, lab: &Lab) -> Result<Results> {
        self.runs.set(self.runs.get() + 1);
        let numbers = Vec::from_iter((self.first..self.first + 7).map(|number| number.to_string()));
        let scores = score(lab, Batches::new("Numbers").with_every_shard(true), &numbers)?;
        let (best, _) = numbers.into_iter().zip(scores).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        let endings = Vec::from_iter(('a'..='f').map(|letter| format!("{best}{letter}")));
        Ok(Results { endings: score(lab, Batches::new("Endings"), &endings)?, best })
    }

    fn report(results: &Results) -> Report {
        Report::new("Two stages").paragraph(&format!("The best is {}.", results.best))
    }

    fn inputs(&self) -> Vec<PathBuf> {
        Vec::from_iter(self.input.clone())
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut files = Files::default();
        files.insert("best.txt", results.best.clone());
        Ok(files)
    }
}

fn from(first: usize) -> TwoStages {
    TwoStages { first, ..TwoStages::default() }
}

fn save(study: &TwoStages, folder: &Path, overwrite: bool) -> Result<Results> {
    let mut flags = flags(folder, "llama");
    flags.overwrite = overwrite;
    Ok(Runner::new(study, &flags).run_and_save()?.0)
}

#[test]
fn results_are_saved_after_a_header_and_load_again() {
    let folder = tempfile::tempdir().unwrap();
    let results = save(&from(10), folder.path(), false).unwrap();
    let out = folder.path().join("out");
    assert_eq!(load_results::<Results>(&out, TwoStages::FORMAT).unwrap(), results);
    assert_fails(load_results::<Results>(&out, Format::new("other results", 1)), "holds stages");

    let json: serde_json::Value = read_json(out.join("results.json")).unwrap();
    let names = Vec::from_iter(json.as_object().unwrap().keys());
    assert_eq!(names, ["kind", "version", "settings", "model", "best", "endings"]);
    assert_eq!([&json["settings"]["first"], &json["model"]["layers"]], [10, 3]);
    assert_eq!(fs::read_to_string(out.join("best.txt")).unwrap(), results.best);
    assert!(fs::read_to_string(out.join("report.html")).unwrap().contains("Seed: 0."));
}

#[test]
fn a_dry_run_lists_the_work_and_does_none() {
    let folder = tempfile::tempdir().unwrap();
    let plan = Runner::new(&from(10), &flags(folder.path(), "llama")).plan().unwrap();
    let step = plan.lines().find(|line| line.contains("Numbers")).unwrap();
    assert_eq!(Vec::from_iter(step.split_whitespace()), ["Numbers", "7", "4"]);
    assert!(entries(folder.path()).is_empty() && !folder.path().join("out").exists());
}

#[test]
fn shards_do_all_of_both_stages_between_them() {
    let folder = tempfile::tempdir().unwrap();
    let study = from(10);
    let flags = flags(folder.path(), "llama");
    let runner = Runner::new(&study, &flags);
    let after_shard = |index| {
        runner.run_shard(Shard::new(index, 3).unwrap()).unwrap();
        entries(folder.path()).len()
    };
    // The first needs all four batches of numbers. Each then does one batch of endings.
    assert_eq!([2, 0, 1].map(after_shard), [5, 6, 7]);
    let alone = tempfile::tempdir().unwrap();
    assert_eq!(runner.run().unwrap(), save(&study, alone.path(), false).unwrap());
    assert_eq!(entries(folder.path()).len(), 7);
}

#[test]
fn a_batch_must_give_one_result_for_each_item() {
    let folder = tempfile::tempdir().unwrap();
    let lab = Lab::new(&flags(folder.path(), "llama"));
    let dropped = lab.map("Halving", &[1, 2, 3], |batch| Ok(batch[1..].to_vec()));
    assert_fails(dropped, "Halving: a batch of 3 items gave 2 results");
}

#[test]
fn what_is_the_users_in_a_folder_is_refused_before_the_study_runs() {
    let folder = tempfile::tempdir().unwrap();
    let best = folder.path().join("out/best.txt");
    let written = save(&from(10), folder.path(), false).unwrap().best;
    let refused = |study: TwoStages, overwrite: bool, words: &str| {
        assert_fails(save(&study, folder.path(), overwrite), words);
        assert_eq!(study.runs.get(), 0);
    };

    refused(from(20), false, "give another --out, or --overwrite");
    refused(TwoStages { input: Some(best.clone()), ..from(20) }, true, "it is an input");
    fs::write(&best, "mine").unwrap();
    refused(from(20), true, "it has been changed since a run wrote it");
    refused(from(10), false, "it has been changed since a run wrote it");
    assert_eq!(fs::read_to_string(&best).unwrap(), "mine");

    fs::write(&best, written).unwrap();
    fs::write(folder.path().join("out/notes.txt"), "mine").unwrap();
    let replaced = save(&from(20), folder.path(), true).unwrap();
    assert_eq!(fs::read_to_string(&best).unwrap(), replaced.best);
    assert_eq!(fs::read_to_string(folder.path().join("out/notes.txt")).unwrap(), "mine");
}

#[test]
fn a_run_may_be_saved_beside_its_data() {
    let folder = tempfile::tempdir().unwrap();
    for first in [10, 20] {
        let study = TwoStages { input: Some(folder.path().join("out")), ..from(first) };
        assert!(save(&study, folder.path(), true).is_ok());
    }
}

#[test]
fn files_without_checksums_are_moved_aside_and_not_lost() {
    for listing in [None, Some(r#"["best.txt", "report.html", "results.json"]"#)] {
        let folder = tempfile::tempdir().unwrap();
        let out = folder.path().join("out");
        let first = save(&from(10), folder.path(), false).unwrap();
        match listing {
            Some(version_1) => fs::write(out.join(".files.json"), version_1).unwrap(),
            None => fs::remove_file(out.join(".files.json")).unwrap(),
        }
        fs::write(out.join("best.txt"), "mine").unwrap();

        let second = save(&from(20), folder.path(), true).unwrap();
        assert_eq!(fs::read_to_string(out.join("best.txt")).unwrap(), second.best);
        let aside = out.join("replaced-1");
        assert_eq!(fs::read_to_string(aside.join("best.txt")).unwrap(), "mine");
        assert_eq!(load_results::<Results>(aside, TwoStages::FORMAT).unwrap(), first);
    }
}

#[test]
fn runs_are_compared_by_their_settings_and_values() {
    let folder = tempfile::tempdir().unwrap();
    let homes = ["a", "b"].map(|name| folder.path().join(name));
    let first = save(&from(10), &homes[0], false).unwrap();
    let second = save(&from(20), &homes[1], false).unwrap();
    let runs = homes.map(|home| home.join("out"));
    let (text, _) = compare::<TwoStages>(&runs, Some(&folder.path().join("both")), false).unwrap();
    let row = |name: &str| {
        let line = text.lines().find(|line| line.trim_start().starts_with(name)).unwrap();
        Vec::from_iter(line.split_whitespace().skip(1))
    };
    assert_eq!(row("first"), ["10", "20"]);
    assert_eq!(row("best"), [first.best, second.best]);
}

/// As a copy of a study that has other code under the same name of work.
#[derive(Serialize)]
struct Copy<const NUMBER: usize>;

impl<const NUMBER: usize> Study for Copy<NUMBER> {
    const FORMAT: Format = Format::new(["first results", "second results"][NUMBER], 1);
    const READS_DATA: bool = true;
    type Results = BTreeMap<String, serde_json::Value>;

    fn settings(&self) -> impl Serialize {}

    fn run(&self, lab: &Lab) -> Result<Self::Results> {
        let number = lab.model()?.compute("summary", 1, &(), |_, ()| Ok(NUMBER))?;
        lab.open_in_nf4(lab.flags().model.name())?;
        Ok(BTreeMap::from([(["number", "model"][NUMBER].into(), number.into())]))
    }

    fn report(_: &Self::Results) -> Report {
        Report::new("A copy")
    }
}

#[test]
fn two_studies_share_no_entry_and_none_replaces_the_header() {
    let folder = tempfile::tempdir().unwrap();
    let flags = flags(folder.path(), "llama");
    assert_eq!(Runner::new(&Copy::<0>, &flags).run().unwrap()["number"], 0);
    assert_eq!(Runner::new(&Copy::<1>, &flags).run().unwrap()["model"], 1);
    assert_fails(Runner::new(&Copy::<1>, &flags).run_and_save(), "`model` is the kit's");
}

#[test]
fn the_data_and_every_model_are_recorded_and_compared() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    let mut flags = flags(folder.path(), "llama");
    flags.data = Some(data.clone());
    let mut save = |content: &str, dtype: Dtype, out: &str| {
        write_atomic(data.join("inner/items.txt"), content).unwrap();
        flags.model.dtype = Some(dtype);
        flags.out = Some(folder.path().join(out));
        Runner::new(&Copy::<0>, &flags).command().map(|_| folder.path().join(out))
    };
    let first = save("Lima", Dtype::F32, "a").unwrap();
    assert_fails(save("Oslo", Dtype::F32, "a"), "give another --out");
    let second = save("Oslo", Dtype::F64, "b").unwrap();

    let json: serde_json::Value = read_json(first.join("results.json")).unwrap();
    assert!(json["model"]["nf4"].is_null() && json["other_models"][0]["nf4"] == true);
    let both = folder.path().join("both");
    let (text, _) = compare_any(&[first, second], Some(&both), false).unwrap();
    for words in ["Data's hash", "model.dtype", "f64"] {
        assert!(text.contains(words), "{text}");
    }
}
