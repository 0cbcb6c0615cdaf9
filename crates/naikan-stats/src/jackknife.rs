//! Intervals for any smooth statistic of grouped rows.

use crate::interval::{Z, wilson_with};
use crate::variance::Variance;
use crate::{Estimate, Interval, group_indices, mean, rate};

/// A standard error below this share of the statistic's size is rounding.
const ROUNDING: f64 = 1e-12;

/// 95% intervals from leaving out one whole group at a time.
///
/// With `G` groups, the variance of a statistic `θ` is `(G − 1) / G · Σ (θ₋g − θ)²`. The quantile is
/// Student's, with one degree of freedom fewer than the effective number of groups,
/// `(Σ size)² / Σ size²`. So a few groups, or a few large ones, give a wide interval where a
/// bootstrap gives too narrow a one (MacKinnon, Nielsen and Webb, 2023). It draws nothing at random.
/// It suits means, rates, F1 and AUROC, and does not suit a median or a maximum.
///
/// Each statistic is given the indices of the rows that are left in, in rising order, and is `None`
/// where it is undefined.
///
/// ```
/// use naikan_stats::Jackknife;
///
/// // All twelve children are read rightly, but they have only three parents.
/// let parents = ["Chad", "Japan", "Peru"].repeat(4);
/// let accuracy = Jackknife::new(&parents).rate(&[true; 12]).unwrap();
/// assert_eq!(accuracy.value, 1.0);
/// assert!(accuracy.interval.unwrap().low < 0.5);
/// ```
#[derive(Debug, Clone)]
pub struct Jackknife {
    /// The number of each row's group.
    group_of: Vec<usize>,
    sizes: Vec<usize>,
    is_cross_validated: bool,
    /// What seeds or controls add to the groups' variance.
    further: Vec<Variance>,
}

impl Jackknife {
    /// From the group of each row. For independent rows, give each its own.
    pub fn new<G: Ord>(groups: &[G]) -> Self {
        let mut group_of = vec![0; groups.len()];
        let mut sizes = Vec::new();
        for rows in group_indices(groups).into_values() {
            for &row in &rows {
                group_of[row] = sizes.len();
            }
            sizes.push(rows.len());
        }
        Self { group_of, sizes, is_cross_validated: false, further: Vec::new() }
    }

    /// For a statistic that is a mean over seeds, given its value under each. The interval then
    /// covers new seeds as well as new groups. A single seed adds nothing.
    pub fn with_seeds(mut self, by_seed: &[f64]) -> Self {
        let of_the_mean = 1.0 / by_seed.len() as f64;
        self.further.extend(Variance::among(by_seed).map(|among| among.times(of_the_mean)));
        self
    }

    /// For one treatment less the mean of several random controls, given each control's value. The
    /// interval then leaves out zero only if the treatment stands out from the controls, and not
    /// merely from their mean, as any one of them would with enough rows.
    pub fn with_controls(mut self, controls: &[f64]) -> Self {
        let of_one_more = 1.0 + 1.0 / controls.len() as f64;
        self.further.extend(Variance::among(controls).map(|among| among.times(of_one_more)));
        self
    }

    /// Sets whether the rows' scores come from cross-validation. Each row then helps to predict
    /// those that help to predict it, which doubles the variance when there is nothing to learn. So
    /// it is doubled, and the interval is on the wide side when there is much to learn.
    pub fn with_cross_validation(self, is_cross_validated: bool) -> Self {
        Self { is_cross_validated, ..self }
    }

    /// Any statistic. It has no interval if there is one group, if it is undefined without some
    /// group, or if no group changes it.
    pub fn estimate(&self, statistic: impl Fn(&[usize]) -> Option<f64>) -> Option<Estimate> {
        let value = self.value(&statistic)?;
        let variance = self.variance(&statistic, value);
        Some(Estimate::new(value, variance.map(|variance| around(value, variance.reach()))))
    }

    /// The mean of `values`, one for each row.
    pub fn mean(&self, values: &[f64]) -> Option<Estimate> {
        self.check_length(values.len())?;
        self.estimate(|rows| mean(&Vec::from_iter(rows.iter().map(|&row| values[row]))).ok())
    }

