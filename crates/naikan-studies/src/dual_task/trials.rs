//! Each condition's prompts, and how their answers become trials.

use minijinja::context;
use naikan_chat::{Chat, Conversation, Finish, Message, Reply, Sampling};
use naikan_data::sentences::{Interleaved, read_answer, read_sum};
use naikan_io::note;

use super::data::Data;
use super::{Condition, Settings, SumCounts, Task, Trial};
use crate::respondent::BATCH;
use crate::template::Template;
use crate::{Error, Result};

const EXAMPLE: &str = "A grey heron stood very still beside the old mill pond while three small boats drifted slowly past it.";
const ANSWERS: [&str; 2] = ["[No]", "[Yes]"];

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

pub(super) fn blocks(settings: &Settings, data: &Data) -> Result<Vec<Block>> {
    let template = Template::new(&settings.template)?;
    let single = |window| Condition { task: Task::Single, sums: None, window };
    let with_sums = settings.sums.iter().flat_map(|&sums| {
        [Task::Noisy, Task::Dual].map(|task| Condition { task, sums: Some(sums), window: None })
    });
    let conditions = [single(None)]
        .into_iter()
        .chain(with_sums)
        .chain(settings.windows.iter().map(|&size| single(Some(size))));
    let block = |condition: Condition| {
        let Condition { task, sums, .. } = condition;
        let (example, addends) = (
            sums.map(|sums| Interleaved::random(EXAMPLE, sums, 0)),
            sums.map(|sums| sums.addends()),
        );
        let conversation = |(at, item): (usize, &naikan_data::sentences::Item)| {
            let sentence = sums.map_or(&item.sentence, |sums| &data.mixed[&sums][at].text);
            template.conversation(
                context! { task, addends, example, sentence, question => item.question },
                &["sentence", "question"],
            )
        };
        let conversations =
            data.items.iter().enumerate().map(conversation).collect::<Result<_>>()?;
        let sum_tokens = sums.map_or(0, |sums| {
            let each = |sum: &naikan_data::sentences::Sum| {
                5 + sum.name.len() + (sums.addends() + 1) * (sums.digits() as usize + 2)
            };
            data.mixed[&sums]
                .iter()
                .map(|mixed| mixed.sums.iter().map(each).sum())
                .max()
                .unwrap_or(0)
        });
        Ok(Block { condition, first: 0, conversations, sum_tokens })
    };
    conditions.map(block).collect()
}

impl Block {
    /// Cut where a local model's batches end, so that the store has the same entries either way.
    pub(super) fn batches(&self) -> impl Iterator<Item = Self> {
        let firsts = (self.first..).step_by(BATCH);
        let batch = |(first, batch): (usize, &[Conversation])| Self {
            first,
            conversations: batch.into(),
            ..*self
        };
        firsts.zip(self.conversations.chunks(BATCH)).map(batch)
    }

    pub(super) fn sampling(&self, settings: &Settings) -> Sampling {
        let tokens = settings.max_tokens.unwrap_or(if settings.forced_choice {
            self.sum_tokens
        } else {
            512
        });
        let sampling = Sampling::sample(tokens, settings.temperature, settings.seed);
        if settings.forced_choice { sampling.with_stop("[").with_stop("\n\n") } else { sampling }
    }

