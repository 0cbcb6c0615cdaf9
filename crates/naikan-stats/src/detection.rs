use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::{Error, Result};

/// Signal detection's two measures, which tell knowing the answer from favouring one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detection {
    /// `z(hits) − z(false alarms)`. It is 0 for guessing.
    pub d_prime: f64,
    /// The criterion `−(z(hits) + z(false alarms)) / 2`. Below 0 it favours "yes".
    pub bias: f64,
}

impl Detection {
    /// From each trial's right answer and given answer. Half a trial is added to each of the four
    /// counts (Hautus, 1995), so that a perfect score stays finite.
    pub fn new(trials: impl IntoIterator<Item = (bool, bool)>) -> Result<Self> {
        let mut counts = [[0.0; 2]; 2];
        trials
            .into_iter()
            .for_each(|(right, given)| counts[usize::from(right)][usize::from(given)] += 1.0);
        if counts.contains(&[0.0; 2]) {
            return Err(Error::OneClass);
        }
        let [false_alarms, hits] =
            counts.map(|[no, yes]| Normal::standard().inverse_cdf((yes + 0.5) / (yes + no + 1.0)));
        Ok(Self { d_prime: hits - false_alarms, bias: -(hits + false_alarms) / 2.0 })
    }
}
