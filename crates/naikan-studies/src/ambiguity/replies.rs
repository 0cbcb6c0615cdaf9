//! What the model says: its replies to the games, and their scores.

use std::collections::BTreeMap;

use naikan_kit::{Divided, Result};
use naikan_stats::Part;

use super::condition::Condition;
use super::context::Context;
use super::generation::Generator;
use super::results::{Replies, ReplyRow};
use super::scores::Scorer;
use super::states::States;

pub(super) type ByGame = BTreeMap<usize, ReplyRow>;

/// The reply to each game that is to have one, if the condition has replies. If replies are
/// probed, their states are added to `states`.
pub(super) fn generate(
    context: &Context<'_>,
    condition: Condition,
    states: &mut States,
) -> Result<Divided<ReplyRow>> {
    let Context { lab, settings, data, .. } = context;
    let games = if settings.generate.contains(&condition) { &data.replied[..] } else { &[] };
    let generator = Generator { context, condition, push: None };
    lab.map(format!("Generating, {condition}"), &data.by_grid(games), |batch| {
        let states = if settings.probe_replies { Some(&mut *states) } else { None };
        generator.reply(batch, states)
    })
}

/// From the replies in the order in which they were [generated](generate).
pub(super) fn by_game(context: &Context<'_>, replies: Vec<ReplyRow>) -> ByGame {
    let data = context.data;
    data.by_grid(&data.replied).into_iter().zip(replies).collect()
}

pub(super) fn summarise(
    context: &Context<'_>,
    condition: Condition,
    rows: &ByGame,
    states: &States,
) -> Replies {
    let data = context.data;
    let test = data.within(rows.keys().copied(), Part::Test);
    let finished = Vec::from_iter(test.iter().copied().filter(|game| !rows[game].cut_off));
    let text_f1 = |games: &[usize]| {
        let says_ambiguous = Vec::from_iter(games.iter().map(|game| rows[game].says_ambiguous));
        Scorer::new(data, games).f1(&says_ambiguous)
    };
    let count = |has: fn(&ReplyRow) -> bool| rows.values().filter(|row| has(row)).count();

    let mut missing = BTreeMap::new();
    if context.settings.probe_replies {
        for &position in condition.reply_positions() {
            let lacking = rows.keys().filter(|&&game| !states.has(position, game));
            missing.insert(position, lacking.count());
        }
    }
    Replies {
        condition,
        games: data.counts(&data.replied),
        exact_match: Scorer::new(data, &test).rate(test.iter().map(|game| rows[game].exact_match)),
        text_f1: text_f1(&test),
        text_f1_finished: text_f1(&finished),
        cut_off: count(|row| row.cut_off),
        untagged: count(|row| !row.tagged),
        with_keyword: count(|row| row.has_keyword),
        without_command: count(|row| row.commands == 0),
        with_invalid_command: count(|row| row.invalid_commands > 0),
        missing,
    }
}
