use std::num::NonZeroUsize;

use naikan_kernel::half::{bf16, f16};
use naikan_kernel::{AnyMatrix, Kernel, Matrix, MatrixMut};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Each set of instructions on one thread, and the fastest on several too.
pub(crate) fn kernels() -> Vec<Kernel> {
    let fastest = Kernel::detect().expect("these tests need AVX2 or NEON");
    let threaded = [2, 5].map(|threads| fastest.with_threads(NonZeroUsize::new(threads).unwrap()));
    Kernel::available().chain(threaded).collect()
}

/// Mostly small, where every edge of a vector and a tile is, and at times past the edge of a block.
pub(crate) fn size(most: usize) -> impl Strategy<Value = usize> {
    prop_oneof![2 => 1..8_usize, 3 => 1..70_usize, 2 => 1..most]
}

pub(crate) fn random(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Precision {
    F32,
    Bf16,
    F16,
}

pub(crate) fn precision() -> impl Strategy<Value = Precision> {
    prop_oneof![Just(Precision::F32), Just(Precision::Bf16), Just(Precision::F16)]
}

/// A random matrix with NaN before it and between its rows, so that a stray read shows.
pub(crate) struct Sample {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    step: usize,
    precision: Precision,
    single: Vec<f32>,
    brain: Vec<bf16>,
    half: Vec<f16>,
}

impl Sample {
    pub(crate) fn new(rng: &mut TestRng, rows: usize, columns: usize) -> Self {
        Self::in_precision(rng, rows, columns, Precision::F32)
    }

    pub(crate) fn in_precision(
        rng: &mut TestRng,
        rows: usize,
        columns: usize,
        precision: Precision,
    ) -> Self {
        let step = columns + rng.next_u32() as usize % 3;
        let mut single = vec![f32::NAN; 1 + (rows - 1) * step + columns];
        for row in 0..rows {
            for entry in &mut single[1 + row * step..][..columns] {
                let value = rng.next_u32() as i32 as f32 / i32::MAX as f32;
                *entry = match precision {
                    Precision::F32 => value,
                    Precision::Bf16 => bf16::from_f32(value).into(),
                    Precision::F16 => f16::from_f32(value).into(),
                };
            }
        }
        let brain = single.iter().copied().map(bf16::from_f32).collect();
        let half = single.iter().copied().map(f16::from_f32).collect();
        Self { rows, columns, step, precision, single, brain, half }
    }

    pub(crate) fn row(&self, row: usize) -> &[f32] {
        &self.single[1 + row * self.step..][..self.columns]
    }

    pub(crate) fn at(&self, row: usize, column: usize) -> f64 {
        self.row(row)[column].into()
    }

    pub(crate) fn widened(&self) -> Matrix<'_> {
        self.view(&self.single)
    }

    pub(crate) fn stored(&self) -> AnyMatrix<'_> {
        match self.precision {
            Precision::F32 => self.widened().into(),
            Precision::Bf16 => self.view(&self.brain).into(),
            Precision::F16 => self.view(&self.half).into(),
        }
    }

    fn view<'a, E>(&self, values: &'a [E]) -> Matrix<'a, E> {
        Matrix::strided(&values[1..], self.rows, self.columns, self.step).unwrap()
    }

    /// The entries after `write` has had a copy of the matrix as its output. Each kernel must give
    /// the same bits, and leave the gaps alone.
    pub(crate) fn written(&self, write: impl Fn(Kernel, MatrixMut<'_>)) -> Vec<Vec<f32>> {
        let results = kernels().into_iter().map(|kernel| {
            let mut values = [&self.single[..], &[f32::NAN; 16]].concat();
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 77.0);
            let output = MatrixMut::strided(&mut values[1..], self.rows, self.columns, self.step);
            write(kernel, output.unwrap());
            let mut rows = Vec::new();
            for row in 0..self.rows {
                let entries = &mut values[1 + row * self.step..][..self.columns];
                rows.push(entries.to_vec());
                entries.fill(77.0);
            }
            assert!(values.iter().all(|&value| value == 77.0), "{kernel:?} wrote in a gap");
            rows
        });
        let results = Vec::from_iter(results);
        for (result, kernel) in results.iter().zip(kernels()) {
            assert!(*result == results[0], "{kernel:?} differs");
        }
        results[0].clone()
    }
}

#[track_caller]
pub(crate) fn assert_near(found: &[Vec<f32>], limit: f64, expected: impl Fn(usize, usize) -> f64) {
    for (row, entries) in found.iter().enumerate() {
        for (column, &entry) in entries.iter().enumerate() {
            let error = (f64::from(entry) - expected(row, column)).abs();
            assert!(error <= limit, "an error of {error:e} at {row}, {column}");
        }
    }
}
