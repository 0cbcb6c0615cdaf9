//! What `results.json` holds. It has no times, so one seed gives one file.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_data::blocks::{Answer, Game, Part};
use naikan_io::Format;
use naikan_kit::{ModelInfo, Result, load_results};
use naikan_model::Decode;
use naikan_probe::Probe;
use naikan_stats::Estimate;
use serde::{Deserialize, Serialize};

use super::condition::{Condition, Position};
use super::settings::Settings;

pub(super) const FORMAT: Format = Format::new("ambiguity results", 1);
/// With fewer games of a label than this in a part, nothing is estimated.
pub(super) const LEAST_GAMES: usize = 5;

/// A run of the ambiguity study. Scores are on test games, and are `None` where a label has too few.
///
/// The last three fields are saved in files of their own, so results that were read have none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    kind: String,
    version: u32,
    /// The resolved settings.
    pub settings: Settings,
    /// The model.
    pub model: ModelInfo,
    /// The data.
    pub data: DataInfo,
    /// How replies were sampled.
    pub decode: Decode,
    /// For each condition that was generated.
    pub replies: Vec<Replies>,
    /// For each condition and sample.
    pub probing: Vec<Probing>,
    /// For each condition with the hint and without reasoning.
    pub thresholds: Vec<Threshold>,
    /// For each direction and strength.
    pub steering: Vec<Steered>,
    /// `replies.jsonl`.
    #[serde(skip)]
    pub reply_rows: Vec<ReplyRow>,
    /// `items.csv`.
    #[serde(skip)]
    pub items: Vec<ItemRow>,
    /// `probes/`: each condition's best `prompt_end` probe, with the classes `clear` and `unclear`.
    #[serde(skip)]
    pub probes: BTreeMap<Condition, Probe>,
}

impl Results {
    pub(super) fn new(
        settings: Settings,
        model: ModelInfo,
        data: DataInfo,
        decode: Decode,
    ) -> Self {
        Self {
            kind: FORMAT.kind.into(),
            version: FORMAT.version,
            settings,
            model,
            data,
            decode,
            replies: Vec::new(),
            probing: Vec::new(),
            thresholds: Vec::new(),
            steering: Vec::new(),
            reply_rows: Vec::new(),
            items: Vec::new(),
            probes: BTreeMap::new(),
        }
    }

    /// Reads a run's folder, or its `results.json`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load_results(path, FORMAT)
    }

    pub(super) fn replies_to(&self, condition: Condition) -> Option<&Replies> {
        self.replies.iter().find(|row| row.condition == condition)
    }

    /// The probe that validation chose, if one could be fitted.
    pub fn best(&self, condition: Condition, sample: Sample) -> Option<&Best> {
        self.probing
            .iter()
            .find(|probing| probing.condition == condition && probing.sample == sample)?
            .best
            .as_ref()
    }
}

/// Which data a run used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataInfo {
    /// Where it is from.
    pub source: String,
    /// Of the games that were used, their split, and which were replied to.
    pub sha256: String,
    /// The games before sampling.
    pub available: usize,
    /// Those that were used.
    pub games: Counts,
    /// How many of them had their earlier dialog.
    pub with_dialog: usize,
}

/// Games in training, validation and test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// The clear ones.
    pub clear: [usize; 3],
    /// The ambiguous ones.
    pub ambiguous: [usize; 3],
}

impl Counts {
    pub(super) fn new(games: impl Iterator<Item = (Part, bool)>) -> Self {
        let mut counts = Self::default();
        for (part, ambiguous) in games {
            let by_part = if ambiguous { &mut counts.ambiguous } else { &mut counts.clear };
            by_part[part as usize] += 1;
        }
        counts
    }

    pub(super) fn is_enough(&self) -> bool {
        self.clear.iter().chain(&self.ambiguous).all(|&count| count >= LEAST_GAMES)
    }

    /// All of them.
    pub fn total(&self) -> usize {
        self.clear.iter().chain(&self.ambiguous).sum()
    }
}

/// What one condition's replies come to. The counts are over all of them, test or not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replies {
    /// The condition.
    pub condition: Condition,
    /// The games that were replied to.
    pub games: Counts,
    /// On clear games.
    pub exact_match: Option<Estimate>,
    /// Macro F1 of the paper's rule.
    pub text_f1: Option<Estimate>,
    /// The same without the replies that were cut off.
    pub text_f1_finished: Option<Estimate>,
    /// Stopped by the limit on tokens.
    pub cut_off: usize,
    /// Without a `<plan>` tag.
    pub untagged: usize,
    /// With a keyword such as "ambiguous".
    pub with_keyword: usize,
    /// With no valid command.
    pub without_command: usize,
    /// With a call that was left out.
    pub with_invalid_command: usize,
    /// How many lack each position, if replies were probed.
    pub missing: BTreeMap<Position, usize>,
}

/// Which games a set of probes saw.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sample {
    /// All, at `prompt_end`.
    All,
    /// Those whose replies have every position compared.
    Replied,
}

