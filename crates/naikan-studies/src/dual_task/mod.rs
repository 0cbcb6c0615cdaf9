//! The dual task: when a model must also add numbers, does it trust what is plausible over what a
//! sentence says? `docs/dual_task.md` gives the method.

mod analysis;
mod answers;
mod blocks;
mod compare;
mod data;
mod mixed_models;
mod report;
mod results;
mod settings;
mod study;
mod trials;

pub use results::{
    Accuracy, Condition, ConditionRow, DataInfo, Group, GroupRow, Mixed, MixedFit, OddsRatio,
    Qualification, Results, SumCounts, Task, Trial,
};
pub use settings::{Flags, Question, Settings};
pub use study::{Study, command};
