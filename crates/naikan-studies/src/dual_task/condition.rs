//! The tasks and conditions of the experiment.

use std::fmt;

use naikan_data::sentences::Sums;
use serde::{Deserialize, Serialize};

/// What the system message asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// The sentence has no sums.
    Single,
    /// It has sums, which are to be ignored.
    Noisy,
    /// It has sums, which are to be solved.
    Dual,
}

impl Task {
    pub(super) const ALL: [Self; 3] = [Self::Single, Self::Noisy, Self::Dual];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Noisy => "noisy",
            Self::Dual => "dual",
        }
    }
}

pub(super) fn plausibility(plausible: bool) -> &'static str {
    if plausible { "plausible" } else { "implausible" }
}

/// One way of asking every item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Condition {
    /// The attention window in tokens, if there is one.
    pub window: Option<usize>,
    /// None in the single task.
    pub sums: Option<Sums>,
    /// The task.
    pub task: Task,
}

impl Condition {
    /// The single task with no window, against which all others are set.
    pub(super) const BASELINE: Self = Self { window: None, sums: None, task: Task::Single };

    pub(super) fn with_sums(task: Task, sums: Sums) -> Self {
        Self { window: None, sums: Some(sums), task }
    }

    pub(super) fn with_window(size: usize) -> Self {
        Self { window: Some(size), ..Self::BASELINE }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.task.name())?;
        if let Some(sums) = self.sums {
            write!(out, " {sums}")?;
        }
        if let Some(size) = self.window {
            write!(out, ", window {size}")?;
        }
        Ok(())
    }
}
