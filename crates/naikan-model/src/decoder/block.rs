use tch::{Device, Tensor};

use super::batch::Layout;
use super::{Attention, Cache, Experts, Linear, Mlp, Norms};
use crate::hooks::PassHooks;
use crate::{Error, Result, Site};

pub(crate) struct Block {
    pub(crate) attention_norms: Norms,
    pub(crate) attention: Attention,
    pub(crate) mlp_norms: Norms,
    pub(crate) feed_forward: FeedForward,
    /// Whether the MLP reads the block's input, and not the stream after attention.
    pub(crate) is_parallel: bool,
    pub(crate) device: Device,
}

pub(crate) enum FeedForward {
    Dense(Mlp),
    Mixture(Experts),
}

/// One sequence as a block's attention has seen it.
pub(crate) struct Context {
    /// Both `[1, kv_heads, tokens, head_dim]`.
    pub(crate) keys: Tensor,
    pub(crate) values: Tensor,
    /// Whether it [is long](crate::Architecture::is_long) to longrope.
    pub(crate) is_long: bool,
}

impl Block {
    /// The projections that can take an adapter, which those of experts cannot.
    pub(crate) fn linears(&self) -> Vec<&Linear> {
        let mut linears = vec![&self.attention.qkv, &self.attention.out];
        if let FeedForward::Dense(mlp) = &self.feed_forward {
            linears.extend([&mlp.input, &mlp.output]);
        }
        linears
    }

    pub(crate) fn linears_mut(&mut self) -> Vec<&mut Linear> {
        let mut linears = vec![&mut self.attention.qkv, &mut self.attention.out];
        if let FeedForward::Dense(mlp) = &mut self.feed_forward {
            linears.extend([&mut mlp.input, &mut mlp.output]);
        }
        linears
    }

    /// What holds the frozen weights of all its projections.
    pub(crate) fn storage(&self) -> Vec<&Tensor> {
        let mut linears = self.linears();
        if let FeedForward::Mixture(mixture) = &self.feed_forward {
            linears.extend(mixture.experts.iter().flat_map(|mlp| [&mlp.input, &mlp.output]));
        }
        linears.into_iter().flat_map(Linear::storage).collect()
    }

    pub(super) fn forward(
        &self,
        x: &Tensor,
        layout: &mut Layout,
        cache: &mut Cache<'_>,
        hooks: &mut PassHooks<'_>,
    ) -> Result<Tensor> {
        let layer = self.attention.layer;
        let attention_input = self.attention_norms.enter(x)?;
        let attended = self.attention.forward(&attention_input, layout, cache, hooks)?;
        let attended = hooks.visit(Site::AttnOut(layer), self.attention_norms.leave(&attended)?)?;
        let mid = hooks.visit(Site::ResidMid(layer), x.f_add(&attended)?)?;

        let mlp_input = self.mlp_norms.enter(if self.is_parallel { x } else { &mid })?;
        let computed = match &self.feed_forward {
            FeedForward::Dense(mlp) => {
                let neurons = hooks.visit(Site::MlpAct(layer), mlp.neurons(&mlp_input)?)?;
                mlp.output.forward(&neurons)?
            }
            FeedForward::Mixture(experts) => experts.forward(&mlp_input, layer, hooks)?,
        };
        let computed = hooks.visit(Site::MlpOut(layer), self.mlp_norms.leave(&computed)?)?;
        hooks.visit(Site::ResidPost(layer), mid.f_add(&computed)?)
    }

    /// Pushes tangents through the block. `x` is its input for the last tokens of `context`.
    /// `tangents` belong to the first of those tokens, and the rest have none yet. Returns the
    /// tangents of the tokens in `wanted`.
    pub(crate) fn push(
        &self,
        x: &Tensor,
        context: &Context,
        tangents: &[Tensor],
        wanted: &[usize],
    ) -> Result<Vec<Tensor>> {
        let FeedForward::Dense(mlp) = &self.feed_forward else {
            return Err(Error::request("the tuned path cannot cross a mixture of experts"));
        };
        let attention_input = self.attention_norms.enter(x)?;
        let (attended, attention) = self.attention.linearise(&attention_input, context)?;
        let attention_norms = self.attention_norms.linearise(x, &attended)?;
        let mid = x.f_add(&self.attention_norms.leave(&attended)?)?;

        let mlp_source = if self.is_parallel { x } else { &mid };
        let (computed, mlp) = mlp.linearise(&self.mlp_norms.enter(mlp_source)?)?;
        let mlp_norms = self.mlp_norms.linearise(mlp_source, &computed)?;

        let mut outputs = Vec::new();
        attention.push(&attention_norms, tangents, wanted, |token, d_attended| {
            let at = token as i64;
            let d_input = tangents.get(token);
            let mut d_stream = attention_norms.leave(at, d_attended)?;
            if let Some(d_input) = d_input {
                d_stream = d_stream.f_add_(d_input)?;
            }
            let d_mlp_source = if self.is_parallel { d_input } else { Some(&d_stream) };
            if let Some(d_mlp_source) = d_mlp_source {
                let d_computed = mlp.push(at, &mlp_norms.enter(at, d_mlp_source)?)?;
                d_stream = d_stream.f_add_(&mlp_norms.leave(at, d_computed)?)?;
            }
            outputs.push(d_stream);
            Ok(())
        })?;
        Ok(outputs)
    }
}
