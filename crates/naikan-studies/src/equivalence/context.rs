use std::rc::Rc;

use naikan_chat::Chat;
use naikan_data::entailment::{Label, Problem};
use naikan_kit::{FineTuned, Lab, Result};

use super::data::Data;
use super::flags::Flags;
use super::models::Models;
use super::prompts::Prompts;
use super::respondent::Choice;
use super::settings::Settings;

/// What every step of a run needs.
pub(super) struct Context<'a> {
    pub(super) lab: &'a Lab,
    pub(super) settings: &'a Settings,
    pub(super) data: &'a Data,
    pub(super) prompts: Prompts<'a>,
    pub(super) models: Rc<Models<'a>>,
}

impl<'a> Context<'a> {
    /// One for each set of problems. `own` is the caller's respondent, which stands for the studied model.
    pub(super) fn for_each(
        lab: &'a Lab,
        flags: &'a Flags,
        settings: &'a Settings,
        data: &'a [Data],
        own: Option<&'a dyn Chat>,
    ) -> Result<Vec<Self>> {
        let models = Rc::new(Models::new(lab, flags, settings, own)?);
        let context = |data| {
            let prompts = Prompts::new(&settings.template)?;
            Ok(Self { lab, settings, data, prompts, models: Rc::clone(&models) })
        };
        data.iter().map(context).collect()
    }

    /// Fine-tunes the studied model to give these problems' labels. Every arm's run of one number
    /// starts from the same adapter.
    pub(super) fn train(&self, problems: &[&Problem], rate: f64, run: usize) -> Result<FineTuned> {
        let conversations = self.prompts.answer_each(problems, &[])?;
        let labels = problems.iter().map(|problem| problem.label.to_string());
        let examples = conversations.into_iter().zip(labels).collect();
        let steps = self.settings.steps(self.settings.length, problems.len());
        let seed = self.settings.seed.wrapping_add(run as u64);
        self.models.fine_tune(examples, steps, rate, seed)
    }

    /// The studied model's choice among [`Label::ALL`] for each problem.
    pub(super) fn label(
        &self,
        tuned: Option<&FineTuned>,
        problems: &[&Problem],
        shots: &[&Problem],
    ) -> Result<Vec<Choice>> {
        let model = self.models.studied(tuned)?;
        let conversations = self.prompts.answer_each(problems, shots)?;
        let read = |reply: &str| Label::in_reply(reply).map(|label| label as usize);
        model.choose(&conversations, &Label::ALL.map(Label::name), read)
    }
}
