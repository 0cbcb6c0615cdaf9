//! Statistics for reporting results. Nothing here reads a file or needs a model.
//!
//! ```
//! use naikan_stats::Bootstrap;
//!
//! // Children of one parent succeed or fail together, so parents are resampled, not children.
//! let correct = [1.0, 1.0, 0.0, 0.0, 1.0, 0.0];
//! let parents = ["Japan", "Japan", "Chad", "Chad", "Peru", "Peru"];
//! let interval = Bootstrap::new(0).mean(&correct, &parents)?;
//! assert!(interval.low < 0.5 && 0.5 < interval.high);
//! # Ok::<(), naikan_stats::Error>(())
//! ```

mod bootstrap;
mod detection;
mod error;
mod groups;
mod interval;
mod metrics;
pub mod mixed;
mod split;

pub use bootstrap::Bootstrap;
pub use detection::Detection;
pub use error::{Error, Result};
pub use groups::{group_indices, mean, mean_over_groups, rate};
pub use interval::{Interval, wilson};
pub use metrics::{Confusion, auroc, best_threshold};
pub use split::{Part, split_groups};
