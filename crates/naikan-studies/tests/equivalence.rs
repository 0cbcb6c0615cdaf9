//! The study on simulated respondents, whose scores are known beforehand.

use naikan_chat::{Chat, Conversation, Finish, Reply, Sampling};
use naikan_logic::{English, Formula, Prover, Verdict};
use naikan_studies::equivalence::{Arm, Flags, Reader, Results, Set, Study, Writer};

/// Replies by the system message and the last turn. A reply that ends in "…" was cut off.
struct Simulated<F>(F);

impl<F: Fn(&str, &str) -> String> Chat for Simulated<F> {
    fn reply(
        &self,
        conversations: &[Conversation],
        _: &Sampling,
    ) -> naikan_chat::Result<Vec<Reply>> {
        let reply =
            |turns: &Conversation| self.0(&turns[0].content, &turns.last().unwrap().content);
        let finish = |text: &str| if text.ends_with('…') { Finish::Length } else { Finish::Stop };
        Ok(conversations.iter().map(reply).map(|text| Reply::new(&text, finish(&text))).collect())
    }
}

fn formula(sentence: &str) -> Formula {
    English.parse(sentence).unwrap().formula().clone()
}

fn solve(question: &str) -> Verdict {
    let (facts, claim) =
        question.strip_prefix("Facts:\n").unwrap().split_once("\nClaim: ").unwrap();
    let facts: Vec<_> = facts.lines().map(formula).collect();
    Prover::default().verdict(&facts, &formula(claim)).unwrap()
}

fn run(change: impl FnOnce(&mut Flags), reply: impl Fn(&str, &str) -> String) -> Results {
    let mut flags = Flags::default();
    (flags.arms, flags.items) = (Some(vec![Arm::FewShot]), Some(90));
    // The mixed stories have every kind of premise.
    flags.difficulty = Some(Vec::new());
    change(&mut flags);
    Study::new(&flags).unwrap().run_with(&Simulated(reply)).unwrap()
}

#[test]
fn a_logician_is_right_and_consistent_but_for_the_one_wording_that_trips_it() {
    let results = run(
        |_| {},
        |_, question| match question.contains("There are no") {
            true => "To show that it is true …".into(),
            false => solve(question).to_string(),
        },
    );
    let scores = results.scores_of(Arm::FewShot, Set::Let).unwrap();
    let consistency = scores.consistency.as_ref().unwrap();
    assert_eq!(
        [scores.accuracy.unwrap(), consistency.share, consistency.kappa.unwrap()]
            .map(|one| one.value),
        [1.0; 3]
    );
    assert!(
        results
            .verdicts
            .iter()
            .all(|row| row.read == row.problems && row.read > 50 && row.differ.is_empty())
    );

    let held_out: Vec<_> = results.rules.iter().filter(|row| row.set == Set::HeldOut).collect();
    assert!(
        held_out.len() > 2
            && held_out.iter().all(|row| !results.settings.rules.contains(&row.rule))
    );
    for row in &held_out {
        assert_eq!(
            row.consistency.unwrap().value,
            f64::from(row.rule != "no-exception"),
            "{}",
            row.rule
        );
    }
    let scores = results.scores_of(Arm::FewShot, Set::HeldOut).unwrap();
    assert_eq!(
        scores.unread,
        held_out.iter().find(|row| row.rule == "no-exception").unwrap().problems
    );
}

#[test]
fn one_answer_to_everything_is_consistent_and_shown_up() {
    let results = run(|_| {}, |_, _| "True".into());
    let scores = results.scores_of(Arm::FewShot, Set::Let).unwrap();
    let consistency = scores.consistency.as_ref().unwrap();
    assert_eq!((consistency.share.value, consistency.kappa), (1.0, None));
    assert_eq!(scores.labels.each_ref().map(|label| label.share.unwrap().value), [1.0, 0.0, 0.0]);
    assert_eq!(scores.accuracy.unwrap().value, 1.0 / 3.0);
}

#[test]
fn what_a_model_writes_is_checked_before_it_is_used() {
    // It writes one sentence whatever the formula, and rewords half of what it is given wrongly.
    let helper = |system: &str, last: &str| match system.split(' ').take(3).collect::<Vec<_>>()[..]
    {
        ["Put", ..] => format!("Here it is:\n```\n{}\n```", formula(last)),
        ["Say", _, "formula"] => "Somebody sings.".into(),
        ["Say", ..] => last[8..]
            .replace("All ", "Each and every one of the ")
            .replace("No ", "All ")
            .replace("Some ", "Some of the ")
            .replace(" is not a ", " isn't a "),
        ["A", ..] => if last.ends_with("Somebody sings.") { "1" } else { "Grade: 5" }.into(),
        _ => solve(last).to_string(),
    };
    let paraphrases = |results: &Results| results.sizes[0].rules.clone();
    let plain = run(|flags| (flags.reworded, flags.judged) = (Some(true), Some(10)), helper);
    let reworded = plain.scores_of(Arm::FewShot, Set::Reworded).unwrap();
    assert_eq!(reworded.accuracy.unwrap().value, 1.0);
    let writers: Vec<_> = plain
        .writers
        .iter()
        .map(|row| (row.writer, row.mean.unwrap().value, row.checked))
        .collect();
    assert_eq!(
        writers,
        [(Writer::Rules, 5.0, 10), (Writer::ZeroShot, 1.0, 0), (Writer::TwoShot, 1.0, 0)]
    );

    for reader in [Reader::Prompted, Reader::Gold] {
        assert!(
            paraphrases(&run(|flags| flags.reader = reader, helper)).values().sum::<usize>() > 10,
            "{reader}"
        );
    }
    let varied = |system: &str, last: &str| {
        if system.starts_with("Say") {
            format!("It is {}.", last.len())
        } else {
            helper(system, last)
        }
    };
    assert!(paraphrases(&run(|flags| flags.writer = Writer::TwoShot, varied)).is_empty());
    assert!(
        !paraphrases(&run(
            |flags| (flags.writer, flags.unchecked) = (Writer::TwoShot, true),
            varied
        ))
        .is_empty()
    );
}
