//! Instruction ambiguity: does a model represent that an instruction is ambiguous, even when its
//! reply does not say so? `docs/ambiguity.md` gives the method.

mod compare;
mod condition;
mod context;
mod data;
mod decoding;
mod generation;
mod probes;
mod prompts;
mod replies;
mod report;
mod results;
mod scores;
mod settings;
mod states;
mod steering;
mod study;
mod threshold;

pub use condition::{Condition, Position};
pub use results::{
    Best, Counts, DataInfo, ItemRow, Point, Probing, Replies, ReplyRow, Results, Sample, Steered,
    Steering, Threshold,
};
pub use settings::{Flags, Settings};
pub use study::{Study, command};
