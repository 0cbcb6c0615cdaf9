//! The scores of some trials, with intervals over their questions.

use naikan_stats::{Detection, Estimate, Jackknife};

use super::results::Margins;
use super::trial::Trial;

/// Among the trials that have an answer. It is nothing if there are none.
pub(super) fn accuracy(trials: &[&Trial]) -> Option<Estimate> {
    let (by_question, correct) = by_question(trials, Trial::correct);
    by_question.rate(&correct)
}

pub(super) fn detection(trials: &[&Trial]) -> Option<Detection> {
    Detection::new(trials.iter().filter_map(|trial| Some((trial.right_answer, trial.answer?)))).ok()
}

/// Nothing without forced choice.
pub(super) fn margins(trials: &[&Trial]) -> Option<Margins> {
    let (by_question, margins) = by_question(trials, Trial::margin);
    if margins.is_empty() {
        return None;
    }
    Some(Margins { mean: by_question.mean(&margins), auroc: auroc(trials) })
}

/// How far a trial leans towards yes. A free reply has only its answer, and the AUROC of those is
/// the balanced accuracy.
pub(super) fn score(trial: &Trial) -> Option<f64> {
    trial.log_odds.or(trial.answer.map(f64::from))
}

pub(super) fn auroc(trials: &[&Trial]) -> Option<Estimate> {
    let (by_question, scored) =
        by_question(trials, |trial| Some((score(trial)?, trial.right_answer)));
    by_question.share(|rows| {
        let (scores, is_yes): (Vec<_>, Vec<_>) = rows.iter().map(|&row| scored[row]).unzip();
        naikan_stats::auroc(&scores, &is_yes).ok()
    })
}

/// The values that the trials have, and a jackknife over those trials' questions.
fn by_question<T>(trials: &[&Trial], value: impl Fn(&Trial) -> Option<T>) -> (Jackknife, Vec<T>) {
    let with_values = trials.iter().filter_map(|trial| Some((&trial.question, value(trial)?)));
    let (questions, values): (Vec<_>, Vec<_>) = with_values.unzip();
    (Jackknife::new(&questions), values)
}
