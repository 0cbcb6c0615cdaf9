#![doc = include_str!("../README.md")]

pub mod ambiguity;
mod compare;
pub mod dual_task;
pub mod equivalence;
mod error;
mod estimate;
mod flags;
pub mod hierarchy;
mod lab;
mod output;
mod procedure;
mod random;
mod respondent;
mod shard;
mod template;

pub use compare::compare;
pub use error::{Error, Result};
pub use estimate::Estimate;
pub use flags::{DEFAULT_MODEL, ModelFlags, Preset, PromptFlags, StudyFlags};
pub use lab::ModelInfo;
pub use naikan_chat as chat;
pub use respondent::ServerFlags;
pub use shard::Shard;
