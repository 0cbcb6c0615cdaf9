//! A model's answers, and how they are read from what it writes freely.

use naikan_chat::{Chat, Finish, Reply};
use naikan_data::sentences::read_answer;
use naikan_kit::{Batches, Error, Result};
use serde::{Deserialize, Serialize};

use super::blocks::Block;
use super::settings::Settings;

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    /// With forced choice, only what came before the answer.
    pub(super) reply: Reply,
    /// Nothing if the model gave neither answer.
    pub(super) is_yes: Option<bool>,
    /// Of yes against no, with forced choice.
    pub(super) log_odds: Option<f64>,
}

/// The model replies as it likes, and its answer is read from that. A run has `items` in all.
pub(super) fn free(
    chat: &dyn Chat,
    block: &Block,
    settings: &Settings,
    items: usize,
) -> Result<Vec<Answer>> {
    let replies = chat.reply(&block.conversations(), &block.sampling(settings))?;
    check_count(replies.len(), block.stimuli.len())?;
    let read = |reply: Reply| Answer { is_yes: read_answer(&reply.text), log_odds: None, reply };
    let answers = Vec::from_iter(replies.into_iter().map(read));

    let has_default_limit = settings.max_tokens.is_none();
    let is_enough_to_tell = answers.len() >= Batches::SIZE.min(items);
    if settings.endpoint.is_some() && has_default_limit && is_enough_to_tell {
        refuse_if_most_are_cut_off(&answers)?;
    }
    Ok(answers)
}

/// Every later request to the server would be wasted too.
fn refuse_if_most_are_cut_off(answers: &[Answer]) -> Result<()> {
    let is_wasted = |one: &&Answer| one.reply.finish == Finish::Length && one.is_yes.is_none();
    let wasted = answers.iter().filter(is_wasted).count();
    let all = answers.len();
    if 2 * wasted > all {
        return Err(Error::Setting(format!(
            "{wasted} of {all} replies were cut off before an answer; set --max-tokens"
        )));
    }
    Ok(())
}

pub(super) fn check_count(given: usize, asked: usize) -> Result<()> {
    if given != asked {
        return Err(Error::Setting(format!("the model gave {given} answers to {asked} prompts")));
    }
    Ok(())
}
