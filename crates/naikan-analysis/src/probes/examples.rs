//! Texts with their labels, divided for training, validation and testing.

use std::collections::HashSet;

use naikan_io::note;
use naikan_model::Prompt;
use naikan_probe::Labels;
use naikan_stats::Part;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::Result;
use crate::groups::{check_split, numbered};
use crate::inputs::refuse;

/// Of the groups, for training, validation and testing.
const SHARES: [f64; 3] = [0.6, 0.2, 0.2];

/// What a probe is to read, or has read, for each row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Targets {
    /// For logistic regression, which is scored by its accuracy.
    Classes(Vec<String>),
    /// For ridge regression, which is scored by its R².
    Numbers(Vec<f64>),
}

impl Targets {
    /// The labels as the targets of `task`. Without one, [measurements](Labels::are_measurements) are
    /// numbers, and other labels are classes.
    pub fn of(labels: &Labels, task: Option<Task>) -> Result<Self> {
        let inferred =
            if labels.are_measurements() { Task::Regression } else { Task::Classification };
        if task.unwrap_or(inferred) == Task::Regression {
            let numbers = labels.numbers()?;
            if task.is_none() && numbers.iter().all(|number| number.fract() == 0.0) {
                note(
                    "The labels are taken for measurements; if they name classes, set the task to classification",
                );
            }
            return Ok(Self::Numbers(numbers));
        }
        let classes = HashSet::<_>::from_iter(&labels.labels).len();
        if task.is_none() && classes > 2 && labels.numbers().is_ok() {
            note(format!(
                "The labels are taken for {classes} classes; if they are measurements, set the task \
                 to regression"
            ));
        }
        Ok(Self::Classes(labels.labels.clone()))
    }

    fn len(&self) -> usize {
        match self {
            Self::Classes(classes) => classes.len(),
            Self::Numbers(numbers) => numbers.len(),
        }
    }

    /// Those of `rows`.
    pub(super) fn at(&self, rows: &[usize]) -> Self {
        match self {
            Self::Classes(all) => Self::Classes(rows.iter().map(|&row| all[row].clone()).collect()),
            Self::Numbers(all) => Self::Numbers(rows.iter().map(|&row| all[row]).collect()),
        }
    }
}

/// Prompts with their targets, each in one part of a split.
#[derive(Debug, Clone)]
pub struct Examples {
    pub(super) prompts: Vec<Prompt>,
    pub(super) targets: Targets,
    /// The number of each row's group.
    pub(super) groups: Vec<usize>,
    /// The user's name for it.
    pub(super) names: Option<Vec<String>>,
    pub(super) parts: Vec<Part>,
    pub(super) seed: u64,
}

impl Examples {
    /// Puts 60% of the rows into training, 20% into validation and 20% into testing, with each class
    /// spread evenly. Rows of one group stay together, and so do copies of one prompt.
    /// `seed` decides the split, and the shuffled labels of the control.
    pub fn split(
        prompts: Vec<Prompt>,
        targets: Targets,
        groups: Option<&[String]>,
        seed: u64,
    ) -> Result<Self> {
        let rows = prompts.len();
        if targets.len() != rows {
            return refuse(format!("{rows} prompts came with {} labels", targets.len()));
        }
        let names = groups.map(Vec::from);
        let groups = numbered(&Vec::from_iter(prompts.iter().map(Prompt::ids)), groups)?;
        if crate::groups::count(&groups) < SHARES.len() {
            return refuse(
                "the rows must fall into at least 3 groups, for training, validation and testing; \
                 groups that share a text count as one",
            );
        }
        let parts = match &targets {
            Targets::Classes(classes) => Part::split(classes, &groups, SHARES, seed)?,
            Targets::Numbers(_) => Part::split(&vec![(); rows], &groups, SHARES, seed)?,
        };
        Ok(Self { prompts, targets, groups, names, parts, seed })
    }

    /// Sets a split of your own, with a part for each row. No group may lie in two parts.
    pub fn with_parts(self, parts: Vec<Part>) -> Result<Self> {
        check_split(&self.groups, &parts)?;
        Ok(Self { parts, ..self })
    }

    /// Each row's part.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub(super) fn rows_of(&self, part: Part) -> Vec<usize> {
        (0..self.parts.len()).filter(|&row| self.parts[row] == part).collect()
    }
}
