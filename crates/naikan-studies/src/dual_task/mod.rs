//! The dual task: when a model must also add numbers, does it trust what is plausible over what a
//! sentence says? `docs/dual_task.md` gives the method.

mod analysis;
mod answers;
mod asking;
mod blocks;
mod claims;
mod compare;
mod condition;
mod contrasts;
mod data;
mod forced_choice;
mod forecast;
mod gate;
mod measures;
mod mixed_models;
mod paper;
mod report;
mod results;
mod selection;
mod settings;
mod signed_ranks;
#[cfg(test)]
mod simulation;
mod study;
mod trial;

pub use condition::{Condition, Task};
pub use results::{
    Accuracy, ConditionRow, DataInfo, GapTest, Group, GroupRow, MarginFit, Margins, Mixed,
    MixedFit, OddsRatio, Qualification, Results,
};
pub use settings::{Flags, Question, Settings};
pub use study::{Study, command};
pub use trial::{SumCounts, Trial};
