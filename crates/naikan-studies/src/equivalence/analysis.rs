//! Scores from trials. Each is computed for every run of an arm and then averaged, since pooling
//! runs that lean to different labels would pass for agreement. Intervals resample stories.

use std::collections::BTreeMap;

use naikan_data::entailment::Label;
use naikan_stats::{Bootstrap, Confusion};
use rayon::prelude::*;

use super::{Arm, Consistency, LabelScores, RuleRow, Scores, Set, Trial};
use crate::Estimate;
use crate::flags::sorted;

/// The index of an answer that could not be read.
const UNREAD: usize = 3;

/// The counts of one run on some stories.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// By label and answer.
    truth: [[usize; 4]; 4],
    /// By the original's answer and the expansion's.
    pairs: [[usize; 4]; 4],
    /// The sum of each original's share of expansions that agree with it, and the originals.
    shares: (f64, usize),
}

impl Tally {
    fn new(trials: &[&Trial]) -> Self {
        let index = |answer: Option<Label>| answer.map_or(UNREAD, |label| label as usize);
        let (mut tally, mut by_origin) = (Self::default(), BTreeMap::<_, [f64; 2]>::new());
        for trial in trials {
            tally.truth[trial.label as usize][index(trial.answer)] += 1;
            if let Some(agrees) = trial.consistent() {
                tally.pairs[index(trial.origin_answer)][index(trial.answer)] += 1;
                by_origin.entry(&trial.origin).or_default()[usize::from(agrees)] += 1.0;
            }
        }
        tally.shares =
            (by_origin.values().map(|[no, yes]| yes / (no + yes)).sum(), by_origin.len());
        tally
    }

    fn add(mut self, other: &Self) -> Self {
        for (sums, more) in [(&mut self.truth, &other.truth), (&mut self.pairs, &other.pairs)] {
            sums.as_flattened_mut()
                .iter_mut()
                .zip(more.as_flattened())
                .for_each(|(sum, more)| *sum += more);
        }
        Self { shares: (self.shares.0 + other.shares.0, self.shares.1 + other.shares.1), ..self }
    }

    fn truth(&self) -> Option<Confusion<usize>> {
        confusion(&self.truth)
    }

    fn accuracy(&self) -> Option<f64> {
        Some(self.truth()?.accuracy())
    }

    fn consistency(&self) -> Option<f64> {
        Some(confusion(&self.pairs)?.accuracy())
    }

    fn share(&self, answer: usize) -> Option<f64> {
        let all: usize = self.truth.as_flattened().iter().sum();
        (all > 0)
            .then(|| self.truth.iter().map(|row| row[answer]).sum::<usize>() as f64 / all as f64)
    }
}

/// An unread answer is a class of its own on each side, so it agrees with nothing.
fn confusion(counts: &[[usize; 4]; 4]) -> Option<Confusion<usize>> {
    let cells = (0..16).map(|at| (at / 4, at % 4));
    Confusion::from_counts(cells.map(|(a, b)| (a, b + usize::from(b == UNREAD), counts[a][b]))).ok()
}

type Measure<'a> = &'a dyn Fn(&Tally) -> Option<f64>;

/// `[run][story]`, over the stories that have a trial. These are the same for every arm.
struct Tallies {
    runs: Vec<Vec<Tally>>,
    bootstrap: Bootstrap,
}

impl Tallies {
    fn new(trials: &[Trial], seed: u64, keep: impl Fn(&Trial) -> bool) -> Self {
        let mut runs = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for trial in trials.iter().filter(|trial| keep(trial)) {
            runs.entry(trial.run).or_default().entry(&trial.story).or_default().push(trial);
        }
        let runs =
            runs.values().map(|stories| stories.values().map(|all| Tally::new(all)).collect());
        Self { runs: runs.collect(), bootstrap: Bootstrap::new(seed) }
    }

    fn stories(&self) -> Vec<usize> {
        (0..self.runs.first().map_or(0, Vec::len)).collect()
    }

    fn by_run(&self, stories: &[usize], measure: Measure) -> Option<Vec<f64>> {
        let total =
            |run: &Vec<Tally>| stories.iter().fold(Tally::default(), |sum, &at| sum.add(&run[at]));
        self.runs.iter().map(|run| measure(&total(run))).collect()
    }

    fn mean(&self, stories: &[usize], measure: Measure) -> Option<f64> {
        let values = self.by_run(stories, measure).filter(|values| !values.is_empty())?;
        Some(values.iter().sum::<f64>() / values.len() as f64)
    }

    fn resampled(&self, statistic: impl Fn(&[usize]) -> Option<f64>) -> Option<Estimate> {
        let value = statistic(&self.stories())?;
        Some(Estimate {
            value,
            interval: self.bootstrap.statistic(&self.stories(), statistic).ok(),
        })
    }

    fn estimate(&self, measure: Measure) -> Option<Estimate> {
        self.resampled(|stories| self.mean(stories, measure))
    }

    /// Paired: both sides are scored on the same resample.
    fn gain(&self, over: &Self, measure: Measure) -> Option<Estimate> {
        self.resampled(|stories| Some(self.mean(stories, measure)? - over.mean(stories, measure)?))
    }
}

