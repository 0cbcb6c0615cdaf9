//! Probes at every layer and position, the best of them, and its controls.

use std::collections::BTreeMap;

use naikan_io::{Progress, warn};
use naikan_probe::{Learner, Part, Search, Selection, Tfidf, shuffle_labels, sweep};
use naikan_stats::{Confusion, auroc, mean};

use super::scores::{LEAST, Scorer};
use super::states::States;
use super::{
    Best, Condition, Context, ItemRow, Point, Position, Probing, ReplyRow, Results, Sample,
};
use crate::{Error, Result};

/// Sorted, so that a positive score means the second.
pub(super) const LABELS: [&str; 2] = ["clear", "unclear"];
const SHUFFLES: u64 = 20;
const TERMS: usize = 3000;

/// A probe's answers for the test games.
struct Answers {
    predicted: Vec<bool>,
    scores: Vec<f64>,
    f1: f64,
    auroc: f64,
}

fn answers(selection: &Selection, labels: &[&str]) -> Result<Answers> {
    let test =
        selection.test.as_ref().ok_or_else(|| Error::Setting("there are no test games".into()))?;
    let (scores, truth) = (
        Vec::from_iter(test.scores.col(0).iter().copied()),
        Vec::from_iter(test.rows.iter().map(|&row| labels[row] == LABELS[1])),
    );
    let predicted = test.predicted.iter().map(|label| label == LABELS[1]).collect();
    Ok(Answers { predicted, f1: test.macro_f1, auroc: auroc(&scores, &truth)?, scores })
}

/// `prompt_end` on all games, and if replies are probed every position on the games that have them all.
pub(super) fn run(
    context: &Context<'_>,
    condition: Condition,
    states: &States,
    replies: &BTreeMap<usize, ReplyRow>,
    results: &mut Results,
) -> Result<()> {
    let data = context.data;
    let job = |sample, positions, games| Job {
        context,
        condition,
        states,
        replies,
        sample,
        positions,
        games,
    };
    job(Sample::All, vec![Position::PromptEnd], Vec::from_iter(0..data.games.len()))
        .run(results)?;
    if !context.settings.probe_replies || replies.is_empty() {
        return Ok(());
    }
    let having = |positions: &[Position]| {
        Vec::from_iter(
            replies
                .keys()
                .copied()
                .filter(|&game| positions.iter().all(|&position| states.has(position, game))),
        )
    };
    // A position that few replies have is given up, so that the others can still be compared.
    let mut positions = [&[Position::PromptEnd], condition.reply_positions()].concat();
    positions.sort_by_key(|&position| std::cmp::Reverse(having(&[position]).len()));
    while positions.len() > 2 && !data.counts(&having(&positions)).has(LEAST) {
        positions.pop();
    }
    positions.sort();
    let games = having(&positions);
    job(Sample::Replied, positions, games).run(results)
}

struct Job<'a> {
    context: &'a Context<'a>,
    condition: Condition,
    states: &'a States,
    replies: &'a BTreeMap<usize, ReplyRow>,
    sample: Sample,
    positions: Vec<Position>,
    games: Vec<usize>,
}