    pub(super) fn ask(
        &self,
        chat: &dyn Chat,
        settings: &Settings,
        data: &Data,
    ) -> Result<Vec<Trial>> {
        note(format_args!("Condition: {}", self.condition));
        let own = self.first..self.first + self.conversations.len();
        let mixed = self.condition.sums.map(|sums| &data.mixed[&sums][own.clone()]);
        let solved = mixed.filter(|_| self.condition.task == Task::Dual);
        let answers = if settings.forced_choice {
            self.forced(chat, settings, solved)?
        } else {
            let replies =
                self.counted(chat.reply(&self.conversations, &self.sampling(settings))?)?;
            // Every later request would be wasted too.
            let wasted = replies
                .iter()
                .filter(|reply| {
                    reply.finish == Finish::Length && read_answer(&reply.text).is_none()
                })
                .count();
            if settings.endpoint.is_some()
                && settings.max_tokens.is_none()
                && replies.len() >= BATCH.min(data.items.len())
                && 2 * wasted > replies.len()
            {
                let problem = format!(
                    "{wasted} of {} replies were cut off before an answer; set --max-tokens",
                    replies.len()
                );
                return Err(Error::Setting(problem));
            }
            replies.into_iter().map(|reply| (reply, None)).collect()
        };
        let trial = |(at, (reply, log_odds)): (usize, (Reply, Option<f64>))| {
            let item = &data.items[self.first + at];
            let sums = solved.map(|solved| {
                let given: Vec<_> = solved[at]
                    .sums
                    .iter()
                    .map(|sum| Some(read_sum(&reply.text, &sum.name)? == sum.total))
                    .collect();
                SumCounts {
                    asked: given.len(),
                    read: given.iter().flatten().count(),
                    right: given.iter().filter(|&&sum| sum == Some(true)).count(),
                }
            });
            Trial {
                item: item.id.clone(),
                condition: self.condition,
                construction: item.construction,
                plausible: item.plausible,
                sentence: mixed.map_or(&item.sentence, |mixed| &mixed[at].text).clone(),
                question: item.question.clone(),
                right_answer: item.answer,
                answer: log_odds.map_or_else(
                    || read_answer(&reply.text),
                    |log_odds| (log_odds != 0.0).then_some(log_odds > 0.0),
                ),
                log_odds,
                sum_counts: sums,
                reply,
            }
        };
        Ok(answers.into_iter().enumerate().map(trial).collect())
    }

    /// What was written first, and then the log-odds of yes. In the dual task the first sum is
    /// begun for the model, since a small one would skip them.
    fn forced(
        &self,
        chat: &dyn Chat,
        settings: &Settings,
        solved: Option<&[Interleaved]>,
    ) -> Result<Vec<(Reply, Option<f64>)>> {
        let continued = |starts: &[String]| -> Vec<Conversation> {
            let add = |(turns, start): (&Conversation, &String)| {
                [&turns[..], &[Message::assistant(start)]].concat()
            };
            self.conversations.iter().zip(starts).map(add).collect()
        };
        let mut replies = vec![Reply::new("", Finish::Stop); self.conversations.len()];
        if let Some(solved) = solved {
            let start = |mixed: &Interleaved| {
                mixed.sums.first().map_or(String::new(), |sum| format!("({},", sum.name))
            };
            let starts: Vec<_> = solved.iter().map(start).collect();
            replies = self.counted(chat.reply(&continued(&starts), &self.sampling(settings))?)?;
            for (reply, start) in replies.iter_mut().zip(starts) {
                // Anything after the sums may already give an answer.
                let sums =
                    reply.text.rfind(')').map_or(reply.text.trim_end(), |end| &reply.text[..=end]);
                reply.text = format!("{start}{sums}\n");
            }
        }
        let written: Vec<_> = replies.iter().map(|reply| reply.text.clone()).collect();
        let scores = self.counted(chat.score(&continued(&written), &ANSWERS)?)?;
        let log_odds = |scores: Vec<f64>| match scores[..] {
            [no, yes] if (yes - no).is_finite() => Ok(Some(yes - no)),
            _ => Err(Error::Setting(format!("the model scored [No] and [Yes] as {scores:?}"))),
        };
        replies
            .into_iter()
            .zip(scores)
            .map(|(reply, scores)| Ok((reply, log_odds(scores)?)))
            .collect()
    }

    fn counted<T>(&self, answers: Vec<T>) -> Result<Vec<T>> {
        let (given, asked) = (answers.len(), self.conversations.len());
        if given == asked {
            Ok(answers)
        } else {
            Err(Error::Setting(format!("the model gave {given} answers to {asked} prompts")))
        }
    }
}
