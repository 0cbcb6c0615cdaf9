//! The settings that the flags resolve to.

use naikan_logic::Rules;
use serde::{Deserialize, Serialize};

use super::{Arm, Flags, Reader, Writer};
use crate::flags::{count, sorted};
use crate::{Error, Preset, Result};

pub(super) const TEMPLATE: &str = include_str!("../../datasets/prompts/equivalence.jinja");
const PAPER_MODEL: &str = "meta-llama/Llama-2-7b-hf";
const ALL: usize = 1_000_000;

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
        let (study, paper) = (&flags.study, flags.study.preset == Preset::Paper);
        let (hosted, own_model) =
            (flags.server.endpoint.is_some(), paper && study.model.model.is_none());
        let preset = |name, given, [quick, published]: [usize; 2], least| {
            count(name, given, if paper { published } else { quick }, least)
        };
        let optional =
            |name, given: Option<usize>| given.map(|_| count(name, given, 0, 1)).transpose();
        let arms = flags.arms.clone().unwrap_or_else(|| {
            let more = [
                (Arm::FineTuned, true),
                (Arm::Free, paper),
                (Arm::Let, true),
                (Arm::Corrected, flags.corrected.is_some()),
            ];
            let more = more.into_iter().filter(|arm| arm.1 && !hosted).map(|arm| arm.0);
            [Arm::FewShot].into_iter().chain(more).collect()
        });
        let steps = optional("steps", flags.steps)?;
        let rules = if flags.rules.is_empty() {
            Rules::named(&["paper"])
        } else {
            Rules::named(&flags.rules)
        }?;
        let settings = Self {
            preset: study.preset,
            model: if own_model { PAPER_MODEL } else { study.model.name() }.into(),
            endpoint: flags.server.endpoint.clone(),
            seed: study.seed,
            reworded: flags.reworded.unwrap_or(arms.contains(&Arm::Free)),
            arms: sorted(arms),
            shots: count("shots", flags.shots, 3, 0)?,
            plain: flags.plain.unwrap_or(own_model && !hosted),
            template: crate::template::source(flags.template.as_deref(), TEMPLATE)?,
            max_tokens: count("max-tokens", flags.max_tokens, 128, 1)?,
            train_items: preset("train-items", flags.train_items, [90, ALL], 1)?,
            items: preset("items", flags.items, [36, ALL], 1)?,
            train_cap: preset("train-cap", flags.train_cap, [2, 255], 1)?,
            test_cap: preset("test-cap", flags.test_cap, [2, 255], 1)?,
            rules: sorted(rules.names().map(String::from)),
            length: match (steps, optional("epochs", flags.epochs)?) {
                (Some(steps), _) => Length::Steps(steps),
                (_, Some(epochs)) => Length::Epochs(epochs),
                _ if paper => Length::Epochs(2),
                _ => Length::Steps(36),
            },
            seeds: preset("seeds", flags.seeds, [1, 3], 1)?,
            rates: match &flags.rates[..] {
                [] if paper => vec![1e-4, 3e-4],
                [] => vec![1e-3],
                rates => rates.into(),
            },
            batch: count("batch", flags.batch, 4, 1)?,
            accumulation: preset("accumulation", flags.accumulation, [1, 4], 1)?,
            rank: preset("rank", flags.rank, [8, 16], 1)?,
            projections: flags.projections.clone(),
            nf4: flags.nf4.unwrap_or(paper && !hosted),
            reader: flags.reader,
            writer: flags.writer,
            unchecked: flags.unchecked,
            helper: flags.helper.clone(),
            helper_endpoint: flags.helper_endpoint.clone(),
            writer_steps: optional("writer-steps", flags.writer_steps)?.or(steps),
            judged: preset("judged", flags.judged, [0, if hosted { 0 } else { 50 }], 0)?,
        };
        settings.conflict(flags).map_or(Ok(settings), |problem| Err(Error::Setting(problem.into())))
    }

    fn conflict(&self, flags: &Flags) -> Option<&'static str> {
        let (hosted, pairs) = (self.endpoint.is_some(), flags.pairs.is_some());
        let trains = self.arms.iter().any(|&arm| arm != Arm::FewShot);
        let conflicts = [
            (hosted && flags.study.model.model.is_none(), "--endpoint needs --model"),
            (
                hosted && (trains || pairs),
                "a hosted model cannot be fine-tuned; its one arm is few-shot",
            ),
            (hosted && (self.plain || self.nf4), "--plain and --nf4 need a local model"),
            (
                self.helper_endpoint.is_some() && self.helper.is_none(),
                "--helper-endpoint needs --helper",
            ),
            (flags.steps.is_some() && flags.epochs.is_some(), "give --steps or --epochs, not both"),
            (
                self.arms.contains(&Arm::Corrected) && flags.corrected.is_none(),
                "the arm `corrected` needs --corrected",
            ),
            (self.writer == Writer::FineTuned && !pairs, "--writer fine-tuned needs --pairs"),
            (
                pairs && self.writer != Writer::FineTuned && self.judged == 0,
                "--pairs is used only by --writer fine-tuned and by --judged",
            ),
            (flags.writer_steps.is_some() && !pairs, "--writer-steps needs --pairs"),
            (
                self.helper.is_some() && !self.needs_a_helper(),
                "nothing in this run would use --helper",
            ),
            (
                !self.rates.iter().all(|rate| *rate > 0.0 && rate.is_finite()),
                "--rates must be positive",
            ),
        ];
        conflicts.into_iter().find(|conflict| conflict.0).map(|conflict| conflict.1)
    }

    /// Of training on this many examples.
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
