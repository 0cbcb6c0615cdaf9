//! The causal test: generate while pushing along the probe's direction, or along a random one.

use naikan_kit::{Divided, Result};

use super::condition::Condition;
use super::context::Context;
use super::generation::{Generator, Push};
use super::probes::{Chosen, UNCLEAR};
use super::results::{ReplyRow, Steered, Steering};
use super::scores::Scorer;

/// The replies under one push, and what they come to.
pub(super) struct Pushed {
    pub(super) summary: Steered,
    pub(super) replies: Vec<ReplyRow>,
}

/// Steers at the probe's own layer. With no probe, or in another condition than the one that the
/// settings name, it does nothing.
pub(super) fn steer(
    context: &Context<'_>,
    condition: Condition,
    chosen: Option<&Chosen>,
) -> Result<Divided<Pushed>> {
    let along_probe;
    let at_random;
    let mut pushes = Vec::new();
    if context.settings.steered() == Some(condition)
        && let Some(&Chosen { layer, ref selection, .. }) = chosen
    {
        along_probe = selection.probe.direction(UNCLEAR)?;
        at_random = random_direction(context);
        pushes.push(("none", Push { layer, direction: &along_probe, strength: 0.0 }));
        for (name, direction) in [("probe", &along_probe), ("random", &at_random)] {
            let strengths = context.settings.strengths.iter();
            pushes.extend(strengths.map(|&strength| (name, Push { layer, direction, strength })));
        }
    }
    context.lab.divide(pushes, |(name, push)| reply_under(context, condition, name, push))
}

/// A unit vector.
fn random_direction(context: &Context<'_>) -> Vec<f64> {
    let mut random = context.lab.random("random direction");
    let vector = Vec::from_iter((0..context.model.info().width).map(|_| random.normal()));
    let norm = vector.iter().map(|value| value * value).sum::<f64>().sqrt();
    vector.into_iter().map(|value| value / norm).collect()
}

fn reply_under(
    context: &Context<'_>,
    condition: Condition,
    direction: &str,
    push: Push<'_>,
) -> Result<Pushed> {
    let Push { layer, strength, .. } = push;
    let push = if strength == 0.0 { None } else { Some(push) };
    let generator = Generator { context, condition, push };
    let games = &context.data.steered;
    let label = format!("Steering, {condition}, {direction} {strength}");
    let by_grid = context.data.by_grid(games);
    let replies = context.lab.map(label, &by_grid, |batch| generator.reply(batch, None))?;
    let mut replies = context.data.in_order_of(games, replies.gather()?);
    for reply in &mut replies {
        reply.steering = Some(Steering { direction: direction.into(), strength });
    }

    let scorer = Scorer::new(context.data, games);
    let summary = Steered {
        condition,
        layer,
        direction: direction.into(),
        strength,
        games: games.len(),
        keyword: scorer.rate(replies.iter().map(|row| Some(row.has_keyword))),
        without_command: scorer.rate(replies.iter().map(|row| Some(row.commands == 0))),
        exact_match: scorer.rate(replies.iter().map(|row| row.exact_match)),
        cut_off: replies.iter().filter(|row| row.cut_off).count(),
    };
    Ok(Pushed { summary, replies })
}
