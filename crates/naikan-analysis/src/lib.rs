#![doc = include_str!("../README.md")]

pub mod attention;
mod cautions;
mod compare;
mod groups;
mod host;
mod inputs;
pub mod lens;
mod numbers;
pub mod patch;
pub mod probes;
pub mod steer;
mod tokens;

pub use cautions::Cautions;
pub use compare::compare;
pub use host::Host;
pub use inputs::sites_named;
pub use naikan_kit::{Error, Result};
pub use naikan_stats::{Estimate, Part};
pub use tokens::Token;
pub use {naikan_kit as kit, naikan_model as model};
