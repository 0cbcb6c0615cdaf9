//! Flags, and the settings that they resolve to.

use std::path::PathBuf;

use clap::ValueEnum as _;
use naikan_kit::{DEFAULT_MODEL, Error, Preset, Result, StudyFlags, count_flag};
use naikan_probe::Layers;
use serde::{Deserialize, Serialize};

use super::prompts::PromptForm;
use crate::lists::sorted;

/// How much of the study to run by default.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// `lhc_geo`: places alone, on more items, without the further analyses.
    Places,
    /// `lhc`: four domains and every analysis.
    Whole,
}

impl Scope {
    pub(super) fn command(self) -> &'static str {
        if self == Self::Places { "lhc_geo" } else { "lhc" }
    }
}

/// What can be run besides the scores by depth.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Analysis {
    /// Scores by the rank of the pseudo-inverse
    Rank,
    /// Training on one depth or domain and testing on another
    Transfer,
    /// The overlap of the relations' subject subspaces
    Overlap,
    /// Scores by subject layer and object layer
    Layers,
}

/// The hierarchy study's flags. One that is not given takes its preset's value.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct Flags {
    /// The flags that all studies have.
    #[command(flatten)]
    pub study: StudyFlags,
    /// Your own hierarchy: nested JSON, a table with a column per level, or a child,parent table
    #[arg(long, value_name = "FILE", conflicts_with = "data")]
    pub tree: Option<PathBuf>,
    /// Marks in --tree that are names and not empty cells, such as NA,None
    #[arg(
        long,
        value_name = "MARK",
        value_delimiter = ',',
        requires = "tree",
        allow_hyphen_values = true
    )]
    pub keep_name: Vec<String>,
    /// Only read --tree and print its nodes per depth
    #[arg(long, requires = "tree")]
    pub check: bool,
    /// With the authors' data, use their Llama 3.1 8B splits and not their whole trees
    #[arg(long, conflicts_with = "tree")]
    pub released_splits: bool,
    /// Only these domains, such as places,people
    #[arg(long, value_delimiter = ',')]
    pub domains: Vec<String>,
    /// A branch under the root to test on; repeat it for several
    #[arg(long, value_name = "NAME")]
    pub test_branch: Vec<String>,
    /// plain, choice, or a file like datasets/prompts/hierarchy_choice.txt [quick: plain; paper: choice]
    #[arg(long)]
    pub prompt: Option<String>,
    /// The plain prompt, with {} for the child [default: "{} is a"; for places "{} is part of"]
    #[arg(long)]
    pub template: Option<String>,
    /// Subject and object layer [quick: chosen on validation subtrees; paper: 12:21]
    #[arg(long, value_name = "SUBJECT:OBJECT")]
    pub layers: Option<Layers>,
    /// The rank of the pseudo-inverse [quick: chosen; paper: 192]
    #[arg(long)]
    pub rank: Option<usize>,
    /// The strength of the causal edit [default: chosen for each method and domain]
    #[arg(long)]
    pub beta: Option<f64>,
    /// How many times to redraw the Jacobian samples, folds and targets [quick: 1; paper: 5]
    #[arg(long)]
    pub seeds: Option<usize>,
    /// Jacobians averaged for each relation [default: 8]
    #[arg(long)]
    pub samples: Option<usize>,
    /// Solved examples in each prompt [default: 5]
    #[arg(long)]
    pub shots: Option<usize>,
    /// The most children tried for each parent [quick: 10; paper: 50]
    #[arg(long)]
    pub children: Option<usize>,
    /// The most test items for each relation [lhc_geo: 400; lhc: 60; paper: 5000]
    #[arg(long)]
    pub items: Option<usize>,
    /// The most validation items for each relation [default: 200]
    #[arg(long)]
    pub validation_items: Option<usize>,
    /// Keep triples that the model gets wrong too
    #[arg(long)]
    pub keep_unknown: bool,
    /// The further analyses to run; give the flag alone for none [lhc: all; lhc_geo: none]
    #[arg(long, value_enum, value_delimiter = ',', num_args = 0..)]
    pub analyses: Option<Vec<Analysis>>,
}

/// Everything besides the data that decides the results. [`Flags`] explains each field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "documented on the flags of the same names")]
pub struct Settings {
    pub preset: Preset,
    pub model: String,
    pub seed: u64,
    pub seeds: usize,
    /// `None` for the plain prompt, or else the prompt file's text.
    pub prompt: Option<String>,
    pub layers: Option<Layers>,
    pub rank: Option<usize>,
    pub beta: Option<f64>,
    pub samples: usize,
    pub shots: usize,
    pub children: usize,
    pub items: usize,
    pub validation_items: usize,
    pub keep_unknown: bool,
    pub analyses: Vec<Analysis>,
}

impl Settings {
    pub(super) fn new(flags: &Flags, scope: Scope) -> Result<Self> {
        let preset = flags.study.preset;
        if let Some(beta) = flags.beta
            && !(beta > 0.0 && beta.is_finite())
        {
            return Err(Error::Setting(format!("--beta must be positive, not {beta}")));
        }
        let prompt = flags.prompt.as_deref().unwrap_or(preset.pick("plain", "choice"));
        let prompt = PromptForm::text(prompt)?;
        if prompt.is_some() && flags.template.is_some() {
            let problem = "--template is the plain prompt's; add --prompt plain";
            return Err(Error::Setting(problem.into()));
        }
        let analyses = match (&flags.analyses, scope) {
            (Some(given), _) => sorted(given.iter().copied()),
            (None, Scope::Places) => Vec::new(),
            (None, Scope::Whole) => Analysis::value_variants().into(),
        };
        let default_model = preset.pick(DEFAULT_MODEL, "meta-llama/Meta-Llama-3-8B");
        let quick_items = if scope == Scope::Whole { 60 } else { 400 };
        Ok(Self {
            preset,
            model: flags.study.model.model.as_deref().unwrap_or(default_model).into(),
            seed: flags.study.seed,
            seeds: count_flag("seeds", flags.seeds, preset.pick(1, 5), 1)?,
            prompt,
            layers: flags.layers.or(preset.pick(None, Some(Layers::new(12, 21)))),
            rank: flags.rank.or(preset.pick(None, Some(192))),
            beta: flags.beta,
            samples: count_flag("samples", flags.samples, 8, 1)?,
            shots: count_flag("shots", flags.shots, 5, 0)?,
            children: count_flag("children", flags.children, preset.pick(10, 50), 2)?,
            items: count_flag("items", flags.items, preset.pick(quick_items, 5000), 6)?,
            validation_items: count_flag("validation-items", flags.validation_items, 200, 6)?,
            keep_unknown: flags.keep_unknown,
            analyses,
        })
    }
}
