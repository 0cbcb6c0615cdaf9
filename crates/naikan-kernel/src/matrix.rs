//! Matrices that lie by rows in a slice.

use std::ops::Range;

use half::{bf16, f16};

use crate::error::check_size;
use crate::{Error, Result};

/// A matrix in a slice. Each row lies in one piece.
#[derive(Debug, Clone, Copy)]
pub struct Matrix<'a, E = f32> {
    /// It holds all the rows, which the unsafe code relies on.
    pub(crate) values: &'a [E],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) step: usize,
}

/// A matrix of any type that the kernel can widen to f32. Each [`Matrix`] converts into it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum AnyMatrix<'a> {
    /// In single precision.
    F32(Matrix<'a, f32>),
    /// In bfloat16.
    Bf16(Matrix<'a, bf16>),
    /// In half precision.
    F16(Matrix<'a, f16>),
}

/// Where a result goes: a matrix of f32 whose rows do not overlap.
#[derive(Debug)]
pub struct MatrixMut<'a> {
    /// It holds all the rows, which the unsafe code relies on.
    pub(crate) values: &'a mut [f32],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) step: usize,
}

/// Evaluates `$body` with `$typed` as the [`Matrix`] in an [`AnyMatrix`].
macro_rules! with_type {
    ($matrix:expr, |$typed:ident| $body:expr) => {
        match $matrix {
            $crate::AnyMatrix::F32($typed) => $body,
            $crate::AnyMatrix::Bf16($typed) => $body,
            $crate::AnyMatrix::F16($typed) => $body,
        }
    };
}
pub(crate) use with_type;

fn check_fit(length: usize, rows: usize, columns: usize, step: usize) -> Result<()> {
    if rows == 0 || columns == 0 {
        return Err(Error::Argument("a matrix needs at least one row and one column"));
    }
    let last_start = (rows - 1).checked_mul(step);
    match last_start.and_then(|start| start.checked_add(columns)) {
        Some(end) if end <= length => Ok(()),
        _ => Err(Error::TooShort { rows, columns, step, length }),
    }
}

impl<'a, E> Matrix<'a, E> {
    /// Rows that follow each other without a gap.
    pub fn new(values: &'a [E], rows: usize, columns: usize) -> Result<Self> {
        Self::strided(values, rows, columns, columns)
    }

    /// Rows that start `step` entries apart. With a step of 0 they are all the same row.
    pub fn strided(values: &'a [E], rows: usize, columns: usize, step: usize) -> Result<Self> {
        check_fit(values.len(), rows, columns, step)?;
        Ok(Self { values, rows, columns, step })
    }

    /// Its rows and its columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &'a [E] {
        &self.values[row * self.step..][..self.columns]
    }

    /// Neither range may be empty.
    #[inline(always)]
    pub(crate) fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.start < rows.end && rows.end <= self.rows);
        assert!(columns.start < columns.end && columns.end <= self.columns);
        let values = &self.values[rows.start * self.step + columns.start..];
        Self { values, rows: rows.len(), columns: columns.len(), step: self.step }
    }
}

impl AnyMatrix<'_> {
    /// Its rows and its columns.
    pub fn shape(&self) -> (usize, usize) {
        with_type!(self, |matrix| matrix.shape())
    }
}

impl<'a> MatrixMut<'a> {
    /// Rows that follow each other without a gap.
    pub fn new(values: &'a mut [f32], rows: usize, columns: usize) -> Result<Self> {
        Self::strided(values, rows, columns, columns)
    }

    /// Rows that start `step` entries apart. What lies between them is left as it is.
    pub fn strided(
        values: &'a mut [f32],
        rows: usize,
        columns: usize,
        step: usize,
    ) -> Result<Self> {
        check_fit(values.len(), rows, columns, step)?;
        if rows > 1 && step < columns {
            return Err(Error::Argument("the rows of an output overlap"));
        }
        Ok(Self { values, rows, columns, step })
    }

    /// Those of its columns.
    pub fn columns(&mut self, columns: Range<usize>) -> Result<MatrixMut<'_>> {
        if columns.is_empty() || columns.end > self.columns {
            return Err(Error::Argument("those columns are not in the output"));
        }
        MatrixMut::strided(&mut self.values[columns.start..], self.rows, columns.len(), self.step)
    }

    pub(crate) fn check_shape(&self, rows: usize, columns: usize) -> Result<()> {
        check_size("the height of the output", rows, self.rows)?;
        check_size("the width of the output", columns, self.columns)
    }
}

impl<'a> From<Matrix<'a, f32>> for AnyMatrix<'a> {
    fn from(matrix: Matrix<'a, f32>) -> Self {
        Self::F32(matrix)
    }
}

impl<'a> From<Matrix<'a, bf16>> for AnyMatrix<'a> {
    fn from(matrix: Matrix<'a, bf16>) -> Self {
        Self::Bf16(matrix)
    }
}

impl<'a> From<Matrix<'a, f16>> for AnyMatrix<'a> {
    fn from(matrix: Matrix<'a, f16>) -> Self {
        Self::F16(matrix)
    }
}
