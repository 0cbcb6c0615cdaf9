//! Everything that is measured on the test subtrees.

use std::collections::BTreeMap;

use naikan_io::Progress;
use naikan_linalg::{Svd, overlap};
use naikan_probe::{Layers, RelationalEmbedding};
use naikan_stats::{mean, rate};

use super::evaluate::{Draw, Outcome, Pool, Reading, summarise};
use super::items::{Item, Prepared};
use super::tuning::Tuned;
use super::{Analysis, Context, ItemRow, Method, Overlap, Results, ScoreRow, Transfer, work};
use crate::Result;
use crate::flags::sorted;

/// One measurement, repeated for each seed. Numbers index the relations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Condition {
    Main { on: usize, method: Method },
    Rank { on: usize, rank: usize },
    Transfer { from: usize, on: usize },
    Layers { on: usize, layers: Layers },
}

impl Condition {
    /// The relation whose Jacobians are used, the one tested on, and how.
    fn parts(self, tuned: &Tuned) -> (usize, usize, Reading) {
        match self {
            Self::Main { on, method } => (on, on, tuned.readings[method as usize]),
            Self::Rank { on, rank } => (on, on, Reading { rank, ..tuned.lhc() }),
            Self::Transfer { from, on } => (from, on, tuned.lhc()),
            Self::Layers { on, layers } => (on, on, Reading { layers, ..tuned.lhc() }),
        }
    }
}

fn conditions(context: &Context<'_>, relations: &[Prepared], tuned: &Tuned) -> Vec<Condition> {
    let wants = |analysis| context.settings.analyses.contains(&analysis);
    let tested: Vec<usize> = (0..relations.len())
        .filter(|&r| relations[r].can_test() && relations[r].can_train())
        .collect();
    let same_domain = |a: usize, b: usize| relations[a].step.domain == relations[b].step.domain;
    let deepest = |r: usize| !tested.iter().any(|&other| other > r && same_domain(r, other));

    let mut conditions = Vec::new();
    for &on in &tested {
        conditions.extend(Method::ALL.map(|method| Condition::Main { on, method }));
        if wants(Analysis::Rank) {
            let ranks = sorted(context.grid.ranks.iter().copied().chain([tuned.lhc().rank]));
            conditions.extend(ranks.into_iter().map(|rank| Condition::Rank { on, rank }));
        }
        if wants(Analysis::Transfer) {
            // Every pair of depths within a domain, and across domains their deepest relations.
            let sources = tested
                .iter()
                .filter(|&&from| same_domain(from, on) || (deepest(from) && deepest(on)));
            conditions.extend(sources.map(|&from| Condition::Transfer { from, on }));
        }
    }
    let largest = tested
        .iter()
        .copied()
        .max_by_key(|&r| sorted(relations[r].test.iter().map(|item| &item.triple.parent)).len());
    if let Some(on) = largest.filter(|_| wants(Analysis::Layers)) {
        conditions
            .extend(context.grid.layers.iter().map(|&layers| Condition::Layers { on, layers }));
    }
    conditions
}

/// One relation's share of one seed.
struct Drawn<'a> {
    samples: Vec<&'a Item>,
    embeddings: BTreeMap<Layers, RelationalEmbedding>,
    pool: Pool<'a>,
}

