//! The examples as people run them, on a tiny random model.

mod ambiguity;
mod common;
mod dual_task;
mod equivalence;
mod hierarchy;
mod logic_and_stats;
mod shards;
mod tools;
