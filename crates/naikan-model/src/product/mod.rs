//! Matrix products. On a CPU, those in f32 go to naikan-kernel, and all others to libtorch.

mod openmp;
pub(crate) mod rows;
mod stack;
mod sum;
mod tape;
pub(crate) mod views;

use std::num::NonZeroUsize;

use naikan_kernel::{Kernel, Term};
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

/// Writes `left[i] · right[i]` to `output[i]`, for each matrix of a batch. `output` shares no memory
/// with the others.
pub(crate) fn each_product(
    left: &Tensor,
    right: &Tensor,
    output: &mut Tensor,
    write: Write,
) -> Result<()> {
    let Some(kernel) = kernel_for(output) else {
        match write {
            Write::Replace => output.f_copy_(&left.f_bmm(right)?)?,
            Write::Add => drop(output.f_baddbmm_(left, right)?),
        }
        return Ok(());
    };
    let left = views::by_rows(left)?;
    let right = views::by_rows(right)?;
    let left = views::Matrices::of(&left)?;
    let right = views::Matrices::of(&right)?;
    for index in 0..left.count() {
        let left = left.get(index)?.into();
        let right = [Term::new(right.get(index)?.into())];
        let mut output = output.f_get(index as i64)?;
        match write {
            Write::Replace => kernel.product(left, &right, views::output(&mut output)?)?,
            Write::Add => kernel.add_product(left, &right, views::output(&mut output)?)?,
        }
    }
    Ok(())
}
