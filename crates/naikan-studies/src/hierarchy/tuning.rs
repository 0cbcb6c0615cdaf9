//! Choosing layers, rank and β for each method, on validation subtrees. No test item is seen here.
//!
//! Layers and rank are chosen by accuracy, once, on the relation with most validation items: the
//! transfer analyses need every relation in the same space. β is chosen by causality in each
//! domain that has enough validation items.

use std::collections::BTreeMap;

use naikan_io::Progress;
use naikan_kit::Result;
use naikan_linalg::Svd;
use naikan_probe::RelationalEmbedding;
use naikan_stats::rate;

use super::context::Context;
use super::draw::Draw;
use super::grid::BETAS;
use super::item::Item;
use super::jacobians;
use super::methods::Reading;
use super::relation::Prepared;
use super::results::{Choice, Method, Step, Trial};

/// About how many validation items each β is tried on.
const BETA_ITEMS: usize = 50;

/// The settings that the test items are scored with.
pub(super) struct Chosen {
    pub(super) readings: BTreeMap<Method, Reading>,
    pub(super) choices: Vec<Choice>,
}

impl Chosen {
    pub(super) fn lhc(&self) -> Reading {
        self.readings[&Method::Lhc]
    }

    pub(super) fn beta(&self, domain: &str, method: Method) -> f64 {
        let is_own = |choice: &&Choice| choice.domain == domain && choice.method == method;
        self.choices.iter().find(is_own).map_or(f64::NAN, |choice| choice.beta)
    }
}

/// `None` if a setting is open and nothing can validate it. Everything tried goes into `trials`.
pub(super) fn choose(
    context: &Context<'_>,
    relations: &[Prepared],
    trials: &mut Vec<Trial>,
) -> Result<Option<Chosen>> {
    let settings = context.settings;
    let mut tuner = Tuner::new(context, trials);
    let overall = richest(relations);

    let mut layers_on = None;
    let readings = if let (Some(layers), Some(rank)) = (settings.layers, settings.rank) {
        Method::ALL.map(|method| (method, Reading { method, layers, rank })).into()
    } else {
        let Some(relation) = overall else { return Ok(None) };
        layers_on = Some(relation.step.clone());
        tuner.layers_and_ranks(relation)?
    };

    let mut choices = Vec::new();
    for domain in relations.chunk_by(|a, b| a.step.domain == b.step.domain) {
        let mut beta_on = None;
        let betas = if let Some(beta) = settings.beta {
            vec![beta; readings.len()]
        } else {
            let Some(relation) = richest(domain).or(overall) else { return Ok(None) };
            beta_on = Some(relation.step.clone());
            tuner.betas(relation, &readings)?
        };
        choices.extend(readings.values().zip(betas).map(|(reading, beta)| Choice {
            domain: domain[0].step.domain.clone(),
            method: reading.method,
            subject_layer: reading.layers.subject,
            object_layer: reading.object_layer(),
            rank: reading.used_rank(),
            beta,
            layers_on: layers_on.clone(),
            beta_on: beta_on.clone(),
        }));
    }
    Ok(Some(Chosen { readings, choices }))
}

/// The relation with most validation items, of those that have enough.
fn richest(relations: &[Prepared]) -> Option<&Prepared> {
    let usable = relations.iter().filter(|relation| relation.can_validate());
    usable.max_by_key(|relation| relation.validation.len())
}

/// A setting with its score on validation items.
struct Scored<T> {
    setting: T,
    score: f64,
}

/// The setting with the highest score, and the first such on a tie.
fn first_best<T>(tried: impl IntoIterator<Item = Scored<T>>) -> Option<T> {
    let better =
        |best: Scored<T>, next: Scored<T>| if next.score > best.score { next } else { best };
    tried.into_iter().reduce(better).map(|best| best.setting)
}

struct Tuner<'a> {
    context: &'a Context<'a>,
    draw: Draw<'a>,
    trials: &'a mut Vec<Trial>,
    /// At LHC's layers, for the relation on which those were chosen.
    embeddings: BTreeMap<Step, RelationalEmbedding>,
    /// Several domains may take their β from one relation.
    betas: BTreeMap<Step, Vec<f64>>,
}

impl<'a> Tuner<'a> {
    fn new(context: &'a Context<'a>, trials: &'a mut Vec<Trial>) -> Self {
        let draw = Draw::new(context, 0);
        Self { context, draw, trials, embeddings: BTreeMap::new(), betas: BTreeMap::new() }
    }

