//! How often the findings are right, on made-up answers.

use naikan_data::entailment::Label;
use naikan_kit::{Finding, Gate, Random};

use super::claims;
use super::expanded::Set;
use super::flags::{Arm, Flags};
use super::results::Trial;
use super::settings::Settings;
use crate::simulation::{Runs, check};

/// Those of `laptop`, each with three problems that have one expansion. It has three seeds.
const STORIES: usize = 100;

/// An expansion is answered as its original is if a latent score is above 0. That score varies with
/// the story and with the training run, and the arm `let` adds `lift` to it.
fn trials(settings: &Settings, lift: f64, spread_of_seeds: f64, random: &mut Random) -> Vec<Trial> {
    let of_stories = Vec::from_iter((0..STORIES).map(|_| 0.5 * random.normal()));
    let mut trials = Vec::new();
    for (arm, lift) in [(Arm::FineTuned, 0.0), (Arm::Let, lift)] {
        for run in 0..settings.seeds {
            let of_the_run = spread_of_seeds * random.normal();
            for problem in 0..3 * STORIES {
                let story = problem / 3;
                let score = 0.9 + lift + of_the_run + of_stories[story] + random.normal();
                trials.push(Trial {
                    arm,
                    run,
                    set: Set::Let,
                    id: format!("{problem}+"),
                    origin: problem.to_string(),
                    story: story.to_string(),
                    rules: Vec::new(),
                    label: Label::True,
                    answer: Some(if score > 0.0 { Label::True } else { Label::False }),
                    origin_answer: Some(Label::True),
                    log_probs: None,
                    shift: None,
                    reply: None,
                });
            }
        }
    }
    trials
}

fn gains(lift: f64, spread_of_seeds: f64) -> Runs {
    let settings = Settings::new(&Flags { seeds: Some(3), ..Flags::default() }).unwrap();
    Runs::of("consistency", 200, |random| -> Finding {
        let trials = trials(&settings, lift, spread_of_seeds, random);
        let findings = claims::judge(&settings, &Gate::default(), &trials);
        findings.named("let-over-plain").unwrap().clone()
    })
}

#[test]
fn a_gain_in_consistency_where_the_seeds_agree() {
    let planted = gains(0.6, 0.05);
    check("consistency, like seeds", &gains(0.0, 0.05), &planted, planted.mean_estimate(), 0.9);
}

/// An interval that left out the seeds would cover far too seldom here.
#[test]
fn a_gain_in_consistency_where_the_seeds_differ() {
    let planted = gains(0.6, 0.25);
    check("consistency, unlike seeds", &gains(0.0, 0.25), &planted, planted.mean_estimate(), 0.3);
}
