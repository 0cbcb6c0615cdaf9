//! What a run found. All but the trials is stored in `results.json`.

use std::fmt;
use std::path::Path;

use naikan_chat::{Reply, Usage};
use naikan_data::sentences::{Construction, Sums};
use naikan_io::Format;
use naikan_kit::{ModelInfo, Result, load_results};
use naikan_stats::mixed::{Coefficient, Test};
use naikan_stats::{Detection, Estimate};
use serde::{Deserialize, Serialize};

use super::settings::Settings;

pub(super) const FORMAT: Format = Format::new("dual-task results", 1);

/// What the system message asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// The sentence has no sums.
    Single,
    /// It has sums, which are to be ignored.
    Noisy,
    /// It has sums, which are to be solved.
    Dual,
}

impl Task {
    pub(super) const ALL: [Self; 3] = [Self::Single, Self::Noisy, Self::Dual];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Noisy => "noisy",
            Self::Dual => "dual",
        }
    }
}

pub(super) fn plausibility(plausible: bool) -> &'static str {
    if plausible { "plausible" } else { "implausible" }
}

/// One way of asking every item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Condition {
    /// The attention window in tokens, if there is one.
    pub window: Option<usize>,
    /// None in the single task.
    pub sums: Option<Sums>,
    /// The task.
    pub task: Task,
}

impl Condition {
    /// The single task with no window, against which all others are set.
    pub(super) const BASELINE: Self = Self { window: None, sums: None, task: Task::Single };
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.task.name())?;
        if let Some(sums) = self.sums {
            write!(out, " {sums}")?;
        }
        if let Some(size) = self.window {
            write!(out, ", window {size}")?;
        }
        Ok(())
    }
}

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

/// How the sums went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SumCounts {
    /// Those that the sentences had.
    pub asked: usize,
    /// Those for which a total could be read.
    pub read: usize,
    /// Those whose total was right.
    pub right: usize,
}

impl SumCounts {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            asked: self.asked + other.asked,
            read: self.read + other.read,
            right: self.right + other.right,
        }
    }
}

/// One item in one condition: a line of `replies.jsonl`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The item's id.
    pub item: String,
    /// How it was asked.
    #[serde(flatten)]
    pub condition: Condition,
    /// Of the clause asked about.
    pub construction: Construction,
    /// Whether that clause makes sense.
    pub plausible: bool,
    /// As it was shown.
    pub sentence: String,
    /// As it was shown.
    pub question: String,
    /// Whether that is yes.
    pub right_answer: bool,
    /// Nothing if none could be read. The trial is then left out.
    pub answer: Option<bool>,
    /// Of yes against no, with forced choice.
    pub log_odds: Option<f64>,
    /// In the dual task.
    pub sum_counts: Option<SumCounts>,
    /// With forced choice, only what came before the answer.
    pub reply: Reply,
}

impl Trial {
    /// Nothing if it has no answer.
    pub fn correct(&self) -> Option<bool> {
        self.answer.map(|answer| answer == self.right_answer)
    }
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
    /// Whether both hold. In both, what cannot be read counts as wrong.
    pub qualifies: bool,
}

/// The mixed model for one kind of sum, or for the windows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mixed {
    /// Nothing for the windows.
    pub sums: Option<Sums>,
    /// Nothing if it could not be fitted.
    pub fit: Option<MixedFit>,
    /// Why not, or why the fit is not to be trusted.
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

/// `correct ~ task * plausibility + (1 | item)`, with `window` for `task` in that experiment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MixedFit {
    /// Against the dual task, or against no window, and against plausible items.
    pub fixed: Vec<Coefficient>,
    /// The SD of the items' intercepts.
    pub item_sd: f64,
    /// The likelihood-ratio test of the interaction.
    pub interaction: Option<Test>,
    /// The odds of a right answer on plausible items over those on implausible ones.
    pub odds_ratios: Vec<OddsRatio>,
}

/// Everything that a run found.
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
    /// Whether the model can do both tasks at all.
    pub qualification: Qualification,
    /// By condition.
    pub conditions: Vec<ConditionRow>,
    /// By construction and by answer.
    pub groups: Vec<GroupRow>,
    /// The mixed models.
    pub mixed: Vec<Mixed>,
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
}
