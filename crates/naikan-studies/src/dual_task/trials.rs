//! Puts a block's items to the model, and marks its answers and its sums.

use naikan_chat::Chat;
use naikan_data::sentences::{Sum, read_sum};
use naikan_io::note;
use naikan_kit::Result;

use super::answers::{self, Answer};
use super::blocks::Block;
use super::data::Data;
use super::results::{Condition, SumCounts, Task, Trial};
use super::settings::Settings;

pub(super) fn ask(
    chat: &dyn Chat,
    block: &Block,
    settings: &Settings,
    data: &Data,
) -> Result<Vec<Trial>> {
    let condition = block.condition;
    note(format_args!("Condition: {condition}"));
    let answers = if settings.forced_choice {
        let to_solve = match (condition.task, condition.sums) {
            (Task::Dual, Some(sums)) => Some(&data.interleaved[&sums][block.items()]),
            _ => None,
        };
        answers::forced(chat, block, settings, to_solve)?
    } else {
        answers::free(chat, block, settings, data.items.len())?
    };
    let numbered = block.items().zip(answers);
    Ok(numbered.map(|(number, answer)| trial(data, number, condition, answer)).collect())
}

fn trial(data: &Data, number: usize, condition: Condition, answer: Answer) -> Trial {
    let item = &data.items[number];
    let sum_counts = match (condition.task, condition.sums) {
        (Task::Dual, Some(kind)) => {
            Some(mark_sums(&data.interleaved[&kind][number].sums, &answer.reply.text))
        }
        _ => None,
    };
    Trial {
        item: item.id.clone(),
        condition,
        construction: item.construction,
        plausible: item.plausible,
        sentence: data.sentence(number, condition.sums).into(),
        question: item.question.clone(),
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
        if let Some(total) = read_sum(reply, &sum.name) {
            counts.read += 1;
            counts.right += usize::from(total == sum.total);
        }
    }
    counts
}
