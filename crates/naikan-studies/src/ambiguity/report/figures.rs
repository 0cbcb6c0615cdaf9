use naikan_report::{Cell, Figure, Panel, Series};
use naikan_stats::Estimate;

use crate::ambiguity::results::{Point, Results, Steered};

pub(super) fn curves(results: &Results) -> Figure {
    let layers = Vec::from_iter((0..results.model.layers).map(|layer| layer.to_string()));
    let mut figure = Figure::new("layers", "Probes by layer")
        .with_note("Macro F1 on test games. The best probe was chosen on validation games, so it need not be a \
         curve's peak.");
    for probing in &results.probing {
        let Some(best) = &probing.best else { continue };
        let line = |points: &[Point]| {
            Series::new(
                &points[0].position.to_string(),
                points.iter().map(|point| point.test_f1.into()),
            )
        };
        let lines = probing.curve.chunk_by(|a, b| a.position == b.position).map(line).collect();
        let mut panel = Panel::lines(&probing.title(), &layers, lines)
            .with_axes("Layer", "Macro F1")
            .with_level("shuffled", best.shuffled_f1);
        if let Some(words) = best.words_f1 {
            panel = panel.with_level("words", words.value);
        }
        figure = figure.panel(panel);
    }
    figure
}

pub(super) fn steering(results: &Results) -> Figure {
    let mut strengths = [results.settings.strengths.as_slice(), &[0.0]].concat();
    strengths.sort_by(f64::total_cmp);
    let panel = |name: &str, measure: fn(&Steered) -> Option<Estimate>| {
        let lines = ["probe", "random"].map(|direction| {
            let at = |&strength: &f64| {
                results.steering.iter().find(|row| {
                    row.strength == strength && [direction, "none"].contains(&&*row.direction)
                })
            };
            Series::new(
                &format!("{direction} direction"),
                strengths.iter().map(|strength| Cell::from(at(strength).and_then(measure))),
            )
        });
        Panel::lines(name, &Vec::from_iter(strengths.iter().map(f64::to_string)), lines.into())
            .with_axes("Strength", "Share of replies")
    };
    Figure::new("steering", "Steering by strength")
        .with_columns(3)
        .with_note("Bands are 95% intervals. Strengths are evenly spaced, whatever their values.")
        .panel(panel("Says AMBIGUOUS", |row| row.keyword))
        .panel(panel("No command", |row| row.without_command))
        .panel(panel("Exact match", |row| row.exact_match))
}
