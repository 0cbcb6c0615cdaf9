//! The `lens` command.

use std::path::PathBuf;

use naikan_io::{Format, note};
use naikan_kit::{Files, Lab, Preset, PromptFlags, StoredModel, Study};
use naikan_model::{At, Prompt, PromptFile};
use naikan_report::Report;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fit, JacobianLens, Lens, Reading};
use crate::inputs::{described, files_of, refuse};
use crate::{Cautions, Host, Result};

/// A passage a line. They are model-written, and too few for a lens that is to be published.
const PASSAGES: &str = include_str!("../../datasets/analyses/passages.txt");
/// Where jacobian-lens cuts its texts.
const MOST_TOKENS: usize = 128;
/// Its authors find a lens from about this many texts usable.
const ENOUGH_TEXTS: usize = 100;
/// How many prompts get a figure.
const DRAWN_PROMPTS: usize = 8;

/// Which lens to read through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Each state as it is
    Logit,
    /// Each state after its layer's mean Jacobian
    Jacobian,
}

/// Reads the likeliest next tokens from every layer, at every position.
#[derive(Debug, Clone, clap::Args, Serialize)]
#[non_exhaustive]
pub struct Command {
    /// The prompts.
    #[command(flatten)]
    #[serde(flatten)]
    pub prompts: PromptFlags,
    /// The lens [default: logit, or jacobian with --fit or --lens]
    #[arg(long, value_enum)]
    pub kind: Option<Kind>,
    /// How many tokens to keep at each layer and position
    #[arg(long, default_value_t = 5)]
    pub top: usize,
    /// The positions to read: all, last, a number, span:NAME, …
    #[arg(long, default_value = "all")]
    pub at: At,
    /// Texts to fit a Jacobian lens on, in any form of a file of prompts [default: 8 bundled passages]
    #[arg(long, value_name = "FILE")]
    pub fit: Option<PathBuf>,
    /// The column or field of --fit that holds the texts [default: prompt or text]
    #[arg(long, value_name = "NAME", requires = "fit")]
    pub fit_column: Option<String>,
    /// Fit on no more than this many of each text's tokens [default: 128]
    #[arg(long, value_name = "N")]
    pub fit_tokens: Option<usize>,
    /// Leave this many of each text's first tokens out of the fit [default: 16]
    #[arg(long, value_name = "N")]
    pub skip_first: Option<usize>,
    /// The lens.safetensors of an earlier run, to use in place of a fit
    #[arg(long, value_name = "FILE", conflicts_with_all = ["fit", "fit_tokens", "skip_first"])]
    pub lens: Option<PathBuf>,
}

/// What the command saves as `results.json`.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    /// Which lens was used.
    pub lens: Kind,
    /// What a Jacobian lens was fitted on.
    pub fit: Option<Fit>,
    /// Any reasons to doubt the lens.
    pub cautions: Cautions,
    /// For each prompt. They are not serialised, since `lens.csv` has them.
    #[serde(skip)]
    pub readings: Vec<Reading>,
    /// The Jacobian lens, if this run fitted one. It has a file of its own.
    #[serde(skip)]
    pub fitted: Option<JacobianLens>,
}

impl Results {
    /// Of `readings` through a Jacobian lens, or with none through the logit lens. It warns of any caution.
    pub fn new(readings: Vec<Reading>, jacobians: Option<&JacobianLens>) -> Self {
        let lens = if jacobians.is_some() { Kind::Jacobian } else { Kind::Logit };
        let fit = jacobians.map(|lens| lens.fitted_on().clone());
        let mut cautions = Cautions::default();
        if fit.as_ref().is_some_and(|fit| fit.texts < ENOUGH_TEXTS) {
            cautions.add(format!(
                "a Jacobian lens from fewer than {ENOUGH_TEXTS} texts is noisy, above all in early layers"
            ));
        }
        Self { lens, fit, cautions, readings, fitted: None }
    }
}

