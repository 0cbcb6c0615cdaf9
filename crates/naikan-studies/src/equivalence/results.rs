//! What a run found. All but the trials, the grades and the adapters is in `results.json`.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_chat::Reply;
use naikan_data::entailment::Label;
use naikan_io::Format;
use naikan_kit::{Findings, Gate, ModelInfo, Result, load_results};
use naikan_model::Adapter;
use naikan_stats::Estimate;
use serde::{Deserialize, Serialize};

use super::expanded::{Set, Sets};
use super::flags::{Arm, Writer};
use super::settings::Settings;

pub(super) const FORMAT: Format = Format::new("equivalence results", 2);

/// Which problems a run used. Each pair of counts is for training and then for testing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataInfo {
    /// Where they came from.
    pub source: String,
    /// Of the problems, and of the user's paraphrases and pairs.
    pub sha256: String,
    /// How many the source has.
    pub available: [usize; 2],
    /// How many were used.
    pub problems: [usize; 2],
    /// Their stories.
    pub stories: [usize; 2],
    /// The sentences and formulas for the fine-tuned writer.
    pub pairs: usize,
}

/// How much one source of paraphrases added, as in the paper's tables 4.2 to 4.4.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Size {
    /// An arm's, or a test set's.
    pub name: String,
    /// Whether it is a test set.
    pub test: bool,
    /// The originals' distinct premises.
    pub premises: usize,
    /// The paraphrases of those, by rule.
    pub rules: BTreeMap<String, usize>,
    /// How many of the paraphrases pass the check. One that the parser declines does not.
    #[serde(default)]
    pub checked: Option<usize>,
    /// The problems labelled True, False and Uncertain.
    pub originals: [usize; 3],
    /// The same for their expansions.
    pub added: [usize; 3],
    /// How many expansions there would be with no cap.
    pub uncapped: u64,
}

/// Whether the prover gives a set's problems their originals' verdicts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdicts {
    /// The set.
    pub set: Set,
    /// Its size.
    pub problems: usize,
    /// Those that the parser reads in full, and their originals too.
    pub read: usize,
    /// The ids of those whose verdict differs.
    pub differ: Vec<String>,
}

/// A learning rate that was tried.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RateRow {
    /// The rate.
    pub rate: f64,
    /// On held-out training stories. Nothing if the training diverged.
    pub loss: Option<f64>,
}

/// A difficulty of generated problems that was tried.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DifficultyRow {
    /// The rules in each story.
    pub rules: usize,
    /// That of the fine-tuned arm's first run, on held-out training stories.
    pub accuracy: Option<Estimate>,
    /// Whether the study went on with it.
    pub chosen: bool,
}

/// One run of fine-tuning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The arm.
    pub arm: Arm,
    /// From 0. Its seed is the study's plus this.
    pub run: usize,
    /// How many it drew its batches from.
    pub problems: usize,
    /// The highest learning rate.
    pub rate: f64,
    /// One for each step.
    pub losses: Vec<f64>,
    /// The adapter's [digest](Adapter::digest).
    pub digest: String,
    /// Nothing after [`Results::load`]; it is under `adapters/`.
    #[serde(skip)]
    pub adapter: Option<Adapter>,
}

/// One problem put to one run of an arm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The arm.
    pub arm: Arm,
    /// From 0.
    pub run: usize,
    /// The problem's set.
    pub set: Set,
    /// The problem's id.
    pub id: String,
    /// Its original's.
    pub origin: String,
    /// Its story's.
    pub story: String,
    /// The rules of its paraphrases, each once.
    pub rules: Vec<String>,
    /// The right answer.
    pub label: Label,
    /// Nothing if a server's reply could not be read. That counts as wrong, and as inconsistent.
    pub answer: Option<Label>,
    /// The answer to its original.
    pub origin_answer: Option<Label>,
    /// A local model's, for True, False and Uncertain.
    pub log_probs: Option<Vec<f64>>,
    /// For an expansion, how far a local model's probabilities of the three labels are from those for
    /// its original: half the sum of their absolute differences, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shift: Option<f64>,
    /// A server's.
    pub reply: Option<Reply>,
}

impl Trial {
    /// Whether it was answered as its original was. Nothing if it is an original.
    pub fn consistent(&self) -> Option<bool> {
        if self.set == Set::Original {
            return None;
        }
        Some(self.answer.is_some() && self.answer == self.origin_answer)
    }
}

/// One label's part of the paper's tables 4.6 and 4.7.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LabelScores {
    /// The label.
    pub label: Label,
    /// Of all answers.
    pub share: Option<Estimate>,
    /// 0 if it is never the answer.
    pub precision: Option<Estimate>,
    /// 0 if no problem has it.
    pub recall: Option<Estimate>,
    /// Their harmonic mean.
    pub f1: Option<Estimate>,
}

