//! The `attention` command.

use std::path::PathBuf;

use naikan_io::Format;
use naikan_kit::{Files, Lab, Preset, PromptFlags, Study};
use naikan_report::{Report, Table};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Head, Pattern, Patterns};
use crate::inputs::{described, files_of};
use crate::{Host, Result};

/// How many prompts get a figure.
const DRAWN_PROMPTS: usize = 8;

/// Draws where attention heads look in each prompt.
#[derive(Debug, Clone, clap::Args, Serialize)]
#[non_exhaustive]
pub struct Command {
    /// The prompts.
    #[command(flatten)]
    #[serde(flatten)]
    pub prompts: PromptFlags,
    /// Such as 9.6,10.7, each LAYER.HEAD counted from 0; a layer alone means all its heads
    #[arg(long, required = true, value_delimiter = ',')]
    pub heads: Vec<String>,
}

/// What the command saves as `results.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    /// The heads that were read.
    pub heads: Vec<Head>,
    /// For each prompt. They are not serialised, since `attention.csv` has them.
    #[serde(skip)]
    pub patterns: Vec<Patterns>,
}

impl Results {
    /// Of the `patterns` that these `heads` have in each prompt.
    pub fn new(heads: Vec<Head>, patterns: Vec<Patterns>) -> Self {
        Self { heads, patterns }
    }
}

impl Study for Command {
    const FORMAT: Format = Format::new("attention results", 1);
    const PRESETS: &[Preset] = &[Preset::Quick];
    const HAS_GATE: bool = false;
    type Results = Results;

    fn settings(&self) -> impl Serialize {
        self
    }

    fn inputs(&self) -> Vec<PathBuf> {
        files_of(&self.prompts)
    }

    fn data(&self) -> Result<Option<Value>> {
        described(&self.inputs())
    }

    fn run(&self, lab: &Lab) -> Result<Results> {
        let file = self.prompts.read()?;
        let model = lab.model()?;
        let heads = Head::named(&self.heads, model.checkpoint().architecture())?;
        let prompts = file.encode(model.checkpoint())?;
        let patterns = Patterns::of(Host::stored(lab, &model), &prompts, &heads)?;
        Ok(Results::new(heads, patterns))
    }

    fn report(results: &Results) -> Report {
        let mut report = Report::new("Attention patterns");
        if let Some(first) = results.patterns.first() {
            report = report.table(from_the_last_token(first));
        }
        for (prompt, patterns) in results.patterns.iter().enumerate().take(DRAWN_PROMPTS) {
            let name = format!("attention-{prompt}");
            report = report.figure(patterns.figure(&name, &format!("Prompt {prompt}")));
        }
        report
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut files = Files::default();
        files.insert("attention.csv", Patterns::table(&results.patterns).to_csv());
        Ok(files)
    }
}

fn from_the_last_token(Patterns { tokens, heads }: &Patterns) -> Table {
    let title = "What the first prompt's last token attends to most";
    let mut table = Table::new("strongest", title, &["Head", "Position", "Token", "Weight"]);
    for Pattern { head, weights } in heads {
        let of_last_token = weights.last().into_iter().flatten().enumerate();
        if let Some((key, &weight)) = of_last_token.max_by(|a, b| a.1.total_cmp(b.1)) {
            table.push([
                head.to_string().into(),
                key.into(),
                tokens[key].label().into(),
                weight.into(),
            ]);
        }
    }
    table
}