fn scores_of(trials: &[Trial], arm: Arm, set: Set, seed: u64) -> Scores {
    let tallies = |arm, sets: &[Set]| {
        Tallies::new(trials, seed, |trial| trial.arm == arm && sets.contains(&trial.set))
    };
    let own = tallies(arm, &[set]);
    let plain = (arm != Arm::FineTuned).then(|| tallies(Arm::FineTuned, &[set]));
    let gain = |measure: Measure| own.gain(plain.as_ref()?, measure);
    let label = |label: Label| {
        let score = |score: fn(&Confusion<usize>, &usize) -> f64| {
            own.estimate(&|tally| Some(score(&tally.truth()?, &(label as usize))))
        };
        LabelScores {
            label,
            share: own.estimate(&|tally| tally.share(label as usize)),
            precision: score(Confusion::precision),
            recall: score(Confusion::recall),
            f1: score(Confusion::f1),
        }
    };
    let consistency = own.estimate(&Tally::consistency).map(|share| Consistency {
        share,
        by_run: own.by_run(&own.stories(), &Tally::consistency).unwrap_or_default(),
        gain: gain(&Tally::consistency),
        per_problem: own.estimate(&|tally| Some(tally.shares.0 / tally.shares.1 as f64)),
        kappa: own.estimate(&|tally| confusion(&tally.pairs)?.kappa()),
        accuracy_with_originals: tallies(arm, &[set, Set::Original]).estimate(&Tally::accuracy),
    });
    let here = || trials.iter().filter(|trial| (trial.arm, trial.set) == (arm, set));
    Scores {
        arm,
        set,
        problems: here().filter(|trial| trial.run == 0).count(),
        stories: own.stories().len(),
        unread: here().filter(|trial| trial.answer.is_none()).count(),
        commonest: (0..UNREAD)
            .flat_map(|label| own.by_run(&own.stories(), &|tally| tally.share(label)))
            .flatten()
            .fold(0.0, f64::max),
        accuracy: own.estimate(&Tally::accuracy),
        accuracy_by_run: own.by_run(&own.stories(), &Tally::accuracy).unwrap_or_default(),
        accuracy_gain: gain(&Tally::accuracy),
        labels: Label::ALL.map(label),
        consistency,
    }
}

pub(super) fn scores(trials: &[Trial], seed: u64) -> Vec<Scores> {
    let rows = sorted(trials.iter().map(|trial| (trial.set, trial.arm)));
    rows.into_par_iter().map(|(set, arm)| scores_of(trials, arm, set, seed)).collect()
}

/// Over the expansions that use one rule alone.
pub(super) fn by_rule(trials: &[Trial], seed: u64) -> Vec<RuleRow> {
    fn key(trial: &Trial) -> Option<(Set, &String, Arm)> {
        let [rule] = &trial.rules[..] else { return None };
        Some((trial.set, rule, trial.arm))
    }
    let row = |(set, rule, arm): (Set, &String, Arm)| {
        let keep = |trial: &Trial| key(trial) == Some((set, rule, arm));
        let tallies = Tallies::new(trials, seed, keep);
        RuleRow {
            arm,
            set,
            rule: rule.clone(),
            problems: trials.iter().filter(|trial| trial.run == 0 && keep(trial)).count(),
            stories: tallies.stories().len(),
            consistency: tallies.estimate(&Tally::consistency),
        }
    };
    sorted(trials.iter().filter_map(key)).into_par_iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    use Label::{False, True};
    use approx::assert_abs_diff_eq;

    use super::*;

    /// A run, a problem that is also its own story, its answer, and its expansions'.
    type Row<'a> = (usize, &'a str, Option<Label>, &'a [Option<Label>]);

    fn trials(rows: &[Row]) -> Vec<Trial> {
        let mut trials = Vec::new();
        for &(run, id, origin_answer, answers) in rows {
            let all = [(Set::Original, origin_answer)]
                .into_iter()
                .chain(answers.iter().map(|&one| (Set::Let, one)));
            trials.extend(all.map(|(set, answer)| Trial {
                arm: Arm::Let,
                run,
                set,
                id: id.into(),
                origin: id.into(),
                story: id.into(),
                rules: Vec::new(),
                label: True,
                answer,
                origin_answer,
                log_probs: None,
                reply: None,
            }));
        }
        trials
    }

    #[test]
    fn a_small_table_gives_the_figures_worked_out_from_the_definitions() {
        let (t, f) = (Some(True), Some(False));
        let trials =
            trials(&[(0, "a", t, &[t, t, t, f]), (0, "b", f, &[f]), (0, "c", None, &[None])]);
        let scores = scores_of(&trials, Arm::Let, Set::Let, 0);
        let Consistency { share, per_problem, kappa, accuracy_with_originals, .. } =
            scores.consistency.unwrap();
        let chance = (4.0 * 3.0 + 1.0 * 2.0) / 36.0;
        let found = [
            Some(share),
            per_problem,
            kappa,
            scores.accuracy,
            accuracy_with_originals,
            scores.labels[1].share,
        ];
        let expected = [
            4.0 / 6.0,
            1.75 / 3.0,
            (4.0 / 6.0 - chance) / (1.0 - chance),
            0.5,
            4.0 / 9.0,
            2.0 / 6.0,
        ];
        assert_abs_diff_eq!(found.map(|one| one.unwrap().value)[..], expected[..], epsilon = 1e-12);
        assert_eq!((scores.problems, scores.stories, scores.unread), (6, 3, 1));
    }

    #[test]
    fn runs_that_each_give_one_answer_are_consistent_and_have_no_kappa() {
        let (t, f) = (Some(True), Some(False));
        let trials =
            trials(&[(0, "a", t, &[t]), (0, "b", t, &[t]), (1, "a", f, &[f]), (1, "b", f, &[f])]);
        let scores = scores_of(&trials, Arm::Let, Set::Let, 0);
        let consistency = scores.consistency.unwrap();
        assert_eq!((consistency.share.value, consistency.kappa), (1.0, None));
        assert_eq!((scores.commonest, scores.accuracy_by_run), (1.0, vec![1.0, 0.0]));
    }
}
