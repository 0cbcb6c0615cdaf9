//! What a run found. All but the trials is stored in `results.json`.

use std::path::Path;

use naikan_chat::Usage;
use naikan_data::sentences::{Construction, Sums};
use naikan_io::Format;
use naikan_kit::{Findings, Gate, ModelInfo, Result, load_results};
use naikan_stats::mixed::{Coefficient, Test};
use naikan_stats::{Detection, Estimate, SignedRanks};
use serde::{Deserialize, Serialize};

use super::condition::{Condition, Task};
use super::settings::Settings;
use super::trial::{SumCounts, Trial};

pub(super) const FORMAT: Format = Format::new("dual-task results", 2);

/// Which items a run used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataInfo {
    /// Where they came from.
    pub source: String,
    /// Of the items and their sums.
    pub sha256: String,
    /// How many the source has.
    pub available: usize,
    /// Those that are left out as wrong.
    pub flawed: Vec<String>,
    /// How many were used.
    pub items: usize,
}

/// The share of right answers among the trials that have one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// On plausible items.
    pub plausible: Option<Estimate>,
    /// On implausible items.
    pub implausible: Option<Estimate>,
}

/// How well the margins of some trials tell the right answer.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Margins {
    /// The mean log-odds of the right answer.
    pub mean: Option<Estimate>,
    /// The chance that a Yes item has higher odds of yes than a No item.
    pub auroc: Option<Estimate>,
}

/// A row of the paper's table 1, and what it leaves unsaid.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConditionRow {
    /// The condition.
    #[serde(flatten)]
    pub condition: Condition,
    /// Its accuracy.
    pub accuracy: Accuracy,
    /// On plausible items, and then on implausible ones.
    pub detection: [Option<Detection>; 2],
    /// In the same order, with forced choice.
    #[serde(default)]
    pub margins: [Option<Margins>; 2],
    /// The share of answers that are yes.
    pub yes: Option<f64>,
    /// How many were asked.
    pub trials: usize,
    /// Those left out for want of an answer.
    pub unreadable: usize,
    /// Replies that reached the limit on tokens.
    pub cut_off: usize,
    /// Replies that were refusals.
    pub refused: usize,
    /// In the dual task.
    pub sum_counts: Option<SumCounts>,
}

/// Items that have something in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Group {
    /// As in the paper's table 2.
    Construction(Construction),
    /// The right answer, as in its table 3.
    Answer(bool),
}

impl Group {
    pub(super) fn has(self, trial: &Trial) -> bool {
        match self {
            Self::Construction(construction) => trial.construction == construction,
            Self::Answer(answer) => trial.right_answer == answer,
        }
    }
}

/// A group's accuracy in one task, over all kinds of sum.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupRow {
    /// The items.
    pub group: Group,
    /// The task.
    pub task: Task,
    /// Its accuracy.
    pub accuracy: Accuracy,
}

/// The paper's two conditions for taking part.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Qualification {
    /// Accuracy on implausible items in the single task, which must be at least 0.7.
    pub implausible: f64,
    /// Accuracy on the worst kind of sum, which must be at least 0.95.
    pub sums: f64,
    /// Whether both hold. As in the paper, what cannot be read is left out of both. In version 1 of
    /// the results it counted as wrong.
    pub qualifies: bool,
    /// The share of those items that were left out.
    #[serde(default)]
    pub answers_dropped: Option<f64>,
    /// The share of all sums that were left out.
    #[serde(default)]
    pub sums_dropped: Option<f64>,
}

/// Wilcoxon's test that the gap in accuracy is wider in one condition than in another. Each question
/// that has a plausible and an implausible sentence gives one difference of gaps.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GapTest {
    /// Where the gap should be wider.
    pub condition: Condition,
    /// What that is set against.
    pub against: Condition,
    /// How many questions have both sentences answered in both.
    pub questions: usize,
    /// The test.
    pub test: SignedRanks,
}

