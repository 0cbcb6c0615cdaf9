//! The steps between products, by our kernel. Each is one pass over memory where libtorch makes
//! several, and for a single token libtorch's overhead would cost more than their arithmetic.

use naikan_kernel::Kernel;
use tch::{Device, Kind, Tensor};

use super::views;
use crate::Result;

/// Over the last dimension of `x`.
pub(crate) fn rms_norm(kernel: Kernel, x: &Tensor, gain: &Tensor, eps: f64) -> Result<Tensor> {
    if x.dim() != 2 {
        let rows = x.f_reshape([-1, gain.size()[0]])?;
        return Ok(rms_norm(kernel, &rows, gain, eps)?.f_view_as(x)?);
    }
    let gain = views::vector(gain)?;
    let rows = views::by_rows(x)?;
    let mut normed = empty_like(&rows)?;
    kernel.rms_norm(views::matrix(&rows)?, gain, eps as f32, views::output(&mut normed)?)?;
    Ok(normed)
}

/// Both are `[tokens, neurons]`.
pub(crate) fn gated_silu(kernel: Kernel, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
    let mut neurons = empty_like(gate)?;
    kernel.gated_silu(views::matrix(gate)?, views::matrix(up)?, views::output(&mut neurons)?)?;
    Ok(neurons)
}

/// `x` is `[tokens, heads, head_dim]`, and the others are `[tokens, 1, head_dim]`.
pub(crate) fn rope(kernel: Kernel, x: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
    let rows = views::by_rows(&x.f_flatten(1, 2)?)?;
    let mut turned = empty_like(&rows)?;
    kernel.rope(
        views::matrix(&rows)?,
        views::matrix(&cos.f_squeeze_dim(1)?)?,
        views::matrix(&sin.f_squeeze_dim(1)?)?,
        views::output(&mut turned)?,
    )?;
    Ok(turned.f_view_as(x)?)
}

fn empty_like(matrix: &Tensor) -> Result<Tensor> {
    Ok(Tensor::f_empty(matrix.size(), (Kind::Float, Device::Cpu))?)
}