impl Job<'_> {
    fn run(self, results: &mut Results) -> Result<()> {
        let Self {
            context: &Context { data, ref lab, settings, .. },
            condition,
            sample,
            ref games,
            ..
        } = self;
        let mut probing =
            Probing { condition, sample, games: data.counts(games), curve: Vec::new(), best: None };
        if !probing.games.has(LEAST) {
            results.probing.push(probing);
            return Ok(());
        }
        let (labels, parts): (Vec<&str>, Vec<Part>) = games
            .iter()
            .map(|&game| (LABELS[usize::from(data.games[game].ambiguous)], data.parts[game]))
            .unzip();
        let search = Search::new(Learner::logistic().with_balance(true).with_standardising(true));
        let keys = Vec::from_iter(
            self.positions
                .iter()
                .flat_map(|&position| (0..lab.info.layers).map(move |layer| (position, layer))),
        );
        let (states, size) = (self.states, games.len() * lab.info.width);
        let progress =
            Progress::new(&format!("Fitting probes, {condition}"), keys.len() + SHUFFLES as usize);
        let fit = |(position, layer): (Position, usize),
                   labels: &[&str]|
         -> Result<(Selection, Answers)> {
            let selection =
                search.validate(states.matrix(position, layer, games)?, labels, &parts)?;
            progress.advance(1);
            answers(&selection, labels).map(|answers| (selection, answers))
        };
        let mut fits = sweep(&keys, size, |&key| fit(key, &labels))?;
        for (&(position, layer), (found, answers)) in keys.iter().zip(&fits) {
            let Selection { c, validation_f1, converged, .. } = *found;
            probing.curve.push(Point {
                position,
                layer,
                c,
                validation_f1,
                test_f1: answers.f1,
                auroc: answers.auroc,
                converged,
            });
        }
        if probing.curve.iter().any(|point| !point.converged) {
            warn(format!(
                "some probes of {condition} did not converge; tables/curves.csv says which"
            ));
        }

        let chosen = (1..keys.len()).fold(0, |best, next| {
            if fits[next].0.validation_f1 > fits[best].0.validation_f1 { next } else { best }
        });
        let ((position, layer), (found, probe)) = (keys[chosen], fits.swap_remove(chosen));
        let seeds = Vec::from_iter((0..SHUFFLES).map(|round| settings.seed.wrapping_add(round)));
        let shuffled = sweep(&seeds, size, |&seed| {
            fit((position, layer), &shuffle_labels(&labels, &parts, seed)?)
        })?;
        let over_shuffles = |score: fn(&Answers) -> f64| {
            mean(&Vec::from_iter(shuffled.iter().map(|fit| score(&fit.1))))
        };

        let (test, words) =
            (data.within(games.iter().copied(), Part::Test), self.words(&labels, &parts)?);
        let scorer = Scorer::new(data, &test);
        let replied = test.iter().zip(&probe.predicted).filter_map(|(game, &own)| {
            Some((*game, (own, self.replies.get(game)?.says_ambiguous)))
        });
        let (replied, (own, text)): (Vec<usize>, (Vec<bool>, Vec<bool>)) = replied.unzip();
        let on_replied = Scorer::new(data, &replied);
        let confusion = Confusion::new(&scorer.truth, &probe.predicted)?;
        probing.best = Some(Best {
            position,
            layer,
            f1: scorer.f1(&probe.predicted),
            auroc: scorer.auroc(&probe.scores),
            precision: confusion.precision(&true),
            recall: confusion.recall(&true),
            words_f1: scorer.f1(&words.predicted),
            gain_over_words: scorer.gain(&probe.predicted, &words.predicted),
            text_f1: on_replied.f1(&text),
            f1_where_replied: on_replied.f1(&own),
            gain_over_text: on_replied.gain(&own, &text),
            shuffled_f1: over_shuffles(|answers| answers.f1)?,
            shuffled_auroc: over_shuffles(|answers| answers.auroc)?,
        });
        results.items.extend(test.iter().enumerate().map(|(row, &game)| ItemRow {
            condition,
            sample,
            game: data.games[game].id.clone(),
            task: data.games[game].task.clone(),
            ambiguous: scorer.truth[row],
            probe_score: probe.scores[row],
            words_score: words.scores[row],
            says_ambiguous: self.replies.get(&game).map(|reply| reply.says_ambiguous),
            exact_match: self.replies.get(&game).and_then(|reply| reply.exact_match),
        }));
        if sample == Sample::All {
            results.probes.insert(condition, found.probe);
        }
        results.probing.push(probing);
        Ok(())
    }

    /// The same search on TF-IDF of the instruction alone.
    fn words(&self, labels: &[&str], parts: &[Part]) -> Result<Answers> {
        let texts = Vec::from_iter(
            self.games.iter().map(|&game| &self.context.data.games[game].instruction),
        );
        let seen = Vec::from_iter(
            texts.iter().zip(parts).filter(|(_, part)| **part != Part::Test).map(|(text, _)| text),
        );
        let search = Search::new(Learner::logistic().with_balance(true))
            .with_cs(&[0.01, 0.1, 1.0, 10.0, 100.0]);
        answers(&search.validate(Tfidf::fit(&seen, TERMS).features(&texts), labels, parts)?, labels)
    }
}
