//! From a game to a conversation, by one template for all eight conditions.

use minijinja::context;
use naikan_data::blocks::Game;
use naikan_kit::Result;
use naikan_model::{ChatOptions, Message, Text, Tokenizer};

use super::condition::Condition;
use crate::template::Template;

pub(super) fn messages(
    template: &Template,
    condition: Condition,
    game: &Game,
) -> Result<Vec<Message>> {
    let Condition { hint, cot, few } = condition;
    let Game { start: blocks, instruction, .. } = game;
    let dialog = game.dialog.as_deref().unwrap_or_default();
    let values = context! { hint, cot, few, blocks, dialog, instruction };
    Ok(template.conversation(values, &["instruction"])?.iter().map(Into::into).collect())
}

/// The model's own thinking mode is off, so that reasoning is the prompt's alone.
pub(super) fn text(
    template: &Template,
    tokenizer: &Tokenizer,
    condition: Condition,
    game: &Game,
) -> Result<Text> {
    Ok(tokenizer.chat(
        &messages(template, condition, game)?,
        &ChatOptions::default().with_thinking(false),
    )?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ambiguity::settings::TEMPLATE;

    #[test]
    fn each_condition_has_its_own_parts_and_no_others() {
        let template = Template::new(TEMPLATE).unwrap();
        let game = Game::generate(1, 0).remove(0);
        for condition in Condition::all() {
            let messages = messages(&template, condition, &game).unwrap();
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
