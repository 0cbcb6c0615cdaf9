use naikan_kit::{Lab, Result, StoredModel};
use naikan_model::{At, Captures, Decode, Prompt, Site, Text};

use super::condition::Condition;
use super::data::Data;
use super::decoding::decode;
use super::prompts;
use super::settings::Settings;
use crate::template::Template;

/// How many prompts the model is given at a time, where it generates nothing.
pub(super) const BATCH: usize = 128;

/// What every step of a run needs.
pub(super) struct Context<'a> {
    pub(super) lab: &'a Lab,
    pub(super) model: StoredModel,
    pub(super) settings: &'a Settings,
    pub(super) data: &'a Data,
    pub(super) decode: Decode,
    template: Template<'a>,
}

impl<'a> Context<'a> {
    pub(super) fn new(lab: &'a Lab, settings: &'a Settings, data: &'a Data) -> Result<Self> {
        let model = lab.open(&settings.model)?;
        let decode = decode(settings, model.checkpoint().architecture().family())?;
        let template = Template::new(&settings.template)?;
        Ok(Self { lab, model, settings, data, decode, template })
    }

    /// A game's prompt, and then the `start` of a reply, which is written for the model.
    pub(super) fn prompt(
        &self,
        condition: Condition,
        game: usize,
        start: impl Into<Text>,
    ) -> Result<Prompt> {
        let tokenizer = self.model.tokenizer()?;
        let text = prompts::text(&self.template, tokenizer, condition, &self.data.games[game])?;
        self.model.encode(text.then(start))
    }

    pub(super) fn prompts(
        &self,
        condition: Condition,
        games: &[usize],
        start: &str,
    ) -> Result<Vec<Prompt>> {
        games.iter().map(|&game| self.prompt(condition, game, start)).collect()
    }

    pub(super) fn every_layer(&self) -> impl Iterator<Item = Site> + use<> {
        (0..self.model.info().layers).map(Site::ResidPost)
    }

    /// Each prompt's `[layers, width]` at `at`, which is empty if the prompt lacks that position.
    pub(super) fn stack_layers(&self, captures: &Captures, at: &At) -> Result<Vec<Vec<f64>>> {
        let mut prompts = Vec::new();
        for site in self.every_layer() {
            let layer = captures.get_at(site, at)?.values()?;
            prompts.resize(layer.len(), Vec::new());
            for (stacked, values) in prompts.iter_mut().zip(layer) {
                stacked.extend(values);
            }
        }
        Ok(prompts)
    }
}
