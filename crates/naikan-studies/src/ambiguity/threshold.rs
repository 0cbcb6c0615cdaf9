//! The probability that the plan begins with `AMBIGUOUS`, as a classifier.

use naikan_kit::{Batches, Divided, Result};
use naikan_stats::{Part, best_threshold};

use super::condition::Condition;
use super::context::{BATCH, Context};
use super::results::Threshold;
use super::scores::Scorer;

/// The log-probability for each validation game and then each test game, if the condition is scored.
pub(super) fn score_ambiguous(context: &Context<'_>, condition: Condition) -> Result<Divided<f64>> {
    let mut games = Vec::new();
    if condition.is_scored() {
        games.extend(context.data.part(Part::Validation));
        games.extend(context.data.part(Part::Test));
    }
    let batches = Batches::new(format!("Scoring AMBIGUOUS, {condition}")).with_size(BATCH);
    context.lab.map(batches, &games, |games| {
        let prompts = context.prompts(condition, games, "<plan>\n")?;
        let scores = context.model.run(&prompts).score(&vec![["AMBIGUOUS"]; games.len()])?;
        Ok(scores.iter().flatten().map(|score| score.total()).collect())
    })
}

/// Chooses a threshold on the validation games, and scores it on the test games.
pub(super) fn choose(
    context: &Context<'_>,
    condition: Condition,
    log_probabilities: &[f64],
) -> Result<Threshold> {
    let data = context.data;
    let validation = Scorer::new(data, &data.part(Part::Validation));
    let test = Scorer::new(data, &data.part(Part::Test));
    let (on_validation, on_test) = log_probabilities.split_at(validation.truth.len());
    let threshold = best_threshold(on_validation, &validation.truth)?;
    let predicted = Vec::from_iter(on_test.iter().map(|&score| score > threshold));
    Ok(Threshold {
        condition,
        log_probability: threshold,
        f1: test.f1(&predicted),
        auroc: test.auroc(on_test),
    })
}
