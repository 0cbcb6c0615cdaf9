//! The one decoder. Each part has its forward pass and, beside it, its linearisation.
//!
//! Activations are *packed*: `[tokens, width]`, the batch's real tokens one row after another.
//! No product is spent on padding, and no hook can see any.
//!
//! A *tangent* is one token's `[width, directions]` matrix: the derivative of its activation along
//! every direction of the subject at once. *Cotangents* go the other way. They are
//! `[tokens, directions, width]`: the gradient by each token's activation of every coordinate of an object.

mod attention;
mod backward;
mod batch;
mod block;
mod cache;
mod chunks;
mod experts;
mod layout;
mod linear;
mod linear_block;
mod map_view;
mod mlp;
mod nf4;
mod norm;
mod replies;
mod rotation;

pub(crate) use attention::{Attention, Preparation};
pub(crate) use batch::{Batch, Token};
pub(crate) use block::{Block, FeedForward};
pub(crate) use cache::{Part, Path};
pub(crate) use experts::Experts;
use layout::Layout;
pub(crate) use linear::{Linear, Projection, Update, Weight};
pub(crate) use linear_block::{Context, LinearBlock};
pub(crate) use map_view::MapView;
pub(crate) use mlp::Mlp;
use naikan_io::check_interrupt;
pub(crate) use nf4::{Decoded, Nf4};
pub(crate) use norm::{Norm, Norms};
pub(crate) use replies::ReplyCache;
use tch::{Device, Kind, Tensor};

use crate::checkpoint::Mapping;
use crate::hooks::PassHooks;
use crate::product::{Stack, Tape, kernel};
use crate::tensors::{indices, like};
use crate::transfer::send;
use crate::{Error, Result, Site};

pub(crate) struct Decoder {
    /// The type of its activations. On a CPU in f32, its matrices may be in half precision.
    pub(crate) kind: Kind,
    pub(crate) embedding: Tensor,
    pub(crate) embedding_scale: Option<f64>,
    pub(crate) positions: Option<Tensor>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) final_norm: Norm,
    /// `None` if the checkpoint has none, as an embedding model or a classifier has not.
    pub(crate) head: Option<Stack>,
    pub(crate) logit_cap: Option<f64>,
    /// What comes before the list of blocks in the name of a module of transformers.
    pub(crate) module_root: &'static str,
    /// The files that its matrices lie in. This field is last, so that it is dropped after them.
    pub(crate) mappings: Vec<Mapping>,
}

/// How much of the decoder a pass runs.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The first block. Above 0, its input must be given, or come from a hook.
    pub(crate) start: usize,
    /// The pass ends with the block that holds this site.
    pub(crate) last: Site,
}

impl Extent {
    /// The blocks that run, in a model of so many.
    pub(crate) fn blocks(self, layers: usize) -> std::ops::Range<usize> {
        self.start
            ..(self.start..layers)
                .find(|&layer| self.last <= Site::ResidPre(layer))
                .unwrap_or(layers)
    }
}

impl Decoder {
    /// Runs a batch, from `input` if the first block's is given. Returns the logits of the packed
    /// tokens `read`, `[read, vocabulary]`, if there are any.
    pub(crate) fn pass(
        &self,
        batch: &Batch,
        input: Option<Tensor>,
        hooks: &mut PassHooks<'_>,
        extent: Extent,
        read: &[usize],
    ) -> Result<Option<Tensor>> {
        self.check_files()?;
        let mut x = match input {
            Some(input) => input,
            None => self.embed(batch, hooks)?,
        };
        let mut layout = Layout::new(batch, x.device())?;
        for (layer, block) in self.blocks.iter().enumerate().skip(extent.start) {
            if extent.last < Site::ResidPre(layer) {
                break;
            }
            check_interrupt()?;
            if block.device != x.device() {
                x = x.f_to_device(block.device)?;
                layout = Layout::new(batch, x.device())?;
            }
            layout.keep(layer, Part::Input, &x.f_unsqueeze(0)?)?;
            x = hooks.visit(Site::ResidPre(layer), x)?;
            if extent.last > Site::ResidPre(layer) {
                x = block.forward(&x, &mut layout, hooks)?;
            }
        }
        let logits = self.finish(&x, hooks, extent, read)?;
        self.check_files()?;
        Ok(logits)
    }

