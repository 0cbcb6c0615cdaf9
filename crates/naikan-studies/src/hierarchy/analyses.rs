//! Everything that is measured on the test subtrees.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use naikan_io::Progress;
use naikan_kit::Result;
use naikan_linalg::{Svd, overlap};
use naikan_probe::{Layers, RelationalEmbedding};
use naikan_stats::{mean, rate};

use super::conditions::{Condition, conditions, jacobians_needed};
use super::context::Context;
use super::draw::Draw;
use super::item::Item;
use super::jacobians;
use super::pool::{Fitted, Outcome, Pool};
use super::relation::Prepared;
use super::results::{ItemRow, Method, Overlap, Results, ScoreRow, Transfer};
use super::scores::summarise;
use super::settings::Analysis;
use super::tuning::Chosen;

/// Fills in the scores, the analyses and the items of `results`.
pub(super) fn measure(
    context: &Context<'_>,
    relations: &[Prepared],
    chosen: &Chosen,
    results: &mut Results,
) -> Result<()> {
    let conditions = conditions(context, relations, chosen);
    let pairs = jacobians_needed(&conditions, chosen);
    let design = Design { context, relations, chosen, conditions, pairs };
    if context.lab.is_shard() {
        design.divide_jacobians()?;
    }
    let repeats = 0..context.settings.seeds;
    let seeds = context.lab.each(repeats, |repeat| design.measure_seed(repeat))?.gather()?;

    results.items = seeds.iter().flat_map(|seed| seed.items.clone()).collect();
    results.examples = examples(&results.items);
    results.overlap = design.mean_overlaps(&seeds)?;
    for condition in seeds[0].outcomes.keys() {
        let in_every_seed = seeds.iter().map(|seed| seed.outcomes.get(condition).cloned());
        if let Some(outcomes) = in_every_seed.collect::<Option<Vec<_>>>() {
            design.record(*condition, &outcomes, results)?;
        }
    }
    Ok(())
}

/// What is to be measured, and with what.
struct Design<'a> {
    context: &'a Context<'a>,
    relations: &'a [Prepared],
    chosen: &'a Chosen,
    conditions: Vec<Condition>,
    /// By relation, the layers of its Jacobians.
    pairs: BTreeMap<usize, Vec<Layers>>,
}

/// What one seed takes from a relation's training items.
struct Learnt<'a> {
    samples: Vec<&'a Item>,
    embeddings: BTreeMap<Layers, RelationalEmbedding>,
}

/// What one seed found, in one condition or in all.
#[derive(Default)]
struct Found {
    outcomes: BTreeMap<Condition, Vec<Outcome>>,
    items: Vec<ItemRow>,
    /// By pair of relations.
    overlaps: BTreeMap<(usize, usize), f64>,
}

impl<'a> Design<'a> {
    /// Many conditions need the same Jacobians, so shards divide those of all seeds first.
    fn divide_jacobians(&self) -> Result<()> {
        for repeat in 0..self.context.settings.seeds {
            let draw = Draw::new(self.context, repeat);
            for (&index, pairs) in &self.pairs {
                let relation = &self.relations[index];
                let samples = draw.samples(relation, relation.training());
                let store = |sweep| jacobians::sweep(self.context, &samples, sweep).map(drop);
                drop(self.context.lab.divide(jacobians::sweeps(pairs), store)?);
            }
        }
        Ok(())
    }

    fn measure_seed(&self, repeat: usize) -> Result<Found> {
        let Context { lab, settings, .. } = self.context;
        let draw = Draw::new(self.context, repeat);
        let label = format!("Jacobians and scores, seed {} of {}", repeat + 1, settings.seeds);
        let jacobians: usize = self.pairs.values().map(Vec::len).sum();
        let progress = Progress::new(&label, jacobians + self.conditions.len());

        let mut learnt = BTreeMap::new();
        let by_condition = lab.divide(&self.conditions, |&condition| {
            let source = condition.trained_on();
            if let Entry::Vacant(entry) = learnt.entry(source) {
                entry.insert(self.learn(&draw, source, &progress)?);
            }
            self.test(condition, &draw, &learnt[&source]).inspect(|_| progress.advance(1))
        })?;

        let mut all = Found::default();
        for found in by_condition.gather()? {
            all.outcomes.extend(found.outcomes);
            all.items.extend(found.items);
        }
        if settings.analyses.contains(&Analysis::Overlap) {
            all.overlaps = self.overlaps(&learnt)?;
        }
        Ok(all)
    }

