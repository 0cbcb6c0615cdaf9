use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::groups::group_totals;
use crate::{Error, Interval, Result};

const RESAMPLES: usize = 10_000;

/// 95% percentile intervals from 10,000 resamples of whole groups.
///
/// With fewer than about ten groups such an interval is too narrow, and when every value is the
/// same it is a point. Report the number of groups beside it.
#[derive(Debug, Clone, Copy)]
pub struct Bootstrap {
    seed: u64,
}

impl Bootstrap {
    /// The same seed gives the same interval.
    pub fn new(seed: u64) -> Self {
        Self { seed }
    }

    /// The interval of the mean of `values`, each of which belongs to the group at its index.
    pub fn mean<G: Ord>(self, values: &[f64], groups: &[G]) -> Result<Interval> {
        let totals = group_totals(values, groups)?;
        if totals.len() < 2 {
            return Err(Error::TooFewGroups { found: totals.len() });
        }
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let resample = |_| {
            let draws = totals.iter().map(|_| totals[rng.random_range(0..totals.len())]);
            let (sum, count) = draws.fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            sum / count
        };
        let mut means: Vec<f64> = (0..RESAMPLES).map(resample).collect();
        means.sort_by(f64::total_cmp);
        let tail = RESAMPLES / 40;
        Ok(Interval { low: means[tail], high: means[RESAMPLES - 1 - tail] })
    }
}