/// The mixed models for one kind of sum, or for the windows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mixed {
    /// Nothing for the windows.
    pub sums: Option<Sums>,
    /// Of right and wrong answers. Nothing if it could not be fitted.
    pub fit: Option<MixedFit>,
    /// Of the margins, with forced choice.
    #[serde(default)]
    pub margins: Option<MarginFit>,
    /// Why one is missing, or is not to be trusted.
    pub warnings: Vec<String>,
}

impl Mixed {
    pub(super) fn name(&self) -> String {
        self.sums.map_or("windows".into(), |sums| sums.to_string())
    }
}

/// The effect of plausibility in one condition.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OddsRatio {
    /// The condition.
    pub condition: Condition,
    /// Nothing if it is not estimable.
    pub ratio: Option<Estimate>,
}

/// `correct ~ task * plausibility + (1 | question)`, with `window` for `task` in that experiment.
/// In version 1 of the results, each item was a group of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MixedFit {
    /// Against the dual task, or against no window, and against plausible items.
    pub fixed: Vec<Coefficient>,
    /// The SD of the questions' intercepts.
    pub item_sd: f64,
    /// The points of quadrature, lme4's `nAGQ`, if the Laplace approximation did not serve.
    #[serde(default)]
    pub quadrature: Option<usize>,
    /// The likelihood-ratio test of the interaction.
    pub interaction: Option<Test>,
    /// The odds of a right answer on plausible items over those on implausible ones.
    pub odds_ratios: Vec<OddsRatio>,
}

/// `margin ~ task * plausibility + (1 | question)` by REML, with `window` for `task` in that experiment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MarginFit {
    /// Against the same levels as in [`MixedFit`].
    pub fixed: Vec<Coefficient>,
    /// The SD of the questions' intercepts.
    pub question_sd: f64,
    /// The SD of what is left.
    pub residual_sd: f64,
    /// The F test of the interaction.
    pub interaction: Option<Test>,
}

/// Everything that a run found. Version 1 has no findings, gate, margins, signed ranks or example prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    pub(super) kind: String,
    pub(super) version: u32,
    /// What was asked for.
    pub settings: Settings,
    /// If it was local.
    pub model: Option<ModelInfo>,
    /// The names under which a server answered.
    pub served_as: Vec<String>,
    /// The items.
    pub data: DataInfo,
    /// The verdict on each claim.
    #[serde(default)]
    pub findings: Findings,
    /// Whether the model can read the sentences and do the sums.
    #[serde(default)]
    pub gate: Gate,
    /// The messages of the dual task, for a made-up item.
    #[serde(default)]
    pub example_prompt: String,
    /// Whether the paper would have used this model. It stops nothing.
    pub qualification: Qualification,
    /// By condition.
    pub conditions: Vec<ConditionRow>,
    /// By construction and by answer.
    pub groups: Vec<GroupRow>,
    /// The mixed models.
    pub mixed: Vec<Mixed>,
    /// The test that the authors' later paper uses.
    #[serde(default)]
    pub signed_ranks: Vec<GapTest>,
    /// Summed over the replies that report it, stored ones included.
    pub usage: Usage,
    /// Empty after [`Results::load`]; they are in `replies.jsonl`.
    #[serde(skip)]
    pub trials: Vec<Trial>,
}

impl Results {
    /// Reads a run's folder or its `results.json`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load_results(path, FORMAT)
    }

    /// The settings name a model even when a respondent of the caller's was asked.
    pub(super) fn model_name(&self) -> &str {
        let is_named = self.model.is_some() || self.settings.endpoint.is_some();
        if is_named { &self.settings.model } else { "the caller's own" }
    }

    /// In the mixed model for these sums, or for the windows.
    pub(super) fn odds_ratio(&self, sums: Option<Sums>, condition: Condition) -> Option<Estimate> {
        let model = self.mixed.iter().find(|model| model.sums == sums)?;
        model.fit.as_ref()?.odds_ratios.iter().find(|row| row.condition == condition)?.ratio
    }
}
