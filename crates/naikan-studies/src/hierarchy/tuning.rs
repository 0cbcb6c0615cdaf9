//! Choosing layers, rank and β for each method, on validation subtrees. No test item is seen here.
//!
//! Layers and rank are chosen by accuracy, once, on the relation with most validation items: the
//! transfer analyses need every relation in the same space. β is chosen by causality in each
//! domain that has enough validation items.

use std::collections::BTreeMap;

use naikan_io::Progress;
use naikan_linalg::Svd;
use naikan_probe::RelationalEmbedding;
use naikan_stats::rate;

use super::evaluate::{Draw, Reading};
use super::items::Prepared;
use super::settings::BETAS;
use super::{Choice, Context, Method, Step, Trial, work};
use crate::Result;

/// About how many validation items each β is tried on.
const BETA_ITEMS: usize = 50;

pub(super) struct Tuned {
    /// In the order of [`Method::ALL`].
    pub(super) readings: Vec<Reading>,
    pub(super) choices: Vec<Choice>,
}

impl Tuned {
    pub(super) fn lhc(&self) -> Reading {
        self.readings[0]
    }

    pub(super) fn beta(&self, domain: &str, method: Method) -> f64 {
        let choice =
            self.choices.iter().find(|choice| choice.domain == domain && choice.method == method);
        choice.map_or(f64::NAN, |choice| choice.beta)
    }
}

fn richest<'a>(relations: impl Iterator<Item = &'a Prepared>) -> Option<&'a Prepared> {
    relations
        .filter(|relation| relation.can_validate())
        .max_by_key(|relation| relation.validation.len())
}

/// `None` if a setting is open and nothing can validate it. Everything tried goes into `trials`.
pub(super) fn tune(
    context: &Context<'_>,
    relations: &[Prepared],
    trials: &mut Vec<Trial>,
) -> Result<Option<Tuned>> {
    let (settings, overall) = (context.settings, richest(relations.iter()));
    let mut tuner =
        Tuner { context, draw: Draw::new(context, 0), trials, embeddings: BTreeMap::new() };
    let (readings, layers_on) = match (settings.layers, settings.rank, overall) {
        (Some(layers), Some(rank), _) => {
            (Method::ALL.map(|method| Reading { method, layers, rank }).into(), None)
        }
        (.., Some(relation)) => (tuner.readings(relation)?, Some(relation.step.clone())),
        _ => return Ok(None),
    };

    let (mut choices, mut known) = (Vec::new(), BTreeMap::new());
    for domain in relations.chunk_by(|a, b| a.step.domain == b.step.domain) {
        let (betas, beta_on) = match (settings.beta, richest(domain.iter()).or(overall)) {
            (Some(beta), _) => (vec![beta; readings.len()], None),
            (None, Some(relation)) => {
                if !known.contains_key(&relation.step) {
                    known.insert(&relation.step, tuner.betas(relation, &readings)?);
                }
                (known[&relation.step].clone(), Some(relation.step.clone()))
            }
            (None, None) => return Ok(None),
        };
        choices.extend(readings.iter().zip(betas).map(|(reading, beta)| {
            let (subject_layer, object_layer, rank) = reading.used();
            let (domain, method) = (domain[0].step.domain.clone(), reading.method);
            Choice {
                domain,
                method,
                subject_layer,
                object_layer,
                rank,
                beta,
                layers_on: layers_on.clone(),
                beta_on: beta_on.clone(),
            }
        }));
    }
    Ok(Some(Tuned { readings, choices }))
}

struct Tuner<'a> {
    context: &'a Context<'a>,
    draw: Draw<'a>,
    trials: &'a mut Vec<Trial>,
    /// From the fit subtrees, so that validation parents are unseen as test parents are.
    embeddings: BTreeMap<Step, Vec<RelationalEmbedding>>,
}

