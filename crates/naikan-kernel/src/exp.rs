use std::f32::consts::LOG2_E;

use crate::simd::Simd;

/// At and below this, the power of two has an exponent of all zeros, so the result is 0.
const FLOOR: f32 = -88.0;
/// Adding it to a number leaves that number, rounded and with f32's bias, in the lowest bits.
const ROUNDER: f32 = 12_582_912.0 + 127.0;
/// ln 2 in two parts, of which the first has so few bits that its multiples are exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
/// The Taylor series of `exp`, highest power first. For |r| ≤ ln 2 / 2 it is good to 6e-9.
const SERIES: [f32; 8] =
    [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

/// `exp(x)` for `x ≤ 0`, as `2ⁿ exp(r)`. It is exactly 0 at −∞, and NaN at NaN.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    let x = simd.max(simd.splat(FLOOR), x);
    let biased = simd.mul_add(x, simd.splat(LOG2_E), simd.splat(ROUNDER));
    let n = simd.sub(biased, simd.splat(ROUNDER));
    let mut r = x;
    for part in LN_2 {
        r = simd.mul_add(n, simd.splat(-part), r);
    }
    let mut series = simd.splat(SERIES[0]);
    for &coefficient in &SERIES[1..] {
        series = simd.mul_add(series, r, simd.splat(coefficient));
    }
    simd.mul(series, simd.low_bits_as_exponent(biased))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Instructions, with_simd};

    #[test]
    fn it_is_within_a_unit_of_the_last_place_and_keeps_the_special_values() {
        for instructions in Instructions::available() {
            let ours = |x| with_simd!(instructions, |simd| simd.to_array(exp(simd, simd.splat(x))));
            for step in 0..87_000 {
                let x = step as f32 * -1e-3;
                let error = f64::from(ours(x)[0]) / f64::from(x).exp() - 1.0;
                assert!(error.abs() < f32::EPSILON.into(), "{x}: {error:e}");
            }
            assert_eq!(ours(0.0)[0], 1.0);
            assert_eq!(ours(f32::NEG_INFINITY)[0], 0.0);
            assert!(ours(f32::NAN)[0].is_nan());
        }
    }
}
