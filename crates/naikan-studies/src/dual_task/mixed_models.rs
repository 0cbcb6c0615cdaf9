//! The paper's model: `correct ~ task * plausibility + (1 | question)` for each kind of sum, and a
//! linear model of the margins beside it. For the attention windows, `window` takes the place of `task`.

use naikan_data::sentences::Sums;
use naikan_stats::Estimate;
use naikan_stats::mixed::{Family, Fit, Frame, MixedModel, Warning};

use super::condition::{Condition, plausibility};
use super::results::{MarginFit, Mixed, MixedFit, OddsRatio};
use super::settings::Settings;
use super::trial::Trial;
use crate::lists::sorted;

/// Enough for the likelihood of a few answers to one question, however large their SD.
const QUADRATURE_POINTS: usize = 50;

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
    let conditions = sorted(trials.iter().map(|trial| trial.condition));
    let mut fitting = Fitting { data: frame(&trials, factor), factor, warnings: Vec::new() };

    let fit = fitting.answers(conditions);
    let has_margins = trials.iter().any(|trial| trial.margin().is_some());
    let margins = if has_margins { fitting.margins() } else { None };
    Mixed { sums, fit, margins, warnings: fitting.warnings }
}

fn frame(trials: &[&Trial], factor: Factor) -> Frame {
    let or_missing = |value: Option<f64>| value.map_or("NA".into(), |value| value.to_string());
    // A question is numbered, since its text might be taken for another spelling of some other.
    let questions = sorted(trials.iter().map(|trial| &trial.question));
    let number = |trial: &&Trial| questions.partition_point(|other| **other < trial.question);
    Frame::default()
        .with_column(
            "correct",
            trials.iter().map(|trial| or_missing(trial.correct().map(f64::from))),
        )
        .with_column("margin", trials.iter().map(|trial| or_missing(trial.margin())))
        .with_column(factor.name(), trials.iter().map(|trial| factor.level(trial.condition)))
        .with_column("plausibility", trials.iter().map(|trial| plausibility(trial.plausible)))
        .with_column("question", trials.iter().map(number))
}

/// The trials of one set of conditions, and what has gone wrong in fitting them.
struct Fitting {
    data: Frame,
    factor: Factor,
    warnings: Vec<String>,
}

impl Fitting {
    /// `operator` is `*` for the model with the interaction, and `+` for the one without.
    fn model(&self, response: &str, operator: char) -> naikan_stats::Result<MixedModel> {
        let factor = self.factor;
        let formula =
            format!("{response} ~ {} {operator} plausibility + (1 | question)", factor.name());
        let model = MixedModel::new(&formula)?;
        Ok(model
            .with_reference(factor.name(), factor.reference())
            .with_reference("plausibility", "plausible"))
    }

    fn binomial(&self, operator: char, quadrature: Option<usize>) -> naikan_stats::Result<Fit> {
        self.model("correct", operator)?.with_quadrature(quadrature.unwrap_or(1)).fit(&self.data)
    }

    fn answers(&mut self, conditions: Vec<Condition>) -> Option<MixedFit> {
        // A model that answers alike in every task leaves little within a question to go by, and the
        // Laplace approximation then drives the SD far too high.
        let mut quadrature = None;
        let mut full = self.binomial('*', quadrature);
        let has_a_huge_sd = |warning: &Warning| matches!(warning, Warning::SeparatedGroups(_));
        if full.as_ref().is_ok_and(|fit| fit.warnings.iter().any(has_a_huge_sd)) {
            quadrature = Some(QUADRATURE_POINTS);
            full = self.binomial('*', quadrature);
        }
        let full = self.usable("right and wrong", full)?;

        let additive = self.binomial('+', quadrature);
        let interaction = additive.and_then(|additive| full.likelihood_ratio(&additive));
        if let Err(why) = &interaction {
            self.warnings.push(format!("no test of the interaction: {why}"));
        }
        let odds_ratio =
            |condition| OddsRatio { condition, ratio: odds_ratio(&full, self.factor, condition) };
        Some(MixedFit {
            odds_ratios: conditions.into_iter().map(odds_ratio).collect(),
            item_sd: full.random_sd["question"],
            quadrature,
            fixed: full.fixed,
            interaction: interaction.ok(),
        })
    }

    fn margins(&mut self) -> Option<MarginFit> {
        let model = self.model("margin", '*');
        let fit = model.and_then(|model| model.with_family(Family::Gaussian).fit(&self.data));
        let fit = self.usable("margins", fit)?;
        Some(MarginFit {
            interaction: fit.wald(&format!("{}:plausibility", self.factor.name())).ok(),
            question_sd: fit.random_sd["question"],
            residual_sd: fit.residual_sd?,
            fixed: fit.fixed,
        })
    }

    /// Notes the fit's warnings under `name`. Nothing if it has no estimates to speak of.
    fn usable(&mut self, name: &str, fit: naikan_stats::Result<Fit>) -> Option<Fit> {
        let fit =
            fit.inspect_err(|why| self.warnings.push(format!("{name}, not fitted: {why}"))).ok()?;
        self.warnings.extend(fit.warnings.iter().map(|warning| format!("{name}, {warning}")));
        let has_tests = fit.fixed.iter().all(|row| row.value.p.is_finite());
        (has_tests && !fit.warnings.contains(&Warning::NotConverged)).then_some(fit)
    }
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