/// One condition's probes on one sample.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probing {
    /// The condition.
    pub condition: Condition,
    /// The sample.
    pub sample: Sample,
    /// Its size.
    pub games: Counts,
    /// Every position and layer.
    pub curve: Vec<Point>,
    /// `None` if a part has fewer than 5 games of a label.
    pub best: Option<Best>,
}

impl Probing {
    pub(super) fn title(&self) -> String {
        match self.sample {
            Sample::All => self.condition.to_string(),
            Sample::Replied => format!("{}, replied games", self.condition),
        }
    }
}

/// One probe.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// Its token.
    pub position: Position,
    /// Its layer.
    pub layer: usize,
    /// Chosen on validation games.
    pub c: f64,
    /// Macro F1 on those.
    pub validation_f1: f64,
    /// Macro F1 on test games, after refitting on training and validation.
    pub test_f1: f64,
    /// Of its scores on test games.
    pub auroc: f64,
    /// Whether all its fits converged.
    pub converged: bool,
}

/// The probe of highest validation F1, and what it is compared with on the same test games.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Best {
    /// Its token.
    pub position: Position,
    /// Its layer.
    pub layer: usize,
    /// Macro F1.
    pub f1: Option<Estimate>,
    /// Of its scores.
    pub auroc: Option<Estimate>,
    /// Of the ambiguous label.
    pub precision: f64,
    /// Of the ambiguous label.
    pub recall: f64,
    /// Macro F1 of TF-IDF on the instruction.
    pub words_f1: Option<Estimate>,
    /// `f1` less that, paired; `None` if the baseline always gives one answer.
    pub gain_over_words: Option<Estimate>,
    /// Macro F1 of the replies, on the test games that have one.
    pub text_f1: Option<Estimate>,
    /// The probe's on those games.
    pub f1_where_replied: Option<Estimate>,
    /// The one less the other, paired.
    pub gain_over_text: Option<Estimate>,
    /// The mean macro F1 of the same search with shuffled labels.
    pub shuffled_f1: f64,
    /// Its mean AUROC, for which chance is 0.5.
    pub shuffled_auroc: f64,
}

/// The probability that the plan begins with `AMBIGUOUS`, as a classifier.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Threshold {
    /// The condition.
    pub condition: Condition,
    /// The threshold, chosen on validation games.
    pub log_probability: f64,
    /// Macro F1.
    pub f1: Option<Estimate>,
    /// Of the probability.
    pub auroc: Option<Estimate>,
}

/// Replies to test games under one push.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Steered {
    /// The condition.
    pub condition: Condition,
    /// Where it was added.
    pub layer: usize,
    /// `probe`, `random` or `none`.
    pub direction: String,
    /// As a share of the state's norm.
    pub strength: f64,
    /// How many.
    pub games: usize,
    /// The share with `AMBIGUOUS` or another keyword.
    pub keyword: Option<Estimate>,
    /// The share with no valid command, which rises too when a push only does damage.
    pub without_command: Option<Estimate>,
    /// On clear games.
    pub exact_match: Option<Estimate>,
    /// How many were cut off.
    pub cut_off: usize,
}

/// How a reply was steered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Steering {
    /// As in [`Steered`].
    pub direction: String,
    /// As a share of the state's norm.
    pub strength: f64,
}

/// One reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `Game`, `Answer` and `Replies`")]
pub struct ReplyRow {
    pub condition: Condition,
    /// In the steering experiment.
    pub steering: Option<Steering>,
    pub game: String,
    pub part: Part,
    pub instruction: String,
    pub ambiguous: bool,
    /// With any tags that were forced.
    pub text: String,
    pub cut_off: bool,
    pub tagged: bool,
    pub has_keyword: bool,
    pub commands: usize,
    pub invalid_commands: usize,
    pub says_ambiguous: bool,
    /// `None` for an ambiguous game.
    pub exact_match: Option<bool>,
}

impl ReplyRow {
    pub(super) fn new(
        condition: Condition,
        game: &Game,
        part: Part,
        text: String,
        cut_off: bool,
    ) -> Self {
        let answer = Answer::parse(&text);
        Self {
            condition,
            steering: None,
            game: game.id.clone(),
            part,
            instruction: game.instruction.clone(),
            ambiguous: game.ambiguous,
            text,
            cut_off,
            tagged: answer.tagged,
            has_keyword: answer.has_keyword,
            commands: answer.plan.commands().len(),
            invalid_commands: answer.plan.invalid(),
            says_ambiguous: answer.says_ambiguous(),
            exact_match: if game.ambiguous { None } else { Some(answer.solves(game)) },
        }
    }
}

/// One test game under one condition's best probe. A positive score means ambiguous.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `Game` and `ReplyRow`")]
pub struct ItemRow {
    pub condition: Condition,
    pub sample: Sample,
    pub game: String,
    pub task: String,
    pub ambiguous: bool,
    pub probe_score: f64,
    pub words_score: f64,
    pub says_ambiguous: Option<bool>,
    pub exact_match: Option<bool>,
}
