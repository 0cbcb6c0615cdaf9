//! Matrix products. On a CPU, those in f32 go to naikan-kernel, and all others to libtorch.

mod openmp;
pub(crate) mod rows;
mod stack;
mod sum;
mod tape;
pub(crate) mod views;

use std::num::NonZeroUsize;

use naikan_kernel::Kernel;
pub(crate) use openmp::let_idle_threads_sleep;
pub(crate) use stack::Stack;
pub(crate) use sum::Sum;
pub(crate) use tape::Tape;
use tch::{Device, Kind, Tensor};

use crate::Result;

/// Our kernel with libtorch's number of threads, if it can compute in that type on that device.
pub(crate) fn kernel(device: Device, kind: Kind) -> Option<Kernel> {
    if device != Device::Cpu || kind != Kind::Float || !naikan_kernel::IS_OPTIMISED {
        return None;
    }
    let threads = NonZeroUsize::new(tch::get_num_threads() as usize)?;
    Some(Kernel::detect()?.with_threads(threads))
}

/// The kernel for work on `x`. Autograd cannot see into it, so `x` must need no gradient.
pub(crate) fn kernel_for(x: &Tensor) -> Option<Kernel> {
    if x.requires_grad() || x.numel() == 0 { None } else { kernel(x.device(), x.kind()) }
}

/// Whether a product replaces what its output holds, or is added to it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Write {
    Replace,
    Add,
}

/// `left[i] · right[i]` for each matrix of a batch. `right` may be a weight as it is stored.
pub(crate) fn each_product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let (count, rows, _) = left.size3()?;
    let (_, _, columns) = right.size3()?;
    let mut output = Tensor::f_empty([count, rows, columns], (left.kind(), left.device()))?;
    write_each_product(left, right, &mut output, Write::Replace)?;
    Ok(output)
}

/// Writes those products to `output`, which shares no memory with the others.
pub(crate) fn write_each_product(
    left: &Tensor,
    right: &Tensor,
    output: &mut Tensor,
    write: Write,
) -> Result<()> {
    if kernel_for(output).is_none() {
        let right = right.f_to_kind(left.kind())?;
        match write {
            Write::Replace => output.f_copy_(&left.f_bmm(&right)?)?,
            Write::Add => drop(output.f_baddbmm_(left, &right)?),
        }
        return Ok(());
    }
    let left = views::by_rows(left)?;
    for index in 0..left.size()[0] {
        let left = Stack::of(left.f_get(index)?);
        Sum::of(&right.f_get(index)?).write_after(&left, &mut output.f_get(index)?, write)?;
    }
    Ok(())
}
