//! From a game to a conversation, by one template for all eight conditions.

use minijinja::{Environment, UndefinedBehavior, context};
use naikan_data::blocks::Game;
use naikan_model::{ChatOptions, Message, Text, Tokenizer};

use super::Condition;
use crate::{Error, Result};

/// Stands on both sides of a role's name. Unicode reserves it for such use.
const MARK: char = '\u{fdd1}';

pub(super) struct Template<'a>(Environment<'a>);

fn failed(problem: impl ToString) -> Error {
    Error::Setting(format!("--template: {}", problem.to_string()))
}

impl<'a> Template<'a> {
    pub(super) fn new(source: &'a str) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_function("role", |name: &str| format!("{MARK}{name}{MARK}"));
        environment.add_template("template", source).map_err(failed)?;
        Ok(Self(environment))
    }

    pub(super) fn messages(&self, condition: Condition, game: &Game) -> Result<Vec<Message>> {
        let Condition { hint, cot, few } = condition;
        let values = context! { hint, cot, few, blocks => game.start, dialog => game.dialog.as_deref().unwrap_or_default(), instruction => game.instruction };
        let text = self
            .0
            .get_template("template")
            .and_then(|template| template.render(values))
            .map_err(failed)?;
        let parts: Vec<&str> = text.split(MARK).map(str::trim).collect();
        let (turns, _) = parts[1..].as_chunks();
        if !parts[0].is_empty() || turns.last().is_none_or(|[role, _]| *role != "user") {
            return Err(failed(
                r#"it must start with role("…"), and its last turn must be the user's"#,
            ));
        } else if !text.contains(&game.instruction) {
            return Err(failed("it leaves out the instruction"));
        }
        turns.iter().map(|[role, content]| Message::new(role, *content).map_err(failed)).collect()
    }

    /// The model's own thinking mode is off, so that reasoning is the prompt's alone.
    pub(super) fn text(
        &self,
        tokenizer: &Tokenizer,
        condition: Condition,
        game: &Game,
    ) -> Result<Text> {
        Ok(tokenizer
            .chat(&self.messages(condition, game)?, &ChatOptions::default().with_thinking(false))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ambiguity::settings::TEMPLATE;

    #[test]
    fn each_condition_has_its_own_parts_and_no_others() {
        let (template, game) = (Template::new(TEMPLATE).unwrap(), Game::generate(1, 0).remove(0));
        for condition in Condition::all() {
            let messages = template.messages(condition, &game).unwrap();
            let text = format!("{messages:?}");
            let examples = if condition.few { 4 + usize::from(condition.hint) } else { 0 };
            assert_eq!(messages.len(), 2 + 2 * examples);
            assert_eq!(
                text.to_lowercase().contains("ambigu") || text.contains("reading"),
                condition.hint
            );
            assert_eq!(text.contains("<thinking>"), condition.cot);
            let ([y, x, z], last) = (
                game.start.blocks().next().unwrap().0.coordinates(),
                format!("{:?}", messages.last()),
            );
            assert!(last.contains(&format!("({y},{x},{z})")) && last.contains(&game.instruction));
        }
    }
}