impl Command {
    fn kind(&self) -> Result<Kind> {
        let names_a_lens = self.fit.is_some() || self.lens.is_some();
        let sets_a_fit = self.fit_tokens.is_some() || self.skip_first.is_some();
        let kind = self.kind.unwrap_or(if names_a_lens { Kind::Jacobian } else { Kind::Logit });
        if kind == Kind::Logit && (names_a_lens || sets_a_fit) {
            return refuse("--fit, --fit-tokens, --skip-first and --lens are for --kind jacobian");
        }
        Ok(kind)
    }

    fn corpus(&self, model: &StoredModel) -> Result<Vec<Prompt>> {
        let context = model.checkpoint().architecture().context();
        let most = self.fit_tokens.unwrap_or(MOST_TOKENS.min(context));
        if !(2..=context).contains(&most) {
            return refuse(format!("--fit-tokens must be from 2 to {context}, not {most}"));
        }
        if let Some(path) = &self.fit {
            let file = PromptFile::read_column(path, self.fit_column.as_deref())?;
            return Ok(file.with_most_tokens(most).encode(model.checkpoint())?);
        }
        note("The lens is fitted on 8 bundled passages; --fit gives it a corpus of your own");
        let mut passages = Vec::new();
        for passage in PASSAGES.lines() {
            passages.push(model.encode(passage)?.first_tokens(most)?);
        }
        Ok(passages)
    }

    fn lens<'a>(&self, jacobians: Option<&'a JacobianLens>) -> Lens<'a> {
        let lens = jacobians.map_or(Lens::logit(), Lens::jacobian);
        lens.with_top(self.top).with_positions(self.at.clone())
    }
}

impl Study for Command {
    const FORMAT: Format = Format::new("lens results", 1);
    const PRESETS: &[Preset] = &[Preset::Quick];
    const HAS_GATE: bool = false;
    type Results = Results;

    fn settings(&self) -> impl Serialize {
        self
    }

    fn inputs(&self) -> Vec<PathBuf> {
        files_of(&self.prompts)
            .into_iter()
            .chain(self.fit.clone())
            .chain(self.lens.clone())
            .collect()
    }

    fn data(&self) -> Result<Option<Value>> {
        described(&self.inputs())
    }

    fn run(&self, lab: &Lab) -> Result<Results> {
        let kind = self.kind()?;
        let file = self.prompts.read()?;
        let loaded = self.lens.as_ref().map(JacobianLens::load).transpose()?;
        let model = lab.model()?;
        let prompts = file.encode(model.checkpoint())?;
        let host = Host::stored(lab, &model);

        let mut fitted = None;
        if kind == Kind::Jacobian && loaded.is_none() {
            self.lens(None).check(&host, &prompts)?;
            let skip_first = self.skip_first.unwrap_or(JacobianLens::SKIP_FIRST);
            let name = self.fit.as_ref().map(|path| path.display().to_string());
            let lens = JacobianLens::fit(&host, &self.corpus(&model)?, skip_first)?;
            fitted = Some(lens.with_corpus(name.as_deref().unwrap_or("the bundled passages")));
        }
        let jacobians = loaded.as_ref().or(fitted.as_ref());
        let readings = self.lens(jacobians).read(&host, &prompts)?;
        let results = Results::new(readings, jacobians);
        Ok(Results { fitted, ..results })
    }

    fn report(results: &Results) -> Report {
        let title = if results.lens == Kind::Logit { "Logit lens" } else { "Jacobian lens" };
        let mut report = Report::new(title);
        if let Some(Fit { texts, corpus, .. }) = &results.fit {
            let corpus = corpus.as_deref().unwrap_or("a corpus that is not recorded");
            report = report
                .paragraph(&format!("Texts that the lens was fitted on: {texts}, from {corpus}."));
        }
        report = results.cautions.added_to(report);
        for (prompt, reading) in results.readings.iter().enumerate().take(DRAWN_PROMPTS) {
            let name = format!("lens-{prompt}");
            report = report.figure(reading.figure(&name, &format!("Prompt {prompt}")));
        }
        report.tables(results.readings.first().map(Reading::table_of_the_last_position))
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut files = Files::default();
        files.insert("lens.csv", Reading::table(&results.readings).to_csv());
        if let Some(fitted) = &results.fitted {
            files.insert_saved("", |folder| fitted.save(folder.join("lens.safetensors")))?;
        }
        Ok(files)
    }
}
