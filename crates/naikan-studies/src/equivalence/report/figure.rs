//! The arms side by side.

use naikan_report::{Figure, Panel, Series};
use naikan_stats::Estimate;

use crate::equivalence::expanded::Set;
use crate::equivalence::results::{Results, Scores};
use crate::lists::sorted;

pub(super) fn arms(results: &Results) -> Figure {
    let all = sorted(results.scores.iter().map(|row| row.set));
    let expanded = Vec::from_iter(all.iter().copied().filter(|&set| set != Set::Original));
    let consistency =
        panel(results, "Consistency", &expanded, |row| Some(row.consistency.as_ref()?.share));
    let kappa = panel(results, "κ", &expanded, |row| row.consistency.as_ref()?.kappa);
    let accuracy = panel(results, "Accuracy", &all, |row| row.accuracy);
    Figure::new("arms", "The arms on each test set")
        .panel(consistency)
        .panel(kappa)
        .panel(accuracy.with_level("Chance", 1.0 / 3.0))
}

fn panel(
    results: &Results,
    title: &str,
    sets: &[Set],
    measure: fn(&Scores) -> Option<Estimate>,
) -> Panel {
    let series = results.settings.arms.iter().map(|&arm| {
        let values = sets.iter().map(|&set| results.scores_of(arm, set).and_then(measure).into());
        Series::new(&arm.to_string(), values)
    });
    let ticks = Vec::from_iter(sets.iter().map(Set::to_string));
    Panel::bars(title, &ticks, series.collect()).with_axes("Test set", title)
}
