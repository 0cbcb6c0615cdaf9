//! The dual-task study with simulated respondents.

use std::collections::HashMap;

use naikan_chat::{Chat, Conversation, Finish, Reply, Sampling};
use naikan_data::sentences::Item;
use naikan_studies::dual_task::{Flags, Results, Study, Task};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const ITEMS: usize = 640;

/// Answers rightly with log-odds that fall for implausible items and for the dual task.
struct Simulated {
    /// What the two together cost beyond that.
    interaction: f64,
    seed: u64,
    adds: bool,
}

impl Chat for Simulated {
    fn reply(
        &self,
        conversations: &[Conversation],
        _: &Sampling,
    ) -> naikan_chat::Result<Vec<Reply>> {
        let items = Item::generate(ITEMS, 0);
        let items: HashMap<_, _> =
            items.iter().zip(0..).map(|(item, at)| (&*item.sentence, (item, at))).collect();
        let system = &conversations[0][0].content;
        let (mixed, dual) = (system.contains("additions"), system.contains("Work out"));
        let mut rng = ChaCha8Rng::seed_from_u64(3 * self.seed + u64::from(mixed) + u64::from(dual));
        let reply = |turns: &Conversation| {
            let tokens: Vec<_> =
                turns[1].content.lines().next().unwrap().split(' ').skip(1).collect();
            let words: Vec<_> = tokens.iter().copied().step_by(1 + usize::from(mixed)).collect();
            let (item, at) = items[&*words.join(" ")];
            let mut text = String::new();
            for sum in
                tokens[1..].iter().step_by(2).collect::<Vec<_>>().chunks_exact(5).filter(|_| dual)
            {
                let total = sum[0].parse::<u64>().unwrap()
                    + sum[2].parse::<u64>().unwrap()
                    + u64::from(!self.adds);
                text += &format!("({}, {} + {}, {total}) ", sum[4], sum[0], sum[2]);
            }
            let (hard, busy) = (f64::from(!item.plausible), f64::from(dual));
            let ease = ChaCha8Rng::seed_from_u64(at).random_range(-1.5..1.5);
            let log_odds: f64 =
                2.2 + ease - 0.8 * hard - 0.4 * busy - self.interaction * hard * busy;
            let yes = item.answer == rng.random_bool(1.0 / (1.0 + (-log_odds).exp()));
            text += if at % 64 == 0 && dual {
                "Hmm."
            } else if yes {
                "[Yes]"
            } else {
                "[No]"
            };
            Reply::new(text, Finish::Stop)
        };
        Ok(conversations.iter().map(reply).collect())
    }
}

fn run(interaction: f64, seed: u64, adds: bool) -> Results {
    let mut flags = Flags::default();
    (flags.items, flags.sums) = (Some(ITEMS), vec!["3x2".parse().unwrap()]);
    (flags.forced_choice, flags.windows) = (Some(false), Some(Vec::new()));
    Study::new(&flags).unwrap().run_with(&Simulated { interaction, seed, adds }).unwrap()
}

fn p(results: &Results) -> f64 {
    results.mixed[0].fit.as_ref().unwrap().interaction.unwrap().p
}

#[test]
fn a_planted_interaction_is_detected() {
    let runs: Vec<_> = (0..40).map(|seed| run(1.5, seed, true)).collect();
    assert!(runs.iter().filter(|results| p(results) < 0.05).count() >= 38);
    for task in [Task::Single, Task::Noisy, Task::Dual] {
        let log_ratio = |results: &Results| {
            results.mixed[0].fit.as_ref().unwrap().odds_ratios[task as usize]
                .ratio
                .unwrap()
                .value
                .ln()
        };
        let mean = runs.iter().map(log_ratio).sum::<f64>() / 40.0;
        assert!(
            (mean - if task == Task::Dual { 2.3 } else { 0.8 }).abs() < 0.2,
            "{task:?}: {mean}"
        );
    }
    let results = &runs[0];
    assert!(results.qualification.qualifies, "{:?}", results.qualification);
    let dual = &results.conditions[2];
    assert_eq!(
        (dual.trials, dual.unreadable, results.conditions[1].unreadable),
        (ITEMS, ITEMS / 64, 0)
    );
    assert!(
        dual.sum_counts.is_some_and(|sums| sums.right == sums.asked && sums.asked >= 3 * ITEMS)
    );
}

#[test]
fn no_interaction_is_found_more_often_than_chance_allows() {
    let false_alarms = (0..40).filter(|&seed| p(&run(0.0, seed, true)) < 0.05).count();
    // Two are expected, and more than six happen once in 300 times.
    assert!(false_alarms <= 6, "{false_alarms}");
}

#[test]
fn a_respondent_who_cannot_add_is_analysed_and_does_not_qualify() {
    let results = run(1.5, 0, false);
    assert_eq!((results.qualification.sums, results.qualification.qualifies), (0.0, false));
    assert_eq!(p(&results), p(&run(1.5, 0, true)));
}
