//! AdamW with PyTorch's defaults. tch's own optimiser cannot save its state.

use tch::Tensor;

use crate::Result;

const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;

/// All that a run needs to go on.
pub(super) struct AdamW {
    /// Each parameter, and the running means of its gradient and of that's square.
    slots: Vec<[Tensor; 3]>,
    /// Of each step that has been taken.
    pub(super) losses: Vec<f64>,
}

impl AdamW {
    pub(super) fn new(parameters: &[&Tensor]) -> Result<Self> {
        let slot = |parameter: &&Tensor| {
            Ok([parameter.f_detach()?, parameter.f_zeros_like()?, parameter.f_zeros_like()?])
        };
        Ok(Self { slots: parameters.iter().map(slot).collect::<Result<_>>()?, losses: Vec::new() })
    }

    /// Changes the parameters in place, by `gradients` times `factor`.
    pub(super) fn step(
        &mut self,
        loss: f64,
        gradients: &[Tensor],
        factor: f64,
        rate: f64,
        decay: f64,
    ) -> Result<()> {
        self.losses.push(loss);
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(self.losses.len() as f64));
        for ([parameter, mean, square], gradient) in self.slots.iter_mut().zip(gradients) {
            let gradient = gradient.f_mul_scalar(factor)?;
            let _ = mean.f_lerp_(&gradient, 1.0 - BETAS[0])?;
            let _ = square.f_lerp_(&gradient.f_square()?, 1.0 - BETAS[1])?;
            let spread = square.f_sqrt()?.f_div_scalar_(second.sqrt())?.f_add_scalar_(EPSILON)?;
            let _ = parameter
                .f_mul_scalar_(1.0 - rate * decay)?
                .f_addcdiv_(&mean.f_mul_scalar(-rate / first)?, &spread)?;
        }
        Ok(())
    }

    /// Each parameter, followed by its two running means.
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.slots.iter().flatten()
    }

    pub(super) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor> {
        self.slots.iter_mut().flatten()
    }
}
