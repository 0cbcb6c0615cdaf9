use tch::Tensor;

use super::Nf4;
use crate::Result;
use crate::product::linear;
use crate::tensors::{like, wide};

/// `x Wᵀ + b`, for one of the checkpoint's projections or several that are stacked.
pub(crate) struct Linear {
    pub(crate) weight: Weight,
    pub(crate) bias: Option<Tensor>,
    /// In the order of their rows.
    pub(crate) parts: Vec<Projection>,
}

pub(crate) enum Weight {
    /// `[out, in]`.
    Dense(Tensor),
    /// One for each part, decoded each time that it is used.
    Nf4(Vec<Nf4>),
}

pub(crate) struct Projection {
    /// From the list of blocks on, such as `layers.0.self_attn.q_proj`.
    pub(crate) name: String,
    /// `[out, in]`.
    pub(crate) shape: [i64; 2],
    /// From an adapter that came with the checkpoint. It is never trained or taken off.
    pub(crate) built_in: Option<Update>,
    pub(crate) update: Option<Update>,
}

impl Projection {
    fn updates(&self) -> impl Iterator<Item = &Update> {
        self.built_in.iter().chain(&self.update)
    }
}

/// LoRA's `scale · up · down`, in at least f32.
pub(crate) struct Update {
    /// `[rank, in]`.
    pub(crate) down: Tensor,
    /// `[out, rank]`.
    pub(crate) up: Tensor,
    pub(crate) scale: f64,
}

impl Linear {
    pub(super) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let y = match &self.bias {
            // Half precision would round the product and the sum apart.
            Some(bias) if x.kind() != wide(x.kind()) => x.f_linear(&self.frozen()?, Some(bias))?,
            Some(bias) => linear(x, &self.frozen()?)?.f_add_(bias)?,
            None => linear(x, &self.frozen()?)?,
        };
        let Some([down, up]) = self.update()? else { return Ok(y) };
        let low = like(x, &down)?.f_mm(&down.f_tr()?)?;
        Ok(like(&y, &up)?.f_addmm_(&low, &up.f_tr()?)?.f_to_kind(y.kind())?)
    }

    fn frozen(&self) -> Result<Tensor> {
        match &self.weight {
            Weight::Dense(weight) => Ok(weight.shallow_clone()),
            Weight::Nf4(parts) if parts.len() == 1 => parts[0].decode(),
            Weight::Nf4(parts) => {
                Ok(Tensor::f_cat(&parts.iter().map(Nf4::decode).collect::<Result<Vec<_>>>()?, 0)?)
            }
        }
    }

    /// All parts' updates as one pair of factors, with the scale in `up`.
    fn update(&self) -> Result<Option<[Tensor; 2]>> {
        let updates = self.parts.iter().flat_map(Projection::updates);
        let downs: Vec<_> = updates.map(|update| &update.down).collect();
        let Some(first) = downs.first() else { return Ok(None) };
        let mut ups = Vec::new();
        for part in &self.parts {
            let mut columns =
                vec![Tensor::f_zeros([part.shape[0], 0], (first.kind(), first.device()))?];
            for update in part.updates() {
                columns.push(update.up.f_mul_scalar(update.scale)?);
            }
            ups.push(Tensor::f_cat(&columns, 1)?);
        }
        Ok(Some([Tensor::f_cat(&downs, 0)?, Tensor::f_block_diag(&ups)?]))
    }

    /// The matrix that `forward` multiplies by, `[out, in]`.
    pub(super) fn matrix(&self) -> Result<Tensor> {
        let frozen = self.frozen()?;
        let Some([down, up]) = self.update()? else { return Ok(frozen) };
        Ok(like(&frozen, &up)?.f_addmm(&up, &down)?.f_to_kind(frozen.kind())?)
    }

    /// What holds the frozen weight.
    pub(crate) fn storage(&self) -> Vec<&Tensor> {
        match &self.weight {
            Weight::Dense(weight) => vec![weight],
            Weight::Nf4(parts) => parts.iter().flat_map(Nf4::tensors).collect(),
        }
    }
}
