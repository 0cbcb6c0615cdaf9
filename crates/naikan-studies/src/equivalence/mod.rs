//! Logical equivalence: does fine-tuning on equivalent paraphrases make a model answer equivalent
//! problems alike? `docs/equivalence.md` gives the method.

mod analysis;
mod arms;
mod claims;
mod compare;
mod context;
mod data;
mod defaults;
mod difficulty;
mod earlier;
mod expanded;
mod flags;
mod gate;
mod lengths;
mod models;
mod plan;
mod problems;
mod prompts;
mod rates;
mod report;
mod respondent;
mod results;
mod rewording;
mod sets;
mod settings;
#[cfg(test)]
mod simulation;
mod source;
mod stages;
mod steps;
mod stories;
mod study;
mod tallies;
mod tally;
mod verdicts;
mod writers;

pub use expanded::Set;
pub use flags::{Arm, Flags, Reader, Writer};
pub use results::{
    Consistency, DataInfo, DifficultyRow, Fit, Grade, LabelScores, RateRow, Results, RuleRow,
    Scores, Size, Trial, Verdicts, WriterRow,
};
pub use settings::{Length, Settings};
pub use study::{Study, command};
