//! Puts a block's items to the model, and marks its answers and its sums.

use naikan_chat::Chat;
use naikan_data::sentences::{Sum, read_wide_sum};
use naikan_io::Progress;
use naikan_kit::{Result, StoredModel};
use naikan_model::Assistant;

use super::answers::{self, Answer};
use super::blocks::{Block, Stimulus};
use super::condition::{Condition, Task};
use super::forced_choice::{FORCED_CHOICE_VERSION, ForcedChoice};
use super::selection::question_of;
use super::settings::Settings;
use super::trial::{SumCounts, Trial};

/// Asks a server, or a respondent that the caller brought. The run has `items` in all.
pub(super) fn ask(
    chat: &dyn Chat,
    block: &Block,
    settings: &Settings,
    items: usize,
) -> Result<Vec<Trial>> {
    let answers = match settings.forced_choice {
        true => ForcedChoice::new(block, settings).ask(chat)?,
        false => answers::free(chat, block, settings, items)?,
    };
    Ok(mark(block, answers))
}

/// Under forced choice a local model goes on from its sums to the answer, and so reads each prompt
/// once.
pub(super) fn ask_local(
    model: &StoredModel,
    block: &Block,
    settings: &Settings,
) -> Result<Vec<Trial>> {
    let window = block.condition.window;
    if !settings.forced_choice {
        return ask(&model.chat().with_window(window), block, settings, block.stimuli.len());
    }
    let progress = Progress::new("Answering", block.stimuli.len());
    let mut answers = Vec::new();
    for batch in block.batches() {
        let input = (window, ForcedChoice::new(&batch, settings));
        answers.extend(model.compute(
            "forced-choices",
            FORCED_CHOICE_VERSION,
            &input,
            |model, (window, choice)| {
                choice.ask(&Assistant::new(model).with_window(*window).remembering())
            },
        )?);
        progress.advance(batch.stimuli.len());
    }
    Ok(mark(block, answers))
}

fn mark(block: &Block, answers: Vec<Answer>) -> Vec<Trial> {
    let answered = block.stimuli.iter().zip(answers);
    answered.map(|(stimulus, answer)| trial(stimulus, block.condition, answer)).collect()
}

fn trial(stimulus: &Stimulus, condition: Condition, answer: Answer) -> Trial {
    let item = &stimulus.item;
    let sum_counts = match condition.task {
        Task::Dual => Some(mark_sums(&stimulus.sums, &answer.reply.text)),
        Task::Single | Task::Noisy => None,
    };
    Trial {
        item: item.id.clone(),
        condition,
        construction: item.construction,
        plausible: item.plausible,
        sentence: stimulus.sentence.clone(),
        question: question_of(item),
        right_answer: item.answer,
        answer: answer.is_yes,
        log_odds: answer.log_odds,
        sum_counts,
        reply: answer.reply,
    }
}

fn mark_sums(sums: &[Sum], reply: &str) -> SumCounts {
    let mut counts = SumCounts { asked: sums.len(), read: 0, right: 0 };
    for sum in sums {
        if let Some(total) = read_wide_sum(reply, &sum.name) {
            counts.read += 1;
            counts.right += usize::from(total == sum.wide_total);
        }
    }
    counts
}
