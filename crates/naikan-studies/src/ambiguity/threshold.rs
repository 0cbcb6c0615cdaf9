//! The probability that the plan begins with `AMBIGUOUS`, as a classifier.

use naikan_kit::{Batches, Divided, Result};
use naikan_stats::{Part, best_threshold};

use super::condition::Condition;
use super::context::{BATCH, Context};
use super::data::Data;
use super::results::Threshold;
use super::scores::Scorer;

/// The validation games, and then the test games.
fn scored_games(data: &Data) -> Vec<usize> {
    [data.part(Part::Validation), data.part(Part::Test)].concat()
}

/// The log-probability for each scored game [by grid](Data::by_grid), if the condition is scored.
pub(super) fn score_ambiguous(context: &Context<'_>, condition: Condition) -> Result<Divided<f64>> {
    let mut games = Vec::new();
    if condition.is_scored() {
        games = context.data.by_grid(&scored_games(context.data));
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
    let log_probabilities = data.in_order_of(&scored_games(data), log_probabilities.to_vec());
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
