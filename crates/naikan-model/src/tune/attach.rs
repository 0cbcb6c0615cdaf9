//! Making an adapter for a model, and putting one on it.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::{Device, Tensor};

use super::Adapter;
use crate::decoder::{Block, Projection, Update};
use crate::tensors::{to_vec, wide};
use crate::{Error, Model, Result};

/// The shape of a new adapter.
#[derive(Debug, Clone)]
pub struct Lora {
    rank: usize,
    alpha: f64,
    projections: Vec<String>,
}

impl Lora {
    /// An update of this rank, scaled by `alpha / rank`, to every projection in every block but
    /// those of experts.
    pub fn new(rank: usize, alpha: f64) -> Self {
        Self { rank, alpha, projections: Vec::new() }
    }

    /// Only the projections whose names end like these, such as `q_proj` or `mlp.c_proj`.
    pub fn with_projections(self, names: &[impl AsRef<str>]) -> Self {
        Self { projections: names.iter().map(|name| name.as_ref().into()).collect(), ..self }
    }
}

fn ends_like(path: &str, name: &str) -> bool {
    path.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

impl Model {
    fn projections(&self) -> impl Iterator<Item = &Projection> {
        self.decoder
            .blocks
            .iter()
            .flat_map(|block| block.linears())
            .flat_map(|linear| &linear.parts)
    }

    fn projections_mut(&mut self) -> impl Iterator<Item = &mut Projection> {
        let linears = self.decoder.blocks.iter_mut().flat_map(Block::linears_mut);
        linears.flat_map(|linear| &mut linear.parts)
    }

    /// The device of each of [`projections`](Self::projections).
    fn projection_devices(&self) -> Vec<Device> {
        let mut devices = Vec::new();
        for block in &self.decoder.blocks {
            let count = block.linears().iter().map(|linear| linear.parts.len()).sum();
            devices.extend(std::iter::repeat_n(block.device, count));
        }
        devices
    }

    /// An adapter that changes nothing yet. As in PEFT, one factor is uniform and the other zero.
    pub fn new_adapter(&self, lora: &Lora, seed: u64) -> Result<Adapter> {
        let positive = lora.alpha > 0.0 && lora.alpha.is_finite();
        if !positive || !(1..=self.architecture().width()).contains(&lora.rank) {
            return Err(Error::request(
                "LoRA needs a positive alpha, and a rank from 1 to the model's width",
            ));
        }
        if let Some(name) = lora
            .projections
            .iter()
            .find(|name| !self.projections().any(|part| ends_like(&part.name, name)))
        {
            let first =
                self.decoder.blocks[0].linears().into_iter().flat_map(|linear| &linear.parts);
            let known: Vec<_> = first.filter_map(|part| part.name.splitn(3, '.').last()).collect();
            return Err(Error::Request(format!(
                "there is no projection `{name}`; a block has {}",
                known.join(", ")
            )));
        }
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let chosen = |part: &&Projection| {
            lora.projections.is_empty()
                || lora.projections.iter().any(|name| ends_like(&part.name, name))
        };
        let factors = self.projections().filter(chosen).map(|part| {
            let [rows, columns] = part.shape.map(|size| size as usize);
            let bound = (columns as f32).sqrt().recip();
            let down = (0..lora.rank * columns).map(|_| rng.random_range(-bound..bound)).collect();
            (
                format!("{}{}", self.decoder.module_root, part.name),
                [down, vec![0.0; rows * lora.rank]],
            )
        });
        let transposed = self.architecture().names.transposed;
        Ok(Adapter {
            rank: lora.rank,
            alpha: lora.alpha,
            stabilised: false,
            transposed,
            factors: factors.collect(),
        })
    }

    /// Applies an adapter to every later run, in place of any earlier one. `None` takes it off.
    /// After an error the model is as it was.
    pub fn set_adapter<'a>(&mut self, adapter: impl Into<Option<&'a Adapter>>) -> Result<()> {
        let mut updates: Vec<_> = self.projections().map(|_| None).collect();
        let devices = self.projection_devices();
        for (adapter, (module, [down, up])) in
            adapter.into().into_iter().flat_map(|all| all.factors.iter().map(move |one| (all, one)))
        {
            let (at, part) = self.projection(module)?;
            let rank = adapter.rank as i64;
            if [up.len(), down.len()].map(|count| count as i64)
                != part.shape.map(|size| size * rank)
                || updates[at].is_some()
            {
                let shape = part.shape;
                return Err(Error::Request(format!(
                    "the adapter's `{module}` does not fit this model's {shape:?}; is it another model's?"
                )));
            }
            let device = devices[at];
            let tensor = |values, shape: [i64; 2]| {
                Tensor::f_from_slice::<f32>(values)?
                    .f_view(shape)?
                    .f_to_kind(wide(self.dtype().kind()))?
                    .f_to_device(device)
            };
            updates[at] = Some(Update {
                down: tensor(down, [rank, -1])?,
                up: tensor(up, [-1, rank])?,
                scale: adapter.scale(),
            });
        }
        self.projections_mut().zip(updates).for_each(|(part, update)| part.update = update);
        Ok(())
    }

    /// Makes an adapter part of the model, so that others can be put on and taken off over it.
    pub(crate) fn build_in(&mut self, adapter: &Adapter) -> Result<()> {
        self.set_adapter(adapter)?;
        self.projections_mut().for_each(|part| part.built_in = part.update.take());
        Ok(())
    }

    /// The projection that transformers calls `module`, and its place among all of them.
    fn projection(&self, module: &str) -> Result<(usize, &Projection)> {
        let names =
            self.architecture().names.roots.iter().filter_map(|root| module.strip_prefix(root));
        let found = names
            .filter_map(|name| self.projections().enumerate().find(|(_, part)| part.name == name))
            .next();
        found.ok_or_else(|| {
            Error::Request(format!(
                "the adapter has `{module}`, which is no projection of this model's blocks that \
                 can take one"
            ))
        })
    }

    /// `adapter` with the factors that the model has now.
    pub(super) fn current(&self, adapter: &Adapter) -> Result<Adapter> {
        let mut adapter = adapter.clone();
        for (module, factors) in &mut adapter.factors {
            let Some(update) = &self.projection(module)?.1.update else { continue };
            for (values, tensor) in factors.iter_mut().zip([&update.down, &update.up]) {
                *values = to_vec(tensor)?.into_iter().map(|value| value as f32).collect();
            }
        }
        Ok(adapter)
    }

    /// The memory that the blocks' frozen projections take.
    pub fn projection_bytes(&self) -> usize {
        let tensors = self.decoder.blocks.iter().flat_map(Block::storage);
        tensors.map(|tensor| tensor.numel() * tensor.kind().elt_size_in_bytes()).sum()
    }
}