    /// `W` comes from the fit subtrees, so that validation parents are unseen as test parents are.
    fn samples<'b>(&self, relation: &'b Prepared) -> Vec<&'b Item> {
        self.draw.samples(relation, relation.fit.iter())
    }

    /// Each method's reading of highest accuracy.
    fn layers_and_ranks(&mut self, relation: &Prepared) -> Result<BTreeMap<Method, Reading>> {
        let Context { settings, grid, .. } = self.context;
        let pairs = settings.layers.map_or(grid.layers.clone(), |layers| vec![layers]);
        let label = format!("Choosing layers and rank on {}", relation.step);
        let progress = Progress::new(&label, 2 * pairs.len());
        let samples = self.samples(relation);
        let embeddings = jacobians::embeddings(self.context, &samples, &pairs, &progress)?;
        let pool = self.draw.pool(relation, &relation.validation)?;

        let mut tried = BTreeMap::<Method, Vec<Scored<Reading>>>::new();
        for embedding in &embeddings {
            for reading in self.readings_to_try(embedding)? {
                let earlier = tried.entry(reading.method).or_default();
                if earlier.iter().any(|other| other.setting.is_like(reading)) {
                    continue;
                }
                let builder = self.draw.builder(reading, &samples, || embedding.clone())?;
                let accuracy = pool.fit(&builder, reading)?.accuracy();
                earlier.push(Scored { setting: reading, score: accuracy });
                self.record(relation, reading, None, accuracy, pool.items.len());
            }
            progress.advance(1);
        }

        let best = tried.into_values().filter_map(first_best);
        let best = BTreeMap::from_iter(best.map(|reading| (reading.method, reading)));
        for embedding in embeddings {
            if embedding.layers() == best[&Method::Lhc].layers {
                self.embeddings.insert(relation.step.clone(), embedding);
            }
        }
        Ok(best)
    }

    /// Every method at every rank that the Jacobian has. The first rank is always tried, so that a
    /// degenerate Jacobian gives its own error.
    fn readings_to_try(&self, embedding: &RelationalEmbedding) -> Result<Vec<Reading>> {
        let Context { settings, grid, .. } = self.context;
        let ranks = settings.rank.map_or(grid.ranks.clone(), |rank| vec![rank]);
        let usable = embedding.svd(grid.top_rank)?.rank_above(Svd::FLOOR);
        let layers = embedding.layers();
        let mut readings = Vec::new();
        for &rank in &ranks {
            if rank <= usable || rank == ranks[0] {
                readings.extend(Method::ALL.map(|method| Reading { method, layers, rank }));
            }
        }
        Ok(readings)
    }

    /// The β of highest causality for each reading, and the smallest such on a tie.
    fn betas(
        &mut self,
        relation: &Prepared,
        readings: &BTreeMap<Method, Reading>,
    ) -> Result<Vec<f64>> {
        if let Some(known) = self.betas.get(&relation.step) {
            return Ok(known.clone());
        }
        let mut betas = Vec::new();
        for (&reading, by_beta) in readings.values().zip(self.try_betas(relation, readings)?) {
            let mut tried = Vec::new();
            for (beta, swaps) in BETAS.into_iter().zip(by_beta) {
                let causality = rate(swaps.iter().copied()).unwrap_or(0.0);
                tried.push(Scored { setting: beta, score: causality });
                self.record(relation, reading, Some(beta), causality, swaps.len());
            }
            betas.extend(first_best(tried));
        }
        self.betas.insert(relation.step.clone(), betas.clone());
        Ok(betas)
    }

    /// Whether each swap succeeds, `[reading][β][item]`.
    fn try_betas(
        &mut self,
        relation: &Prepared,
        readings: &BTreeMap<Method, Reading>,
    ) -> Result<Vec<Vec<Vec<bool>>>> {
        let context = self.context;
        let label = format!("Choosing β on {}", relation.step);
        let progress = Progress::new(&label, 1 + readings.len() * BETAS.len());
        let samples = self.samples(relation);
        let embedding = match self.embeddings.remove(&relation.step) {
            Some(embedding) => embedding,
            None => {
                let layers = readings[&Method::Lhc].layers;
                jacobians::embeddings(context, &samples, &[layers], &progress)?.remove(0)
            }
        };
        let pool = self.draw.pool(relation, &relation.validation)?;
        let stride = pool.items.len().div_ceil(BETA_ITEMS);
        context.lab.complete(readings.values(), |&reading| {
            let builder = self.draw.builder(reading, &samples, || embedding.clone())?;
            let fitted = pool.fit(&builder, reading)?;
            context.lab.complete(BETAS, |beta| {
                let swaps = fitted.swaps(context, beta, stride)?;
                progress.advance(1);
                Ok(swaps.into_iter().flatten().collect())
            })
        })
    }

    fn record(
        &mut self,
        relation: &Prepared,
        reading: Reading,
        beta: Option<f64>,
        score: f64,
        items: usize,
    ) {
        self.trials.push(Trial {
            step: relation.step.clone(),
            method: reading.method,
            subject_layer: reading.layers.subject,
            object_layer: reading.object_layer(),
            rank: reading.used_rank(),
            beta,
            score,
            items,
        });
    }
}
