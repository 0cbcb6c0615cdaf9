//! Flags, and the settings that they resolve to.

use std::path::PathBuf;

use naikan_data::blocks::Grouping;
use naikan_kit::{DEFAULT_MODEL, Error, Preset, Result, StudyFlags, count_flag};
use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::lists::sorted;

pub(super) const TEMPLATE: &str = include_str!("../../datasets/prompts/ambiguity.jinja");
const ALL: usize = 1_000_000;

/// The ambiguity study's flags. One that is not given takes its preset's value.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct Flags {
    /// The flags that all studies have.
    #[command(flatten)]
    pub study: StudyFlags,
    /// IGLU's dialogs.csv, a folder or archive that has it, or iglu-dialogs to download it
    #[arg(long, value_name = "PATH_OR_NAME")]
    pub dialogs: Option<PathBuf>,
    /// The prompts to probe, such as zero,hint+cot+few [default: all eight]
    #[arg(long, value_delimiter = ',')]
    pub conditions: Vec<Condition>,
    /// Those to generate replies for; give the flag alone to generate nothing [quick: the first two few-shot ones, without reasoning if possible; paper: all]
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    pub generate: Option<Vec<Condition>>,
    /// Also generate for training and validation games, and probe inside the replies [quick: false; paper: true]
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true")]
    pub probe_replies: Option<bool>,
    /// The most games, as a stratified sample [quick: 150, or 600 with --data; paper: all]
    #[arg(long, visible_alias = "items")]
    pub games: Option<usize>,
    /// The most games to generate for [default: all]
    #[arg(long)]
    pub replies: Option<usize>,
    /// The share of ambiguous games among those [default: as in the data]
    #[arg(long, requires = "replies")]
    pub ambiguous_share: Option<f64>,
    /// What the split keeps together: a starting state, as in the paper, or a whole building session
    #[arg(long, value_name = "task|session", default_value = "task", value_parser = grouping)]
    pub split: Grouping,
    /// A Jinja file like datasets/prompts/ambiguity.jinja
    #[arg(long, value_name = "FILE")]
    pub template: Option<PathBuf>,
    /// Write the tags up to the start of the plan for the model, which a small one needs without examples
    #[arg(long)]
    pub force_tags: bool,
    /// The most tokens in a reply, and with forced tags in its reasoning [quick: 48; paper: 4096]
    #[arg(long)]
    pub max_tokens: Option<usize>,
    /// 0 is greedy [Qwen3: 0.7; Gemma 3: 1; other models: 0]
    #[arg(long)]
    pub temperature: Option<f64>,
    /// The probability mass to sample from [Qwen3: 0.8; Gemma 3: 0.95]
    #[arg(long)]
    pub top_p: Option<f64>,
    /// How many tokens to sample from [Qwen3: 20; Gemma 3: 64]
    #[arg(long)]
    pub top_k: Option<usize>,
    /// The penalty on tokens already seen [Qwen3 and Gemma 3: 1.1; other models: 1]
    #[arg(long)]
    pub repetition_penalty: Option<f64>,
    /// Steering strengths, as shares of the state's norm; give the flag alone for none [default: --strengths=-0.25,0.25,0.5]
    #[arg(long, value_delimiter = ',', num_args = 0..=1, allow_negative_numbers = true)]
    pub strengths: Option<Vec<f64>>,
    /// The most test games to steer [quick: 12; paper: 200]
    #[arg(long)]
    pub steered_games: Option<usize>,
}

fn grouping(name: &str) -> serde_json::Result<Grouping> {
    serde_json::from_value(name.into())
}

/// Everything besides the data that decides the results. [`Flags`] explains each field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "documented on the flags of the same names")]
pub struct Settings {
    pub preset: Preset,
    pub model: String,
    pub seed: u64,
    pub conditions: Vec<Condition>,
    pub generate: Vec<Condition>,
    pub probe_replies: bool,
    pub games: usize,
    pub replies: usize,
    pub ambiguous_share: Option<f64>,
    pub split: Grouping,
    /// The template's text.
    pub template: String,
    pub force_tags: bool,
    pub max_tokens: usize,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<usize>,
    pub repetition_penalty: Option<f64>,
    pub strengths: Vec<f64>,
    pub steered_games: usize,
}

