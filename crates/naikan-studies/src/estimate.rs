use naikan_report::Cell;
use naikan_stats::Interval;
use serde::{Deserialize, Serialize};

/// A score with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The score.
    pub value: f64,
    /// `None` if there are too few groups.
    pub interval: Option<Interval>,
}

impl From<Estimate> for Cell {
    fn from(Estimate { value, interval }: Estimate) -> Self {
        interval.map_or(value.into(), |ends| Cell::estimate(value, ends.low, ends.high))
    }
}
