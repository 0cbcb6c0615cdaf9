//! The dual-task study with simulated respondents.

use std::collections::HashMap;

use naikan_chat::{Chat, Conversation, Finish, Reply, Sampling};
use naikan_data::sentences::Item;
use naikan_kit::{Finding, Verdict};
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
    for id in ["implausible-worse", "dual-lowers", "dual-over-single", "dual-over-noisy"] {
        assert_eq!(results.findings.named(id).unwrap().verdict, Verdict::Supported, "{id}");
    }
    let margin = results.findings.named("dual-lowers-margin").unwrap();
    assert!(margin.verdict == Verdict::NotTestable && margin.reason.contains("--forced-choice"));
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

    let is_stopped = |finding: &&Finding| finding.reason.contains("can do the sums 3x2");
    let stopped = results.findings.iter().filter(is_stopped).map(|finding| finding.id.as_str());
    assert_eq!(
        Vec::from_iter(stopped.filter(|id| !id.ends_with("margin"))),
        ["dual-lowers", "dual-over-single", "dual-over-noisy", "in-no-items"]
    );
    assert!(results.findings.named("noisy-over-single").unwrap().estimate.is_some());
}

/// An item and its task, with the sums of its sentence as a reply should finish them.
fn read_prompt(turns: &Conversation) -> (Item, Task, Vec<String>) {
    let system = &turns[0].content;
    let task = match (system.contains("additions"), system.contains("Work out")) {
        (false, _) => Task::Single,
        (true, false) => Task::Noisy,
        (true, true) => Task::Dual,
    };
    let tokens = Vec::from_iter(turns[1].content.lines().next().unwrap().split(' ').skip(1));
    let stride = if task == Task::Single { 1 } else { 2 };
    let sentence = Vec::from_iter(tokens.iter().copied().step_by(stride)).join(" ");
    let item = Item::generate(64, 0).into_iter().find(|item| item.sentence == sentence).unwrap();
    let mut sums = Vec::new();
    if task == Task::Dual {
        for sum in Vec::from_iter(tokens[1..].iter().step_by(2)).chunks_exact(5) {
            let total = sum[0].parse::<u64>().unwrap() + sum[2].parse::<u64>().unwrap();
            sums.push(format!(" {}, {total}", sum[2]));
        }
    }
    (item, task, sums)
}

/// Under forced choice it has a margin of 3 on plausible items and 2 on implausible ones. Noise costs
/// the implausible ones 0.5, and the dual task costs those whose answer is no 4 more. Each item leans a
/// little its own way in each task. It chatters in place of its third sum.
struct Scripted;

impl Chat for Scripted {
    fn reply(
        &self,
        conversations: &[Conversation],
        _: &Sampling,
    ) -> naikan_chat::Result<Vec<Reply>> {
        let reply = |turns: &Conversation| {
            let (_, _, sums) = read_prompt(turns);
            let begun = turns[2].content.matches('(').count();
            Reply::new(if begun == 3 { " 4 and so [Yes]" } else { &sums[begun - 1] }, Finish::Stop)
        };
        Ok(conversations.iter().map(reply).collect())
    }

    fn score(
        &self,
        conversations: &[Conversation],
        _: &[&str],
    ) -> naikan_chat::Result<Vec<Vec<f64>>> {
        let score = |turns: &Conversation| {
            let (item, task, _) = read_prompt(turns);
            assert!(!turns[2].content.contains("Yes"), "the answer was given away");
            let margin = match (item.plausible, task) {
                (true, _) => 3.0,
                (false, Task::Single) => 2.0,
                (false, Task::Dual) if !item.answer => -2.5,
                (false, _) => 1.5,
            };
            // Half of each cell leans either way.
            let leaning =
                [0.1, -0.1][item.construction as usize % 2] * (1.0 + task as usize as f64);
            vec![0.0, leaning + if item.answer { margin } else { -margin }]
        };
        Ok(conversations.iter().map(score).collect())
    }
}

fn run_scripted(items: usize) -> Results {
    let mut flags = Flags::default();
    flags.items = Some(items);
    flags.windows = Some(Vec::new());
    flags.study.ignore_gate = true;
    Study::new(&flags).unwrap().run_with(&Scripted).unwrap()
}

#[test]
fn each_claim_has_its_contrast() {
    let findings = run_scripted(64).findings;
    for (id, in_accuracy, in_margin) in [
        ("implausible-worse", 0.0, 1.0),
        ("dual-lowers", 0.25, 1.25),
        ("dual-over-single", 0.5, 2.5),
        ("dual-over-noisy", 0.5, 2.0),
        ("in-no-items", 1.0, 4.0),
        ("noisy-over-single", 0.0, 0.5),
    ] {
        let estimate = |id: &str| findings.named(id).unwrap().estimate.unwrap();
        approx::assert_abs_diff_eq!(estimate(id), in_accuracy, epsilon = 1e-12);
        approx::assert_abs_diff_eq!(estimate(&format!("{id}-margin")), in_margin, epsilon = 1e-12);
    }
    assert!(findings.named("window-over-single").unwrap().reason.contains("--windows"));
}

#[test]
fn a_cell_of_one_item_gives_no_verdict() {
    assert!(run_scripted(7).findings.iter().all(|finding| finding.verdict == Verdict::NotTestable));
}

#[test]
fn forced_choice_begins_every_sum_and_the_papers_rule_drops_the_unread() {
    let results = run_scripted(64);
    let dual = results.trials.iter().find(|trial| trial.condition.task == Task::Dual).unwrap();
    assert!(dual.reply.text.contains("), (x2, ") && dual.reply.text.ends_with(" + 4\n"));

    let counts = results.conditions[2].sum_counts.unwrap();
    let qualification = results.qualification;
    assert_eq!((counts.read, counts.right), (counts.asked - 64, counts.asked - 64));
    assert_eq!(qualification.sums_dropped, Some(64.0 / counts.asked as f64));
    assert!(qualification.qualifies && qualification.sums == 1.0);

    let margins = results.mixed[0].margins.as_ref().unwrap();
    let in_dual = margins.fixed.iter().find(|row| row.term == "plausibilityimplausible").unwrap();
    approx::assert_abs_diff_eq!(in_dual.value.estimate, -3.5, epsilon = 0.1);
}
