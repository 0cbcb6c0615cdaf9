use tch::{Device, Tensor};

use super::batch::Layout;
use super::norm::LinearNorm;
use super::{Attention, Cache, Linear, Mlp, Norm};
use crate::hooks::PassHooks;
use crate::{Result, Site};

pub(crate) struct Block {
    pub(crate) attention_norm: Norm,
    pub(crate) attention: Attention,
    pub(crate) mlp_norm: Norm,
    pub(crate) mlp: Mlp,
    /// For the attention's output and the MLP's, before they join the residual stream.
    pub(crate) post_norms: Option<[Norm; 2]>,
}

impl Block {
    pub(crate) fn device(&self) -> Device {
        self.attention_norm.gain.device()
    }

    pub(crate) fn linears(&self) -> [&Linear; 4] {
        [&self.attention.qkv, &self.attention.out, &self.mlp.input, &self.mlp.output]
    }

    pub(crate) fn linears_mut(&mut self) -> [&mut Linear; 4] {
        [
            &mut self.attention.qkv,
            &mut self.attention.out,
            &mut self.mlp.input,
            &mut self.mlp.output,
        ]
    }

    pub(super) fn forward(
        &self,
        x: &Tensor,
        layout: &mut Layout,
        cache: &mut Cache<'_>,
        hooks: &mut PassHooks<'_>,
    ) -> Result<Tensor> {
        let layer = self.attention.layer;
        let attended =
            self.attention.forward(&self.attention_norm.forward(x)?, layout, cache, hooks)?;
        let attended = hooks.visit(Site::AttnOut(layer), self.post_norm(0, &attended)?)?;
        let x = hooks.visit(Site::ResidMid(layer), x.f_add(&attended)?)?;

        let computed = self.mlp.forward(&self.mlp_norm.forward(&x)?, layer, hooks)?;
        let computed = hooks.visit(Site::MlpOut(layer), self.post_norm(1, &computed)?)?;
        hooks.visit(Site::ResidPost(layer), x.f_add(&computed)?)
    }

    fn post_norm(&self, which: usize, x: &Tensor) -> Result<Tensor> {
        self.post_norms.as_ref().map_or(Ok(x.shallow_clone()), |norms| norms[which].forward(x))
    }

    /// Pushes tangents through the block. `x` is its input for the last tokens of one row, whose
    /// keys and values are `kept`. `tangents` belong to the first of those tokens, and the rest
    /// have none yet. Returns the tangents of the tokens in `wanted`.
    pub(crate) fn push(
        &self,
        x: &Tensor,
        kept: &[Tensor; 2],
        tangents: &[Tensor],
        wanted: &[usize],
    ) -> Result<Vec<Tensor>> {
        let (attended, attention) =
            self.attention.linearise(&self.attention_norm.forward(x)?, kept)?;
        let mid = x.f_add(&self.post_norm(0, &attended)?)?;
        let (computed, mlp) = self.mlp.linearise(&self.mlp_norm.forward(&mid)?)?;
        let mlp_norm = self.mlp_norm.linearise(&mid)?;
        let post_norms = (self.post_norms.as_ref())
            .map(|[first, second]| -> Result<[LinearNorm; 2]> {
                Ok([first.linearise(&attended)?, second.linearise(&computed)?])
            })
            .transpose()?;

        let mut outputs = Vec::new();
        attention.push(
            &self.attention_norm.linearise(x)?,
            tangents,
            wanted,
            |token, attended| {
                let at = token as i64;
                let post_norm = |which: usize, tangent: Tensor| match &post_norms {
                    Some(norms) => norms[which].push(at, &tangent)?.form(),
                    None => Ok(tangent),
                };
                let mut mid = post_norm(0, attended)?;
                if let Some(input) = tangents.get(token) {
                    mid = mid.f_add_(input)?;
                }
                let computed = post_norm(1, mlp.push(at, &mlp_norm.push(at, &mid)?)?)?;
                outputs.push(mid.f_add_(&computed)?);
                Ok(())
            },
        )?;
        Ok(outputs)
    }
}