    /// A statistic that lies from 0 to 1, such as an accuracy or an AUROC. The interval is Wilson's
    /// for the number of independent trials that would have the same variance, and at most for the
    /// number of rows (Korn and Graubard, 1998). If the groups show no variance, each counts as one
    /// trial at most.
    pub fn share(&self, statistic: impl Fn(&[usize]) -> Option<f64>) -> Option<Estimate> {
        let share = self.value(&statistic).filter(|share| (0.0..=1.0).contains(share))?;
        let (variance, most_trials) = match self.variance(&statistic, share) {
            Some(variance) => (Some(variance), self.rows()),
            None => (self.further.iter().copied().reduce(Variance::plus), self.groups()),
        };
        let interval = match variance {
            Some(variance) if variance.value.sqrt() > ROUNDING && 0.0 < share && share < 1.0 => {
                let trials = share * (1.0 - share) / variance.value;
                wilson_with(share, trials.min(most_trials), variance.quantile())
            }
            _ => wilson_with(share, self.groups(), Z),
        };
        Some(Estimate::new(share, interval))
    }

    /// The [share](Self::share) of `flags`, one for each row, that are true.
    pub fn rate(&self, flags: &[bool]) -> Option<Estimate> {
        self.check_length(flags.len())?;
        self.share(|rows| rate(rows.iter().map(|&row| flags[row])))
    }

    /// A paired difference of shares, such as one method's accuracy less another's on the same rows.
    /// That no row differs does not show that none would, so the interval reaches at least as far as
    /// Wilson's does for no success in that many rows. If the groups show no variance, it is for
    /// that many groups.
    pub fn difference_of_shares(
        &self,
        difference: impl Fn(&[usize]) -> Option<f64>,
    ) -> Option<Estimate> {
        let value = self.value(&difference)?;
        let unseen = |trials: f64| wilson_with(0.0, trials, Z).high;
        let reach = match self.variance(&difference, value) {
            Some(variance) => variance.reach().max(unseen(self.rows())),
            None => {
                self.further.iter().map(|more| more.reach()).fold(unseen(self.groups()), f64::max)
            }
        };
        let Interval { low, high } = around(value, reach);
        let bound = value.abs().max(1.0);
        Some(Estimate::new(value, Interval { low: low.max(-bound), high: high.min(bound) }))
    }

    fn rows(&self) -> f64 {
        self.group_of.len() as f64
    }

    fn groups(&self) -> f64 {
        self.sizes.len() as f64
    }

    fn check_length(&self, values: usize) -> Option<()> {
        if values == self.group_of.len() { Some(()) } else { None }
    }

    fn value(&self, statistic: &impl Fn(&[usize]) -> Option<f64>) -> Option<f64> {
        if self.group_of.is_empty() {
            return None;
        }
        statistic(&Vec::from_iter(0..self.group_of.len())).filter(|value| value.is_finite())
    }

    /// From all sources. It is `None` if the groups show none.
    fn variance(
        &self,
        statistic: &impl Fn(&[usize]) -> Option<f64>,
        value: f64,
    ) -> Option<Variance> {
        if self.sizes.len() < 2 {
            return None;
        }
        let mut squares = 0.0;
        for group in 0..self.sizes.len() {
            let others = (0..self.group_of.len()).filter(|&row| self.group_of[row] != group);
            squares += (statistic(&Vec::from_iter(others))? - value).powi(2);
        }
        if !squares.is_finite() || squares.sqrt() <= ROUNDING * value.abs().max(1.0) {
            return None;
        }
        let squared_sizes: f64 = self.sizes.iter().map(|&size| (size as f64).powi(2)).sum();
        let effective_groups = self.rows().powi(2) / squared_sizes;
        let mut variance = Variance {
            value: squares * (self.groups() - 1.0) / self.groups(),
            degrees: (effective_groups - 1.0).max(1.0),
        };
        if self.is_cross_validated {
            variance = variance.times(2.0);
        }
        Some(self.further.iter().copied().fold(variance, Variance::plus))
    }
}

fn around(value: f64, reach: f64) -> Interval {
    Interval { low: value - reach, high: value + reach }
}
