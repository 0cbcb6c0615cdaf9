//! Scores from trials, by arm and set and by rule.

use std::collections::BTreeMap;

use naikan_data::entailment::Label;
use naikan_stats::Confusion;
use rayon::prelude::*;

use super::expanded::Set;
use super::flags::Arm;
use super::results::{Consistency, LabelScores, RuleRow, Scores, Trial};
use super::tallies::Tallies;
use super::tally::Tally;
use crate::lists::sorted;

/// The paper's tables 4.5 to 4.7, by set and then by arm.
pub(super) fn scores(trials: &[Trial]) -> Vec<Scores> {
    let rows = sorted(trials.iter().map(|trial| (trial.set, trial.arm)));
    rows.into_par_iter().map(|(set, arm)| scores_of(trials, arm, set)).collect()
}

fn scores_of(trials: &[Trial], arm: Arm, set: Set) -> Scores {
    let own = Tallies::of(trials, arm, &[set]);
    let with_originals = Tallies::of(trials, arm, &[set, Set::Original]);
    let plain = Tallies::of(trials, Arm::FineTuned, &[set]);
    let baseline = if arm == Arm::FineTuned { None } else { Some(&plain) };
    let own_trials = trials.iter().filter(|trial| (trial.arm, trial.set) == (arm, set));

    let shares_by_run = |label| own.by_run(&|tally| tally.share_of(label));
    Scores {
        arm,
        set,
        problems: own.problems(),
        stories: own.stories(),
        unread: own_trials.filter(|trial| trial.answer.is_none()).count(),
        commonest: Label::ALL.into_iter().flat_map(shares_by_run).fold(0.0, f64::max),
        accuracy: own.share(&Tally::accuracy),
        accuracy_by_run: own.by_run(&Tally::accuracy),
        accuracy_gain: baseline.and_then(|plain| own.gain_over(plain, &Tally::accuracy)),
        labels: Label::ALL.map(|label| label_scores(&own, label)),
        consistency: consistency(&own, baseline, &with_originals),
    }
}

fn consistency(
    own: &Tallies,
    baseline: Option<&Tallies>,
    with_originals: &Tallies,
) -> Option<Consistency> {
    Some(Consistency {
        share: own.share(&Tally::consistency)?,
        by_run: own.by_run(&Tally::consistency),
        gain: baseline.and_then(|plain| own.gain_over(plain, &Tally::consistency)),
        per_problem: own.share(&Tally::consistency_per_problem),
        kappa: own.kappa(),
        shift: own.share(&Tally::shift),
        accuracy_with_originals: with_originals.share(&Tally::accuracy),
    })
}

fn label_scores(tallies: &Tallies, label: Label) -> LabelScores {
    let class = label as usize;
    let estimate = |score: fn(&Confusion<usize>, &usize) -> f64| {
        tallies.share(&|tally| Some(score(&tally.confusion()?, &class)))
    };
    LabelScores {
        label,
        share: tallies.share(&|tally| tally.share_of(label)),
        precision: estimate(Confusion::precision),
        recall: estimate(Confusion::recall),
        f1: estimate(Confusion::f1),
    }
}

/// Consistency over the expansions that use one rule alone.
pub(super) fn by_rule(trials: &[Trial]) -> Vec<RuleRow> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for trial in trials {
        if let [rule] = &trial.rules[..] {
            groups.entry((trial.set, rule, trial.arm)).or_default().push(trial);
        }
    }
    let rows = groups.into_par_iter().map(|((set, rule, arm), trials)| {
        let tallies = Tallies::new(trials);
        let problems = tallies.problems();
        let stories = tallies.stories();
        let consistency = tallies.share(&Tally::consistency);
        RuleRow { arm, set, rule: rule.clone(), problems, stories, consistency }
    });
    rows.collect()
}

#[cfg(test)]
mod tests {
    use Label::{False, True};
    use approx::assert_abs_diff_eq;

    use super::*;

    /// A run, a problem that is also its own story, its answer, and its expansions'.
    type Row<'a> = (usize, &'a str, Option<Label>, &'a [Option<Label>]);

    fn trials(rows: &[Row]) -> Vec<Trial> {
        let mut trials = Vec::new();
        for &(run, id, origin_answer, answers) in rows {
            let all = [(Set::Original, origin_answer)]
                .into_iter()
                .chain(answers.iter().map(|&one| (Set::Let, one)));
            trials.extend(all.map(|(set, answer)| Trial {
                arm: Arm::Let,
                run,
                set,
                id: id.into(),
                origin: id.into(),
                story: id.into(),
                rules: Vec::new(),
                label: True,
                answer,
                origin_answer,
                log_probs: None,
                shift: None,
                reply: None,
            }));
        }
        trials
    }

    #[test]
    fn a_small_table_gives_the_figures_worked_out_from_the_definitions() {
        let (t, f) = (Some(True), Some(False));
        let trials =
            trials(&[(0, "a", t, &[t, t, t, f]), (0, "b", f, &[f]), (0, "c", None, &[None])]);
        let scores = scores_of(&trials, Arm::Let, Set::Let);
        let Consistency { share, per_problem, kappa, accuracy_with_originals, .. } =
            scores.consistency.unwrap();
        let chance = (4.0 * 3.0 + 1.0 * 2.0) / 36.0;
        let found = [
            Some(share),
            per_problem,
            kappa,
            scores.accuracy,
            accuracy_with_originals,
            scores.labels[1].share,
        ];
        let expected = [
            4.0 / 6.0,
            1.75 / 3.0,
            (4.0 / 6.0 - chance) / (1.0 - chance),
            0.5,
            4.0 / 9.0,
            2.0 / 6.0,
        ];
        assert_abs_diff_eq!(found.map(|one| one.unwrap().value)[..], expected[..], epsilon = 1e-12);
        assert_eq!((scores.problems, scores.stories, scores.unread), (6, 3, 1));
    }

    #[test]
    fn runs_that_each_give_one_answer_are_consistent_and_have_no_kappa() {
        let (t, f) = (Some(True), Some(False));
        let trials =
            trials(&[(0, "a", t, &[t]), (0, "b", t, &[t]), (1, "a", f, &[f]), (1, "b", f, &[f])]);
        let scores = scores_of(&trials, Arm::Let, Set::Let);
        let consistency = scores.consistency.unwrap();
        assert_eq!((consistency.share.value, consistency.kappa), (1.0, None));
        assert_eq!((scores.commonest, scores.accuracy_by_run), (1.0, vec![1.0, 0.0]));
    }

    #[test]
    fn a_gain_is_the_arm_less_the_fine_tuned_arm() {
        let (t, f) = (Some(True), Some(False));
        let mut both = trials(&[(0, "a", t, &[t, t]), (0, "b", t, &[t, t])]);
        let plain = trials(&[(0, "a", t, &[t, f]), (0, "b", t, &[f, t])]);
        both.extend(plain.into_iter().map(|trial| Trial { arm: Arm::FineTuned, ..trial }));
        let scores = scores_of(&both, Arm::Let, Set::Let);
        assert_eq!(scores.accuracy_gain.unwrap().value, 0.5);
        assert_eq!(scores.consistency.unwrap().gain.unwrap().value, 0.5);
    }
}
