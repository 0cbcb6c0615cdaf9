use naikan_kernel::{Kernel, Matrix, MatrixMut};
use proptest::prelude::*;

use crate::common::*;

proptest! {
    #[test]
    fn rms_norm_is_the_formula(rows in size(100), columns in size(1500), seed: u8) {
        let rng = &mut random(seed);
        let x = Sample::new(rng, rows, columns);
        let gain = Sample::new(rng, 1, columns);
        let found = Sample::new(rng, rows, columns).written(|kernel, output| {
            kernel.rms_norm(x.widened(), gain.row(0), 0.125, output).unwrap();
        });
        let squares = |row| (0..columns).map(|column| x.at(row, column).powi(2)).sum::<f64>();
        let root = |row| (squares(row) / columns as f64 + 0.125).sqrt();
        let roots = Vec::from_iter((0..rows).map(root));
        assert_near(&found, 1e-6, |row, column| gain.at(0, column) * x.at(row, column) / roots[row]);
    }

    #[test]
    fn gated_silu_is_the_formula(rows in size(100), columns in size(1500), seed: u8) {
        let rng = &mut random(seed);
        let [gate, up, output] = [(); 3].map(|()| Sample::new(rng, rows, columns));
        let found = output.written(|kernel, output| {
            kernel.gated_silu(gate.widened(), up.widened(), output).unwrap();
        });
        assert_near(&found, 3e-7, |row, column| silu(gate.at(row, column)) * up.at(row, column));
    }

    #[test]
    fn rope_is_the_formula(rows in size(100), heads in 1..9_usize, half in size(80), seed: u8) {
        let rng = &mut random(seed);
        let width = 2 * half;
        let [x, output] = [(); 2].map(|()| Sample::new(rng, rows, heads * width));
        let [cos, sin] = [(); 2].map(|()| Sample::new(rng, rows, width));
        let found = output.written(|kernel, output| {
            kernel.rope(x.widened(), cos.widened(), sin.widened(), output).unwrap();
        });
        assert_near(&found, 3e-7, |row, column| {
            let place = column % width;
            let partner = column - place + (place + half) % width;
            x.at(row, column) * cos.at(row, place) + x.at(row, partner) * sin.at(row, place)
        });
    }
}

fn silu(gate: f64) -> f64 {
    gate / (1.0 + (-gate).exp())
}

#[test]
fn silu_keeps_its_digits_far_from_zero_and_passes_nan_on() {
    let gates = [-1e30, -200.0, -80.0, -20.0, -1e-20, 0.0, 1e-20, 20.0, 200.0, 1e30, f32::NAN];
    for kernel in Kernel::available() {
        let mut found = [0.0; 11];
        let gate = Matrix::new(&gates, 1, 11).unwrap();
        let up = Matrix::new(&[1.0; 11], 1, 11).unwrap();
        kernel.gated_silu(gate, up, MatrixMut::new(&mut found, 1, 11).unwrap()).unwrap();
        for (&gate, &found) in gates.iter().zip(&found).take(10) {
            let expected = silu(gate.into()) as f32;
            assert!((found - expected).abs() <= 3e-7 * expected.abs(), "{gate}: {found}");
        }
        assert!(found[10].is_nan());
    }
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    let kernel = Kernel::detect().unwrap();
    let matrix = |rows, columns| Matrix::new(&[1.0; 12], rows, columns).unwrap();
    let refused = |write: &dyn Fn(MatrixMut<'_>) -> naikan_kernel::Result<()>| {
        let mut output = [7.0; 12];
        assert!(write(MatrixMut::new(&mut output, 2, 6).unwrap()).is_err());
        assert_eq!(output, [7.0; 12]);
    };
    refused(&|output| kernel.rms_norm(matrix(2, 6), &[1.0; 5], 0.0, output));
    refused(&|output| kernel.rms_norm(matrix(1, 6), &[1.0; 6], 0.0, output));
    refused(&|output| kernel.gated_silu(matrix(2, 6), matrix(2, 5), output));
    refused(&|output| kernel.rope(matrix(2, 6), matrix(2, 3), matrix(2, 3), output));
    refused(&|output| kernel.rope(matrix(2, 6), matrix(2, 4), matrix(2, 4), output));
    refused(&|output| kernel.rope(matrix(2, 6), matrix(1, 2), matrix(2, 2), output));
}
