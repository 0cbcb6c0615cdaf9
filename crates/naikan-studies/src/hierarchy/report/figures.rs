use naikan_report::{Figure, Panel, Series};

use super::measure::{MEASURES, Measure};
use crate::hierarchy::results::{Method, Results, Step};
use crate::lists::sorted;

fn labels(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

fn depth_label(step: &Step) -> String {
    format!("{}→{}", step.depth, step.depth.saturating_sub(1))
}

/// The relations that have scores.
fn estimated(results: &Results) -> Vec<Step> {
    results
        .relations
        .iter()
        .filter(|relation| relation.not_estimable.is_none())
        .map(|r| r.step.clone())
        .collect()
}

/// A row of two panels, accuracy and causality, for each domain with `least` relations or more.
fn per_domain(
    results: &Results,
    mut figure: Figure,
    least: usize,
    panel: impl Fn(&str, &[Step], Measure) -> Panel,
) -> Figure {
    for steps in estimated(results)
        .chunk_by(|a, b| a.domain == b.domain)
        .filter(|steps| steps.len() >= least)
    {
        for measure in MEASURES {
            figure = figure.panel(panel(
                &format!("{}: {}", measure.name(), steps[0].domain),
                steps,
                measure,
            ));
        }
    }
    figure
}

pub(super) fn by_depth(results: &Results) -> Figure {
    let figure = Figure::new("depth", "Scores by depth")
        .with_note("Whiskers are 95% intervals; n is the number of items.");
    per_domain(results, figure, 1, |title, steps, measure| {
        let series = Method::ALL.map(|method| {
            let cell = |step: &Step| {
                measure.find(&results.scores, |row| row.step() == *step && row.method == method)
            };
            Series::new(&method.to_string(), steps.iter().map(cell))
        });
        let tick = |step: &Step| {
            let row = results.scores.iter().find(|row| row.step() == *step);
            let items = row.map_or(0, |row| measure.items(&row.score));
            format!("{} (n={items})", depth_label(step))
        };
        Panel::bars(title, &Vec::from_iter(steps.iter().map(tick)), series.into())
            .with_axes("Depth of child → parent", measure.name())
    })
}

pub(super) fn by_rank(results: &Results) -> Figure {
    let ranks = sorted(results.rank_sweep.iter().filter_map(|row| row.rank));
    let note = "LHC on test items, with 95% intervals. This is a description: the rank in use was not chosen \
                from it. In the paper, at width 4096, scores peak at ranks 150 to 200.";
    per_domain(
        results,
        Figure::new("rank", "Scores by rank").with_note(note),
        1,
        |title, steps, measure| {
            let series = |step: &Step| {
                let cell = |&rank: &usize| {
                    measure.find(&results.rank_sweep, |row| {
                        row.step() == *step && row.rank == Some(rank)
                    })
                };
                Series::new(&format!("Depth {}", depth_label(step)), ranks.iter().map(cell))
            };
            Panel::lines(title, &labels(&ranks), steps.iter().map(series).collect())
                .with_axes("Rank", measure.name())
        },
    )
}

fn transfer_panel(
    results: &Results,
    title: &str,
    steps: &[Step],
    measure: Measure,
    label: fn(&Step) -> String,
) -> Panel {
    let row = |from: &Step| {
        let cell = |to: &Step| {
            results
                .transfer
                .iter()
                .find(|row| row.from == *from && row.to == *to)
                .map(|row| measure.cell(&row.score))
                .into()
        };
        Series::new(&label(from), steps.iter().map(cell))
    };
    Panel::heat_map(
        title,
        &Vec::from_iter(steps.iter().map(label)),
        steps.iter().map(row).collect(),
    )
    .with_axes("Tested on", "Trained on")
}

const TRANSFER: &str = "W and b come from the row's relation; the parents' vectors are built from the column's \
                        test items. In the paper accuracy transfers and causality does not.";

pub(super) fn across_depths(results: &Results) -> Figure {
    let figure = Figure::new("transfer_depths", "Transfer across depths").with_note(TRANSFER);
    per_domain(results, figure, 2, |title, steps, measure| {
        transfer_panel(results, title, steps, measure, depth_label)
    })
}

pub(super) fn across_domains(results: &Results) -> Figure {
    let steps = estimated(results);
    let deepest: Vec<Step> = steps
        .chunk_by(|a, b| a.domain == b.domain)
        .filter_map(|steps| steps.last().cloned())
        .collect();
    let figure = Figure::new("transfer_domains", "Transfer across domains")
        .with_note(&format!("Each domain's deepest relation. {TRANSFER}"));
    if deepest.len() < 2 {
        return figure;
    }
    let panels = MEASURES
        .map(|measure| transfer_panel(results, measure.name(), &deepest, measure, Step::to_string));
    panels.into_iter().fold(figure, Figure::panel)
}

pub(super) fn overlap(results: &Results) -> Figure {
    let steps = estimated(results);
    let figure = Figure::new("overlap", "Overlap of subject subspaces").with_note(
        "The mean squared cosine of the principal angles between the subspaces that two relations' W \
         read. Chance is what two random subspaces of rank k in d dimensions share.",
    );
    let Some(first) = results.overlap.first() else { return figure };
    let row = |a: &Step| {
        let cell = |b: &Step| {
            results
                .overlap
                .iter()
                .find(|row| row.a == *a && row.b == *b)
                .map(|row| row.overlap)
                .into()
        };
        Series::new(&a.to_string(), steps.iter().map(cell))
    };
    let title = format!("Overlap (chance k/d = {:.2})", first.chance);
    figure.panel(Panel::heat_map(&title, &labels(&steps), steps.iter().map(row).collect()))
}

pub(super) fn by_layers(results: &Results) -> Figure {
    let rows = &results.layer_map;
    let figure = Figure::new("layers", "Scores by subject layer and object layer").with_note(
        "LHC on test items. This is a description: the layers in use were not chosen from it.",
    );
    let Some(first) = rows.first() else { return figure };
    let subjects = sorted(rows.iter().map(|row| row.subject_layer));
    let objects = sorted(rows.iter().filter_map(|row| row.object_layer));
    let panels = MEASURES.map(|measure| {
        let row = |&subject: &usize| {
            let cell = |&object: &usize| {
                measure.find(rows, |row| {
                    row.subject_layer == subject && row.object_layer == Some(object)
                })
            };
            Series::new(&subject.to_string(), objects.iter().map(cell))
        };
        let title = format!("{}: {}", measure.name(), first.step());
        Panel::heat_map(&title, &labels(&objects), subjects.iter().map(row).collect())
            .with_axes("Object layer", "Subject layer")
    });
    panels.into_iter().fold(figure, Figure::panel)
}
