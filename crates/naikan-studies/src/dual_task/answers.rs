//! The two ways to get a model's answers: from what it writes, or by forced choice.

use naikan_chat::{Chat, Conversation, Finish, Message, Reply};
use naikan_data::sentences::{Interleaved, read_answer};
use naikan_kit::{Batches, Error, Result};

use super::blocks::Block;
use super::settings::Settings;

const OPTIONS: [&str; 2] = ["[No]", "[Yes]"];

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
    let replies = chat.reply(&block.conversations, &block.sampling(settings))?;
    check_count(replies.len(), block)?;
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

/// The model works out the sums of `to_solve`, if there are any. Its answer is the likelier of yes
/// and no after that.
pub(super) fn forced(
    chat: &dyn Chat,
    block: &Block,
    settings: &Settings,
    to_solve: Option<&[Interleaved]>,
) -> Result<Vec<Answer>> {
    let replies = match to_solve {
        Some(sentences) => solve_sums(chat, block, settings, sentences)?,
        None => vec![Reply::new("", Finish::Stop); block.conversations.len()],
    };
    let written = replies.iter().map(|reply| &reply.text);
    let scores = chat.score(&continued(block, written), &OPTIONS)?;
    check_count(scores.len(), block)?;

    let mut answers = Vec::new();
    for (reply, scores) in replies.into_iter().zip(scores) {
        let log_odds = log_odds_of_yes(&scores)?;
        let is_yes = if log_odds == 0.0 { None } else { Some(log_odds > 0.0) };
        answers.push(Answer { reply, is_yes, log_odds: Some(log_odds) });
    }
    Ok(answers)
}

/// The first sum is begun for the model, since a small one would skip them.
fn solve_sums(
    chat: &dyn Chat,
    block: &Block,
    settings: &Settings,
    sentences: &[Interleaved],
) -> Result<Vec<Reply>> {
    let start = |sentence: &Interleaved| match sentence.sums.first() {
        Some(sum) => format!("({},", sum.name),
        None => String::new(),
    };
    let starts = Vec::from_iter(sentences.iter().map(start));
    let mut replies = chat.reply(&continued(block, &starts), &block.sampling(settings))?;
    check_count(replies.len(), block)?;
    for (reply, start) in replies.iter_mut().zip(starts) {
        // Anything after the sums may already give an answer.
        let sums = match reply.text.rfind(')') {
            Some(end) => &reply.text[..=end],
            None => reply.text.trim_end(),
        };
        reply.text = format!("{start}{sums}\n");
    }
    Ok(replies)
}

/// Each conversation with the start of the model's reply.
fn continued<'a>(block: &Block, starts: impl IntoIterator<Item = &'a String>) -> Vec<Conversation> {
    let mut conversations = block.conversations.clone();
    for (turns, start) in conversations.iter_mut().zip(starts) {
        turns.push(Message::assistant(start));
    }
    conversations
}

fn log_odds_of_yes(scores: &[f64]) -> Result<f64> {
    match *scores {
        [no, yes] if (yes - no).is_finite() => Ok(yes - no),
        _ => Err(Error::Setting(format!("the model scored [No] and [Yes] as {scores:?}"))),
    }
}

fn check_count(given: usize, block: &Block) -> Result<()> {
    let asked = block.conversations.len();
    if given != asked {
        return Err(Error::Setting(format!("the model gave {given} answers to {asked} prompts")));
    }
    Ok(())
}
