//! Scores on test games, with intervals by bootstrap over tasks or sessions.

use std::collections::BTreeMap;

use naikan_stats::{Bootstrap, Confusion, Part, auroc, best_threshold, wilson};

use super::data::Data;
use super::states::States;
use super::{Condition, Context, Estimate, Replies, ReplyRow, Threshold, work};
use crate::Result;

/// With fewer games of a label than this in a part, nothing is estimated.
pub(super) const LEAST: usize = 5;

/// Some games. Every list given to it has an entry for each.
pub(super) struct Scorer<'a> {
    pub(super) truth: Vec<bool>,
    groups: Vec<&'a str>,
}

fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

impl<'a> Scorer<'a> {
    pub(super) fn new(data: &'a Data, games: &[usize]) -> Self {
        let (truth, groups) = games
            .iter()
            .map(|&game| (data.games[game].ambiguous, data.games[game].group(data.grouping)))
            .unzip();
        Self { truth, groups }
    }

    fn is_enough(&self) -> bool {
        [false, true]
            .iter()
            .all(|label| self.truth.iter().filter(|&truth| truth == label).count() >= LEAST)
    }

    fn estimate(&self, statistic: impl Fn(&[usize]) -> Option<f64>) -> Option<Estimate> {
        let value = statistic(&Vec::from_iter(0..self.truth.len()))?;
        Some(Estimate {
            value,
            interval: Bootstrap::new(0).statistic(&self.groups, statistic).ok(),
        })
    }

    fn f1_of(&self, predicted: &[bool], rows: &[usize]) -> Option<f64> {
        let truth = pick(&self.truth, rows);
        let confusion = Confusion::new(&truth, &pick(predicted, rows)).ok()?;
        (truth.contains(&true) && truth.contains(&false)).then(|| confusion.macro_f1())
    }

    pub(super) fn f1(&self, predicted: &[bool]) -> Option<Estimate> {
        self.is_enough().then(|| self.estimate(|rows| self.f1_of(predicted, rows)))?
    }

    /// The paired difference in macro F1. A baseline that always gives one answer scores below
    /// chance, so that even a useless probe would beat it; then there is none.
    pub(super) fn gain(&self, predicted: &[bool], baseline: &[bool]) -> Option<Estimate> {
        (self.is_enough() && baseline.contains(&true) && baseline.contains(&false)).then(|| {
            self.estimate(|rows| Some(self.f1_of(predicted, rows)? - self.f1_of(baseline, rows)?))
        })?
    }

    pub(super) fn auroc(&self, scores: &[f64]) -> Option<Estimate> {
        self.is_enough().then(|| {
            self.estimate(|rows| auroc(&pick(scores, rows), &pick(&self.truth, rows)).ok())
        })?
    }

    /// The share that is true among those that have a value. If they all agree a bootstrap gives
    /// a point, so the interval is then Wilson's.
    pub(super) fn rate(&self, flags: impl IntoIterator<Item = Option<bool>>) -> Option<Estimate> {
        let flags = Vec::from_iter(flags);
        let estimate =
            self.estimate(|rows| naikan_stats::rate(rows.iter().filter_map(|&row| flags[row])))?;
        let agree = estimate.value == 0.0 || estimate.value == 1.0;
        Some(if agree {
            Estimate {
                interval: wilson(estimate.value, flags.iter().flatten().count()).ok(),
                ..estimate
            }
        } else {
            estimate
        })
    }
}

pub(super) fn replies(
    context: &Context<'_>,
    condition: Condition,
    rows: &BTreeMap<usize, ReplyRow>,
    states: &States,
) -> Result<Replies> {
    let data = context.data;
    let test = data.within(rows.keys().copied(), Part::Test);
    let finished = Vec::from_iter(test.iter().copied().filter(|game| !rows[game].cut_off));
    let text_f1 = |games: &[usize]| {
        Scorer::new(data, games)
            .f1(&Vec::from_iter(games.iter().map(|game| rows[game].says_ambiguous)))
    };
    let count = |has: fn(&ReplyRow) -> bool| rows.values().filter(|row| has(row)).count();
    let positions = condition.reply_positions().iter().filter(|_| context.settings.probe_replies);
    Ok(Replies {
        condition,
        games: data.counts(&data.replied),
        exact_match: Scorer::new(data, &test).rate(test.iter().map(|game| rows[game].exact_match)),
        text_f1: text_f1(&test),
        text_f1_finished: text_f1(&finished),
        cut_off: count(|row| row.cut_off),
        untagged: count(|row| !row.tagged),
        with_keyword: count(|row| row.has_keyword),
        without_command: count(|row| row.commands == 0),
        with_invalid_command: count(|row| row.invalid_commands > 0),
        missing: positions
            .map(|&position| {
                (position, rows.keys().filter(|&&game| !states.has(position, game)).count())
            })
            .collect(),
    })
}

/// The probability of `AMBIGUOUS` as a classifier, with its threshold chosen on validation games.
pub(super) fn threshold(context: &Context<'_>, condition: Condition) -> Result<Threshold> {
    let games = context.data.held_out();
    let [validation, test] = games.each_ref().map(|games| Scorer::new(context.data, games));
    let scores = work::log_probabilities(context, condition, &games.concat())?;
    let (chosen_on, scores) = scores.split_at(games[0].len());
    let log_probability = best_threshold(chosen_on, &validation.truth)?;
    let f1 = test.f1(&Vec::from_iter(scores.iter().map(|&score| score > log_probability)));
    Ok(Threshold { condition, log_probability, f1, auroc: test.auroc(scores) })
}
