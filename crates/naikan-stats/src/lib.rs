#![doc = include_str!("../README.md")]

mod bootstrap;
mod detection;
mod error;
mod estimate;
mod groups;
mod interval;
mod jackknife;
mod metrics;
pub mod mixed;
mod signed_ranks;
mod split;
mod variance;

#[allow(deprecated, reason = "it was released")]
pub use bootstrap::Bootstrap;
pub use detection::Detection;
pub use error::{Error, Result};
pub use estimate::Estimate;
pub use groups::{group_indices, mean, mean_over_groups, rate};
pub use interval::{Interval, wilson};
pub use jackknife::Jackknife;
pub use metrics::{Confusion, auroc, best_threshold};
pub use signed_ranks::SignedRanks;
pub use split::{Part, split_groups};
pub use variance::sample_variance;