    fn learn(&self, draw: &Draw<'_>, index: usize, progress: &Progress) -> Result<Learnt<'a>> {
        let relation = &self.relations[index];
        let pairs = &self.pairs[&index];
        let samples = draw.samples(relation, relation.training());
        let embeddings = jacobians::embeddings(self.context, &samples, pairs, progress)?;
        Ok(Learnt { samples, embeddings: pairs.iter().copied().zip(embeddings).collect() })
    }

    /// Builds the concept vectors, reads each test child's parent, and steers it to another.
    fn test(&self, condition: Condition, draw: &Draw<'_>, learnt: &Learnt<'_>) -> Result<Found> {
        let mut found = Found::default();
        let relation = &self.relations[condition.tested_on()];
        let reading = condition.reading(self.chosen);
        let embedding = || learnt.embeddings[&reading.layers].clone();
        // A sweep skips a rank that the Jacobian does not have; the main scores refuse it.
        if condition.is_in_a_sweep()
            && embedding().svd(reading.rank)?.rank_above(Svd::FLOOR) < reading.rank
        {
            return Ok(found);
        }

        let pool = draw.pool(relation, &relation.test)?;
        let fitted = pool.fit(&draw.builder(reading, &learnt.samples, embedding)?, reading)?;
        let beta = self.chosen.beta(&relation.step.domain, reading.method);
        let outcomes = fitted.outcomes(self.context, beta)?;
        if let Condition::Main { method, .. } = condition {
            found.items = self.item_rows(relation, method, draw, &pool, &fitted, &outcomes)?;
        }
        found.outcomes.insert(condition, outcomes);
        Ok(found)
    }

    fn item_rows(
        &self,
        relation: &Prepared,
        method: Method,
        draw: &Draw<'_>,
        pool: &Pool<'_>,
        fitted: &Fitted<'_>,
        outcomes: &[Outcome],
    ) -> Result<Vec<ItemRow>> {
        let unedited = pool.unedited(self.context)?;
        let rows = pool.items.iter().enumerate().map(|(index, item)| ItemRow {
            step: relation.step.clone(),
            method,
            seed: draw.seed,
            child: item.triple.child.clone(),
            parent: item.triple.parent.clone(),
            names_parent: item.triple.names_parent(),
            fold: pool.folds.of_rows()[index],
            predicted: fitted.predicted[index].clone(),
            target: pool.targets[index].map(String::from),
            swapped: outcomes[index].swapped,
            swapped_unedited: unedited[index],
        });
        Ok(rows.collect())
    }

    /// How much each two relations' subject subspaces share, at LHC's layers and rank.
    fn overlaps(
        &self,
        learnt: &BTreeMap<usize, Learnt<'_>>,
    ) -> Result<BTreeMap<(usize, usize), f64>> {
        let lhc = self.chosen.lhc();
        let mut inverses = Vec::new();
        for (&index, learnt) in learnt {
            inverses.push((index, learnt.embeddings[&lhc.layers].pseudo_inverse(lhc.rank)?));
        }
        let mut overlaps = BTreeMap::new();
        for (a, first) in &inverses {
            for (b, second) in &inverses {
                overlaps.insert((*a, *b), overlap(first.subspace(), second.subspace())?);
            }
        }
        Ok(overlaps)
    }

    fn mean_overlaps(&self, seeds: &[Found]) -> Result<Vec<Overlap>> {
        let chance = self.chosen.lhc().rank as f64 / self.context.model.info().width as f64;
        let mut rows = Vec::new();
        for &(a, b) in seeds[0].overlaps.keys() {
            let by_seed = Vec::from_iter(seeds.iter().map(|seed| seed.overlaps[&(a, b)]));
            rows.push(Overlap {
                a: self.relations[a].step.clone(),
                b: self.relations[b].step.clone(),
                overlap: mean(&by_seed)?,
                chance,
            });
        }
        Ok(rows)
    }

    /// Adds a condition's score over `seeds` to the list that it belongs in.
    fn record(
        &self,
        condition: Condition,
        seeds: &[Vec<Outcome>],
        results: &mut Results,
    ) -> Result<()> {
        let Prepared { step, test: items, .. } = &self.relations[condition.tested_on()];
        let Some(score) = summarise(items, seeds, |_| true)? else { return Ok(()) };
        let reading = condition.reading(self.chosen);
        let is_lhc_here = |item: &&ItemRow| item.step == *step && item.method == Method::Lhc;
        let unedited = results.items.iter().filter(is_lhc_here).map(|item| item.swapped_unedited);
        let row = ScoreRow {
            domain: step.domain.clone(),
            depth: step.depth,
            method: reading.method,
            score,
            causality_unedited: rate(unedited.flatten()),
            without_giveaways: summarise(items, seeds, |item| !item.triple.names_parent())?,
            subject_layer: reading.layers.subject,
            object_layer: reading.object_layer(),
            rank: reading.used_rank(),
            beta: self.chosen.beta(&step.domain, reading.method),
        };
        match condition {
            Condition::Main { .. } => results.scores.push(row),
            Condition::Rank { .. } => results.rank_sweep.push(row),
            Condition::Layers { .. } => results.layer_map.push(row),
            Condition::Transfer { from, .. } => results.transfer.push(Transfer {
                from: self.relations[from].step.clone(),
                to: step.clone(),
                score: row.score,
            }),
        }
        Ok(())
    }
}

/// For each domain's deepest relation, LHC's first item of each kind: read rightly or wrongly,
/// and steered or not.
fn examples(items: &[ItemRow]) -> Vec<ItemRow> {
    let deepest: BTreeMap<&String, usize> =
        items.iter().map(|item| (&item.step.domain, item.step.depth)).collect();
    let mut examples = BTreeMap::new();
    for item in items.iter().filter(|item| item.method == Method::Lhc && !item.names_parent) {
        if item.step.depth == deepest[&item.step.domain] {
            let is_misread = item.predicted != item.parent;
            let is_unmoved = item.swapped != Some(true);
            examples.entry((&item.step, is_misread, is_unmoved)).or_insert(item);
        }
    }
    examples.into_values().cloned().collect()
}
