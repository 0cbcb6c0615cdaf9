//! One arm's counts by run and story, and estimates from them.
//!
//! A measure is computed for every run and then averaged, since pooling runs that lean to different
//! labels would pass for agreement. Intervals leave out one story at a time, and cover the runs' seeds.

use std::collections::BTreeMap;

use naikan_stats::{Estimate, Jackknife, mean};

use super::expanded::Set;
use super::flags::Arm;
use super::results::Trial;
use super::tally::Tally;

type Measure<'a> = &'a dyn Fn(&Tally) -> Option<f64>;

/// `[run][story]`, over the stories that have a trial. These are the same for every arm.
pub(super) struct Tallies {
    runs: Vec<Vec<Tally>>,
    stories: Vec<usize>,
    /// The story of each trial of one run.
    story_of: Vec<usize>,
}

impl Tallies {
    pub(super) fn new<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Self {
        let mut by_run = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for trial in trials {
            by_run.entry(trial.run).or_default().entry(&trial.story).or_default().push(trial);
        }
        let mut runs = Vec::new();
        for by_story in by_run.values() {
            runs.push(Vec::from_iter(by_story.values().map(|trials| Tally::new(trials))));
        }
        let stories = (0..runs.first().map_or(0, Vec::len)).collect();
        let mut story_of = Vec::new();
        for (story, trials) in by_run.values().take(1).flat_map(BTreeMap::values).enumerate() {
            story_of.extend(vec![story; trials.len()]);
        }
        Self { runs, stories, story_of }
    }

    /// Those of one arm on some sets.
    pub(super) fn of(trials: &[Trial], arm: Arm, sets: &[Set]) -> Self {
        Self::new(trials.iter().filter(|trial| trial.arm == arm && sets.contains(&trial.set)))
    }

    pub(super) fn stories(&self) -> usize {
        self.stories.len()
    }

    /// How many each run answered.
    pub(super) fn problems(&self) -> usize {
        self.story_of.len()
    }

    fn by_run_on(&self, stories: &[usize], measure: Measure) -> Option<Vec<f64>> {
        let total = |run: &[Tally]| {
            stories.iter().fold(Tally::default(), |sum, &story| sum.plus(&run[story]))
        };
        self.runs.iter().map(|run| measure(&total(run))).collect()
    }

    fn mean_on(&self, stories: &[usize], measure: Measure) -> Option<f64> {
        mean(&self.by_run_on(stories, measure)?).ok()
    }

    /// It is empty if the measure is undefined for some run.
    pub(super) fn by_run(&self, measure: Measure) -> Vec<f64> {
        self.by_run_on(&self.stories, measure).unwrap_or_default()
    }

    /// The mean over runs on the stories that these trials are from. The trials are in the stories' order.
    fn mean_on_trials(&self, trials: &[usize], measure: Measure) -> Option<f64> {
        let mut stories = Vec::from_iter(trials.iter().map(|&trial| self.story_of[trial]));
        stories.dedup();
        self.mean_on(&stories, measure)
    }

    /// It leaves out whole stories, and covers the runs' seeds.
    fn jackknife(&self, by_run: &[f64]) -> Jackknife {
        Jackknife::new(&self.story_of).with_seeds(by_run)
    }

    pub(super) fn share(&self, measure: Measure) -> Option<Estimate> {
        self.jackknife(&self.by_run(measure)).share(|trials| self.mean_on_trials(trials, measure))
    }

    pub(super) fn kappa(&self) -> Option<Estimate> {
        let jackknife = self.jackknife(&self.by_run(&Tally::kappa));
        jackknife.estimate(|trials| self.mean_on_trials(trials, &Tally::kappa))
    }

    /// A share less the baseline's, paired by story. Nothing if the baseline was not run.
    pub(super) fn gain_over(&self, baseline: &Self, measure: Measure) -> Option<Estimate> {
        let jackknife = self.paired_jackknife(baseline, measure)?;
        jackknife.difference_of_shares(|trials| self.difference_on(baseline, trials, measure))
    }

    /// The same for a mean that is no share of trials.
    pub(super) fn mean_less(&self, baseline: &Self, measure: Measure) -> Option<Estimate> {
        let jackknife = self.paired_jackknife(baseline, measure)?;
        jackknife.estimate(|trials| self.difference_on(baseline, trials, measure))
    }

    /// Each arm trains runs of its own, so both arms' seeds count.
    fn paired_jackknife(&self, baseline: &Self, measure: Measure) -> Option<Jackknife> {
        if baseline.runs.is_empty() {
            return None;
        }
        Some(self.jackknife(&self.by_run(measure)).with_seeds(&baseline.by_run(measure)))
    }

    fn difference_on(&self, baseline: &Self, trials: &[usize], measure: Measure) -> Option<f64> {
        Some(self.mean_on_trials(trials, measure)? - baseline.mean_on_trials(trials, measure)?)
    }
}
