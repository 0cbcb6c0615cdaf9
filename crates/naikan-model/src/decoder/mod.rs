//! The one decoder. Each part has its forward pass and, beside it, its linearisation.
//!
//! Activations are *packed*: `[tokens, width]`, the batch's real tokens one row after another.
//! Only attention pads, so no product is spent on padding and no hook can see it.
//!
//! A *tangent* is one token's `[width, directions]` matrix: the derivative of its activation along
//! every direction of the subject at once.

mod attention;
mod backward;
mod batch;
mod block;
mod cache;
mod experts;
mod linear;
mod mlp;
mod nf4;
mod norm;
mod rotation;

pub(crate) use attention::{Attention, Preparation};
use batch::Layout;
pub(crate) use batch::{Batch, MapView, Token};
pub(crate) use block::{Block, Context, FeedForward};
pub(crate) use cache::Cache;
pub(crate) use experts::Experts;
pub(crate) use linear::{Linear, Projection, Update, Weight};
pub(crate) use mlp::Mlp;
pub(crate) use nf4::Nf4;
pub(crate) use norm::{Norm, Norms};
use tch::{Device, Tensor};

use crate::hooks::PassHooks;
use crate::product::linear;
use crate::tensors::{indices, like};
use crate::{Error, Result, Site};

pub(crate) struct Decoder {
    pub(crate) embedding: Tensor,
    pub(crate) embedding_scale: Option<f64>,
    pub(crate) positions: Option<Tensor>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) final_norm: Norm,
    /// `None` if the checkpoint has none, as an embedding model or a classifier has not.
    pub(crate) head: Option<Tensor>,
    pub(crate) logit_cap: Option<f64>,
    /// What comes before the list of blocks in the name of a module of transformers.
    pub(crate) module_root: &'static str,
}

/// How much of the decoder a pass runs.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The first block. Above 0, a hook must supply its input.
    pub(crate) start: usize,
    /// The pass ends with the block that holds this site.
    pub(crate) last: Site,
}

impl Decoder {
    /// Runs a batch after what `cache` holds. Returns the logits of the packed tokens `read`,
    /// `[read, vocabulary]`, if there are any.
    pub(crate) fn pass(
        &self,
        batch: &Batch,
        cache: &mut Cache,
        hooks: &mut PassHooks<'_>,
        extent: Extent,
        read: &[usize],
    ) -> Result<Option<Tensor>> {
        let keys = cache.admit(batch)?;
        let mut x = self.embed(batch, hooks)?;
        let mut layout = Layout::new(batch, &keys, x.device())?;
        for (layer, block) in self.blocks.iter().enumerate().skip(extent.start) {
            if extent.last < Site::ResidPre(layer) {
                break;
            }
            if block.device != x.device() {
                x = x.f_to_device(block.device)?;
                layout = Layout::new(batch, &keys, x.device())?;
            }
            x = hooks.visit(Site::ResidPre(layer), x)?;
            if extent.last > Site::ResidPre(layer) {
                x = block.forward(&x, &mut layout, cache, hooks)?;
            }
        }
        if extent.last < Site::FinalNorm {
            return Ok(None);
        }
        let x = hooks.visit(Site::FinalNorm, self.final_norm.forward(&x)?)?;
        // Logits are wide, so they are computed only where they are read or captured.
        let tokens = hooks.narrow(Site::Logits, read);
        if tokens.is_empty() {
            return Ok(None);
        }
        let x = x.f_index_select(0, &indices(tokens.iter().copied(), x.device())?)?;
        let logits = hooks.visit(Site::Logits, self.unembed(&x)?)?;
        if read.is_empty() || read == tokens {
            return Ok((!read.is_empty()).then_some(logits));
        }
        let rows = read.iter().map(|token| tokens.partition_point(|other| other < token));
        Ok(Some(logits.f_index_select(0, &indices(rows, logits.device())?)?))
    }

    fn embed(&self, batch: &Batch, hooks: &mut PassHooks<'_>) -> Result<Tensor> {
        let device = self.embedding.device();
        let ids = indices(batch.tokens().map(|token| token.id as usize), device)?;
        let mut x = self.embedding.f_index_select(0, &ids)?;
        if let Some(scale) = self.embedding_scale {
            // Rounded to the model's type first, as it was in training.
            x = x.f_mul(&like(&Tensor::f_from_slice(&[scale])?, &x)?)?;
        }
        let x = hooks.visit(Site::Embed, x)?;
        let Some(table) = &self.positions else { return Ok(x) };
        let positions = indices(batch.tokens().map(|token| token.position), device)?;
        Ok(x.f_add(&table.f_index_select(0, &positions)?)?)
    }

    fn unembed(&self, x: &Tensor) -> Result<Tensor> {
        let Some(head) = &self.head else {
            return Err(Error::request(
                "this checkpoint has no output head, so it gives activations but no logits",
            ));
        };
        soft_cap(linear(&like(x, head)?, head)?, self.logit_cap)
    }

    /// Where the last thing that it computes lies.
    pub(crate) fn output_device(&self) -> Device {
        self.head.as_ref().unwrap_or(&self.final_norm.gain).device()
    }

    pub(crate) fn lens(&self, states: &Tensor) -> Result<Tensor> {
        self.unembed(&self.final_norm.forward(&like(states, &self.final_norm.gain)?)?)
    }
}

/// `cap · tanh(x / cap)`.
fn soft_cap(x: Tensor, cap: Option<f64>) -> Result<Tensor> {
    let Some(cap) = cap else { return Ok(x) };
    Ok(x.f_div_scalar(cap)?.f_tanh()?.f_mul_scalar(cap)?)
}
