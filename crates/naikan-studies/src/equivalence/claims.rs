//! The paper's claims and ours, each with the one contrast that decides it.
//!
//! The paper's correct paraphrases are its "upper bound", which people corrected. Ours are the checked
//! ones of the arm `let`. Its automatic LET is our arm `unchecked`. Its figures are those of Llama 2 7B.

use naikan_kit::{Claim, Finding, Findings, Gate};

use super::expanded::Set;
use super::flags::{Arm, Reader};
use super::gate;
use super::results::Trial;
use super::settings::{Length, Settings};
use super::tallies::Tallies;
use super::tally::Tally;

/// Two consistencies are alike within this. It is less than half of the paper's gain.
const MARGIN: f64 = 0.05;

struct Statement {
    id: &'static str,
    text: &'static str,
    outcome: Outcome,
    /// The contrast is the outcome of the arm `of`, less that of the arm `less`.
    of: Arm,
    less: Arm,
    /// That of a claim of no difference.
    margin: Option<f64>,
    /// The paper's figures, if the claim is the paper's.
    paper: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Outcome {
    /// On one set of expansions.
    Consistency(Set),
    /// On the originals and their expansions by LET together, which is the paper's "All".
    Accuracy,
    /// Of the labels' probabilities, on the expansions by LET.
    Shift,
}

const STATEMENTS: [Statement; 9] = [
    Statement {
        id: "let-over-plain",
        text: "Correct paraphrases raise consistency over plain fine-tuning",
        outcome: Outcome::Consistency(Set::Let),
        of: Arm::Let,
        less: Arm::FineTuned,
        margin: None,
        paper: Some("0.86 against 0.74 at 7B, but 0.92 against 0.95 at 13B"),
    },
    Statement {
        id: "let-like-free",
        text: "Correct and free paraphrases give the same consistency",
        outcome: Outcome::Consistency(Set::Let),
        of: Arm::Let,
        less: Arm::Free,
        margin: Some(MARGIN),
        paper: Some("0.86 against 0.86"),
    },
    Statement {
        id: "let-over-free-accuracy",
        text: "Correct paraphrases give higher accuracy than free ones",
        outcome: Outcome::Accuracy,
        of: Arm::Let,
        less: Arm::Free,
        margin: None,
        paper: Some("0.52 against 0.33 and 0.44"),
    },
    Statement {
        id: "let-over-plain-accuracy",
        text: "Correct paraphrases give higher accuracy than plain fine-tuning",
        outcome: Outcome::Accuracy,
        of: Arm::Let,
        less: Arm::FineTuned,
        margin: None,
        paper: Some("0.52 against 0.43 at 7B, but 0.40 against 0.57 at 13B"),
    },
    Statement {
        id: "unchecked-like-plain",
        text: "Unchecked paraphrases leave consistency as it is",
        outcome: Outcome::Consistency(Set::Let),
        of: Arm::Unchecked,
        less: Arm::FineTuned,
        margin: Some(MARGIN),
        paper: Some("0.75 against 0.74"),
    },
    Statement {
        id: "let-over-unchecked",
        text: "Checked paraphrases give higher consistency than unchecked ones",
        outcome: Outcome::Consistency(Set::Let),
        of: Arm::Let,
        less: Arm::Unchecked,
        margin: None,
        paper: Some("0.86 against 0.75"),
    },
    Statement {
        id: "let-over-plain-shift",
        text: "After correct paraphrases, a rewording shifts the labels' probabilities less",
        outcome: Outcome::Shift,
        of: Arm::FineTuned,
        less: Arm::Let,
        margin: None,
        paper: None,
    },
    Statement {
        id: "let-over-plain-held-out",
        text: "Correct paraphrases raise consistency under rules that were not trained on",
        outcome: Outcome::Consistency(Set::HeldOut),
        of: Arm::Let,
        less: Arm::FineTuned,
        margin: None,
        paper: None,
    },
    Statement {
        id: "let-over-plain-reworded",
        text: "Correct paraphrases raise consistency under a model's wording",
        outcome: Outcome::Consistency(Set::Reworded),
        of: Arm::Let,
        less: Arm::FineTuned,
        margin: None,
        paper: None,
    },
];

pub(super) fn judge(settings: &Settings, gate: &Gate, trials: &[Trial]) -> Findings {
    STATEMENTS.iter().map(|statement| statement.judge(settings, gate, trials)).collect()
}

impl Statement {
    fn judge(&self, settings: &Settings, gate: &Gate, trials: &[Trial]) -> Finding {
        let claim = self.claim();
        if let Some(reason) = self.obstacle(settings, gate) {
            return claim.not_testable(reason);
        }
        let sets = match self.outcome {
            Outcome::Consistency(set) => vec![set],
            Outcome::Accuracy => vec![Set::Original, Set::Let],
            Outcome::Shift => vec![Set::Let],
        };
        let of = Tallies::of(trials, self.of, &sets);
        let less = Tallies::of(trials, self.less, &sets);
        if of.stories() == 0 {
            return claim.not_testable(format!("the set `{}` has no problems", sets[0]));
        }
        let estimate = match self.outcome {
            Outcome::Consistency(_) => of.gain_over(&less, &Tally::consistency),
            Outcome::Accuracy => of.gain_over(&less, &Tally::accuracy),
            Outcome::Shift => of.mean_less(&less, &Tally::shift),
        };
        let mut finding = claim.judge(estimate, of.stories(), "stories");
        // More stories do not narrow the spread between runs, which is often the larger part.
        if finding.needed.is_some() && settings.seeds > 1 {
            finding.reason += ", if --seeds is raised in the same proportion";
        }
        finding
    }

    fn claim(&self) -> Claim {
        let measure = match self.outcome {
            Outcome::Consistency(set) => format!("consistency on the set {set}"),
            Outcome::Accuracy => "accuracy on the originals and the set let".into(),
            Outcome::Shift => "shift on the set let".into(),
        };
        let contrast = format!("{measure}: {} − {}", self.of, self.less);
        let mut claim = Claim::new(self.id, self.text, contrast);
        if let Some(margin) = self.margin {
            claim = claim.with_margin(margin);
        }
        match self.paper {
            Some(figures) => claim.of_the_paper(figures),
            None => claim,
        }
    }

    fn obstacle(&self, settings: &Settings, gate: &Gate) -> Option<String> {
        let arms = [self.of, self.less];
        let needs_rewording = matches!(self.outcome, Outcome::Consistency(Set::Reworded));
        if !settings.trains_an_arm() {
            Some("it needs a local model that is fine-tuned".into())
        } else if let Some(arm) = arms.iter().find(|arm| !settings.arms.contains(arm)) {
            Some(format!("it needs the arm `{arm}`, which --arms or --preset laptop adds"))
        } else if needs_rewording && !settings.reworded {
            Some("it needs --reworded".into())
        } else if (settings.unchecked || settings.reader == Reader::Prompted)
            && arms.contains(&Arm::Let)
        {
            Some("with --unchecked or --reader prompted the arm `let` need not be correct".into())
        } else if matches!(settings.length, Length::Epochs(_)) {
            Some("with --epochs the arms differ in steps as well as in data; use --steps".into())
        } else {
            arms.into_iter().find_map(|arm| gate.stops(&gate::skill(arm)))
        }
    }
}
