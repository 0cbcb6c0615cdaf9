//! The `probe_layers` command.

use std::path::PathBuf;

use naikan_io::Format;
use naikan_kit::{Compared, Comparison, Files, Lab, Preset, PromptFlags, Study};
use naikan_model::At;
use naikan_probe::Labels;
use naikan_report::Report;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Curve, Examples, Layer, Probing, Targets, Task};
use crate::compare::side_by_side;
use crate::inputs::{described, files_of, sites_named};
use crate::{Host, Result};

/// Finds the layers in which a label can be read linearly from a text's state.
///
/// The penalty and the best layer are chosen on validation rows, and every score is on test rows.
#[derive(Debug, Clone, clap::Args, Serialize)]
#[non_exhaustive]
pub struct Command {
    /// The table of texts and labels.
    #[command(flatten)]
    #[serde(flatten)]
    pub prompts: PromptFlags,
    /// The column or field that holds the labels
    #[arg(long, value_name = "NAME", default_value = "label")]
    pub label: String,
    /// The column or field whose rows stay in one part of the split [default: group, if there is one]
    #[arg(long, value_name = "NAME")]
    pub group: Option<String>,
    /// What the labels are for [default: regression for measurements, and else classification]
    #[arg(long, value_enum)]
    pub task: Option<Task>,
    /// The site to read, such as resid_post or mlp_out
    #[arg(long, default_value = "resid_post")]
    pub site: String,
    /// Only these layers, such as 8,9,10 [default: all]
    #[arg(long, value_delimiter = ',')]
    pub layers: Vec<usize>,
    /// last, all, a number, last:SPAN, span:SPAN, …; several tokens give their mean
    #[arg(long, default_value = "last")]
    pub at: At,
    /// Print the task, each layer's score and the best layer as JSON
    #[arg(long)]
    #[serde(skip)]
    pub json: bool,
}

impl Study for Command {
    const FORMAT: Format = Format::new("probe_layers results", 1);
    const PRESETS: &[Preset] = &[Preset::Quick];
    const HAS_GATE: bool = false;
    type Results = Curve;

    fn settings(&self) -> impl Serialize {
        self
    }

    fn inputs(&self) -> Vec<PathBuf> {
        files_of(&self.prompts)
    }

    fn data(&self) -> Result<Option<Value>> {
        described(&self.inputs())
    }

    fn run(&self, lab: &Lab) -> Result<Curve> {
        let file = self.prompts.read()?;
        let path = &self.prompts.prompts;
        let labels = Labels::read_column(path, Some(&self.label), self.group.as_deref())?;
        let targets = Targets::of(&labels, self.task)?;

        let model = lab.model()?;
        let sites = sites_named(&self.site, &self.layers, model.info().layers)?;
        let prompts = file.encode(model.checkpoint())?;
        let examples =
            Examples::split(prompts, targets, labels.groups.as_deref(), lab.flags().seed)?;
        Probing::new(sites)
            .with_positions(self.at.clone())
            .run(Host::stored(lab, &model), &examples)
    }

    fn report(curve: &Curve) -> Report {
        curve.report()
    }

    fn compare(runs: &Compared<Curve>) -> Comparison {
        side_by_side(runs, ["Measure", "Site", "Layer"], Curve::keyed)
    }

    fn files(&self, curve: &Curve) -> Result<Files> {
        let mut files = Files::default();
        files.insert("layers.csv", curve.table().to_csv());
        files.insert("items.csv", curve.table_of_items().to_csv());
        if let Some(probe) = &curve.probe {
            files.insert_saved("", |folder| probe.save(folder.join("probe.safetensors")))?;
        }
        Ok(files)
    }

    fn json(&self, curve: &Curve) -> Option<Value> {
        let plain = |layer: &Layer| {
            json!({
                "layer": layer.layer,
                "score": layer.score.value,
                "interval": layer.score.interval,
                "shuffled": layer.shuffled.value,
                "validation": layer.validation,
                "penalty": layer.penalty,
            })
        };
        self.json.then(|| {
            json!({
                "task": curve.task,
                "layers": Vec::from_iter(curve.layers.iter().map(plain)),
                "best": plain(&curve.best),
                "words": curve.words.map(|words| words.value),
                "tokens": curve.tokens.map(|tokens| tokens.value),
                "majority": curve.majority,
                "cautions": curve.cautions,
            })
        })
    }
}
