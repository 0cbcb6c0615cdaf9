use tch::Tensor;

use crate::Result;

/// `x Wᵀ + b`.
pub(crate) struct Linear {
    /// `[out, in]`.
    pub(crate) weight: Tensor,
    pub(crate) bias: Option<Tensor>,
}

impl Linear {
    pub(super) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        Ok(x.f_linear(&self.weight, self.bias.as_ref())?)
    }
}

/// `matrix · tangent`. The product runs in the model's type and the result has the tangent's,
/// so that sums over layers are never in half precision.
pub(super) fn push(matrix: &Tensor, tangent: &Tensor) -> Result<Tensor> {
    Ok(matrix.f_mm(&tangent.f_to_kind(matrix.kind())?)?.f_to_kind(tangent.kind())?)
}
