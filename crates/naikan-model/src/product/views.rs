//! CPU tensors as the slices that naikan-kernel takes.
#![allow(unsafe_code, reason = "tch gives only a pointer to a tensor's memory")]

use std::ops::Range;

use naikan_kernel::half::{bf16, f16};
use naikan_kernel::{AnyMatrix, Matrix, MatrixMut};
use tch::{Device, Kind, Tensor};

use crate::{Error, Result};

/// `tensor`, or a copy of it if its rows do not each lie in one piece.
pub(crate) fn by_rows(tensor: &Tensor) -> Result<Tensor> {
    match tensor.stride().last() {
        Some(1) => Ok(tensor.shallow_clone()),
        _ => Ok(tensor.f_contiguous()?),
    }
}

/// Where the entries of a CPU tensor of `N` dimensions lie.
struct Shape<const N: usize> {
    sizes: [usize; N],
    steps: [usize; N],
    /// The entries from its first to its last, with the gaps between.
    span: usize,
}

impl<const N: usize> Shape<N> {
    /// An error unless the tensor is on the CPU, of type `kind`, not empty, and lies by rows.
    fn of(tensor: &Tensor, kind: Kind) -> Result<Self> {
        let unfit = || {
            let (sizes, steps) = (tensor.size(), tensor.stride());
            Error::Torch(format!("a tensor of {sizes:?} with strides {steps:?} is no CPU matrix"))
        };
        let array = |values: Vec<i64>| <[i64; N]>::try_from(values).map_err(|_| unfit());
        let sizes = array(tensor.size())?.map(|size| size as usize);
        let steps = array(tensor.stride())?.map(|step| step as usize);
        let is_by_rows = steps[N - 1] == 1 || sizes[N - 1] == 1;
        let is_plain = tensor.device() == Device::Cpu && tensor.f_kind()? == kind;
        if !is_plain || !is_by_rows || sizes.contains(&0) {
            return Err(unfit());
        }
        let last: usize = sizes.iter().zip(steps).map(|(size, step)| (size - 1) * step).sum();
        Ok(Self { sizes, steps, span: last + 1 })
    }
}

/// A Rust type with the layout of one of libtorch's, for which every bit pattern is a value.
trait Number: Sized {
    const KIND: Kind;
}

impl Number for f32 {
    const KIND: Kind = Kind::Float;
}

impl Number for bf16 {
    const KIND: Kind = Kind::BFloat16;
}

impl Number for f16 {
    const KIND: Kind = Kind::Half;
}

fn entries<E: Number, const N: usize>(tensor: &Tensor) -> Result<(&[E], Shape<N>)> {
    let shape = Shape::of(tensor, E::KIND)?;
    // SAFETY: the tensor's storage holds `span` aligned entries of that type, and lives as long as
    // the tensor. A slice lasts for one call of the kernel, whose output is another tensor's.
    let entries = unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast(), shape.span) };
    Ok((entries, shape))
}

fn typed<E: Number>(tensor: &Tensor) -> Result<Matrix<'_, E>> {
    let (entries, Shape { sizes: [rows, columns], steps: [step, _], .. }) = entries(tensor)?;
    Ok(Matrix::strided(entries, rows, columns, step)?)
}

pub(crate) fn matrix(tensor: &Tensor) -> Result<Matrix<'_>> {
    typed(tensor)
}

pub(crate) fn any_matrix(tensor: &Tensor) -> Result<AnyMatrix<'_>> {
    Ok(match tensor.f_kind()? {
        Kind::BFloat16 => typed::<bf16>(tensor)?.into(),
        Kind::Half => typed::<f16>(tensor)?.into(),
        _ => matrix(tensor)?.into(),
    })
}

pub(crate) fn vector(tensor: &Tensor) -> Result<&[f32]> {
    Ok(entries::<f32, 1>(tensor)?.0)
}

/// `tensor` must share no memory with the kernel's inputs, as a new tensor does not.
pub(crate) fn output(tensor: &mut Tensor) -> Result<MatrixMut<'_>> {
    let Shape { sizes: [rows, columns], steps: [step, _], span } = Shape::of(tensor, Kind::Float)?;
    // SAFETY: as in `entries`, and no other slice of this memory exists during the call.
    let entries = unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr().cast(), span) };
    Ok(MatrixMut::strided(entries, rows, columns, step)?)
}

/// The matrices of an f32 tensor `[count, rows, columns]`.
pub(crate) struct Matrices<'a> {
    entries: &'a [f32],
    shape: Shape<3>,
}

impl<'a> Matrices<'a> {
    pub(crate) fn of(tensor: &'a Tensor) -> Result<Self> {
        let (entries, shape) = entries(tensor)?;
        Ok(Self { entries, shape })
    }

    /// Those rows of each matrix.
    pub(crate) fn rows(&self, rows: &Range<usize>) -> Result<Vec<Matrix<'a>>> {
        (0..self.shape.sizes[0]).map(|index| self.rows_of(index, rows)).collect()
    }

    fn rows_of(&self, index: usize, rows: &Range<usize>) -> Result<Matrix<'a>> {
        let [matrix_step, row_step, _] = self.shape.steps;
        let start = index * matrix_step + rows.start * row_step;
        let entries = self.entries.get(start..).unwrap_or_default();
        Ok(Matrix::strided(entries, rows.len(), self.shape.sizes[2], row_step)?)
    }
}
