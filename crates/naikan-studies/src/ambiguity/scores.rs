//! Scores on test games, with intervals by bootstrap over tasks or sessions.

use naikan_stats::{Bootstrap, Confusion, Estimate, auroc};

use super::data::Data;
use super::results::LEAST_GAMES;

/// Scores answers to some games. Every list given to it has an entry for each game.
pub(super) struct Scorer<'a> {
    /// Whether each game is ambiguous.
    pub(super) truth: Vec<bool>,
    groups: Vec<&'a str>,
    bootstrap: Bootstrap,
}

impl<'a> Scorer<'a> {
    pub(super) fn new(data: &'a Data, games: &[usize]) -> Self {
        Self {
            truth: games.iter().map(|&game| data.games[game].ambiguous).collect(),
            groups: games.iter().map(|&game| data.games[game].group(data.grouping)).collect(),
            bootstrap: Bootstrap::new(0),
        }
    }

    /// Macro F1.
    pub(super) fn f1(&self, predicted: &[bool]) -> Option<Estimate> {
        if !self.has_enough_games() {
            return None;
        }
        self.bootstrap.estimate(&self.groups, |rows| self.f1_on(rows, predicted))
    }

    /// The paired difference in macro F1. A baseline that always gives one answer scores below
    /// chance, so that even a useless probe would beat it; then there is none.
    pub(super) fn gain(&self, predicted: &[bool], baseline: &[bool]) -> Option<Estimate> {
        if !self.has_enough_games() || !has_both_labels(baseline) {
            return None;
        }
        let own = |rows: &[usize]| self.f1_on(rows, predicted);
        let baseline = |rows: &[usize]| self.f1_on(rows, baseline);
        self.bootstrap.difference(&self.groups, own, baseline)
    }

    pub(super) fn auroc(&self, scores: &[f64]) -> Option<Estimate> {
        if !self.has_enough_games() {
            return None;
        }
        let on_rows = |rows: &[usize]| auroc(&pick(scores, rows), &pick(&self.truth, rows)).ok();
        self.bootstrap.estimate(&self.groups, on_rows)
    }

    /// The share that is true, among the games that have a value.
    pub(super) fn rate(&self, flags: impl IntoIterator<Item = Option<bool>>) -> Option<Estimate> {
        self.bootstrap.estimate_rate(&Vec::from_iter(flags), &self.groups).ok()
    }

    fn has_enough_games(&self) -> bool {
        let ambiguous = self.truth.iter().filter(|&&ambiguous| ambiguous).count();
        ambiguous >= LEAST_GAMES && self.truth.len() - ambiguous >= LEAST_GAMES
    }

    fn f1_on(&self, rows: &[usize], predicted: &[bool]) -> Option<f64> {
        let truth = pick(&self.truth, rows);
        if !has_both_labels(&truth) {
            return None;
        }
        Some(Confusion::new(&truth, &pick(predicted, rows)).ok()?.macro_f1())
    }
}

fn has_both_labels(labels: &[bool]) -> bool {
    labels.contains(&true) && labels.contains(&false)
}

fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
