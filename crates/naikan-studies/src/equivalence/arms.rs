//! Trains each arm, and puts every test problem to it.

use std::collections::{BTreeMap, HashMap};

use naikan_data::entailment::{Label, Problem};
use naikan_io::note;
use naikan_stats::split_groups;

use super::models::Lesson;
use super::sets::{Sets, origin};
use super::{Arm, Fit, RateRow, Set, Trial, Work};
use crate::flags::sorted;
use crate::lab::Tuned;
use crate::{Error, Result};

/// The share of the training stories on which a learning rate is chosen.
const HELD_OUT: f64 = 0.15;

#[derive(Default)]
pub(super) struct Outcome {
    /// Each learning rate with its held-out loss, if there was a choice.
    pub(super) rates: Vec<RateRow>,
    pub(super) fits: Vec<Fit>,
    pub(super) trials: Vec<Trial>,
}

impl Work<'_> {
    pub(super) fn arms(&self, sets: &Sets) -> Result<Outcome> {
        let (settings, mut outcome) = (self.settings, Outcome::default());
        if settings.rates.len() > 1 && settings.arms.iter().any(|&arm| arm != Arm::FewShot) {
            outcome.rates = self.held_out_losses()?;
        }
        let tried = outcome.rates.iter().filter_map(|row| Some((row.rate, row.loss?)));
        let rate =
            tried.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(settings.rates[0], |best| best.0);
        for &arm in &settings.arms {
            if arm == Arm::FewShot {
                for run in self.share.own([0]) {
                    note(format!("Arm {arm}"));
                    outcome.trials.extend(self.trials(sets, arm, run, None)?);
                }
                continue;
            }
            let added = sets.train.get(&arm).into_iter().flat_map(|set| &set.problems);
            let problems: Vec<_> = self.data.train.iter().chain(added).collect();
            for run in self.share.own(0..settings.seeds) {
                note(format!("Arm {arm}, run {} of {}", run + 1, settings.seeds));
                let tuned = self.train(&problems, rate, run)?;
                outcome.trials.extend(self.trials(sets, arm, run, Some(&tuned))?);
                let Tuned { adapter, digest, losses } = tuned;
                outcome.fits.push(Fit {
                    arm,
                    run,
                    problems: problems.len(),
                    rate,
                    losses,
                    digest,
                    adapter: Some(adapter),
                });
            }
        }
        Ok(outcome)
    }

    /// Every arm's run of one number starts from the same adapter.
    fn train(&self, problems: &[&Problem], rate: f64, run: usize) -> Result<Tuned> {
        let solved = |problem: &&Problem| {
            Ok((self.prompts.answer(problem, &[])?, problem.label.to_string()))
        };
        self.models.train(&Lesson {
            conversations: problems.iter().map(solved).collect::<Result<_>>()?,
            steps: self.settings.steps(self.settings.length, problems.len()),
            rate,
            seed: self.settings.seed.wrapping_add(run as u64),
        })
    }

    /// For each rate, the plain arm's cross-entropy among the three labels on stories that it was
    /// not trained on.
    fn held_out_losses(&self) -> Result<Vec<RateRow>> {
        let (labels, stories): (Vec<_>, Vec<_>) =
            self.data.train.iter().map(|one| (one.label, &one.story)).unzip();
        let parts =
            split_groups(&labels, &stories, &[1.0 - HELD_OUT, HELD_OUT], self.settings.seed)
                .map_err(|error| {
                    Error::Setting(format!(
                        "no training story can be held out to choose among --rates: {error}"
                    ))
                })?;
        let [kept, held] = [0, 1].map(|part| {
            Vec::from_iter(
                self.data
                    .train
                    .iter()
                    .zip(&parts)
                    .filter(|pair| *pair.1 == part)
                    .map(|pair| pair.0),
            )
        });
        let loss = |&rate: &f64| {
            note(format!("Trying the learning rate {rate}"));
            let tuned = match self.train(&kept, rate, 0) {
                Err(Error::Model(naikan_model::Error::Diverged { .. })) => {
                    return Ok(RateRow { rate, loss: None });
                }
                tuned => tuned?,
            };
            let choices =
                self.models.studied(Some(&tuned), |model| self.prompts.label(model, &held, &[]))?;
            let losses = choices.into_iter().zip(&held).filter_map(|(choice, problem)| {
                let log_probs = choice.log_probs?;
                let own = log_probs[problem.label as usize];
                Some(log_probs.iter().map(|other| (other - own).exp()).sum::<f64>().ln())
            });
            Ok(RateRow { rate, loss: Some(losses.sum::<f64>() / held.len() as f64) })
        };
        self.share.all(&self.settings.rates, loss)
    }

    fn trials(
        &self,
        sets: &Sets,
        arm: Arm,
        run: usize,
        tuned: Option<&Tuned>,
    ) -> Result<Vec<Trial>> {
        let shots = if tuned.is_none() { self.data.shots(self.settings) } else { Vec::new() };
        let all = tested(&self.data.test, sets);
        let distinct = distinct(&all);
        let choices =
            self.models.studied(tuned, |model| self.prompts.label(model, &distinct, &shots))?;
        let choices: HashMap<_, _> =
            distinct.iter().map(|one| one.id.as_str()).zip(choices).collect();
        let answer = |id: &str| choices[id].index.map(|index| Label::ALL[index]);
        let trial = |(set, problem): (Set, &Problem)| Trial {
            arm,
            run,
            set,
            id: problem.id.clone(),
            origin: origin(problem).into(),
            story: problem.story.clone(),
            rules: sorted(
                problem.origin.iter().flat_map(|origin| &origin.rules).flatten().cloned(),
            ),
            label: problem.label,
            answer: answer(&problem.id),
            origin_answer: answer(origin(problem)),
            log_probs: choices[problem.id.as_str()].log_probs.clone(),
            reply: choices[problem.id.as_str()].reply.clone(),
        };
        Ok(all.into_iter().map(trial).collect())
    }
}

/// The originals, and then each set's problems.
pub(super) fn tested<'a>(originals: &'a [Problem], sets: &'a Sets) -> Vec<(Set, &'a Problem)> {
    let expansions =
        sets.test.iter().flat_map(|(&name, set)| set.problems.iter().map(move |one| (name, one)));
    originals.iter().map(|one| (Set::Original, one)).chain(expansions).collect()
}

/// A problem that is in two sets is asked once.
pub(super) fn distinct<'a>(all: &[(Set, &'a Problem)]) -> Vec<&'a Problem> {
    BTreeMap::from_iter(all.iter().map(|pair| (&pair.1.id, pair.1))).into_values().collect()
}
