//! The conditions, and each one's prompts.

use std::ops::Range;

use minijinja::context;
use naikan_chat::{Conversation, Sampling};
use naikan_data::sentences::{Interleaved, Sum, Sums};
use naikan_kit::{Batches, Result};

use super::data::Data;
use super::results::{Condition, Task};
use super::settings::Settings;
use crate::template::Template;

/// The sentence with which the instructions show what the sums look like.
const EXAMPLE: &str = "A grey heron stood very still beside the old mill pond while three small boats drifted slowly past it.";
/// The default limit on a reply, unless the choice is forced.
const FREE_REPLY_TOKENS: usize = 512;

/// Consecutive items in one condition.
#[derive(Debug)]
pub(super) struct Block {
    pub(super) condition: Condition,
    /// The number of its first item.
    first: usize,
    pub(super) conversations: Vec<Conversation>,
    /// Enough for any item's sums, if every digit and space is a token.
    sum_tokens: usize,
}

/// A block of all items for each condition.
pub(super) fn blocks(settings: &Settings, data: &Data) -> Result<Vec<Block>> {
    let template = Template::new(&settings.template)?;
    let block = |condition| Block::new(condition, &template, data);
    conditions(settings).into_iter().map(block).collect()
}

/// The single task, the noisy and the dual task with each kind of sum, and then the windows.
fn conditions(settings: &Settings) -> Vec<Condition> {
    let mut conditions = vec![Condition::BASELINE];
    for &sums in &settings.sums {
        for task in [Task::Noisy, Task::Dual] {
            conditions.push(Condition { task, sums: Some(sums), window: None });
        }
    }
    for &size in &settings.windows {
        conditions.push(Condition { window: Some(size), ..Condition::BASELINE });
    }
    conditions
}

impl Block {
    fn new(condition: Condition, template: &Template<'_>, data: &Data) -> Result<Self> {
        let Condition { task, sums, .. } = condition;
        let example = sums.map(|sums| Interleaved::random(EXAMPLE, sums, 0));
        let addends = sums.map(|sums| sums.addends());
        let mut conversations = Vec::new();
        for (number, item) in data.items.iter().enumerate() {
            let sentence = data.sentence(number, sums);
            let values = context! { task, addends, example, sentence, question => item.question };
            conversations.push(template.conversation(values, &["sentence", "question"])?);
        }
        let sum_tokens = sums.map_or(0, |sums| most_sum_tokens(sums, &data.interleaved[&sums]));
        Ok(Self { condition, first: 0, conversations, sum_tokens })
    }

    /// The numbers of its items.
    pub(super) fn items(&self) -> Range<usize> {
        self.first..self.first + self.conversations.len()
    }

    /// Cuts it where a local model's batches end, so that the store has the same entries either way.
    pub(super) fn batches(&self) -> impl Iterator<Item = Self> {
        let firsts = self.items().step_by(Batches::SIZE);
        let batches = self.conversations.chunks(Batches::SIZE);
        firsts.zip(batches).map(|(first, batch)| Self {
            first,
            conversations: batch.into(),
            ..*self
        })
    }

    pub(super) fn sampling(&self, settings: &Settings) -> Sampling {
        let sample = |default_tokens| {
            let tokens = settings.max_tokens.unwrap_or(default_tokens);
            Sampling::sample(tokens, settings.temperature, settings.seed)
        };
        if settings.forced_choice {
            sample(self.sum_tokens).with_stop("[").with_stop("\n\n")
        } else {
            sample(FREE_REPLY_TOKENS)
        }
    }
}

fn most_sum_tokens(kind: Sums, sentences: &[Interleaved]) -> usize {
    const PUNCTUATION: usize = 5;
    // The addends and their total, each with a space and an operator.
    let numbers = (kind.addends() + 1) * (kind.digits() as usize + 2);
    let of_sum = |sum: &Sum| PUNCTUATION + sum.name.len() + numbers;
    let of_sentence = |sentence: &Interleaved| sentence.sums.iter().map(of_sum).sum();
    sentences.iter().map(of_sentence).max().unwrap_or(0)
}
