//! The choice of a difficulty for generated problems, on training stories that are held out.
//!
//! An arm that is always right is always consistent, and leaves paraphrases nothing to improve.

use naikan_io::note;
use naikan_kit::Result;

use super::context::Context;
use super::flags::Arm;
use super::gate;
use super::results::DifficultyRow;

/// An accuracy is well short of perfect if its whole interval lies below this.
const NEARLY_PERFECT: f64 = 0.95;

/// Goes on to harder problems until the plain arm is well short of perfect, or there are none harder.
/// There is a context for each difficulty, and the last that is tried is the one to use.
pub(super) fn try_in_turn(contexts: &[Context<'_>]) -> Result<Vec<DifficultyRow>> {
    let mut tried = Vec::new();
    if contexts.len() < 2 || !contexts[0].settings.trains_an_arm() {
        return Ok(tried);
    }
    for context in contexts {
        let Some(rules) = context.data.difficulty else { continue };
        note(format!("Trying the difficulty {rules}"));
        let problems = Vec::from_iter(&context.data.train);
        let tuned = context.train(&problems, context.settings.rates[0], 0)?;
        let accuracy = gate::ask(context, Arm::FineTuned, Some(&tuned), &[])?.accuracy();
        tried.push(DifficultyRow { rules, accuracy });

        let interval = accuracy.and_then(|accuracy| accuracy.interval);
        if interval.is_some_and(|interval| interval.high < NEARLY_PERFECT) {
            break;
        }
    }
    Ok(tried)
}
