use naikan_kernel::half::{bf16, f16};
use naikan_kernel::{Matrix, MatrixMut, Term};
use proptest::prelude::*;

use crate::common::*;

/// What rounding can come to in a sum of so many terms of size up to 1.
fn rounding(terms: usize) -> f64 {
    2e-7 * terms as f64
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn linear_is_x_times_the_transposed_weight(
        (tokens, inputs, outputs) in (size(130), size(1400), size(600)),
        precision in precision(),
        seed: u8,
    ) {
        let rng = &mut random(seed);
        let x = Sample::new(rng, tokens, inputs);
        let weight = Sample::in_precision(rng, outputs, inputs, precision);
        let output = Sample::new(rng, tokens, outputs);
        let with = |weight| output.written(|kernel, y| kernel.linear(x.widened(), weight, y).unwrap());

        let y = with(weight.stored());
        assert_near(&y, rounding(inputs), |token, output| {
            (0..inputs).map(|input| x.at(token, input) * weight.at(output, input)).sum()
        });
        prop_assert!(y == with(weight.widened().into()), "widening changed a bit");
    }

    #[test]
    fn a_product_sums_its_scaled_terms(
        (rows, depth, columns) in (size(130), size(1400), size(400)),
        left_precision in precision(),
        kinds in prop::collection::vec((precision(), any::<bool>()), 1..4),
        adds: bool,
        seed: u8,
    ) {
        let rng = &mut random(seed);
        let left = Sample::in_precision(rng, rows, depth, left_precision);
        let factors = Sample::new(rng, kinds.len(), depth);
        let samples = Vec::from_iter(
            kinds.iter().map(|&(precision, _)| Sample::in_precision(rng, depth, columns, precision)),
        );
        let mut terms = Vec::new();
        let mut sum = vec![vec![0.0; columns]; depth];
        for (index, (sample, &(_, is_scaled))) in samples.iter().zip(&kinds).enumerate() {
            let term = Term::new(sample.stored());
            terms.push(if is_scaled { term.with_factors(factors.row(index)) } else { term });
            for (row, entries) in sum.iter_mut().enumerate() {
                let factor = if is_scaled { factors.at(index, row) } else { 1.0 };
                for (column, entry) in entries.iter_mut().enumerate() {
                    *entry += factor * sample.at(row, column);
                }
            }
        }

        let before = Sample::new(rng, rows, columns);
        let after = before.written(|kernel, output| match adds {
            true => kernel.add_product(left.stored(), &terms, output).unwrap(),
            false => kernel.product(left.stored(), &terms, output).unwrap(),
        });
        assert_near(&after, rounding((depth + 1) * terms.len()), |row, column| {
            let product: f64 = (0..depth).map(|term| left.at(row, term) * sum[term][column]).sum();
            if adds { before.at(row, column) + product } else { product }
        });
    }
}

#[test]
fn every_finite_bf16_and_f16_is_widened_exactly() {
    let brain = Vec::from_iter((0..=u16::MAX).map(bf16::from_bits).filter(|one| one.is_finite()));
    let half = Vec::from_iter((0..=u16::MAX).map(f16::from_bits).filter(|one| one.is_finite()));
    let cases = [
        (
            Matrix::new(&brain, brain.len() / 32, 32).unwrap().into(),
            Vec::from_iter(brain.iter().map(|one| one.to_f32())),
        ),
        (
            Matrix::new(&half, half.len() / 32, 32).unwrap().into(),
            Vec::from_iter(half.iter().map(|one| one.to_f32())),
        ),
    ];
    let identity = Vec::from_iter((0..32 * 32).map(|at| f32::from(at % 33 == 0)));
    for (weight, expected) in cases {
        let rows = expected.len() / 32;
        for (kernel, tokens) in kernels().into_iter().flat_map(|kernel| [(kernel, 2), (kernel, 32)])
        {
            let mut y = vec![f32::NAN; tokens * rows];
            let x = Matrix::new(&identity, tokens, 32).unwrap();
            kernel.linear(x, weight, MatrixMut::new(&mut y, tokens, rows).unwrap()).unwrap();
            for (at, found) in y.into_iter().enumerate() {
                assert_eq!(found, expected[at % rows * 32 + at / rows], "{kernel:?}");
            }
        }
    }
}
