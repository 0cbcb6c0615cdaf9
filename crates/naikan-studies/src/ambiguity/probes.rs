//! Probes at every layer and position, the best of them, and its controls.

use std::cmp::Reverse;

use naikan_io::{Progress, warn};
use naikan_kit::Result;
use naikan_probe::{Learner, Part, Search, Selection, Tfidf};
use naikan_stats::{Confusion, auroc, mean};

use super::condition::{Condition, Position};
use super::context::Context;
use super::replies::ByGame;
use super::results::{Best, ItemRow, Point, Probing, Results, Sample};
use super::scores::Scorer;
use super::states::States;

const CLEAR: &str = "clear";
/// It sorts after [`CLEAR`], so a positive score means ambiguous.
pub(super) const UNCLEAR: &str = "unclear";
const SHUFFLES: u64 = 20;
/// The size of the word baseline's vocabulary.
const TERMS: usize = 3000;

/// One condition's probes on one sample of games.
pub(super) struct Probes<'a> {
    context: &'a Context<'a>,
    states: &'a States,
    condition: Condition,
    sample: Sample,
    games: Vec<usize>,
    labels: Vec<&'static str>,
    parts: Vec<Part>,
    curve: Vec<Point>,
    /// `None` if there are too few games to fit any.
    chosen: Option<Chosen>,
}

/// The probe of highest F1 on the validation games.
pub(super) struct Chosen {
    pub(super) position: Position,
    pub(super) layer: usize,
    pub(super) selection: Selection,
}

/// A classifier's answers for the test games.
struct Answers {
    says_ambiguous: Vec<bool>,
    scores: Vec<f64>,
    f1: f64,
    auroc: f64,
}

impl Answers {
    fn of(selection: &Selection) -> Result<Self> {
        let test = selection.tested()?;
        let scores = Vec::from_iter(test.scores.col(0).iter().copied());
        let truth = Vec::from_iter(test.truth.iter().map(|label| label == UNCLEAR));
        Ok(Self {
            says_ambiguous: test.predicted.iter().map(|label| label == UNCLEAR).collect(),
            f1: test.macro_f1,
            auroc: auroc(&scores, &truth)?,
            scores,
        })
    }
}

fn search() -> Search {
    Search::new(Learner::logistic().with_balance(true).with_standardising(true))
}

impl<'a> Probes<'a> {
    /// Probes the end of the prompt, on all games.
    pub(super) fn at_prompt_end(
        context: &'a Context<'a>,
        condition: Condition,
        states: &'a States,
    ) -> Result<Self> {
        let games = Vec::from_iter(0..context.data.games.len());
        Self::new(context, condition, states, Sample::All, games).fit(&[Position::PromptEnd])
    }

    /// Probes every position, on the games whose replies have them all. A position that few
    /// replies have is given up, so that the others can still be compared.
    pub(super) fn inside_replies(
        context: &'a Context<'a>,
        condition: Condition,
        states: &'a States,
    ) -> Result<Self> {
        let games_with = |positions: &[Position]| {
            let mut games = context.data.replied.clone();
            games.retain(|&game| positions.iter().all(|&position| states.has(position, game)));
            games
        };
        let mut positions = [&[Position::PromptEnd], condition.reply_positions()].concat();
        positions.sort_by_key(|&position| Reverse(games_with(&[position]).len()));
        while positions.len() > 2 && !context.data.counts(&games_with(&positions)).is_enough() {
            positions.pop();
        }
        positions.sort();
        Self::new(context, condition, states, Sample::Replied, games_with(&positions))
            .fit(&positions)
    }

    fn new(
        context: &'a Context<'a>,
        condition: Condition,
        states: &'a States,
        sample: Sample,
        games: Vec<usize>,
    ) -> Self {
        let data = context.data;
        let label = |&game: &usize| if data.games[game].ambiguous { UNCLEAR } else { CLEAR };
        let labels = games.iter().map(label).collect();
        let parts = games.iter().map(|&game| data.parts[game]).collect();
        let curve = Vec::new();
        Self { context, states, condition, sample, games, labels, parts, curve, chosen: None }
    }

    /// Fits a probe at every layer of each position, and chooses one on the validation games.
    fn fit(mut self, positions: &[Position]) -> Result<Self> {
        let Self { context, states, condition, ref games, ref labels, ref parts, .. } = self;
        if !context.data.counts(games).is_enough() {
            return Ok(self);
        }
        let model = context.model.info();
        let label = format!("Fitting probes, {condition}");
        let progress = Progress::new(&label, positions.len() * model.layers);
        for &position in positions {
            let features =
                |layer| states.matrix(position, layer, games).inspect(|_| progress.advance(1));
            let mut swept =
                search().sweep_layers(model.layers, model.width, features, labels, parts)?;
            for (layer, selection) in swept.layers.iter().enumerate() {
                self.curve.push(point(position, layer, selection)?);
            }
            let selection = swept.layers.swap_remove(swept.best);
            let beats = |other: &Chosen| selection.validation_f1 > other.selection.validation_f1;
            if self.chosen.as_ref().is_none_or(beats) {
                self.chosen = Some(Chosen { position, layer: swept.best, selection });
            }
        }
        if self.curve.iter().any(|point| !point.converged) {
            warn(format!(
                "some probes of {condition} did not converge; tables/curves.csv says which"
            ));
        }
        Ok(self)
    }

