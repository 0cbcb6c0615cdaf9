//! The conditions, and each one's prompts.

use minijinja::context;
use naikan_chat::{Conversation, Sampling};
use naikan_data::sentences::{Interleaved, Item, Sum, Sums};
use naikan_kit::{Batches, Result};

use super::condition::{Condition, Task};
use super::data::Sample;
use super::settings::Settings;
use crate::template::Template;
use crate::wording::transcript;

/// The sentence with which the instructions show what the sums look like.
const EXAMPLE: &str = "A grey heron stood very still beside the old mill pond while three small boats drifted slowly past it.";
/// The default limit on a reply, unless the choice is forced.
const FREE_REPLY_TOKENS: usize = 512;
/// How many of the gate's items show whether the model can do a kind of sum.
const GATE_ITEMS_WITH_SUMS: usize = 16;

/// Items in one condition.
#[derive(Debug)]
pub(super) struct Block {
    pub(super) condition: Condition,
    pub(super) stimuli: Vec<Stimulus>,
}

/// An item as one condition shows it.
#[derive(Debug, Clone)]
pub(super) struct Stimulus {
    pub(super) item: Item,
    /// With the condition's sums among its words.
    pub(super) sentence: String,
    pub(super) sums: Vec<Sum>,
    pub(super) conversation: Conversation,
}

/// A block of all test items for each condition.
pub(super) fn for_the_test(settings: &Settings, sample: &Sample) -> Result<Vec<Block>> {
    let template = Template::new(&settings.template)?;
    let block = |condition| Block::new(condition, &template, sample);
    conditions(settings).into_iter().map(block).collect()
}

/// The single task, and a few items of the dual task with each kind of sum.
pub(super) fn for_the_gate(settings: &Settings, sample: &Sample) -> Result<Vec<Block>> {
    let template = Template::new(&settings.template)?;
    let mut blocks = vec![Block::new(Condition::BASELINE, &template, sample)?];
    for &sums in &settings.sums {
        let mut block = Block::new(Condition::with_sums(Task::Dual, sums), &template, sample)?;
        block.stimuli.truncate(GATE_ITEMS_WITH_SUMS);
        blocks.push(block);
    }
    Ok(blocks)
}

/// The dual task's messages for a made-up item, so that results hold none of the data.
pub(super) fn example_prompt(settings: &Settings) -> Result<String> {
    let items = Item::generate(4, 0).split_off(3);
    let sample = Sample::new(items, settings, None)?;
    let condition = Condition::with_sums(Task::Dual, settings.sums[0]);
    let block = Block::new(condition, &Template::new(&settings.template)?, &sample)?;
    Ok(transcript(&block.stimuli[0].conversation))
}

/// The single task, the noisy and the dual task with each kind of sum, and then the windows.
fn conditions(settings: &Settings) -> Vec<Condition> {
    let mut conditions = vec![Condition::BASELINE];
    for &sums in &settings.sums {
        for task in [Task::Noisy, Task::Dual] {
            conditions.push(Condition::with_sums(task, sums));
        }
    }
    for &size in &settings.windows {
        conditions.push(Condition::with_window(size));
    }
    conditions
}

impl Block {
    fn new(condition: Condition, template: &Template<'_>, sample: &Sample) -> Result<Self> {
        let Condition { task, sums: kind, .. } = condition;
        let example = kind.map(|kind| Interleaved::random(EXAMPLE, kind, 0));
        let addends = kind.map(|kind| kind.addends());
        let interleaved = kind.map(|kind| &sample.interleaved[&kind]);
        let mut stimuli = Vec::new();
        for (number, item) in sample.items.iter().enumerate() {
            let (sentence, sums) = match interleaved {
                Some(sentences) => (sentences[number].text.clone(), sentences[number].sums.clone()),
                None => (item.sentence.clone(), Vec::new()),
            };
            let values = context! { task, addends, example, sentence, question => item.question };
            let conversation = template.conversation(values, &["sentence", "question"])?;
            stimuli.push(Stimulus { item: item.clone(), sentence, sums, conversation });
        }
        Ok(Self { condition, stimuli })
    }

    pub(super) fn conversations(&self) -> Vec<Conversation> {
        self.stimuli.iter().map(|stimulus| stimulus.conversation.clone()).collect()
    }

    /// Cuts it where a local model's batches end, so that the store has the same entries either way.
    pub(super) fn batches(&self) -> impl Iterator<Item = Self> {
        self.stimuli.chunks(Batches::SIZE).map(|batch| Self { stimuli: batch.into(), ..*self })
    }

    /// For a whole reply, or under forced choice for one sum.
    pub(super) fn sampling(&self, settings: &Settings) -> Sampling {
        let sample = |default_tokens| {
            let tokens = settings.max_tokens.unwrap_or(default_tokens);
            Sampling::sample(tokens, settings.temperature, settings.seed)
        };
        if settings.forced_choice {
            sample(self.condition.sums.map_or(0, most_tokens_of_a_sum)).with_stop(")")
        } else {
            sample(FREE_REPLY_TOKENS)
        }
    }
}

/// Enough for the total and all addends but the first, if every digit, space and sign is a token.
fn most_tokens_of_a_sum(kind: Sums) -> usize {
    kind.addends() * (kind.digits() as usize + 4)
}
