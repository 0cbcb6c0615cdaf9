//! Generating a batch of replies, with or without forced tags and steering.
//!
//! With forced tags, reasoning is generated first, and then closed for the model whether or not it
//! was done.

use naikan_kit::Result;
use naikan_model::{At, Decode, Edit, Generation, Prompt, Reply, Site, Stop, Text};

use super::condition::{Condition, Position};
use super::context::Context;
use super::results::ReplyRow;
use super::states::States;

const THINKING_START: &str = "<thinking>";
const THINKING_END: &str = "</thinking>";
const PLAN_START: &str = "<plan>";
/// The span of all that is written for the model.
const FORCED: &str = "forced";
/// The span of a `</thinking>` that is written for the model.
const CLOSING: &str = "closing";

/// `strength · ‖h‖ · direction`, added at one layer from the prompt's last token on.
#[derive(Clone, Copy)]
pub(super) struct Push<'a> {
    pub(super) layer: usize,
    pub(super) direction: &'a [f64],
    pub(super) strength: f64,
}

pub(super) struct Generator<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) condition: Condition,
    pub(super) push: Option<Push<'a>>,
}

/// What is written for the model before it goes on.
#[derive(Clone)]
struct Start {
    text: Text,
    /// Whether the reasoning in it was cut off.
    cut_off: bool,
}

impl Start {
    fn new(text: &str) -> Self {
        Self { text: text.into(), cut_off: false }
    }

    fn after_reasoning(reasoning: &Reply) -> Self {
        let text = Text::from(format!("{THINKING_START}{}\n", reasoning.text().trim_end()))
            .then_span(CLOSING, THINKING_END)
            .then(format!("\n{PLAN_START}"));
        Self { text, cut_off: is_cut_off(reasoning) }
    }
}

fn is_cut_off(reply: &Reply) -> bool {
    matches!(reply.stop(), Stop::MaxTokens | Stop::Context)
}

impl Generator<'_> {
    /// A reply to each game. With `states`, those within the replies are added to them.
    pub(super) fn reply(
        &self,
        games: &[usize],
        states: Option<&mut States>,
    ) -> Result<Vec<ReplyRow>> {
        let starts = self.starts(games)?;
        let positions = if states.is_some() { self.condition.reply_positions() } else { &[] };
        let generation = self.go_on(games, &starts, &self.context.decode, positions)?;
        if let Some(states) = states {
            self.keep_states(games, &generation, states)?;
        }

        let data = self.context.data;
        let mut rows = Vec::new();
        for ((&game, start), reply) in games.iter().zip(starts).zip(&generation.replies) {
            let text = [start.text.as_str(), reply.text()].concat();
            let cut_off = start.cut_off || is_cut_off(reply);
            let part = data.parts[game];
            rows.push(ReplyRow::new(self.condition, &data.games[game], part, text, cut_off));
        }
        Ok(rows)
    }

    fn forces_tags(&self) -> bool {
        self.context.settings.force_tags
    }

    fn starts(&self, games: &[usize]) -> Result<Vec<Start>> {
        let all = |text| vec![Start::new(text); games.len()];
        if !self.forces_tags() {
            return Ok(all(""));
        } else if !self.condition.cot {
            return Ok(all(PLAN_START));
        }
        let decode = self.context.decode.clone().with_stop(THINKING_END).with_stop(PLAN_START);
        let reasoning = self.go_on(games, &all(THINKING_START), &decode, &[])?;
        Ok(reasoning.replies.iter().map(Start::after_reasoning).collect())
    }

    /// Generates from each start, and captures every layer at `positions`.
    fn go_on(
        &self,
        games: &[usize],
        starts: &[Start],
        decode: &Decode,
        positions: &[Position],
    ) -> Result<Generation> {
        let prompts = games.iter().zip(starts).map(|(&game, start)| self.prompt(game, start));
        let prompts = prompts.collect::<Result<Vec<_>>>()?;
        let mut run = self.context.model.run(&prompts);
        for &position in positions {
            run = run.capture_each(self.context.every_layer(), self.token_at(position));
        }
        if let Some(Push { layer, direction, strength }) = self.push {
            let site = Site::ResidPost(layer);
            let edit = Edit::add_scaled(direction, strength);
            // What was written for the model is steered as if it had written that itself. After
            // the last layer nothing reads those tokens.
            if self.forces_tags() && layer + 1 < self.context.model.info().layers {
                run = run.edit(site, At::predicting(FORCED), edit.clone());
            }
            run = run.edit(site, At::Replying, edit);
        }
        run.generate(decode)
    }

    fn prompt(&self, game: usize, start: &Start) -> Result<Prompt> {
        let prompt = self.context.prompt(self.condition, game, start.text.clone())?;
        if !self.forces_tags() || self.push.is_none() {
            return Ok(prompt);
        }
        let bare = self.context.prompt(self.condition, game, "")?;
        let forced = bare.ids().len()..prompt.ids().len();
        Ok(prompt.with_span(FORCED, forced)?)
    }

    fn token_at(&self, position: Position) -> At {
        match position {
            Position::ThinkingEnd if self.forces_tags() => At::last_of(CLOSING),
            Position::ThinkingEnd => At::reply_text(THINKING_END),
            Position::PlanStart if self.forces_tags() => At::Last,
            Position::PlanStart => At::reply_text(PLAN_START),
            Position::PromptEnd => At::Last,
            Position::OutputEnd => At::LastGenerated,
        }
    }

    fn keep_states(
        &self,
        games: &[usize],
        generation: &Generation,
        states: &mut States,
    ) -> Result<()> {
        for &position in self.condition.reply_positions() {
            let found =
                self.context.stack_layers(&generation.captures, &self.token_at(position))?;
            for ((&game, reply), layers) in games.iter().zip(&generation.replies).zip(found) {
                if !layers.is_empty() && self.is_genuine(position, reply) {
                    states.insert(position, game, &layers)?;
                }
            }
        }
        Ok(())
    }

    /// Whether the token that was captured for a position really is that position.
    fn is_genuine(&self, position: Position, reply: &Reply) -> bool {
        match position {
            Position::OutputEnd => !is_cut_off(reply),
            // A tag before the end of the reasoning was only mentioned.
            Position::PlanStart if !self.forces_tags() => {
                let Some(reasoning_ends) = reply.text().find(THINKING_END) else { return true };
                reply.text().find(PLAN_START).is_some_and(|plan| plan >= reasoning_ends)
            }
            _ => true,
        }
    }
}
