//! The paper's test: `correct ~ task * plausibility + (1 | item)` for each kind of sum. For the
//! attention windows, `window` takes the place of `task`.

use naikan_data::sentences::Sums;
use naikan_stats::Estimate;
use naikan_stats::mixed::{Fit, Frame, MixedModel, Warning};

use super::results::{Condition, Mixed, MixedFit, OddsRatio, Trial, plausibility};
use super::settings::Settings;
use crate::lists::sorted;

/// What differs between the conditions of one model.
#[derive(Clone, Copy)]
enum Factor {
    Task,
    Window,
}

impl Factor {
    fn name(self) -> &'static str {
        match self {
            Self::Task => "task",
            Self::Window => "window",
        }
    }

    fn reference(self) -> &'static str {
        match self {
            Self::Task => "dual",
            Self::Window => "none",
        }
    }

    fn level(self, condition: Condition) -> String {
        match (self, condition.window) {
            (Self::Task, _) => condition.task.name().into(),
            (Self::Window, Some(size)) => format!("w{size}"),
            (Self::Window, None) => "none".into(),
        }
    }
}

pub(super) fn fit_all(trials: &[Trial], settings: &Settings) -> Vec<Mixed> {
    let mut models = Vec::new();
    for &sums in &settings.sums {
        models.push(fit_one(trials, Some(sums), Factor::Task));
    }
    if !settings.windows.is_empty() {
        models.push(fit_one(trials, None, Factor::Window));
    }
    models
}

/// Fits the single task together with the conditions that have these sums.
fn fit_one(trials: &[Trial], sums: Option<Sums>, factor: Factor) -> Mixed {
    let belongs =
        |trial: &&Trial| trial.condition.sums == sums || trial.condition == Condition::BASELINE;
    let trials = Vec::from_iter(trials.iter().filter(belongs));
    let data = frame(&trials, factor);

    let full = match fit(&data, factor, '*') {
        Ok(full) => full,
        Err(why) => return Mixed { sums, fit: None, warnings: vec![format!("not fitted: {why}")] },
    };
    let mut warnings = Vec::from_iter(full.warnings.iter().map(Warning::to_string));
    if !is_usable(&full) {
        return Mixed { sums, fit: None, warnings };
    }

    let additive = fit(&data, factor, '+');
    let interaction = additive.and_then(|additive| full.likelihood_ratio(&additive));
    if let Err(why) = &interaction {
        warnings.push(format!("no test of the interaction: {why}"));
    }
    let conditions = sorted(trials.iter().map(|trial| trial.condition));
    let odds_ratio =
        |condition| OddsRatio { condition, ratio: odds_ratio(&full, factor, condition) };
    let fit = MixedFit {
        odds_ratios: conditions.into_iter().map(odds_ratio).collect(),
        item_sd: full.random_sd["item"],
        fixed: full.fixed,
        interaction: interaction.ok(),
    };
    Mixed { sums, fit: Some(fit), warnings }
}

fn frame(trials: &[&Trial], factor: Factor) -> Frame {
    let correct = |trial: &&Trial| trial.correct().map_or("NA".into(), |right| right.to_string());
    Frame::default()
        .with_column("correct", trials.iter().map(correct))
        .with_column(factor.name(), trials.iter().map(|trial| factor.level(trial.condition)))
        .with_column("plausibility", trials.iter().map(|trial| plausibility(trial.plausible)))
        .with_column("item", trials.iter().map(|trial| &trial.item))
}

/// `operator` is `*` for the model with the interaction, and `+` for the one without.
fn fit(data: &Frame, factor: Factor, operator: char) -> naikan_stats::Result<Fit> {
    let formula = format!("correct ~ {} {operator} plausibility + (1 | item)", factor.name());
    MixedModel::new(&formula)?
        .with_reference(factor.name(), factor.reference())
        .with_reference("plausibility", "plausible")
        .fit(data)
}

fn is_usable(fit: &Fit) -> bool {
    let is_fatal =
        |warning: &Warning| matches!(warning, Warning::NotConverged | Warning::SeparatedGroups(_));
    !fit.warnings.iter().any(is_fatal) && fit.fixed.iter().all(|row| row.value.p.is_finite())
}

/// The odds of a right answer on plausible items over those on implausible ones.
fn odds_ratio(fit: &Fit, factor: Factor, condition: Condition) -> Option<Estimate> {
    let level = factor.level(condition);
    let cell =
        |plausible| [(factor.name(), level.as_str()), ("plausibility", plausibility(plausible))];
    let log_odds_ratio = fit.difference(&cell(true), &cell(false)).ok()?;
    let (ratio, interval) = log_odds_ratio.odds_ratio();
    if interval.high.is_finite() { Some(Estimate::new(ratio, interval)) } else { None }
}
