//! The paper's claims and ours, each with the one contrast that decides it.
//!
//! Each is judged twice: on right and wrong answers, as the paper does, and on the margin. The *gap* is
//! the outcome on plausible items less that on implausible ones.

use naikan_data::sentences::Sums;
use naikan_kit::{Claim, Finding, Findings, Gate};

use super::condition::{Condition, Task};
use super::contrasts::{self, Outcome, Weights};
use super::results::Group;
use super::settings::Settings;
use super::trial::Trial;
use super::{gate, paper};

/// A claim, whatever the outcome that it is judged on.
struct Statement {
    id: &'static str,
    text: &'static str,
    weights: Weights,
    of: Arm,
    less: Option<Arm>,
    /// The paper's accuracies, if the claim is the paper's.
    paper: Option<String>,
}

/// One side of a contrast. It pools the kinds of sum, or the windows.
#[derive(Clone, Copy, PartialEq)]
enum Arm {
    Single,
    Noisy,
    Dual,
    Window,
}

fn statements() -> [Statement; 7] {
    let [single, noisy, dual] = Task::ALL.map(paper::task);
    let against = |first: f64, second: f64| Some(format!("{first:.2} against {second:.2}"));
    let widening = |answer: bool| {
        let gap = |task| paper::group(Group::Answer(answer), task).gap();
        gap(Task::Dual) - gap(Task::Single)
    };
    [
        Statement {
            id: "implausible-worse",
            text: "Implausible sentences are understood less well",
            weights: Weights::Gap,
            of: Arm::Single,
            less: None,
            paper: against(single.plausible, single.implausible),
        },
        Statement {
            id: "dual-lowers",
            text: "The dual task lowers accuracy",
            weights: Weights::Overall,
            of: Arm::Single,
            less: Some(Arm::Dual),
            paper: against(single.mean(), dual.mean()),
        },
        Statement {
            id: "dual-over-single",
            text: "The gap is wider in the dual task than in the single",
            weights: Weights::Gap,
            of: Arm::Dual,
            less: Some(Arm::Single),
            paper: against(dual.gap(), single.gap()),
        },
        Statement {
            id: "dual-over-noisy",
            text: "The gap is wider in the dual task than in the noisy",
            weights: Weights::Gap,
            of: Arm::Dual,
            less: Some(Arm::Noisy),
            paper: against(dual.gap(), noisy.gap()),
        },
        Statement {
            id: "in-no-items",
            text: "The widening lies in the items whose answer is No",
            weights: Weights::GapInNoItems,
            of: Arm::Dual,
            less: Some(Arm::Single),
            paper: against(widening(false), widening(true)),
        },
        Statement {
            id: "noisy-over-single",
            text: "Noise alone widens the gap",
            weights: Weights::Gap,
            of: Arm::Noisy,
            less: Some(Arm::Single),
            paper: None,
        },
        Statement {
            id: "window-over-single",
            text: "A limit on attention widens the gap",
            weights: Weights::Gap,
            of: Arm::Window,
            less: Some(Arm::Single),
            paper: None,
        },
    ]
}

pub(super) fn judge(settings: &Settings, gate: &Gate, trials: &[Trial]) -> Findings {
    let case = Case { settings, gate, trials };
    let mut findings = Vec::new();
    for statement in statements() {
        for outcome in [Outcome::Accuracy, Outcome::Margin] {
            findings.push(case.judge(&statement, outcome));
        }
    }
    findings.into_iter().collect()
}

struct Case<'a> {
    settings: &'a Settings,
    gate: &'a Gate,
    trials: &'a [Trial],
}

impl Case<'_> {
    fn judge(&self, statement: &Statement, outcome: Outcome) -> Finding {
        let sums = self.sums_for(statement);
        let of = self.conditions(statement.of, &sums);
        let less = statement.less.map_or(Vec::new(), |arm| self.conditions(arm, &sums));
        let claim = statement.claim(outcome, &of, &less);
        if let Some(reason) = self.obstacle(statement, outcome) {
            return claim.not_testable(reason);
        }
        let items = contrasts::by_item(self.trials, outcome, &of, &less);
        claim.judge(contrasts::estimate(&items, outcome, statement.weights), items.len(), "items")
    }

    fn obstacle(&self, statement: &Statement, outcome: Outcome) -> Option<String> {
        if let Some(reason) = self.gate.stops(gate::READS) {
            Some(reason)
        } else if self.sums_for(statement).is_empty() {
            self.settings.sums.iter().find_map(|&sums| self.gate.stops(&gate::adds(sums)))
        } else if statement.needs(Arm::Window) && self.settings.windows.is_empty() {
            Some("it needs a local model, and --windows".into())
        } else if outcome == Outcome::Margin && !self.settings.forced_choice {
            Some("a margin needs a local model, and --forced-choice".into())
        } else {
            None
        }
    }

    /// With sums that the model cannot do, there is no dual task.
    fn sums_for(&self, statement: &Statement) -> Vec<Sums> {
        let mut kinds = self.settings.sums.clone();
        if statement.needs(Arm::Dual) {
            kinds.retain(|&sums| self.gate.stops(&gate::adds(sums)).is_none());
        }
        kinds
    }

    fn conditions(&self, arm: Arm, sums: &[Sums]) -> Vec<Condition> {
        let with_sums = |task| sums.iter().map(|&kind| Condition::with_sums(task, kind)).collect();
        match arm {
            Arm::Single => vec![Condition::BASELINE],
            Arm::Noisy => with_sums(Task::Noisy),
            Arm::Dual => with_sums(Task::Dual),
            Arm::Window => {
                self.settings.windows.iter().copied().map(Condition::with_window).collect()
            }
        }
    }
}

impl Statement {
    fn needs(&self, arm: Arm) -> bool {
        self.of == arm || self.less == Some(arm)
    }

    fn claim(&self, outcome: Outcome, of: &[Condition], less: &[Condition]) -> Claim {
        let Self { id, text, .. } = self;
        let (id, text, measure) = match outcome {
            Outcome::Accuracy => (id.to_string(), text.to_string(), "accuracy"),
            Outcome::Margin => (format!("{id}-margin"), format!("{text}, by the margin"), "margin"),
        };
        let quantity = match self.weights {
            Weights::Overall => measure.into(),
            Weights::Gap => format!("gap in {measure}"),
            Weights::GapInNoItems => format!("gap in {measure}, No items − Yes items"),
        };
        let mut contrast = format!("{quantity}: {}", self.of.name(of));
        if let Some(arm) = self.less {
            contrast += &format!(" − {}", arm.name(less));
        }
        let claim = Claim::new(id, text, contrast);
        match (&self.paper, outcome) {
            (Some(figures), Outcome::Accuracy) => claim.of_the_paper(figures),
            (Some(_), Outcome::Margin) => claim.of_the_paper("by accuracy, its only measure"),
            (None, _) => claim,
        }
    }
}

impl Arm {
    /// With what it pools, such as `dual 1x2, 3x2`.
    fn name(self, conditions: &[Condition]) -> String {
        let name = match self {
            Self::Single => "single",
            Self::Noisy => "noisy",
            Self::Dual => "dual",
            Self::Window => "window",
        };
        let mut pooled = Vec::new();
        for condition in conditions {
            pooled.extend(condition.sums.map(|sums| sums.to_string()));
            pooled.extend(condition.window.map(|size| size.to_string()));
        }
        format!("{name} {}", pooled.join(", ")).trim_end().into()
    }
}