/// How alike expansions and their originals are answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Consistency {
    /// The paper's measure: the share of expansions that get their original's answer.
    pub share: Estimate,
    /// The same for each run.
    pub by_run: Vec<f64>,
    /// The share less the fine-tuned arm's.
    pub gain: Option<Estimate>,
    /// The share with every original counting the same, however many expansions it has.
    pub per_problem: Option<Estimate>,
    /// Cohen's κ. Nothing if some run always gives one answer.
    pub kappa: Option<Estimate>,
    /// The mean [shift](Trial::shift) of the labels' probabilities, for a local model.
    #[serde(default)]
    pub shift: Option<Estimate>,
    /// Over the set and all originals together: the paper's "All".
    pub accuracy_with_originals: Option<Estimate>,
}

/// One arm on one set. Each estimate is the mean over the arm's runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// The arm.
    pub arm: Arm,
    /// The set.
    pub set: Set,
    /// Its size.
    pub problems: usize,
    /// The groups behind the intervals.
    pub stories: usize,
    /// Replies with no answer.
    pub unread: usize,
    /// The largest share of its answers that any one run gives to one label.
    pub commonest: f64,
    /// The share of right answers.
    pub accuracy: Option<Estimate>,
    /// The same for each run.
    pub accuracy_by_run: Vec<f64>,
    /// The accuracy less the fine-tuned arm's.
    pub accuracy_gain: Option<Estimate>,
    /// For True, False and Uncertain.
    pub labels: [LabelScores; 3],
    /// Nothing for the originals.
    pub consistency: Option<Consistency>,
}

/// One arm on the expansions that use one rule alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleRow {
    /// The arm.
    pub arm: Arm,
    /// Their set.
    pub set: Set,
    /// The rule.
    pub rule: String,
    /// How many they are.
    pub problems: usize,
    /// The groups behind the interval.
    pub stories: usize,
    /// The share that get their original's answer.
    pub consistency: Option<Estimate>,
}

/// What one writer made of one premise's formula.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grade {
    /// The writer.
    pub writer: Writer,
    /// The premise.
    pub sentence: String,
    /// What it wrote.
    pub text: String,
    /// The judge's, from 1 to 5, if it gave one.
    pub grade: Option<usize>,
    /// Whether the text parses to a formula that is equivalent to the premise's.
    pub checked: bool,
}

/// A row of the paper's table 4.1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WriterRow {
    /// The writer.
    pub writer: Writer,
    /// The formulas that it was given.
    pub sentences: usize,
    /// Those for which it wrote a whole line.
    pub written: usize,
    /// Those of them that got a grade.
    pub graded: usize,
    /// Those of them that pass the check.
    pub checked: usize,
    /// Of the grades.
    pub mean: Option<Estimate>,
    /// The grades' sample variance.
    pub variance: Option<f64>,
}

/// Everything that a run found. Version 1 has no findings, gate, difficulties, shifts or example prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    pub(super) kind: String,
    pub(super) version: u32,
    /// What was asked for.
    pub settings: Settings,
    /// If it was local.
    pub model: Option<ModelInfo>,
    /// If it was another local model.
    pub helper: Option<ModelInfo>,
    /// The names under which a server answered the problems.
    pub served_as: Vec<String>,
    /// The problems.
    pub data: DataInfo,
    /// The verdict on each claim.
    #[serde(default)]
    pub findings: Findings,
    /// Whether each arm can answer problems of held-out training stories.
    #[serde(default)]
    pub gate: Gate,
    /// The messages for a made-up problem.
    #[serde(default)]
    pub example_prompt: String,
    /// Empty unless there was a choice of difficulties.
    #[serde(default)]
    pub difficulties: Vec<DifficultyRow>,
    /// The problems' expansions.
    pub sizes: Vec<Size>,
    /// The prover's check of the test sets.
    pub verdicts: Vec<Verdicts>,
    /// Empty unless there was a choice of learning rates.
    pub rates: Vec<RateRow>,
    /// Every run of fine-tuning.
    pub fits: Vec<Fit>,
    /// By set and arm.
    pub scores: Vec<Scores>,
    /// By rule and arm.
    pub rules: Vec<RuleRow>,
    /// The judged writers.
    pub writers: Vec<WriterRow>,
    /// What the model of `--few-shot-model` did on the problems of `--data`.
    #[serde(default)]
    pub few_shot_run: Option<Box<Results>>,
    /// Empty after [`Results::load`]; they are in `trials.csv`.
    #[serde(skip)]
    pub trials: Vec<Trial>,
    /// Empty after [`Results::load`]; they are in `grades.csv`.
    #[serde(skip)]
    pub grades: Vec<Grade>,
    #[serde(skip)]
    pub(super) sets: Sets,
}

impl Results {
    /// Reads a run's folder or its `results.json`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load_results(path, FORMAT)
    }

    /// The rules in each story, if the problems were generated with a set number.
    pub fn difficulty(&self) -> Option<usize> {
        let chosen = self.difficulties.iter().find(|row| row.chosen).map(|row| row.rules);
        chosen.or(self.settings.difficulty.first().copied())
    }

    /// One arm's scores on one set, if it was run and the set has problems.
    pub fn scores_of(&self, arm: Arm, set: Set) -> Option<&Scores> {
        self.scores.iter().find(|row| (row.arm, row.set) == (arm, set))
    }
}
