//! Accuracy and causality of one method on one set of items, and their summary over seeds.

use std::cell::OnceCell;

use faer::Mat;
use naikan_probe::{Concepts, Layers, RelationalEmbedding};
use naikan_stats::{Bootstrap, Interval, group_indices, mean, mean_over_groups, rate, wilson};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;

use super::cross_fit::{self, Builder};
use super::items::{Item, Prepared, matrix};
use super::work::{self, Swap};
use super::{Context, Method, Score};
use crate::Result;
use crate::flags::sorted;
use crate::random::{in_turn, shuffled, stream};

/// With fewer parents than this, a bootstrap over them is too narrow.
const PARENTS_TO_BOOTSTRAP: usize = 10;

/// A method, and where and at what rank it reads. A method ignores what it does not use.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) method: Method,
    pub(super) layers: Layers,
    pub(super) rank: usize,
}

/// One seed's random choices. Every method gets the same ones.
pub(super) struct Draw<'a> {
    context: &'a Context<'a>,
    seed: u64,
    random_weight: OnceCell<RelationalEmbedding>,
}

/// Items with their folds, and the parent that each is steered towards.
pub(super) struct Pool<'a> {
    pub(super) items: Vec<&'a Item>,
    /// `None` if none of the item's options is another scored parent.
    pub(super) targets: Vec<Option<&'a str>>,
    pub(super) folds: Vec<usize>,
    parents: Vec<&'a str>,
    gap: &'static str,
}

/// A method's concepts for each fold of a pool.
pub(super) struct Fitted<'a> {
    pool: &'a Pool<'a>,
    concepts: Vec<Concepts>,
    pub(super) predicted: Vec<String>,
}

/// What happened to one item under one seed.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) correct: bool,
    pub(super) swapped: Option<bool>,
}

impl<'a> Draw<'a> {
    pub(super) fn new(context: &'a Context<'a>, repeat: usize) -> Self {
        Self {
            context,
            seed: context.settings.seed.wrapping_add(repeat as u64),
            random_weight: OnceCell::new(),
        }
    }

    pub(super) fn seed(&self) -> u64 {
        self.seed
    }

    /// The items whose Jacobians are averaged, spread over parents.
    pub(super) fn samples<'b>(
        &self,
        relation: &Prepared,
        items: impl Iterator<Item = &'b Item>,
    ) -> Vec<&'b Item> {
        let (items, mut rng) =
            (Vec::from_iter(items), stream(self.seed, &relation.purpose("samples")));
        let groups = group_indices(items.iter().map(|item| &item.triple.parent)).into_values();
        let groups: Vec<_> = groups.map(|children| shuffled(children, &mut rng)).collect();
        in_turn(&shuffled(groups, &mut rng))
            .take(self.context.settings.samples)
            .map(|index| items[index])
            .collect()
    }

    pub(super) fn pool<'b>(&self, relation: &Prepared, items: &'b [Item]) -> Pool<'b> {
        let mut rng = stream(self.seed, &relation.purpose("folds and targets"));
        let parents: Vec<&str> = items.iter().map(|item| item.triple.parent.as_str()).collect();
        let (folds, names) =
            (cross_fit::folds(&parents, &mut rng), sorted(parents.iter().copied()));
        let target = |item: &Item| {
            let offered = |name: &&str| {
                item.options.is_empty() || item.options.iter().any(|option| option == name)
            };
            let others: Vec<&str> = names
                .iter()
                .copied()
                .filter(|name| *name != item.triple.parent)
                .filter(offered)
                .collect();
            others.choose(&mut rng).copied()
        };
        Pool {
            items: items.iter().collect(),
            targets: items.iter().map(target).collect(),
            folds,
            parents,
            gap: relation.gap,
        }
    }

    /// `embedding` is LHC's, and is called for that method alone. A control's `b` is
    /// `mean(o − W s)` over `samples`, as LHC's is.
    pub(super) fn builder(
        &self,
        reading: Reading,
        samples: &[&Item],
        embedding: impl FnOnce() -> RelationalEmbedding,
    ) -> Result<Builder> {
        let Reading { method, layers, rank } = reading;
        let subjects = matrix(samples, |item| &item.subjects[&layers.subject]);
        let bias = |mapped: Mat<f64>| -> Vec<f64> {
            let residuals = matrix(samples, |item| &item.objects[&layers.object]) - mapped;
            residuals.col_iter().map(|column| column.sum() / samples.len() as f64).collect()
        };
        Ok(match method {
            Method::Svm => Builder::Svm,
            Method::InputAverage => Builder::Average,
            Method::CentredAverage => Builder::CentredAverage,
            Method::IdentityW => Builder::Identity(bias(subjects)),
            Method::Lhc => Builder::Relational(embedding(), rank),
            Method::RandomW => {
                let random = self.random_weight(layers)?;
                Builder::Relational(
                    random.clone().with_bias(bias(random.predict(subjects)?))?,
                    rank,
                )
            }
        })
    }

    /// Gaussian, scaled to keep a vector's length, with no bias.
    fn random_weight(&self, layers: Layers) -> Result<&RelationalEmbedding> {
        if let Some(made) = self.random_weight.get() {
            return Ok(made);
        }
        let (width, mut rng) = (self.context.lab.info.width, stream(self.seed, "random W"));
        let weight = Mat::from_fn(width, width, |_, _| {
            rng.sample::<f64, _>(StandardNormal) / (width as f64).sqrt()
        });
        let embedding = RelationalEmbedding::new(weight, vec![0.0; width], layers)?;
        embedding.svd(self.context.grid.top_rank)?;
        Ok(self.random_weight.get_or_init(|| embedding))
    }
}