impl Tuner<'_> {
    fn readings(&mut self, relation: &Prepared) -> Result<Vec<Reading>> {
        let Context { settings, grid, .. } = self.context;
        let pairs = settings.layers.map_or(grid.layers.clone(), |layers| vec![layers]);
        let ranks = settings.rank.map_or(grid.ranks.clone(), |rank| vec![rank]);
        let samples = self.draw.samples(relation, relation.fit.iter());
        let progress = Progress::new(
            &format!("Choosing layers and rank on {}", relation.step),
            2 * pairs.len(),
        );
        let embeddings = work::embeddings(self.context, &samples, &pairs, &progress)?;
        let pool = self.draw.pool(relation, &relation.validation);

        let (mut best, mut tried) = (BTreeMap::<Method, (f64, Reading)>::new(), Vec::new());
        for embedding in &embeddings {
            let (layers, usable) = (
                embedding.layers(),
                embedding.svd(self.context.grid.top_rank)?.rank_above(Svd::FLOOR),
            );
            // The first rank is always tried, so that a degenerate Jacobian gives its own error.
            let ranks = ranks.iter().filter(|&&rank| rank <= usable || rank == ranks[0]);
            for reading in
                ranks.flat_map(|&rank| Method::ALL.map(|method| Reading { method, layers, rank }))
            {
                if tried.contains(&(reading.method, reading.used())) {
                    continue;
                }
                tried.push((reading.method, reading.used()));
                let builder = self.draw.builder(reading, &samples, || embedding.clone())?;
                let accuracy = pool.fit(&builder, layers)?.accuracy();
                self.record(relation, reading, None, accuracy, pool.items.len());
                let best = best.entry(reading.method).or_insert((accuracy, reading));
                if accuracy > best.0 {
                    *best = (accuracy, reading);
                }
            }
            progress.advance(1);
        }
        let chosen = best[&Method::Lhc].1.layers;
        self.embeddings.insert(
            relation.step.clone(),
            embeddings.into_iter().filter(|e| e.layers() == chosen).collect(),
        );
        Ok(best.into_values().map(|(_, reading)| reading).collect())
    }

    /// The β of highest causality for each reading; the smallest on a tie.
    fn betas(&mut self, relation: &Prepared, readings: &[Reading]) -> Result<Vec<f64>> {
        let progress = Progress::new(
            &format!("Choosing β on {}", relation.step),
            1 + readings.len() * BETAS.len(),
        );
        let samples = self.draw.samples(relation, relation.fit.iter());
        let embeddings = match self.embeddings.remove(&relation.step) {
            Some(embeddings) => embeddings,
            None => work::embeddings(self.context, &samples, &[readings[0].layers], &progress)?,
        };
        let pool = self.draw.pool(relation, &relation.validation);
        let stride = pool.items.len().div_ceil(BETA_ITEMS);
        let (context, draw) = (self.context, &self.draw);
        let outcomes = context.lab.share.all(readings, |&reading| {
            let builder = draw.builder(reading, &samples, || embeddings[0].clone())?;
            let fitted = pool.fit(&builder, reading.layers)?;
            context.lab.share.all(BETAS, |beta| {
                fitted.swaps(context, beta, stride).inspect(|_| progress.advance(1))
            })
        })?;
        let mut betas = Vec::new();
        for (&reading, outcomes) in readings.iter().zip(outcomes) {
            let mut best = (f64::NEG_INFINITY, BETAS[0]);
            for (beta, swaps) in BETAS.into_iter().zip(outcomes) {
                let swaps = Vec::from_iter(swaps.into_iter().flatten());
                let causality = rate(swaps.iter().copied()).unwrap_or(0.0);
                self.record(relation, reading, Some(beta), causality, swaps.len());
                best = if causality > best.0 { (causality, beta) } else { best };
            }
            betas.push(best.1);
        }
        Ok(betas)
    }

    fn record(
        &mut self,
        relation: &Prepared,
        reading: Reading,
        beta: Option<f64>,
        score: f64,
        items: usize,
    ) {
        let ((subject_layer, object_layer, rank), method) = (reading.used(), reading.method);
        self.trials.push(Trial {
            step: relation.step.clone(),
            method,
            subject_layer,
            object_layer,
            rank,
            beta,
            score,
            items,
        });
    }
}

impl Reading {
    /// The subject layer, and the object layer and rank if the method uses them.
    pub(super) fn used(self) -> (usize, Option<usize>, Option<usize>) {
        let has_rank = matches!(self.method, Method::Lhc | Method::RandomW);
        let has_object = has_rank || self.method == Method::IdentityW;
        (
            self.layers.subject,
            has_object.then_some(self.layers.object),
            has_rank.then_some(self.rank),
        )
    }
}
