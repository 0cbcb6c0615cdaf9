//! Flags, and the settings that they resolve to.

use std::path::PathBuf;

use naikan_data::sentences::Sums;
use naikan_kit::{Error, Preset, Result, ServerFlags, StudyFlags, count_flag};
use serde::{Deserialize, Serialize};

use crate::lists::sorted;
use crate::template;

pub(super) const TEMPLATE: &str = include_str!("../../datasets/prompts/dual_task.jinja");
const PAPER_MODEL: &str = "gpt-4o";
const PAPER_ENDPOINT: &str = "https://api.openai.com/v1";

/// How an item's question is put.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Question {
    /// "Is it true that the baker sliced the loaf?", as in the paper
    #[default]
    Statement,
    /// GELP's own: "Did the baker slice the loaf?"
    Gelp,
}

/// The dual-task study's flags. One that is not given takes its preset's value.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct Flags {
    /// The flags that all studies have.
    #[command(flatten)]
    pub study: StudyFlags,
    /// The server, for a hosted model.
    #[command(flatten)]
    pub server: ServerFlags,
    /// The most items, spread evenly over constructions, plausibility and answers [quick: 32; paper: all]
    #[arg(long)]
    pub items: Option<usize>,
    /// Kinds of sum, as DIGITSxADDENDS [default: 1x2,1x3,3x2,3x3]
    #[arg(long, value_delimiter = ',')]
    pub sums: Vec<Sums>,
    /// The authors' interleaved sentences, or llm-dual-task to download them [default: drawn from --seed]
    #[arg(long, value_name = "PATH_OR_NAME")]
    pub stimuli: Option<PathBuf>,
    /// The form of the question
    #[arg(long, value_enum, default_value_t)]
    pub question: Question,
    /// Take the likelier of [Yes] and [No] as the answer [default: true for a local model with quick]
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true")]
    #[allow(rustdoc::broken_intra_doc_links, reason = "the answers have brackets")]
    pub forced_choice: Option<bool>,
    /// Also run the single task with these attention windows, in tokens; give the flag alone for none [default: 8,16,32 for a local model with quick]
    #[arg(long, value_delimiter = ',', num_args = 0..=1)]
    pub windows: Option<Vec<usize>>,
    /// A Jinja file like datasets/prompts/dual_task.jinja
    #[arg(long, value_name = "FILE")]
    pub template: Option<PathBuf>,
    /// The most tokens in a reply [default: 512, or with forced choice enough for the sums]
    #[arg(long)]
    pub max_tokens: Option<usize>,
    /// 0 is greedy
    #[arg(long, default_value_t = 0.0)]
    pub temperature: f64,
}

/// Everything besides the data that decides the results. [`Flags`] explains each field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "documented on the flags of the same names")]
pub struct Settings {
    pub preset: Preset,
    pub model: String,
    pub endpoint: Option<String>,
    pub seed: u64,
    pub items: usize,
    pub sums: Vec<Sums>,
    pub question: Question,
    pub forced_choice: bool,
    pub windows: Vec<usize>,
    /// The template's text.
    pub template: String,
    pub max_tokens: Option<usize>,
    pub temperature: f64,
}

impl Settings {
    pub(super) fn new(flags: &Flags) -> Result<Self> {
        let preset = flags.study.preset;
        let mut model = flags.study.model.name();
        let mut endpoint = flags.server.endpoint.clone();
        if preset == Preset::Paper && flags.study.model.model.is_none() {
            model = PAPER_MODEL;
            endpoint.get_or_insert(PAPER_ENDPOINT.into());
        }
        let is_quick_and_local = preset != Preset::Paper && endpoint.is_none();
        let default_windows = if is_quick_and_local { vec![8, 16, 32] } else { Vec::new() };
        let sums =
            if flags.sums.is_empty() { Sums::PAPER.into() } else { sorted(flags.sums.clone()) };
        let max_tokens = flags.max_tokens.map(|given| count_flag("max-tokens", Some(given), 0, 1));

        let settings = Self {
            preset,
            model: model.into(),
            endpoint,
            seed: flags.study.seed,
            items: count_flag("items", flags.items, preset.pick(32, 2560), 4)?,
            sums,
            question: flags.question,
            forced_choice: flags.forced_choice.unwrap_or(is_quick_and_local),
            windows: sorted(flags.windows.clone().unwrap_or(default_windows)),
            template: template::source(flags.template.as_deref(), TEMPLATE)?,
            max_tokens: max_tokens.transpose()?,
            temperature: flags.temperature,
        };
        match settings.conflict() {
            Some(problem) => Err(Error::Setting(problem.into())),
            None => Ok(settings),
        }
    }

    fn conflict(&self) -> Option<&'static str> {
        if self.endpoint.is_some() && (self.forced_choice || !self.windows.is_empty()) {
            Some("--forced-choice and --windows need a local model")
        } else if self.windows.contains(&0) {
            Some("a window holds at least one token")
        } else if !(0.0..=2.0).contains(&self.temperature) {
            Some("--temperature must be from 0 to 2")
        } else {
            None
        }
    }
}