/// Fills in the scores, the analyses and the items of `results`.
pub(super) fn run(
    context: &Context<'_>,
    relations: &[Prepared],
    tuned: &Tuned,
    results: &mut Results,
) -> Result<()> {
    let (seeds, conditions) = (context.settings.seeds, conditions(context, relations, tuned));
    let mut pairs = BTreeMap::<usize, Vec<Layers>>::new();
    for (from, _, reading) in conditions.iter().map(|condition| condition.parts(tuned)) {
        let pairs = pairs.entry(from).or_default();
        *pairs = sorted(
            pairs.iter().copied().chain((reading.method == Method::Lhc).then_some(reading.layers)),
        );
    }

    if context.lab.share.is_part() {
        own_jacobians(context, relations, &pairs)?;
    }

    let mut outcomes = BTreeMap::<Condition, Vec<Vec<Outcome>>>::new();
    let mut overlaps = BTreeMap::<(usize, usize), Vec<f64>>::new();
    for repeat in 0..seeds {
        let (draw, of) = (Draw::new(context, repeat), format!("seed {} of {seeds}", repeat + 1));
        let conditions = context.lab.share.own(conditions.iter().copied());
        let used = sorted(conditions.iter().flat_map(|condition| {
            let (from, on, _) = condition.parts(tuned);
            [from, on]
        }));
        let progress = Progress::new(
            &format!("Averaging Jacobians, {of}"),
            used.iter().map(|index| pairs[index].len()).sum(),
        );
        let mut drawn = BTreeMap::new();
        for index in used {
            let (relation, pairs) = (&relations[index], &pairs[&index]);
            let samples = draw.samples(relation, relation.training());
            let embeddings = pairs
                .iter()
                .copied()
                .zip(work::embeddings(context, &samples, pairs, &progress)?)
                .collect();
            drawn.insert(
                index,
                Drawn { samples, embeddings, pool: draw.pool(relation, &relation.test) },
            );
        }
        drop(progress);

        let progress = Progress::new(&format!("Reading and steering, {of}"), conditions.len());
        for &condition in &conditions {
            let (from, on, reading) = condition.parts(tuned);
            let (source, pool) = (&drawn[&from], &drawn[&on].pool);
            let embedding = || source.embeddings[&reading.layers].clone();
            progress.advance(1);
            // A sweep skips a rank that the Jacobian does not have; the main scores refuse it.
            let is_sweep = matches!(condition, Condition::Rank { .. } | Condition::Layers { .. });
            if is_sweep && embedding().svd(reading.rank)?.rank_above(Svd::FLOOR) < reading.rank {
                continue;
            }
            let fitted =
                pool.fit(&draw.builder(reading, &source.samples, embedding)?, reading.layers)?;
            let measured =
                fitted.outcomes(context, tuned.beta(&relations[on].step.domain, reading.method))?;
            if let Condition::Main { method, .. } = condition {
                let (unedited, seed) = (pool.unedited(context)?, draw.seed());
                results.items.extend(pool.items.iter().enumerate().map(|(index, item)| ItemRow {
                    step: relations[on].step.clone(),
                    method,
                    seed,
                    child: item.triple.child.clone(),
                    parent: item.triple.parent.clone(),
                    names_parent: item.triple.names_parent(),
                    fold: pool.folds[index],
                    predicted: fitted.predicted[index].clone(),
                    target: pool.targets[index].map(String::from),
                    swapped: measured[index].swapped,
                    swapped_unedited: unedited[index],
                }));
            }
            outcomes.entry(condition).or_default().push(measured);
        }

        if context.settings.analyses.contains(&Analysis::Overlap) {
            let Reading { layers, rank, .. } = tuned.lhc();
            let inverse = |(&index, drawn): (&usize, &Drawn<'_>)| {
                Ok((index, drawn.embeddings[&layers].pseudo_inverse(rank)?))
            };
            let inverses: Vec<_> = drawn.iter().map(inverse).collect::<Result<_>>()?;
            for ((a, first), (b, second)) in
                inverses.iter().flat_map(|a| inverses.iter().map(move |b| (a, b)))
            {
                overlaps
                    .entry((*a, *b))
                    .or_default()
                    .push(overlap(first.subspace(), second.subspace())?);
            }
        }
    }

    for ((a, b), values) in overlaps {
        let chance = tuned.lhc().rank as f64 / context.lab.info.width as f64;
        results.overlap.push(Overlap {
            a: relations[a].step.clone(),
            b: relations[b].step.clone(),
            overlap: mean(&values)?,
            chance,
        });
    }
    for (condition, seeds) in outcomes.into_iter().filter(|(_, measured)| measured.len() == seeds) {
        record(results, condition, relations, tuned, &seeds)?;
    }
    results.examples = examples(&results.items);
    Ok(())
}

/// Many measurements need the same Jacobians, so shards divide those of all seeds first.
fn own_jacobians(
    context: &Context<'_>,
    relations: &[Prepared],
    pairs: &BTreeMap<usize, Vec<Layers>>,
) -> Result<()> {
    for repeat in 0..context.settings.seeds {
        for (&index, pairs) in pairs {
            let relation = &relations[index];
            let samples = Draw::new(context, repeat).samples(relation, relation.training());
            for sweep in context.lab.share.own(work::sweeps(pairs)) {
                work::sweep(context, &samples, sweep)?;
            }
        }
    }
    Ok(())
}

fn record(
    results: &mut Results,
    condition: Condition,
    relations: &[Prepared],
    tuned: &Tuned,
    seeds: &[Vec<Outcome>],
) -> Result<()> {
    let (from, on, reading) = condition.parts(tuned);
    let (step, items) = (&relations[on].step, &relations[on].test);
    let Some(score) = summarise(items, seeds, |_| true)? else { return Ok(()) };
    let (subject_layer, object_layer, rank) = reading.used();
    let own = results.items.iter().filter(|item| item.step == *step && item.method == Method::Lhc);
    let without_giveaways = match items.iter().any(|item| item.triple.names_parent()) {
        true => summarise(items, seeds, |item| !item.triple.names_parent())?,
        false => Some(score.clone()),
    };
    let row = ScoreRow {
        domain: step.domain.clone(),
        depth: step.depth,
        method: reading.method,
        score,
        causality_unedited: rate(own.filter_map(|item| item.swapped_unedited)),
        without_giveaways,
        subject_layer,
        object_layer,
        rank,
        beta: tuned.beta(&step.domain, reading.method),
    };
    match condition {
        Condition::Main { .. } => results.scores.push(row),
        Condition::Rank { .. } => results.rank_sweep.push(row),
        Condition::Layers { .. } => results.layer_map.push(row),
        Condition::Transfer { .. } => {
            results.transfer.push(Transfer {
                from: relations[from].step.clone(),
                to: step.clone(),
                score: row.score,
            });
        }
    }
    Ok(())
}

/// For each domain's deepest relation, LHC's first item of each kind: read rightly or wrongly,
/// and steered or not.
fn examples(items: &[ItemRow]) -> Vec<ItemRow> {
    let deepest: BTreeMap<&String, usize> =
        items.iter().map(|item| (&item.step.domain, item.step.depth)).collect();
    let mut examples = BTreeMap::new();
    for item in items.iter().filter(|item| item.method == Method::Lhc && !item.names_parent) {
        if item.step.depth == deepest[&item.step.domain] {
            examples
                .entry((&item.step, item.predicted != item.parent, item.swapped != Some(true)))
                .or_insert(item);
        }
    }
    examples.into_values().cloned().collect()
}
