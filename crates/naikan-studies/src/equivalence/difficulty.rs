//! The choice of a difficulty for generated problems, on training stories that are held out.
//!
//! An arm that is always right is always consistent, and leaves paraphrases nothing to improve.

use naikan_io::note;
use naikan_kit::Result;
use naikan_stats::Interval;

use super::context::Context;
use super::flags::Arm;
use super::gate;
use super::results::DifficultyRow;

/// An accuracy is well short of perfect if its whole interval lies below this.
const NEARLY_PERFECT: f64 = 0.95;
/// Each generated story has one problem for each label.
const CHANCE: f64 = 1.0 / 3.0;

/// Goes on to harder problems until the plain arm is well short of perfect, or there are none harder.
/// There is a context for each difficulty. It trains at the first of the rates.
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
        let row = DifficultyRow { rules, accuracy, chosen: false };
        tried.push(row);
        if interval(&row).is_some_and(|interval| interval.high < NEARLY_PERFECT) {
            break;
        }
    }
    choose(&mut tried);
    Ok(tried)
}

/// The place of the chosen difficulty among those of the settings.
pub(super) fn chosen_place(tried: &[DifficultyRow]) -> usize {
    tried.iter().position(|row| row.chosen).unwrap_or(0)
}

/// Marks the hardest that was learnt at all, or else the easiest.
fn choose(tried: &mut [DifficultyRow]) {
    let was_learnt =
        |row: &DifficultyRow| interval(row).is_some_and(|interval| interval.low > CHANCE);
    let place = tried.iter().rposition(was_learnt).unwrap_or(0);
    if let Some(row) = tried.get_mut(place) {
        row.chosen = true;
    }
}

fn interval(row: &DifficultyRow) -> Option<Interval> {
    row.accuracy?.interval
}

#[cfg(test)]
mod tests {
    use naikan_stats::Estimate;

    use super::*;

    #[test]
    fn a_difficulty_that_was_not_learnt_gives_way_to_the_one_before() {
        for (accuracies, expected) in [([0.99, 0.7], 1), ([0.99, 0.36], 0)] {
            let mut tried = accuracies.map(|value| {
                let interval = Interval { low: value - 0.08, high: value + 0.01 };
                DifficultyRow {
                    rules: 1,
                    accuracy: Some(Estimate::new(value, interval)),
                    chosen: false,
                }
            });
            choose(&mut tried);
            assert_eq!(chosen_place(&tried), expected);
        }
    }
}
