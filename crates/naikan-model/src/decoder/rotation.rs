use tch::{Device, Kind, Tensor};

use crate::Result;
use crate::config::Rope;
use crate::tensors::wide;

/// Rope's rotation for each of several tokens.
pub(super) struct Rotation {
    /// `[tokens, 1, head_dim]`.
    cos: Tensor,
    /// The same shape, negative in the first half.
    sin: Tensor,
}

impl Rotation {
    /// Angles are computed in at least f32: bf16 cannot tell position 256 from 257.
    pub(super) fn new(rope: &Rope, head_dim: i64, positions: &Tensor, kind: Kind) -> Result<Self> {
        let device: Device = positions.device();
        let frequencies = Tensor::f_from_slice(&rope.frequencies(head_dim as usize))?;
        let frequencies = frequencies.f_to_kind(wide(kind))?.f_to_device(device)?;
        let angles = positions.f_to_kind(wide(kind))?.f_view([-1, 1, 1])?.f_mul(&frequencies)?;
        let (cos, sin) = (angles.f_cos()?.f_to_kind(kind)?, angles.f_sin()?.f_to_kind(kind)?);
        Ok(Self {
            cos: Tensor::f_cat(&[&cos, &cos], -1)?,
            sin: Tensor::f_cat(&[&sin.f_neg()?, &sin], -1)?,
        })
    }

    /// Rotates `x`, `[tokens, heads, head_dim]`. Dimension `i` pairs with `i + head_dim / 2`.
    pub(super) fn apply(&self, x: &Tensor) -> Result<Tensor> {
        let halves = x.f_chunk(2, -1)?;
        let swapped = Tensor::f_cat(&[&halves[1], &halves[0]], -1)?;
        Ok(x.f_mul(&self.cos)?.f_addcmul(&swapped, &self.sin)?)
    }

    /// The rotations as matrices, `[tokens, 1, head_dim, head_dim]`.
    pub(super) fn matrices(&self) -> Result<Tensor> {
        let identity = Tensor::f_eye(self.cos.size()[2], (self.cos.kind(), self.cos.device()))?;
        Ok(self.apply(&identity)?.f_transpose(-1, -2)?.f_unsqueeze(1)?)
    }
}