    /// An error if a file that the weights lie in has changed.
    pub(crate) fn check_files(&self) -> Result<()> {
        self.mappings.iter().try_for_each(Mapping::check_unchanged)
    }

    /// Its matrices that are held in NF4.
    pub(crate) fn quantised(&self) -> Vec<&Nf4> {
        let linears = self.blocks.iter().flat_map(Block::all_linears);
        linears.flat_map(Linear::quantised).collect()
    }

    /// Whether our kernel computes attention in every block, unless a hook watches its maps.
    pub(crate) fn attends_by_kernel(&self) -> bool {
        let is_able = |block: &Block| {
            kernel(block.device, self.kind).is_some() && block.attention.score_cap.is_none()
        };
        self.blocks.iter().all(is_able)
    }

    /// What follows the last block.
    fn finish(
        &self,
        x: &Tensor,
        hooks: &mut PassHooks<'_>,
        extent: Extent,
        read: &[usize],
    ) -> Result<Option<Tensor>> {
        if extent.last < Site::FinalNorm {
            return Ok(None);
        }
        let x = hooks.visit(Site::FinalNorm, self.final_norm.forward(x)?)?;
        // Logits are wide, so they are computed only where they are read or captured.
        let tokens = hooks.narrow(Site::Logits, read);
        if tokens.is_empty() {
            return Ok(None);
        }
        let x = x.f_index_select(0, &indices(tokens.iter().copied(), x.device())?)?;
        let logits = self.unembed(&x, &mut hooks.tape)?;
        let logits = hooks.visit(Site::Logits, logits)?;
        if read.is_empty() || read == tokens {
            return Ok((!read.is_empty()).then_some(logits));
        }
        let rows = read.iter().map(|token| tokens.partition_point(|other| other < token));
        Ok(Some(logits.f_index_select(0, &indices(rows, logits.device())?)?))
    }

    fn embed(&self, batch: &Batch, hooks: &mut PassHooks<'_>) -> Result<Tensor> {
        let device = self.embedding.device();
        let ids = match &batch.ids {
            Some(ids) => send(ids, device)?,
            None => indices(batch.tokens.iter().map(|token| token.id as usize), device)?,
        };
        let mut x = self.embedding.f_index_select(0, &ids)?.f_to_kind(self.kind)?;
        if let Some(scale) = self.embedding_scale {
            // Rounded to the model's type first, as it was in training.
            x = x.f_mul(&like(&Tensor::f_from_slice(&[scale])?, &x)?)?;
        }
        let x = hooks.visit(Site::Embed, x)?;
        let Some(table) = &self.positions else { return Ok(x) };
        let positions = indices(batch.tokens.iter().map(|token| token.position), device)?;
        Ok(x.f_add(&table.f_index_select(0, &positions)?)?)
    }

    pub(crate) fn head(&self) -> Result<&Stack> {
        let problem = "this checkpoint has no output head, so it gives activations but no logits";
        self.head.as_ref().ok_or_else(|| Error::request(problem))
    }

    fn unembed(&self, x: &Tensor, tape: &mut Tape) -> Result<Tensor> {
        let head = self.head()?;
        let x = x.f_to_device(head.device())?;
        let (_, logits) = tape.linear(&x, head)?;
        soft_cap(logits, self.logit_cap)
    }

    /// Where the last thing that it computes lies.
    pub(crate) fn output_device(&self) -> Device {
        self.head.as_ref().map_or(self.final_norm.gain.device(), Stack::device)
    }

    pub(crate) fn lens(&self, states: &Tensor) -> Result<Tensor> {
        self.check_files()?;
        let normed = self.final_norm.forward(&like(states, &self.final_norm.gain)?)?;
        let mut head = self.head()?.clone();
        if states.requires_grad() {
            head = head.for_graph()?;
        }
        let rows = normed.f_reshape([-1, head.width()])?.f_to_kind(self.kind)?;
        let logits = soft_cap(head.linear(&rows.f_to_device(head.device())?)?, self.logit_cap)?;
        self.check_files()?;
        let mut shape = states.size();
        shape.pop();
        shape.push(logits.size()[1]);
        Ok(logits.f_view(shape.as_slice())?)
    }
}

/// `cap · tanh(x / cap)`.
fn soft_cap(x: Tensor, cap: Option<f64>) -> Result<Tensor> {
    let Some(cap) = cap else { return Ok(x) };
    Ok(x.f_div_scalar(cap)?.f_tanh()?.f_mul_scalar(cap)?)
}