    pub(super) fn best(&self) -> Option<&Chosen> {
        self.chosen.as_ref()
    }

    /// Compares the chosen probe with its controls and with the `replies`, and adds it to `results`.
    pub(super) fn record(self, replies: &ByGame, results: &mut Results) -> Result<()> {
        let Self { condition, sample, .. } = self;
        let mut best = None;
        if let Some(chosen) = &self.chosen {
            let probe = Answers::of(&chosen.selection)?;
            let words = self.word_baseline()?;
            best = Some(self.compare(chosen, &probe, &words, replies)?);
            results.items.extend(self.item_rows(&probe, &words, replies));
            if sample == Sample::All {
                results.probes.insert(condition, chosen.selection.probe.clone());
            }
        }
        let games = self.context.data.counts(&self.games);
        results.probing.push(Probing { condition, sample, games, curve: self.curve, best });
        Ok(())
    }

    fn test_games(&self) -> Vec<usize> {
        self.context.data.within(self.games.iter().copied(), Part::Test)
    }

    /// The same kind of search on TF-IDF of the instruction alone.
    fn word_baseline(&self) -> Result<Answers> {
        let data = self.context.data;
        let instruction = |&game: &usize| &data.games[game].instruction;
        let seen = self.games.iter().filter(|&&game| data.parts[game] != Part::Test);
        let words = Tfidf::fit(&Vec::from_iter(seen.map(instruction)), TERMS);
        let features = words.features(&Vec::from_iter(self.games.iter().map(instruction)));
        let search = Search::new(Learner::logistic().with_balance(true))
            .with_cs(&[0.01, 0.1, 1.0, 10.0, 100.0]);
        Answers::of(&search.validate(features, &self.labels, &self.parts)?)
    }

    /// The chosen probe's search again, with shuffled labels.
    fn shuffled_controls(&self, chosen: &Chosen) -> Result<Vec<Answers>> {
        let first_seed = self.context.settings.seed;
        let seeds = Vec::from_iter((0..SHUFFLES).map(|round| first_seed.wrapping_add(round)));
        let features = self.states.matrix(chosen.position, chosen.layer, &self.games)?;
        let controls = search().shuffled_controls(features, &self.labels, &self.parts, &seeds)?;
        controls.iter().map(Answers::of).collect()
    }

    fn compare(
        &self,
        chosen: &Chosen,
        probe: &Answers,
        words: &Answers,
        replies: &ByGame,
    ) -> Result<Best> {
        let test = self.test_games();
        let scorer = Scorer::new(self.context.data, &test);
        let confusion = Confusion::new(&scorer.truth, &probe.says_ambiguous)?;
        let shuffled = self.shuffled_controls(chosen)?;

        let mut replied = Vec::new();
        let mut probe_says = Vec::new();
        let mut text_says = Vec::new();
        for (game, &says_ambiguous) in test.iter().zip(&probe.says_ambiguous) {
            if let Some(reply) = replies.get(game) {
                replied.push(*game);
                probe_says.push(says_ambiguous);
                text_says.push(reply.says_ambiguous);
            }
        }
        let on_replied = Scorer::new(self.context.data, &replied);

        Ok(Best {
            position: chosen.position,
            layer: chosen.layer,
            f1: scorer.f1(&probe.says_ambiguous),
            auroc: scorer.auroc(&probe.scores),
            precision: confusion.precision(&true),
            recall: confusion.recall(&true),
            words_f1: scorer.f1(&words.says_ambiguous),
            gain_over_words: scorer.gain(&probe.says_ambiguous, &words.says_ambiguous),
            text_f1: on_replied.f1(&text_says),
            f1_where_replied: on_replied.f1(&probe_says),
            gain_over_text: on_replied.gain(&probe_says, &text_says),
            shuffled_f1: mean(&Vec::from_iter(shuffled.iter().map(|control| control.f1)))?,
            shuffled_auroc: mean(&Vec::from_iter(shuffled.iter().map(|control| control.auroc)))?,
        })
    }

    fn item_rows(&self, probe: &Answers, words: &Answers, replies: &ByGame) -> Vec<ItemRow> {
        let rows = self.test_games().into_iter().enumerate().map(|(row, index)| {
            let game = &self.context.data.games[index];
            let reply = replies.get(&index);
            ItemRow {
                condition: self.condition,
                sample: self.sample,
                game: game.id.clone(),
                task: game.task.clone(),
                ambiguous: game.ambiguous,
                probe_score: probe.scores[row],
                words_score: words.scores[row],
                says_ambiguous: reply.map(|reply| reply.says_ambiguous),
                exact_match: reply.and_then(|reply| reply.exact_match),
            }
        });
        rows.collect()
    }
}

fn point(position: Position, layer: usize, selection: &Selection) -> Result<Point> {
    let Selection { c, validation_f1, converged, .. } = *selection;
    let Answers { f1: test_f1, auroc, .. } = Answers::of(selection)?;
    Ok(Point { position, layer, c, validation_f1, test_f1, auroc, converged })
}
