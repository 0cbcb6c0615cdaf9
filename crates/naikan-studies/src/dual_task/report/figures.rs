use naikan_report::{Figure, Panel, Series};

use crate::dual_task::results::{Mixed, MixedFit, OddsRatio, Results, Task};

pub(super) fn odds_ratios(results: &Results) -> Figure {
    let (by_sums, by_window): (Vec<_>, Vec<_>) =
        results.mixed.iter().partition(|model| model.sums.is_some());
    let figure =
        Figure::new("odds_ratios", "The effect of plausibility, as in the paper's figure 2")
            .with_note("Whiskers are 95% intervals; the paper's are standard errors.")
            .panel(task_panel(&by_sums));
    match by_window.first().and_then(|model| model.fit.as_ref()) {
        Some(fit) => figure.panel(window_panel(fit)),
        None => figure,
    }
}

fn task_panel(models: &[&Mixed]) -> Panel {
    let series = Task::ALL.map(|task| {
        let ratio = |model: &Mixed| {
            model.fit.as_ref()?.odds_ratios.iter().find(|row| row.condition.task == task)?.ratio
        };
        Series::new(task.name(), models.iter().map(|model| ratio(model).into()))
    });
    let ticks = Vec::from_iter(models.iter().map(|model| model.name()));
    labelled(Panel::bars("By task", &ticks, series.into()), "Digits × addends")
}

fn window_panel(fit: &MixedFit) -> Panel {
    let tick =
        |row: &OddsRatio| row.condition.window.map_or("none".into(), |size| size.to_string());
    let ticks = Vec::from_iter(fit.odds_ratios.iter().map(tick));
    let series = Series::new("single", fit.odds_ratios.iter().map(|row| row.ratio.into()));
    labelled(Panel::bars("By attention window", &ticks, vec![series]), "Tokens")
}

fn labelled(panel: Panel, x_axis: &str) -> Panel {
    panel.with_axes(x_axis, "Odds ratio").with_level("No effect", 1.0)
}
