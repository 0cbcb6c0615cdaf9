//! A value together with its interval: of any statistic, of a paired difference, and of rates.

use serde::{Deserialize, Serialize};

use crate::{Bootstrap, Error, Interval, Result, group_indices, mean, rate, wilson};

/// With fewer groups than this, a bootstrap over them is too narrow.
const GROUPS_TO_BOOTSTRAP: usize = 10;

/// A score with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The score.
    pub value: f64,
    /// `None` if there are too few groups.
    pub interval: Option<Interval>,
}

impl Estimate {
    /// A value with an interval, or with none.
    pub fn new(value: f64, interval: impl Into<Option<Interval>>) -> Self {
        Self { value, interval: interval.into() }
    }

    fn by_wilson(rate: f64, trials: usize) -> Result<Self> {
        Ok(Self::new(rate, wilson(rate, trials)?))
    }
}

impl Bootstrap {
    /// Any `statistic` of the rows, with the interval that [`statistic`](Self::statistic) gives if
    /// there is one. It is `None` if the statistic is undefined on the rows themselves.
    pub fn estimate<G: Ord>(
        self,
        groups: &[G],
        statistic: impl Fn(&[usize]) -> Option<f64>,
    ) -> Option<Estimate> {
        let value = statistic(&Vec::from_iter(0..groups.len()))?;
        Some(Estimate::new(value, self.statistic(groups, statistic).ok()))
    }

    /// The paired difference `first − second` of two statistics of the same rows. Both are taken
    /// on each resample, so what they share cancels.
    ///
    /// ```
    /// use naikan_stats::{Bootstrap, mean};
    ///
    /// // The items differ widely, and each gains exactly 1.
    /// let before = [10.0, 40.0, 20.0, 90.0];
    /// let after = [11.0, 41.0, 21.0, 91.0];
    /// let mean_of = |values: [f64; 4]| {
    ///     move |rows: &[usize]| mean(&Vec::from_iter(rows.iter().map(|&row| values[row]))).ok()
    /// };
    /// let items = ["a", "b", "c", "d"];
    /// let gain = Bootstrap::new(0).difference(&items, mean_of(after), mean_of(before)).unwrap();
    /// assert_eq!((gain.value, gain.interval.unwrap().low), (1.0, 1.0));
    /// ```
    pub fn difference<G: Ord>(
        self,
        groups: &[G],
        first: impl Fn(&[usize]) -> Option<f64>,
        second: impl Fn(&[usize]) -> Option<f64>,
    ) -> Option<Estimate> {
        self.estimate(groups, |rows| Some(first(rows)? - second(rows)?))
    }

    /// The mean of `values`, each of which belongs to the group at its index.
    pub fn estimate_mean<G: Ord>(self, values: &[f64], groups: &[G]) -> Result<Estimate> {
        check_lengths(values.len(), groups.len())?;
        Ok(Estimate::new(mean(values)?, self.mean(values, groups).ok()))
    }

    /// The share of `flags` that are true, among the rows that have one. If they all agree, a
    /// bootstrap gives a point, so the interval is then Wilson's.
    pub fn estimate_rate<G: Ord>(
        self,
        flags: &[impl Into<Option<bool>> + Copy],
        groups: &[G],
    ) -> Result<Estimate> {
        check_lengths(flags.len(), groups.len())?;
        let flags: Vec<Option<bool>> = flags.iter().map(|&flag| flag.into()).collect();
        let rate_of = |rows: &[usize]| rate(rows.iter().filter_map(|&row| flags[row]));
        let estimate = self.estimate(groups, rate_of).ok_or(Error::Empty)?;
        if estimate.value == 0.0 || estimate.value == 1.0 {
            return Estimate::by_wilson(estimate.value, flags.iter().flatten().count());
        }
        Ok(estimate)
    }

    /// The mean of `rates`, where each row is an item's own rate of success, such as over seeds.
    /// With fewer than ten groups, or if all rows agree, the interval is Wilson's, which treats the
    /// rows as independent.
    pub fn estimate_mean_rate<G: Ord>(self, rates: &[f64], groups: &[G]) -> Result<Estimate> {
        check_lengths(rates.len(), groups.len())?;
        let value = mean(rates)?;
        let all_agree = rates.iter().all(|&rate| rate == rates[0]);
        if all_agree || group_indices(groups).len() < GROUPS_TO_BOOTSTRAP {
            return Estimate::by_wilson(value, rates.len());
        }
        Ok(Estimate::new(value, self.mean(rates, groups)?))
    }

    /// The share of `flags` that are true, where an item may have been tried several times. If
    /// none was, or a bootstrap over items has no width, the interval is Wilson's for that many items.
    pub fn estimate_repeated_rate<G: Ord>(self, flags: &[bool], items: &[G]) -> Result<Estimate> {
        check_lengths(flags.len(), items.len())?;
        let values: Vec<f64> = flags.iter().map(|&flag| flag.into()).collect();
        let value = mean(&values)?;
        let distinct = group_indices(items).len();
        if distinct < items.len()
            && let Ok(interval) = self.mean(&values, items)
            && interval.low < interval.high
        {
            return Ok(Estimate::new(value, interval));
        }
        Estimate::by_wilson(value, distinct)
    }
}

fn check_lengths(values: usize, labels: usize) -> Result<()> {
    if values == labels { Ok(()) } else { Err(Error::Lengths { values, labels }) }
}