impl Pool<'_> {
    pub(super) fn fit(&self, builder: &Builder, layers: Layers) -> Result<Fitted<'_>> {
        let subjects = matrix(&self.items, |item| &item.subjects[&layers.subject]);
        let rows = match builder {
            Builder::Relational(..) | Builder::Identity(_) => {
                &matrix(&self.items, |item| &item.objects[&layers.object])
            }
            _ => &subjects,
        };
        let concepts = cross_fit::concepts(builder, rows.as_ref(), &self.parents, &self.folds)?;
        let predicted = cross_fit::predict(&concepts, subjects.as_ref(), &self.folds)?;
        Ok(Fitted { pool: self, concepts, predicted })
    }

    /// Whether each item's target beats its parent. Only every `stride`-th item is tried.
    fn swaps(
        &self,
        context: &Context<'_>,
        edit: Option<(&[Concepts], f64)>,
        stride: usize,
    ) -> Result<Vec<Option<bool>>> {
        let tried = || {
            (0..self.items.len())
                .step_by(stride)
                .filter_map(|index| Some((index, self.targets[index]?)))
        };
        let swap = |(index, target): (usize, &str)| {
            let parent = self.parents[index];
            let direction = edit
                .map(|(concepts, _)| concepts[self.folds[index]].swap(parent, target))
                .transpose()?;
            let (truth, target) =
                (format!("{}{parent}", self.gap), format!("{}{target}", self.gap));
            Ok(Swap {
                asked: &self.items[index].asked,
                truth,
                target,
                direction: direction.unwrap_or_default(),
            })
        };
        let swaps: Vec<Swap<'_>> = tried().map(swap).collect::<Result<_>>()?;
        let mut outcomes = vec![None; self.items.len()];
        for ((index, _), success) in
            tried().zip(work::steer(context, &swaps, edit.map(|(_, beta)| beta))?)
        {
            outcomes[index] = Some(success);
        }
        Ok(outcomes)
    }

    /// The causal test with no edit.
    pub(super) fn unedited(&self, context: &Context<'_>) -> Result<Vec<Option<bool>>> {
        self.swaps(context, None, 1)
    }
}

impl Fitted<'_> {
    fn correct(&self) -> impl Iterator<Item = bool> {
        self.predicted.iter().zip(&self.pool.parents).map(|(predicted, parent)| predicted == parent)
    }

    pub(super) fn accuracy(&self) -> f64 {
        rate(self.correct()).unwrap_or(0.0)
    }

    pub(super) fn swaps(
        &self,
        context: &Context<'_>,
        beta: f64,
        stride: usize,
    ) -> Result<Vec<Option<bool>>> {
        self.pool.swaps(context, Some((&self.concepts, beta)), stride)
    }

    pub(super) fn outcomes(&self, context: &Context<'_>, beta: f64) -> Result<Vec<Outcome>> {
        let swaps = self.swaps(context, beta, 1)?;
        Ok(self
            .correct()
            .zip(swaps)
            .map(|(correct, swapped)| Outcome { correct, swapped })
            .collect())
    }
}

/// Summarises `seeds[seed][item]` over the items that `keep` picks; `None` if it picks none.
/// An item counts once, with its mean over the seeds.
pub(super) fn summarise(
    items: &[Item],
    seeds: &[Vec<Outcome>],
    keep: impl Fn(&Item) -> bool,
) -> Result<Option<Score>> {
    let kept: Vec<usize> = (0..items.len()).filter(|&index| keep(&items[index])).collect();
    let measure = |flag: fn(&Outcome) -> Option<bool>| -> (Vec<f64>, Vec<&String>) {
        let of_item = |&index: &usize| {
            Some((
                rate(seeds.iter().filter_map(|seed| flag(&seed[index])))?,
                &items[index].triple.parent,
            ))
        };
        kept.iter().filter_map(of_item).unzip()
    };
    let interval = |(values, parents): &(Vec<f64>, Vec<&String>)| -> Result<Option<Interval>> {
        let Ok(rate) = mean(values) else { return Ok(None) };
        // A bootstrap of values that all agree is a point.
        let varied = values.iter().any(|&value| value != values[0]);
        Ok(Some(match varied && sorted(parents).len() >= PARENTS_TO_BOOTSTRAP {
            true => Bootstrap::new(0).mean(values, parents)?,
            false => wilson(rate, values.len())?,
        }))
    };
    let (correct, swapped) =
        (measure(|outcome| Some(outcome.correct)), measure(|outcome| outcome.swapped));
    let Some(accuracy_interval) = interval(&correct)? else { return Ok(None) };
    let concepts = sorted(items.iter().map(|item| &item.triple.parent)).len();
    let largest = group_indices(&correct.1).values().map(Vec::len).max().unwrap_or(0);
    Ok(Some(Score {
        accuracy: mean(&correct.0)?,
        causality: mean(&swapped.0).ok(),
        items: kept.len(),
        concepts,
        accuracy_interval,
        causality_interval: interval(&swapped)?,
        causality_items: swapped.0.len(),
        accuracy_over_parents: mean_over_groups(&correct.0, &correct.1)?,
        chance: 1.0 / concepts as f64,
        majority: largest as f64 / kept.len() as f64,
    }))
}
