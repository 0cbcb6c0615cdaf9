#![allow(unsafe_code, reason = "it wraps the processor's instructions")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the one note at the `impl`")]

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};

use super::{LANES, Simd};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Avx2(());

type Vector = [__m256; 2];

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let is_able = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        is_able.then_some(Self(()))
    }
}

/// Evaluates `$register` for each `$half` of a vector.
macro_rules! each_half {
    (|$half:ident| $register:expr) => {
        unsafe { [each_half!($half = 0, $register), each_half!($half = 1, $register)] }
    };
    ($half:ident = $index:literal, $register:expr) => {{
        let $half = $index;
        $register
    }};
}

// SAFETY, for every block: `self` exists only where `detect` found the instructions, and each
// transmutation is between plain numbers of one size.
impl Simd for Avx2 {
    type Vector = Vector;

    const HAS_WIDE_TILES: bool = false;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c")]
        #[inline(never)]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Vector {
        unsafe { [_mm256_set1_ps(value); 2] }
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Vector {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn load_bf16(self, values: &[bf16; LANES]) -> Vector {
        let bits = unsafe { transmute::<[bf16; LANES], [__m128i; 2]>(*values) };
        each_half!(|half| {
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(bits[half])))
        })
    }

    #[inline(always)]
    fn load_f16(self, values: &[f16; LANES]) -> Vector {
        let bits = unsafe { transmute::<[f16; LANES], [__m128i; 2]>(*values) };
        each_half!(|half| _mm256_cvtph_ps(bits[half]))
    }

    #[inline(always)]
    fn split_bf16(self, pairs: Vector) -> [Vector; 2] {
        let bits = each_half!(|half| _mm256_castps_si256(pairs[half]));
        let upper = unsafe { _mm256_castsi256_ps(_mm256_set1_epi32(!0xffff)) };
        let even = each_half!(|half| _mm256_castsi256_ps(_mm256_slli_epi32::<16>(bits[half])));
        let odd = each_half!(|half| _mm256_and_ps(pairs[half], upper));
        [even, odd]
    }

    #[inline(always)]
    fn to_array(self, vector: Vector) -> [f32; LANES] {
        unsafe { transmute(vector) }
    }

    #[inline(always)]
    fn add(self, a: Vector, b: Vector) -> Vector {
        each_half!(|half| _mm256_add_ps(a[half], b[half]))
    }

    #[inline(always)]
    fn sub(self, a: Vector, b: Vector) -> Vector {
        each_half!(|half| _mm256_sub_ps(a[half], b[half]))
    }

    #[inline(always)]
    fn mul(self, a: Vector, b: Vector) -> Vector {
        each_half!(|half| _mm256_mul_ps(a[half], b[half]))
    }

    #[inline(always)]
    fn mul_add(self, a: Vector, b: Vector, c: Vector) -> Vector {
        each_half!(|half| _mm256_fmadd_ps(a[half], b[half], c[half]))
    }

    #[inline(always)]
    fn max(self, a: Vector, b: Vector) -> Vector {
        each_half!(|half| _mm256_max_ps(a[half], b[half]))
    }

    #[inline(always)]
    fn if_less(self, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Vector {
        let is_less = each_half!(|half| _mm256_cmp_ps::<_CMP_LT_OQ>(a[half], b[half]));
        each_half!(|half| _mm256_blendv_ps(otherwise[half], then[half], is_less[half]))
    }

    #[inline(always)]
    fn low_bits_as_exponent(self, vector: Vector) -> Vector {
        let bits = each_half!(|half| _mm256_castps_si256(vector[half]));
        each_half!(|half| _mm256_castsi256_ps(_mm256_slli_epi32::<23>(bits[half])))
    }

    #[inline(always)]
    fn sum(self, [low, high]: Vector) -> f32 {
        unsafe { sum_of_eight(_mm256_add_ps(low, high)) }
    }

    #[inline(always)]
    fn transpose(self, rows: [Vector; LANES]) -> [Vector; LANES] {
        let mut columns = rows;
        for row_half in 0..2 {
            for column_half in 0..2 {
                let mut square = [rows[0][0]; 8];
                for row in 0..8 {
                    square[row] = rows[8 * row_half + row][column_half];
                }
                let turned = unsafe { transpose_square(square) };
                for column in 0..8 {
                    columns[8 * column_half + column][row_half] = turned[column];
                }
            }
        }
        columns
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn sum_of_eight(eight: __m256) -> f32 {
    let four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight));
    let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
}

#[target_feature(enable = "avx2")]
#[inline]
fn transpose_square([a, b, c, d, e, f, g, h]: [__m256; 8]) -> [__m256; 8] {
    let top = transpose_within_halves([a, b, c, d]);
    let bottom = transpose_within_halves([e, f, g, h]);
    let mut columns = [a; 8];
    for column in 0..4 {
        columns[column] = _mm256_permute2f128_ps::<0x20>(top[column], bottom[column]);
        columns[column + 4] = _mm256_permute2f128_ps::<0x31>(top[column], bottom[column]);
    }
    columns
}

/// Transposes the square in the registers' lower halves, and that in their upper halves.
#[target_feature(enable = "avx2")]
#[inline]
fn transpose_within_halves([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
    let low = [_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d)];
    let high = [_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d)];
    [
        _mm256_shuffle_ps::<0x44>(low[0], low[1]),
        _mm256_shuffle_ps::<0xee>(low[0], low[1]),
        _mm256_shuffle_ps::<0x44>(high[0], high[1]),
        _mm256_shuffle_ps::<0xee>(high[0], high[1]),
    ]
}
