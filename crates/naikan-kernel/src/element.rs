//! Reading f32, bf16 and f16 as vectors of f32.

use half::{bf16, f16};

use crate::simd::{LANES, Simd};

pub(crate) trait Element: Copy + Default + Send + Sync {
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Vector;

    /// The same entries, if they are bf16.
    fn as_bf16(_: &[Self]) -> Option<&[bf16]> {
        None
    }
}

impl Element for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Vector {
        simd.load(values)
    }
}

impl Element for bf16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Vector {
        simd.load_bf16(values)
    }

    #[inline(always)]
    fn as_bf16(values: &[Self]) -> Option<&[bf16]> {
        Some(values)
    }
}

impl Element for f16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Vector {
        simd.load_f16(values)
    }
}

/// The first 16 of `values`, with zeros after them if there are fewer.
#[inline(always)]
pub(crate) fn load_first<S: Simd, E: Element>(simd: S, values: &[E]) -> S::Vector {
    match values.first_chunk() {
        Some(whole) => E::load(simd, whole),
        None => E::load(simd, &padded(values)),
    }
}

#[cold]
fn padded<E: Element>(values: &[E]) -> [E; LANES] {
    let mut padded = [E::default(); LANES];
    padded[..values.len()].copy_from_slice(values);
    padded
}

/// Writes as many of a vector's lanes as `values` has room for.
#[inline(always)]
pub(crate) fn store_first<S: Simd>(simd: S, vector: S::Vector, values: &mut [f32]) {
    match values.first_chunk_mut() {
        Some(whole) => *whole = simd.to_array(vector),
        None => values.copy_from_slice(&simd.to_array(vector)[..values.len()]),
    }
}
