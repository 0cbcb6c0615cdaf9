//! Flags, the settings that they resolve to, and the candidates for those left open.

use std::path::PathBuf;

use naikan_probe::Layers;
use serde::{Deserialize, Serialize};

use super::prompts::PromptForm;
use crate::flags::{count, sorted};
use crate::{DEFAULT_MODEL, Error, ModelInfo, Preset, Result, StudyFlags};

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
        let (paper, whole) = (flags.study.preset == Preset::Paper, scope == Scope::Whole);
        if let Some(beta) = flags.beta.filter(|beta| !(*beta > 0.0 && beta.is_finite())) {
            return Err(Error::Setting(format!("--beta must be positive, not {beta}")));
        }
        let prompt = PromptForm::text(flags.prompt.as_deref().unwrap_or(if paper {
            "choice"
        } else {
            "plain"
        }))?;
        if prompt.is_some() && flags.template.is_some() {
            return Err(Error::Setting(
                "--template is the plain prompt's; add --prompt plain".into(),
            ));
        }
        let all = [Analysis::Rank, Analysis::Transfer, Analysis::Overlap, Analysis::Layers];
        let wanted = |analysis: &Analysis| {
            flags.analyses.as_ref().map_or(whole, |given| given.contains(analysis))
        };
        let default_model = if paper { "meta-llama/Meta-Llama-3-8B" } else { DEFAULT_MODEL };
        Ok(Self {
            preset: flags.study.preset,
            model: flags.study.model.model.clone().unwrap_or(default_model.into()),
            seed: flags.study.seed,
            seeds: count("seeds", flags.seeds, if paper { 5 } else { 1 }, 1)?,
            prompt,
            layers: flags.layers.or(paper.then_some(Layers::new(12, 21))),
            rank: flags.rank.or(paper.then_some(192)),
            beta: flags.beta,
            samples: count("samples", flags.samples, 8, 1)?,
            shots: count("shots", flags.shots, 5, 0)?,
            children: count("children", flags.children, if paper { 50 } else { 10 }, 2)?,
            items: count(
                "items",
                flags.items,
                if paper {
                    5000
                } else if whole {
                    60
                } else {
                    400
                },
                6,
            )?,
            validation_items: count("validation-items", flags.validation_items, 200, 6)?,
            keep_unknown: flags.keep_unknown,
            analyses: all.into_iter().filter(wanted).collect(),
        })
    }
}

/// The values tried for a setting that is left open, and those of the sweeps.
pub(super) struct Grid {
    /// Subject layers at 3/8 to 6/8 of the depth, with object layers from 7/10 of it to the last.
    pub(super) layers: Vec<Layers>,
    pub(super) ranks: Vec<usize>,
    /// The highest that the run uses.
    pub(super) top_rank: usize,
    /// The layers whose states are captured.
    pub(super) captured: Vec<Layers>,
}

pub(super) const BETAS: [f64; 5] = [0.0125, 0.025, 0.05, 0.1, 0.2];

impl Grid {
    pub(super) fn new(settings: &Settings, model: &ModelInfo) -> Result<Self> {
        let ModelInfo { layers: depth, width, .. } = *model;
        if depth < 2 || settings.layers.is_some_and(|layers| layers.object >= depth) {
            let problem =
                format!("--layers needs two layers below {depth}, the model's number of layers");
            return Err(Error::Setting(problem));
        } else if let Some(rank) = settings.rank.filter(|rank| !(1..=width).contains(rank)) {
            return Err(Error::Setting(format!(
                "--rank must be from 1 to the width, {width}, not {rank}"
            )));
        }
        let at = |share: f64| ((share * depth as f64).round() as usize).min(depth - 1);
        let subjects = [0.375, 0.5, 0.625, 0.75].map(|share| at(share).min(depth - 2));
        let pairs = subjects
            .into_iter()
            .flat_map(|s| [0.7, 0.8, 0.9, 1.0].map(|share| Layers::new(s, at(share))));
        let layers = sorted(pairs.filter(|pair| pair.subject < pair.object));
        let uses_grid = settings.layers.is_none() || settings.analyses.contains(&Analysis::Layers);
        let captured = sorted(layers.iter().copied().filter(|_| uses_grid).chain(settings.layers));
        let ranks =
            [8, 16, 32, 64, 128, 192, 256, 512].into_iter().filter(|rank| rank * 2 <= width);
        let ranks = sorted(ranks.chain((width < 16).then_some(1)));
        let swept = settings.rank.is_none() || settings.analyses.contains(&Analysis::Rank);
        let top_rank =
            ranks.iter().copied().filter(|_| swept).chain(settings.rank).max().unwrap_or(1);
        Ok(Self { layers, ranks, top_rank, captured })
    }
}
