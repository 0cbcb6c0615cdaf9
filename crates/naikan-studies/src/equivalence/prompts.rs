//! The study's conversations.

use minijinja::{Value, context};
use naikan_chat::Conversation;
use naikan_data::entailment::Problem;
use naikan_kit::{Error, Result};
use naikan_logic::Formula;

use crate::template::Template;
use crate::wording::transcript;

pub(super) struct Prompts<'a> {
    template: Template<'a>,
}

impl<'a> Prompts<'a> {
    pub(super) fn new(template: &'a str) -> Result<Self> {
        Ok(Self { template: Template::new(template)? })
    }

    /// Asks for a problem's label, after the solved problems of `shots`.
    pub(super) fn answer(&self, problem: &Problem, shots: &[&Problem]) -> Result<Conversation> {
        let solved = |shot: &&Problem| {
            let Problem { premises, conclusion, label, .. } = shot;
            context! { premises, conclusion, label => label.name() }
        };
        let solved = Value::from_iter(shots.iter().map(solved));
        let Problem { premises, conclusion, .. } = problem;
        let values = context! { task => "answer", premises, conclusion, shots => solved };
        let turns = self.template.conversation(values, &["premises", "conclusion"])?;

        let is_shown =
            |shot: &&Problem| turns.iter().any(|turn| turn.content.contains(&shot.conclusion));
        if !shots.iter().all(is_shown) {
            let problem = "--template: it leaves out the shots; use them, or give --shots 0";
            return Err(Error::Setting(problem.into()));
        }
        Ok(turns)
    }

    pub(super) fn answer_each(
        &self,
        problems: &[&Problem],
        shots: &[&Problem],
    ) -> Result<Vec<Conversation>> {
        problems.iter().map(|problem| self.answer(problem, shots)).collect()
    }

    /// The messages for a made-up problem, without shots.
    pub(super) fn example(&self) -> Result<String> {
        let problems = Problem::generate_chains(1, 1, 0)?;
        Ok(transcript(&self.answer(&problems[0], &[])?))
    }

    /// Asks for a free paraphrase.
    pub(super) fn reword(&self, sentence: &str) -> Result<Conversation> {
        self.template.conversation(context! { task => "reword", sentence }, &["sentence"])
    }

    /// Asks for a sentence's formula.
    pub(super) fn read(&self, sentence: &str) -> Result<Conversation> {
        self.template.conversation(context! { task => "read", sentence }, &["sentence"])
    }

    /// Asks for a formula's sentence, which is to begin with "If" when it is `conditional`.
    pub(super) fn write(
        &self,
        formula: &Formula,
        conditional: bool,
        shots: bool,
    ) -> Result<Conversation> {
        let formula = formula.to_string();
        let values = context! { task => "write", formula, conditional, shots };
        self.template.conversation(values, &["formula"])
    }

    /// Asks for a grade of how well `text` keeps the meaning of `sentence`.
    pub(super) fn judge(&self, sentence: &str, text: &str) -> Result<Conversation> {
        let values = context! { task => "judge", sentence, text };
        self.template.conversation(values, &["sentence", "text"])
    }
}
