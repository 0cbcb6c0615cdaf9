//! Wilcoxon's test of paired differences.

use serde::{Deserialize, Serialize};
use statrs::function::erf::erfc;

use crate::Result;
use crate::groups::check;

/// Wilcoxon's signed-rank test that paired differences lie above zero, as R's
/// `wilcox.test(x, alternative = "greater", exact = FALSE)` has it: zeros are left out, ties share
/// their ranks, and the normal approximation is corrected for ties and for continuity.
///
/// ```
/// use naikan_stats::SignedRanks;
///
/// let test = SignedRanks::new(&[1.0, 2.0, 0.0, -1.0, 1.0, 2.0, 1.0, 1.0])?;
/// assert_eq!((test.differing, test.statistic), (7, 25.0));
/// assert!(test.p < 0.05);
/// # Ok::<(), naikan_stats::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SignedRanks {
    /// How many differences are not zero.
    pub differing: usize,
    /// The sum of the positive differences' ranks, R's `V`.
    pub statistic: f64,
    /// One-sided. It is 1 if every difference is zero.
    pub p: f64,
}

impl SignedRanks {
    /// An error if there are no differences, or one is not finite.
    pub fn new(differences: &[f64]) -> Result<Self> {
        check(differences)?;
        let mut by_size = Vec::from_iter(differences.iter().copied().filter(|&value| value != 0.0));
        by_size.sort_by(|a, b| a.abs().total_cmp(&b.abs()));

        let mut statistic = 0.0;
        let mut ranked = 0.0;
        let mut lost_to_ties = 0.0;
        for tied in by_size.chunk_by(|a, b| a.abs() == b.abs()) {
            let size = tied.len() as f64;
            let positive = tied.iter().filter(|&&value| value > 0.0).count() as f64;
            statistic += positive * (ranked + (size + 1.0) / 2.0);
            lost_to_ties += (size.powi(3) - size) / 48.0;
            ranked += size;
        }
        let mean = ranked * (ranked + 1.0) / 4.0;
        let variance = mean * (2.0 * ranked + 1.0) / 6.0 - lost_to_ties;
        let z = (statistic - mean - 0.5) / variance.sqrt();
        Ok(Self {
            differing: by_size.len(),
            statistic,
            p: erfc(z / std::f64::consts::SQRT_2) / 2.0,
        })
    }
}
