//! The study's conversations, and how a model's replies to them are read.

use minijinja::{Value, context};
use naikan_chat::{Chat, Conversation, Finish, Sampling};
use naikan_data::entailment::{Label, Problem};
use naikan_logic::Formula;

use super::Settings;
use crate::template::Template;
use crate::{Error, Result};

pub(super) struct Prompts<'a> {
    template: Template<'a>,
    max_tokens: usize,
}

impl<'a> Prompts<'a> {
    pub(super) fn new(settings: &'a Settings) -> Result<Self> {
        Ok(Self { template: Template::new(&settings.template)?, max_tokens: settings.max_tokens })
    }

    pub(super) fn answer(&self, problem: &Problem, shots: &[&Problem]) -> Result<Conversation> {
        let solved = |shot: &&Problem| {
            context! { premises => shot.premises, conclusion => shot.conclusion, label => shot.label.name() }
        };
        let (Problem { premises, conclusion, .. }, solved) =
            (problem, Value::from_iter(shots.iter().map(solved)));
        let values = context! { task => "answer", premises, conclusion, shots => solved };
        let turns = self.template.conversation(values, &["premises", "conclusion"])?;
        let shown =
            |shot: &&Problem| turns.iter().any(|turn| turn.content.contains(&shot.conclusion));
        if !shots.iter().all(shown) {
            return Err(Error::Setting(
                "--template: it leaves out the shots; use them, or give --shots 0".into(),
            ));
        }
        Ok(turns)
    }

    /// For the tasks `reword` and `read`.
    pub(super) fn about(&self, task: &str, sentence: &str) -> Result<Conversation> {
        self.template.conversation(context! { task, sentence }, &["sentence"])
    }

    pub(super) fn write(
        &self,
        formula: &Formula,
        conditional: bool,
        shots: bool,
    ) -> Result<Conversation> {
        let values =
            context! { task => "write", formula => formula.to_string(), conditional, shots };
        self.template.conversation(values, &["formula"])
    }

    pub(super) fn judge(&self, sentence: &str, text: &str) -> Result<Conversation> {
        self.template
            .conversation(context! { task => "judge", sentence, text }, &["sentence", "text"])
    }

    /// The first line of each reply after any "Here it is:", unless that is empty, cut off or refused. With a seed it is
    /// sampled, and otherwise greedy.
    pub(super) fn lines(
        &self,
        model: Asked,
        conversations: &[Conversation],
        seed: Option<u64>,
    ) -> Result<Vec<Option<String>>> {
        let sampling = seed.map_or(Sampling::greedy(self.max_tokens), |seed| {
            Sampling::sample(self.max_tokens, 0.8, seed)
        });
        // Some servers refuse a stop text, and theirs are chat models that stop by themselves.
        let sampling = if model.local { sampling.with_stop("\n") } else { sampling };
        let line = |reply: naikan_chat::Reply| {
            let mut lines = reply.text.lines().map(str::trim).filter(|line| {
                !line.is_empty() && !line.starts_with("```") && !line.ends_with(':')
            });
            let first = lines.next()?;
            let whole = match reply.finish {
                Finish::Length => lines.next().is_some(),
                Finish::Refused(_) => false,
                _ => true,
            };
            whole.then(|| first.into())
        };
        Ok(model.chat.reply(conversations, &sampling)?.into_iter().map(line).collect())
    }

    /// Which of `options` each conversation gets: a local model's likeliest, or what `read` finds
    /// in a server's reply.
    pub(super) fn choose(
        &self,
        model: Asked,
        conversations: &[Conversation],
        options: &[&str],
        read: fn(&str) -> Option<usize>,
    ) -> Result<Vec<Choice>> {
        if !model.local {
            let replies = model.chat.reply(conversations, &Sampling::greedy(self.max_tokens))?;
            let choice = |reply: naikan_chat::Reply| Choice {
                index: match reply.finish {
                    // What was cut off may have been on its way to any answer, unless it began with one.
                    Finish::Length => reply
                        .text
                        .split_whitespace()
                        .next()
                        .filter(|word| word.ends_with(['.', ',', '*']))
                        .and_then(read),
                    Finish::Refused(_) => None,
                    _ => read(&reply.text),
                },
                log_probs: None,
                reply: Some(reply),
            };
            return Ok(replies.into_iter().map(choice).collect());
        }
        let choice = |log_probs: Vec<f64>| Choice {
            index: (0..log_probs.len())
                .rev()
                .max_by(|&a, &b| log_probs[a].total_cmp(&log_probs[b])),
            log_probs: Some(log_probs),
            reply: None,
        };
        Ok(model.chat.score(conversations, options)?.into_iter().map(choice).collect())
    }

    pub(super) fn label(
        &self,
        model: Asked,
        problems: &[&Problem],
        shots: &[&Problem],
    ) -> Result<Vec<Choice>> {
        let conversations = problems
            .iter()
            .map(|problem| self.answer(problem, shots))
            .collect::<Result<Vec<_>>>()?;
        let read = |reply: &str| Label::in_reply(reply).map(|label| label as usize);
        self.choose(model, &conversations, &Label::ALL.map(Label::name), read)
    }
}

/// A model, and whether it can score options.
#[derive(Clone, Copy)]
pub(super) struct Asked<'a> {
    pub(super) chat: &'a dyn Chat,
    pub(super) local: bool,
}

#[derive(Clone)]
pub(super) struct Choice {
    /// Nothing if the reply could not be read.
    pub(super) index: Option<usize>,
    pub(super) log_probs: Option<Vec<f64>>,
    pub(super) reply: Option<naikan_chat::Reply>,
}
