//! The settings that the flags resolve to.

use naikan_kit::{Error, Preset, Result, count_flag};
use naikan_logic::Rules;
use serde::{Deserialize, Serialize};

use super::flags::{Arm, Flags, Reader, Writer};
use crate::lists::sorted;
use crate::template;

pub(super) const TEMPLATE: &str = include_str!("../../datasets/prompts/equivalence.jinja");
const PAPER_MODEL: &str = "meta-llama/Llama-2-7b-hf";
const ALL: usize = 1_000_000;

/// The most examples that `--batch` may ask for.
const MOST_IN_A_PASS: usize = 4096;

/// How long an arm trains.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Length {
    /// The same for every arm.
    Steps(usize),
    /// Passes over the arm's own data.
    Epochs(usize),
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
    pub arms: Vec<Arm>,
    pub shots: usize,
    pub plain: bool,
    /// The template's text.
    pub template: String,
    pub max_tokens: usize,
    pub train_items: usize,
    pub items: usize,
    pub train_cap: usize,
    pub test_cap: usize,
    /// Each by its own name.
    pub rules: Vec<String>,
    pub reworded: bool,
    /// `--steps` or `--epochs`.
    pub length: Length,
    pub seeds: usize,
    pub rates: Vec<f64>,
    pub batch: usize,
    pub accumulation: usize,
    pub rank: usize,
    pub projections: Vec<String>,
    pub nf4: bool,
    pub reader: Reader,
    pub writer: Writer,
    pub unchecked: bool,
    pub helper: Option<String>,
    pub helper_endpoint: Option<String>,
    /// Nothing for one pass over the pairs.
    pub writer_steps: Option<usize>,
    pub judged: usize,
}

impl Settings {
    pub(super) fn new(flags: &Flags) -> Result<Self> {
        let preset = flags.study.preset;
        let is_paper = preset == Preset::Paper;
        let is_hosted = flags.server.endpoint.is_some();
        let is_papers_model = is_paper && flags.study.model.model.is_none();
        let arms = flags.arms.clone().unwrap_or_else(|| default_arms(flags));
        let steps = optional_count("steps", flags.steps)?;
        let judged = if is_paper && !is_hosted { 50 } else { 0 };

        let settings = Self {
            preset,
            model: if is_papers_model { PAPER_MODEL } else { flags.study.model.name() }.into(),
            endpoint: flags.server.endpoint.clone(),
            seed: flags.study.seed,
            reworded: flags.reworded.unwrap_or(arms.contains(&Arm::Free)),
            arms: sorted(arms),
            shots: count_flag("shots", flags.shots, 3, 0)?,
            plain: flags.plain.unwrap_or(is_papers_model && !is_hosted),
            template: template::source(flags.template.as_deref(), TEMPLATE)?,
            max_tokens: count_flag("max-tokens", flags.max_tokens, 128, 1)?,
            train_items: count_flag("train-items", flags.train_items, preset.pick(90, ALL), 1)?,
            items: count_flag("items", flags.items, preset.pick(36, ALL), 1)?,
            train_cap: count_flag("train-cap", flags.train_cap, preset.pick(2, 255), 1)?,
            test_cap: count_flag("test-cap", flags.test_cap, preset.pick(2, 255), 1)?,
            rules: rule_names(flags)?,
            length: match (steps, optional_count("epochs", flags.epochs)?) {
                (Some(steps), _) => Length::Steps(steps),
                (None, Some(epochs)) => Length::Epochs(epochs),
                (None, None) => preset.pick(Length::Steps(36), Length::Epochs(2)),
            },
            seeds: count_flag("seeds", flags.seeds, preset.pick(1, 3), 1)?,
            rates: match &flags.rates[..] {
                [] => preset.pick(vec![1e-3], vec![1e-4, 3e-4]),
                rates => rates.into(),
            },
            batch: count_flag("batch", flags.batch, 4, 1)?,
            accumulation: count_flag("accumulation", flags.accumulation, preset.pick(1, 4), 1)?,
            rank: count_flag("rank", flags.rank, preset.pick(8, 16), 1)?,
            projections: flags.projections.clone(),
            nf4: flags.nf4.unwrap_or(is_paper && !is_hosted),
            reader: flags.reader,
            writer: flags.writer,
            unchecked: flags.unchecked,
            helper: flags.helper.clone(),
            helper_endpoint: flags.helper_endpoint.clone(),
            writer_steps: optional_count("writer-steps", flags.writer_steps)?.or(steps),
            judged: count_flag("judged", flags.judged, judged, 0)?,
        };
        match settings.conflict(flags) {
            Some(problem) => Err(Error::Setting(problem.into())),
            None => Ok(settings),
        }
    }

