//! How often the findings are right, on made-up margins.

use naikan_chat::{Finish, Reply};
use naikan_data::sentences::Construction;
use naikan_kit::{Finding, Gate, Random};

use super::claims;
use super::condition::{Condition, Task};
use super::settings::{Flags, Settings};
use super::trial::Trial;
use crate::simulation::{Runs, check};

/// The questions of `laptop`, each with a plausible and an implausible sentence.
const QUESTIONS: usize = 160;

/// The model leans towards yes, and more so for some questions and items.
/// In the dual task, plausibility sways it by `sway` more than in the single task.
pub(super) fn trials(settings: &Settings, sway: f64, random: &mut Random) -> Vec<Trial> {
    let dual = Condition::with_sums(Task::Dual, settings.sums[0]);
    let mut trials = Vec::new();
    for question in 0..QUESTIONS {
        let is_sensible = question % 2 == 0;
        let of_the_question = random.normal();
        for plausible in [true, false] {
            let right_answer = plausible == is_sensible;
            let of_the_item = random.normal();
            for (condition, sway) in [(Condition::BASELINE, 0.4), (dual, 0.4 + sway)] {
                let sign = |is_yes: bool| if is_yes { 1.0 } else { -1.0 };
                let leaning = 0.5 + of_the_question + of_the_item + random.normal();
                let log_odds = leaning + 1.5 * sign(right_answer) + sway * sign(is_sensible);
                trials.push(Trial {
                    item: format!("{question} {plausible}"),
                    condition,
                    construction: Construction::Transitive,
                    plausible,
                    sentence: String::new(),
                    question: question.to_string(),
                    right_answer,
                    answer: Some(log_odds > 0.0),
                    log_odds: Some(log_odds),
                    sum_counts: None,
                    reply: Reply::new("", Finish::Stop),
                });
            }
        }
    }
    trials
}

fn widening(id: &str, sway: f64) -> Runs {
    let settings = Settings::new(&Flags::default()).unwrap();
    Runs::of(id, 200, |random| -> Finding {
        let trials = trials(&settings, sway, random);
        claims::judge(&settings, &Gate::default(), &trials).named(id).unwrap().clone()
    })
}

#[test]
fn the_widening_of_the_gap_in_accuracy() {
    let planted = widening("dual-over-single", 0.5);
    let null = widening("dual-over-single", 0.0);
    check("gap in accuracy", &null, &planted, planted.mean_estimate(), 0.7);
}

#[test]
fn the_widening_of_the_gap_in_the_margin() {
    let planted = widening("dual-over-single-margin", 0.5);
    let null = widening("dual-over-single-margin", 0.0);
    check("gap in the margin", &null, &planted, 1.0, 0.95);
}
