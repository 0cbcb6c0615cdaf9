use naikan_io::note;
use naikan_report::{Cell, Table, Tint};
use naikan_stats::Estimate;
use serde::{Deserialize, Serialize};

use crate::Lab;

/// Whether the model has one skill, as measured on items that are not test items.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// What the model must be able to do, to follow "the model can".
    pub skill: String,
    /// What was measured.
    pub measure: String,
    /// Its value, if there were any items.
    pub estimate: Option<Estimate>,
    /// How many items there were.
    pub n: usize,
    /// The whole interval must lie above this.
    pub threshold: f64,
    /// Whether it does.
    pub passed: bool,
    /// A model that has the skill.
    pub capable_model: String,
}

impl Check {
    /// It passes if the estimate's whole interval lies above `threshold`.
    pub fn new(
        skill: impl Into<String>,
        measure: impl Into<String>,
        estimate: Option<Estimate>,
        n: usize,
        threshold: f64,
    ) -> Self {
        let interval = estimate.and_then(|estimate| estimate.interval);
        Self {
            skill: skill.into(),
            measure: measure.into(),
            estimate,
            n,
            threshold,
            passed: interval.is_some_and(|interval| interval.low > threshold),
            capable_model: String::new(),
        }
    }

    /// Names a model that has the skill, which a failure then suggests.
    pub fn with_capable_model(self, name: impl Into<String>) -> Self {
        Self { capable_model: name.into(), ..self }
    }

    fn failure(&self) -> String {
        let Self { skill, measure, threshold, capable_model, .. } = self;
        let found =
            self.estimate.map_or("unknown".into(), |estimate| Cell::from(estimate).to_string());
        let mut text = format!(
            "the model did not show that it can {skill} ({measure}: {found}, and over {threshold} is \
             needed); "
        );
        if !capable_model.is_empty() {
            text += &format!("{capable_model} can, and ");
        }
        text + "--ignore-gate goes on anyway"
    }
}

/// Cheap checks that the model can do a study's base task. A null result from a model that cannot
/// do it would be no answer. [`Lab::gate`] makes one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gate {
    /// One or more for each skill, which needs all of its own.
    pub checks: Vec<Check>,
    /// Whether `--ignore-gate` was given, so that a failure stops nothing.
    pub ignored: bool,
}

impl Lab {
    /// The gate of these checks. Each skill that is lacking gets a line on standard error.
    pub fn gate(&self, checks: Vec<Check>) -> Gate {
        let gate = Gate { checks, ignored: self.flags().ignore_gate };
        let mut reasons =
            Vec::from_iter(gate.checks.iter().filter_map(|check| gate.stops(&check.skill)));
        // A skill may have several checks.
        reasons.dedup();
        for reason in reasons {
            note(format!("Gate: {reason}"));
        }
        gate
    }
}

impl Gate {
    /// Why the claims that need this skill are not testable, or `None` if they may go ahead.
    pub fn stops(&self, skill: &str) -> Option<String> {
        if self.ignored {
            return None;
        }
        let has_failed = |check: &&Check| check.skill == skill && !check.passed;
        self.checks.iter().find(has_failed).map(Check::failure)
    }

    /// The caution that belongs beside the verdicts if a failure was ignored.
    pub fn caution(&self) -> Option<String> {
        let failed = self.checks.iter().filter(|check| !check.passed);
        let mut skills = Vec::from_iter(failed.map(|check| check.skill.as_str()));
        skills.dedup();
        let skills = skills.join(", or ");
        if !self.ignored || skills.is_empty() {
            return None;
        }
        Some(format!(
            "The gate was ignored. The model did not show that it can {skills}, so the verdicts \
             that need this say little."
        ))
    }

    /// A row for each check.
    pub fn table(&self) -> Table {
        let rows = self.checks.iter().map(|check| {
            let outcome = match check.passed {
                true => Cell::Tinted("passed".into(), Tint::Yes),
                false => Cell::Tinted("failed".into(), Tint::No),
            };
            [
                (&check.skill).into(),
                outcome,
                (&check.measure).into(),
                check.estimate.into(),
                Cell::Exact(check.threshold),
                check.n.into(),
            ]
        });
        let columns = ["Skill", "Outcome", "Measure", "Value", "Threshold", "Items"];
        Table::of("gate", "Can the model do the task?", columns, rows).with_note(
            "None of these items is a test item. A check passes if its whole 95% interval lies \
             above the threshold.",
        )
    }
}
