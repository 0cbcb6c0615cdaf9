//! The choice of a learning rate, on training stories that are held out.

use naikan_io::note;
use naikan_kit::{Error, Result};

use super::context::Context;
use super::results::RateRow;
use super::settings::Settings;
use super::stories::{Split, split_by_story};

/// Each rate with its held-out loss, if there is a choice to make.
pub(super) fn try_each(context: &Context<'_>) -> Result<Vec<RateRow>> {
    let Context { lab, settings, data, .. } = context;
    if settings.rates.len() < 2 || !settings.trains_an_arm() {
        return Ok(Vec::new());
    }
    let split = split_by_story(&data.train, settings.seed).map_err(|error| {
        Error::Setting(format!(
            "no training story can be held out to choose among --rates: {error}"
        ))
    })?;
    lab.complete(&settings.rates, |&rate| {
        note(format!("Trying the learning rate {rate}"));
        Ok(RateRow { rate, loss: held_out_loss(context, &split, rate)? })
    })
}

/// The rate with the lowest loss, or else the first.
pub(super) fn best(tried: &[RateRow], settings: &Settings) -> f64 {
    let with_losses = tried.iter().filter_map(|row| Some((row.rate, row.loss?)));
    let lowest = with_losses.min_by(|(_, first), (_, second)| first.total_cmp(second));
    lowest.map_or(settings.rates[0], |(rate, _)| rate)
}

/// The plain arm's cross-entropy among the three labels. It is nothing if the training diverges.
fn held_out_loss(context: &Context<'_>, split: &Split<'_>, rate: f64) -> Result<Option<f64>> {
    let tuned = match context.train(&split.trained, rate, 0) {
        Err(Error::Model(naikan_model::Error::Diverged { .. })) => return Ok(None),
        tuned => tuned?,
    };
    let choices = context.label(Some(&tuned), &split.held_out, &[])?;
    let losses = choices.iter().zip(&split.held_out).filter_map(|(choice, problem)| {
        Some(cross_entropy(choice.log_probs.as_ref()?, problem.label as usize))
    });
    Ok(Some(losses.sum::<f64>() / split.held_out.len() as f64))
}

/// `−ln(p[right] / Σ p)`, where the sum is over the options alone.
fn cross_entropy(log_probs: &[f64], right: usize) -> f64 {
    let ratios = log_probs.iter().map(|log_prob| (log_prob - log_probs[right]).exp());
    ratios.sum::<f64>().ln()
}
