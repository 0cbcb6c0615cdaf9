//! The loss of a batch and its gradient by the adapter's factors.

use tch::{Reduction, Tensor};

use super::batch::Layout;
use super::{Batch, Block, Cache, Decoder};
use crate::Result;
use crate::hooks::PassHooks;
use crate::tensors::{indices, like, widened};

impl Block {
    /// Each updated projection's `down` and `up`.
    pub(crate) fn factors(&self) -> impl Iterator<Item = &Tensor> {
        let updates = self
            .linears()
            .into_iter()
            .flat_map(|linear| &linear.parts)
            .flat_map(|part| &part.update);
        updates.flat_map(|update| [&update.down, &update.up])
    }
}

impl Decoder {
    pub(crate) fn factors(&self) -> Vec<&Tensor> {
        self.blocks.iter().flat_map(Block::factors).collect()
    }

    /// The summed cross-entropy of `targets`, each a packed token and the id that should follow
    /// it, and its gradient in the order of [`factors`](Self::factors).
    ///
    /// With `recompute`, only each block's input is kept, and the block is run again when its turn
    /// comes in the backward pass. Autograd then holds one block's activations and decoded weights.
    pub(crate) fn loss(
        &self,
        batch: &Batch,
        targets: &[(usize, u32)],
        recompute: bool,
    ) -> Result<(Tensor, Vec<Tensor>)> {
        let (mut cache, mut hooks) = (Cache::passing(None), PassHooks::new(&[], &[], &[]));
        let keys = cache.admit(batch)?;
        let mut x = self.embed(batch, &mut hooks)?;
        let mut layout = (x.device(), Layout::new(batch, &keys, x.device())?);
        let mut forward = |block: &Block, x: &Tensor| {
            if block.device != layout.0 {
                layout = (block.device, Layout::new(batch, &keys, block.device)?);
            }
            block.forward(&x.f_to_device(block.device)?, &mut layout.1, &mut cache, &mut hooks)
        };
        let tracked = |x: &Tensor| x.f_detach()?.f_set_requires_grad(true);
        let mut inputs = Vec::new();
        for block in &self.blocks {
            let _guard = recompute.then(tch::no_grad_guard);
            let output = forward(block, &x)?;
            inputs.extend(Some(std::mem::replace(&mut x, output)).filter(|_| recompute));
        }
        if recompute {
            x = tracked(&x)?;
        }
        let read =
            x.f_index_select(0, &indices(targets.iter().map(|target| target.0), x.device())?)?;
        let logits = widened(&self.unembed(&self.final_norm.forward(&read)?)?)?;
        let ids = indices(targets.iter().map(|target| target.1 as usize), logits.device())?;
        let loss = logits.f_cross_entropy_loss::<Tensor>(&ids, None, Reduction::Sum, -100, 0.0)?;
        if !recompute {
            return Ok((
                loss.f_detach()?,
                Tensor::f_run_backward(&[&loss], &self.factors(), false, false)?,
            ));
        }

        let (mut slope, mut gradients) =
            (Tensor::f_run_backward(&[&loss], &[&x], false, false)?, Vec::new());
        for (block, input) in self.blocks.iter().zip(inputs).rev() {
            let input = tracked(&input)?;
            let output = forward(block, &input)?;
            let product = output.f_mul(&like(&slope[0], &output)?)?.f_sum(None)?;
            let wanted: Vec<_> = [&input].into_iter().chain(block.factors()).collect();
            slope = Tensor::f_run_backward(&[product], &wanted, false, false)?;
            gradients.push(slope.split_off(1));
        }
        Ok((loss.f_detach()?, gradients.into_iter().rev().flatten().collect()))
    }
}
