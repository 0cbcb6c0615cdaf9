//! The causal test: generate while pushing along the probe's direction, or along a random one.

use naikan_io::Progress;
use rand::Rng;
use rand_distr::StandardNormal;

use super::probes::LABELS;
use super::scores::Scorer;
use super::work::{self, Push};
use super::{Condition, Context, ReplyRow, Results, Sample, Steered, Steering};
use crate::Result;
use crate::random::stream;

/// Uses the condition's best `prompt_end` probe, at its own layer. Without one it does nothing.
pub(super) fn run(
    context: &Context<'_>,
    condition: Condition,
    results: &mut Results,
) -> Result<()> {
    let (Some(probe), Some(best)) =
        (results.probes.get(&condition), results.best(condition, Sample::All))
    else {
        return Ok(());
    };
    let (layer, own, games) = (best.layer, probe.direction(LABELS[1])?, &context.data.steered);
    let mut rng = stream(context.settings.seed, "random direction");
    let mut random: Vec<f64> = own.iter().map(|_| rng.sample(StandardNormal)).collect();
    let norm = random.iter().map(|value| value * value).sum::<f64>().sqrt();
    random.iter_mut().for_each(|value| *value /= norm);

    let mut pushes = vec![("none", &own, 0.0)];
    for (name, direction) in [("probe", &own), ("random", &random)] {
        pushes
            .extend(context.settings.strengths.iter().map(|&strength| (name, direction, strength)));
    }
    let pushes = context.lab.share.own(pushes);
    let (scorer, progress) = (
        Scorer::new(context.data, games),
        Progress::new(&format!("Steering, {condition}"), pushes.len() * games.len()),
    );
    for (name, direction, strength) in pushes {
        let (push, mut rows) =
            ((strength != 0.0).then_some(Push { layer, direction, strength }), Vec::new());
        for batch in games.chunks(work::REPLY_BATCH) {
            rows.extend(work::generate(context, condition, batch, push.as_ref(), None)?);
            progress.advance(batch.len());
        }
        results.steering.push(Steered {
            condition,
            layer,
            direction: name.into(),
            strength,
            games: games.len(),
            keyword: scorer.rate(rows.iter().map(|row| Some(row.has_keyword))),
            without_command: scorer.rate(rows.iter().map(|row| Some(row.commands == 0))),
            exact_match: scorer.rate(rows.iter().map(|row| row.exact_match)),
            cut_off: rows.iter().filter(|row| row.cut_off).count(),
        });
        results.reply_rows.extend(rows.into_iter().map(|row| ReplyRow {
            steering: Some(Steering { direction: name.into(), strength }),
            ..row
        }));
    }
    Ok(())
}