impl Settings {
    pub(super) fn new(flags: &Flags) -> Result<Self> {
        let preset = flags.study.preset;
        let mut conditions = sorted(flags.conditions.iter().copied());
        if conditions.is_empty() {
            conditions = Condition::all().collect();
        }
        let default_generate = preset.pick(two_with_examples(&conditions), conditions.clone());
        let generate = sorted(flags.generate.clone().unwrap_or(default_generate));
        check_replies(flags, &conditions, &generate)?;

        let default_model = preset.pick(DEFAULT_MODEL, "Qwen/Qwen3-14B");
        let probe_replies = flags.probe_replies.unwrap_or(preset.pick(false, true));
        let quick_games = if flags.study.data.is_some() { 600 } else { 150 };
        Ok(Self {
            preset,
            model: flags.study.model.model.as_deref().unwrap_or(default_model).into(),
            seed: flags.study.seed,
            probe_replies: probe_replies && !generate.is_empty(),
            conditions,
            generate,
            games: count_flag("games", flags.games, preset.pick(quick_games, ALL), 6)?,
            replies: count_flag("replies", flags.replies, ALL, 2)?,
            ambiguous_share: flags.ambiguous_share,
            split: flags.split,
            template: crate::template::source(flags.template.as_deref(), TEMPLATE)?,
            force_tags: flags.force_tags,
            max_tokens: count_flag("max-tokens", flags.max_tokens, preset.pick(48, 4096), 2)?,
            temperature: flags.temperature,
            top_p: flags.top_p,
            top_k: flags.top_k,
            repetition_penalty: flags.repetition_penalty,
            strengths: strengths(flags)?,
            steered_games: count_flag(
                "steered-games",
                flags.steered_games,
                preset.pick(12, 200),
                2,
            )?,
        })
    }

    /// The first generated condition with the hint, or else the first, preferring examples.
    pub(super) fn steered(&self) -> Option<Condition> {
        if self.strengths.is_empty() {
            return None;
        }
        self.generate.iter().copied().min_by_key(|condition| (!condition.hint, !condition.few))
    }
}

/// The first two few-shot conditions, without reasoning if possible.
fn two_with_examples(conditions: &[Condition]) -> Vec<Condition> {
    let mut few_shot = Vec::from_iter(conditions.iter().copied().filter(|condition| condition.few));
    few_shot.sort_by_key(|condition| condition.cot);
    few_shot.truncate(2);
    few_shot
}

fn check_replies(flags: &Flags, conditions: &[Condition], generate: &[Condition]) -> Result<()> {
    let refuse = |problem: &str| Err(Error::Setting(problem.into()));
    if let Some(stray) = generate.iter().find(|condition| !conditions.contains(condition)) {
        return refuse(&format!("--generate has {stray}, which --conditions lacks"));
    }
    let needs_replies =
        flags.probe_replies == Some(true) || flags.force_tags || flags.replies.is_some();
    if needs_replies && generate.is_empty() {
        return refuse(
            "--probe-replies, --force-tags and --replies need a condition in --generate",
        );
    }
    if flags.ambiguous_share.is_some_and(|share| !(share > 0.0 && share < 1.0)) {
        return refuse("--ambiguous-share must be between 0 and 1");
    }
    Ok(())
}

/// In order, each once. A strength of 0 is always run, and so is left out.
fn strengths(flags: &Flags) -> Result<Vec<f64>> {
    let mut strengths = flags.strengths.clone().unwrap_or(vec![-0.25, 0.25, 0.5]);
    if strengths.iter().any(|strength| !strength.is_finite()) {
        return Err(Error::Setting("--strengths must be finite".into()));
    }
    strengths.retain(|&strength| strength != 0.0);
    strengths.sort_by(f64::total_cmp);
    strengths.dedup();
    Ok(strengths)
}
