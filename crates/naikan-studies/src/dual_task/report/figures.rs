use naikan_data::sentences::Sums;
use naikan_report::{Cell, Figure, Panel, Series};
use naikan_stats::Estimate;

use crate::dual_task::condition::{Condition, Task};
use crate::dual_task::paper;
use crate::dual_task::results::{ConditionRow, Results};

/// Above any of the paper's odds ratios.
const PAPERS_HIGHEST: f64 = 6.0;
/// The paper's panel takes our scale only up to this, beyond which its bars would be lost.
const HIGHEST_SHARED: f64 = 30.0;
/// An interval that reaches past this says nothing, and would flatten the other bars.
const HIGHEST_DRAWN: f64 = 1000.0;

/// Nothing if no mixed model gave an odds ratio that can be drawn.
pub(super) fn odds_ratios(results: &Results) -> Option<Figure> {
    let fits = results.mixed.iter().filter_map(|model| model.fit.as_ref());
    let ratios = fits.flat_map(|fit| &fit.odds_ratios).filter_map(|row| drawn(row.ratio));
    let our_top = ratios.map(upper_end).reduce(f64::max)?;
    let shared_top =
        if our_top <= HIGHEST_SHARED { our_top.max(PAPERS_HIGHEST) } else { PAPERS_HIGHEST };

    let note = format!(
        "Ours are the mixed models', with 95% intervals, and one that reaches past {HIGHEST_DRAWN} is \
         not drawn. The paper gives no numbers for its own figure 2, so its bars are the odds ratios \
         of the accuracies in its table 1. Those ignore the spread among items, which brings them \
         nearer to 1 than a mixed model's."
    );
    let title = "The odds of a right answer, plausible over implausible";
    let mut figure = Figure::new("odds_ratios", title).with_note(&note);
    for panel in [our_odds_ratios(results), papers_odds_ratios()] {
        figure = figure
            .panel(panel.with_range(0.0, shared_top).with_level("No effect", 1.0).with_values());
    }
    Some(figure)
}

fn upper_end(ratio: Estimate) -> f64 {
    ratio.interval.map_or(ratio.value, |ends| ends.high)
}

fn drawn(ratio: Option<Estimate>) -> Option<Estimate> {
    ratio.filter(|&ratio| upper_end(ratio) <= HIGHEST_DRAWN)
}

/// A group of bars for each kind of sum, and one for each window.
fn our_odds_ratios(results: &Results) -> Panel {
    let settings = &results.settings;
    let mut ticks = Vec::from_iter(settings.sums.iter().map(Sums::to_string));
    ticks.extend(settings.windows.iter().map(|size| format!("window {size}")));

    let mut series = Vec::new();
    for task in Task::ALL {
        let by_sums =
            settings.sums.iter().map(|&sums| results.odds_ratio(Some(sums), of_task(task, sums)));
        let unlimited =
            results.odds_ratio(None, Condition::BASELINE).filter(|_| task == Task::Single);
        let by_window = settings.windows.iter().map(|_| unlimited);
        series.push(Series::new(task.name(), by_sums.chain(by_window).map(drawn).map(Cell::from)));
    }
    if !settings.windows.is_empty() {
        let by_sums = settings.sums.iter().map(|_| None);
        let by_window = settings
            .windows
            .iter()
            .map(|&size| results.odds_ratio(None, Condition::with_window(size)));
        series.push(Series::new(
            "single, in a window",
            by_sums.chain(by_window).map(drawn).map(Cell::from),
        ));
    }
    let name = results.model_name().rsplit('/').next().unwrap_or_default();
    Panel::bars(name, &ticks, series).with_axes("Digits × addends", "Odds ratio")
}

fn papers_odds_ratios() -> Panel {
    let series = Task::ALL.map(|task| {
        let ratio = |sums| paper::condition(of_task(task, sums)).map(paper::Published::odds_ratio);
        Series::new(task.name(), Sums::PAPER.map(|sums| ratio(sums).into()))
    });
    let ticks = Sums::PAPER.map(|sums| sums.to_string());
    Panel::bars("The paper's GPT-4o", &ticks, series.into())
        .with_axes("Digits × addends", "Odds ratio")
}

/// The single task is the same beside every kind of sum.
fn of_task(task: Task, sums: Sums) -> Condition {
    if task == Task::Single { Condition::BASELINE } else { Condition::with_sums(task, sums) }
}

/// The accuracy in each condition, and with forced choice the mean margin.
pub(super) fn by_condition(results: &Results) -> Figure {
    let rows = &results.conditions;
    let ticks = Vec::from_iter(rows.iter().map(|row| row.condition.to_string()));
    let panel = |title: &str, values: fn(&ConditionRow) -> [Option<Estimate>; 2]| {
        let series = ["plausible", "implausible"]
            .into_iter()
            .enumerate()
            .map(|(at, name)| Series::new(name, rows.iter().map(|row| values(row)[at].into())));
        Panel::bars(title, &ticks, series.collect())
    };
    let accuracy = panel("Accuracy", |row| [row.accuracy.plausible, row.accuracy.implausible]);
    let mut figure = Figure::new("conditions", "Plausible and implausible items in each condition")
        .with_note("Whiskers are 95% intervals.")
        .panel(accuracy.with_axes("Condition", "Share right").with_level("Chance", 0.5));
    if results.settings.forced_choice {
        let margins = panel("Margin", |row| row.margins.map(|margins| margins?.mean));
        figure = figure.panel(margins.with_axes("Condition", "Log-odds of the right answer"));
    }
    figure
}
