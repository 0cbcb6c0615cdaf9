//! One seed's random choices. Every method gets the same ones.

use std::cell::OnceCell;

use faer::Mat;
use naikan_kit::{Random, Result};
use naikan_probe::{Layers, RelationalEmbedding};
use naikan_stats::group_indices;

use super::context::Context;
use super::item::{Item, objects, subjects};
use super::methods::{Builder, Reading};
use super::pool::Pool;
use super::relation::Prepared;
use super::results::Method;
use crate::lists::in_turn;

pub(super) struct Draw<'a> {
    context: &'a Context<'a>,
    pub(super) seed: u64,
    random_weight: OnceCell<RelationalEmbedding>,
}

impl<'a> Draw<'a> {
    pub(super) fn new(context: &'a Context<'a>, repeat: usize) -> Self {
        let seed = context.settings.seed.wrapping_add(repeat as u64);
        Self { context, seed, random_weight: OnceCell::new() }
    }

    /// The items whose Jacobians are averaged, spread over parents.
    pub(super) fn samples<'b>(
        &self,
        relation: &Prepared,
        items: impl Iterator<Item = &'b Item>,
    ) -> Vec<&'b Item> {
        let items = Vec::from_iter(items);
        let mut random = Random::new(self.seed, &relation.purpose("samples"));
        let families = group_indices(items.iter().map(|item| &item.triple.parent)).into_values();
        let mut families = Vec::from_iter(families.map(|children| random.shuffled(children)));
        random.shuffle(&mut families);
        in_turn(&families).take(self.context.settings.samples).map(|index| items[index]).collect()
    }

    /// Some of the relation's items, with their folds and targets.
    pub(super) fn pool<'b>(&self, relation: &Prepared, items: &'b [Item]) -> Result<Pool<'b>> {
        let random = Random::new(self.seed, &relation.purpose("folds and targets"));
        Pool::new(items, relation.gap, random)
    }

    /// `embedding` gives LHC's `W` and `b`, and is called for that method alone.
    pub(super) fn builder(
        &self,
        reading: Reading,
        samples: &[&Item],
        embedding: impl FnOnce() -> RelationalEmbedding,
    ) -> Result<Builder> {
        let Reading { method, layers, rank } = reading;
        let subjects = subjects(samples, layers.subject);
        let objects = objects(samples, layers.object);
        Ok(match method {
            Method::Lhc => Builder::Relational { embedding: embedding(), rank },
            Method::Svm => Builder::Svm,
            Method::InputAverage => Builder::Average,
            Method::CentredAverage => Builder::CentredAverage,
            // A control's `b` is `mean(o − W s)` over the samples, as LHC's is.
            Method::IdentityW => Builder::Identity { bias: mean_row(objects - subjects) },
            Method::RandomW => {
                let random = self.random_weight(layers)?;
                let bias = mean_row(objects - random.predict(subjects)?);
                Builder::Relational { embedding: random.clone().with_bias(bias)?, rank }
            }
        })
    }

    /// A Gaussian `W`, scaled to keep a vector's length, with no bias.
    fn random_weight(&self, layers: Layers) -> Result<&RelationalEmbedding> {
        if let Some(made) = self.random_weight.get() {
            return Ok(made);
        }
        let width = self.context.model.info().width;
        let mut random = Random::new(self.seed, "random W");
        let weight = Mat::from_fn(width, width, |_, _| random.normal() / (width as f64).sqrt());
        let embedding = RelationalEmbedding::new(weight, vec![0.0; width], layers)?;
        embedding.svd(self.context.grid.top_rank)?;
        Ok(self.random_weight.get_or_init(|| embedding))
    }
}

fn mean_row(rows: Mat<f64>) -> Vec<f64> {
    rows.col_iter().map(|column| column.sum() / rows.nrows() as f64).collect()
}
