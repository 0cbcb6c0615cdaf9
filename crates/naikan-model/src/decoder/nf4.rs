//! QLoRA's 4-bit NormalFloat, as bitsandbytes computes it without double quantisation.

use tch::{Kind, Tensor};

use crate::Result;

const BLOCK: i64 = 64;
/// Quantiles of the normal distribution, scaled to end at ±1 (Dettmers et al., 2023).
const LEVELS: [f32; 16] = [
    -1.0,
    -0.696_192_8,
    -0.525_073_05,
    -0.394_917_5,
    -0.284_441_38,
    -0.184_773_43,
    -0.091_050_036,
    0.0,
    0.079_580_3,
    0.160_930_2,
    0.246_112_3,
    0.337_915_24,
    0.440_709_83,
    0.562_617,
    0.722_956_84,
    1.0,
];

/// A matrix in blocks of 64 entries, each a level times its block's largest size.
pub(crate) struct Nf4 {
    /// Two levels a byte, the first in the high half.
    codes: Tensor,
    /// `[blocks, 1]`
    scales: Tensor,
    /// The two levels of each byte, `[256, 2]`.
    pairs: Tensor,
    shape: [i64; 2],
    kind: Kind,
}

impl Nf4 {
    pub(crate) fn new(matrix: &Tensor) -> Result<Self> {
        let (rows, columns) = matrix.size2()?;
        let on_device = |values: &[f32]| Tensor::f_from_slice(values)?.f_to_device(matrix.device());
        let flat = matrix.f_to_kind(Kind::Float)?.f_reshape([-1])?;
        let blocks = flat
            .f_constant_pad_nd([0, (-rows * columns).rem_euclid(BLOCK)])?
            .f_view([-1, BLOCK])?;
        let scales = blocks.f_abs()?.f_amax(1, true)?;
        let scaled = blocks.f_mul(&scales.f_clamp_min(1e-38)?.f_reciprocal()?)?;
        let bounds: Vec<_> = LEVELS.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
        let levels = scaled.f_bucketize(&on_device(&bounds)?, true, false)?.f_view([-1, 2])?;
        let codes = levels.f_select(1, 0)?.f_mul_scalar(16)?.f_add(&levels.f_select(1, 1)?)?;
        let pairs: Vec<_> =
            (0..256).flat_map(|byte| [LEVELS[byte / 16], LEVELS[byte % 16]]).collect();
        let pairs = on_device(&pairs)?.f_view([256, 2])?;
        Ok(Self {
            codes: codes.f_to_kind(Kind::Uint8)?,
            scales,
            pairs,
            shape: [rows, columns],
            kind: matrix.kind(),
        })
    }

    pub(super) fn decode(&self) -> Result<Tensor> {
        let levels = self.pairs.f_index_select(0, &self.codes.f_to_kind(Kind::Int)?)?;
        let values = levels.f_view([-1, BLOCK])?.f_mul_(&self.scales)?.f_view([-1])?;
        Ok(values
            .f_narrow(0, 0, self.shape[0] * self.shape[1])?
            .f_view(self.shape)?
            .f_to_kind(self.kind)?)
    }

    pub(super) fn tensors(&self) -> [&Tensor; 2] {
        [&self.codes, &self.scales]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_and_values_are_those_of_bitsandbytes() {
        let file = Tensor::read_safetensors("tests/fixtures/adapters/nf4.safetensors").unwrap();
        let reference = std::collections::HashMap::<_, _>::from_iter(file);
        let ours = Nf4::new(&reference["matrix"]).unwrap();
        assert_eq!(ours.codes, reference["codes"]);
        assert_eq!(ours.decode().unwrap(), reference["decoded"]);
    }
}