    fn conflict(&self, flags: &Flags) -> Option<&'static str> {
        let is_hosted = self.endpoint.is_some();
        let has_pairs = flags.pairs.is_some();
        if is_hosted && flags.study.model.model.is_none() {
            Some("--endpoint needs --model")
        } else if is_hosted && (self.trains_an_arm() || has_pairs) {
            Some("a hosted model cannot be fine-tuned; its one arm is few-shot")
        } else if is_hosted && (self.plain || self.nf4) {
            Some("--plain and --nf4 need a local model")
        } else if self.helper_endpoint.is_some() && self.helper.is_none() {
            Some("--helper-endpoint needs --helper")
        } else if flags.steps.is_some() && flags.epochs.is_some() {
            Some("give --steps or --epochs, not both")
        } else if self.arms.contains(&Arm::Corrected) && flags.corrected.is_none() {
            Some("the arm `corrected` needs --corrected")
        } else if self.writer == Writer::FineTuned && !has_pairs {
            Some("--writer fine-tuned needs --pairs")
        } else if has_pairs && self.writer != Writer::FineTuned && self.judged == 0 {
            Some("--pairs is used only by --writer fine-tuned and by --judged")
        } else if flags.writer_steps.is_some() && !has_pairs {
            Some("--writer-steps needs --pairs")
        } else if self.helper.is_some() && !self.needs_a_helper() {
            Some("nothing in this run would use --helper")
        } else if self.batch > MOST_IN_A_PASS {
            Some("--batch is at most 4096, since a pass must fit in memory; use --accumulation")
        } else if !self.rates.iter().all(|rate| *rate > 0.0 && rate.is_finite()) {
            Some("--rates must be positive")
        } else {
            None
        }
    }

    pub(super) fn trains_an_arm(&self) -> bool {
        self.arms.iter().any(|&arm| arm != Arm::FewShot)
    }

    pub(super) fn runs_of(&self, arm: Arm) -> usize {
        if arm == Arm::FewShot { 1 } else { self.seeds }
    }

    /// The steps of training on this many examples.
    pub(super) fn steps(&self, length: Length, examples: usize) -> usize {
        match length {
            Length::Steps(steps) => steps,
            Length::Epochs(epochs) => (epochs * examples).div_ceil(self.batch * self.accumulation),
        }
    }

    pub(super) fn needs_a_helper(&self) -> bool {
        let prompted = self.reader == Reader::Prompted
            || [Writer::ZeroShot, Writer::TwoShot].contains(&self.writer);
        prompted || self.reworded || self.judged > 0 || self.arms.contains(&Arm::Free)
    }

    /// Whether a model has a hand in LET's training paraphrases.
    pub(super) fn let_needs_a_model(&self) -> bool {
        self.reader == Reader::Prompted || self.writer != Writer::Rules
    }
}

fn default_arms(flags: &Flags) -> Vec<Arm> {
    if flags.server.endpoint.is_some() {
        return vec![Arm::FewShot];
    }
    let mut arms = vec![Arm::FewShot, Arm::FineTuned, Arm::Let];
    if flags.study.preset == Preset::Paper {
        arms.push(Arm::Free);
    }
    if flags.corrected.is_some() {
        arms.push(Arm::Corrected);
    }
    arms
}

fn rule_names(flags: &Flags) -> Result<Vec<String>> {
    let rules = match &flags.rules[..] {
        [] => Rules::named(&["paper"])?,
        names => Rules::named(names)?,
    };
    Ok(sorted(rules.names().map(String::from)))
}

fn optional_count(name: &str, given: Option<usize>) -> Result<Option<usize>> {
    given.map(|given| count_flag(name, Some(given), 0, 1)).transpose()
}
