//! What happens to queries, and to keys, between their projection and their product.

use tch::Tensor;

use crate::Result;
use crate::decoder::Norm;
use crate::decoder::norm::LinearNorm;
use crate::decoder::rotation::Rotation;

/// The norm that comes before rope.
pub(crate) enum Preparation {
    NoNorm,
    NormOfEachHead(Norm),
    NormOfAllHeads(Norm),
}

/// A preparation's derivative at several tokens: first `across_heads`, and then `within_heads`.
pub(super) struct LinearPreparation {
    across_heads: Option<LinearNorm>,
    /// `[tokens, heads, head_dim, head_dim]`.
    pub(super) within_heads: Tensor,
}

impl Preparation {
    /// The norm and then rope, for `x` of `[tokens, heads, head_dim]`.
    pub(super) fn apply(&self, x: &Tensor, rotation: Option<&Rotation>) -> Result<Tensor> {
        let normed = match self {
            Self::NoNorm => x.shallow_clone(),
            Self::NormOfEachHead(norm) => norm.forward(x)?,
            Self::NormOfAllHeads(norm) => norm.forward(&x.f_flatten(1, 2)?)?.f_reshape_as(x)?,
        };
        match rotation {
            Some(rotation) => rotation.apply(&normed),
            None => Ok(normed),
        }
    }

    pub(super) fn linearise(
        &self,
        x: &Tensor,
        rotation: Option<&Rotation>,
    ) -> Result<LinearPreparation> {
        let (tokens, heads, head_dim) = x.size3()?;
        let mut matrices = match rotation {
            Some(rotation) => rotation.matrices(head_dim)?,
            None => Tensor::f_eye(head_dim, (x.kind(), x.device()))?,
        };
        let mut across_heads = None;
        match self {
            Self::NoNorm => {}
            Self::NormOfEachHead(norm) => {
                matrices = matrices.f_matmul(&norm.linearise(x)?.matrices()?)?;
            }
            Self::NormOfAllHeads(norm) => {
                across_heads = Some(norm.linearise(&x.f_flatten(1, 2)?)?);
            }
        }
        let within_heads = matrices.f_expand([tokens, heads, head_dim, head_dim], false)?;
        Ok(LinearPreparation { across_heads, within_heads })
    }
}

impl LinearPreparation {
    pub(super) fn mixes_heads(&self) -> bool {
        self.across_heads.is_some()
    }

    /// Pushes a tangent, `[heads, head_dim, directions]`, through the part that mixes heads.
    pub(super) fn push_across_heads(&self, token: i64, tangent: Tensor) -> Result<Tensor> {
        let Some(norm) = &self.across_heads else { return Ok(tangent) };
        let pushed = norm.push(token, &tangent.f_flatten(0, 1)?)?.form()?;
        Ok(pushed.f_reshape_as(&tangent)?)
    }
}
