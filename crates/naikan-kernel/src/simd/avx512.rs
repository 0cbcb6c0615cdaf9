#![allow(unsafe_code, reason = "it wraps the processor's instructions")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the one note at the `impl`")]

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};

use super::avx2::sum_of_eight;
use super::{LANES, Simd};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx512f").then_some(Self(()))
    }
}

// SAFETY, for every block: `self` exists only where `detect` found the instructions, and each
// transmutation is between plain numbers of one size.
impl Simd for Avx512 {
    type Vector = __m512;

    const HAS_WIDE_TILES: bool = true;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f")]
        #[inline(never)]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> __m512 {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn load_bf16(self, values: &[bf16; LANES]) -> __m512 {
        unsafe {
            let widened = _mm512_cvtepu16_epi32(transmute::<[bf16; LANES], __m256i>(*values));
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(widened))
        }
    }

    #[inline(always)]
    fn load_f16(self, values: &[f16; LANES]) -> __m512 {
        unsafe { _mm512_cvtph_ps(transmute::<[f16; LANES], __m256i>(*values)) }
    }

    #[inline(always)]
    fn split_bf16(self, pairs: __m512) -> [__m512; 2] {
        unsafe {
            let bits = _mm512_castps_si512(pairs);
            let even = _mm512_slli_epi32::<16>(bits);
            let odd = _mm512_and_si512(bits, _mm512_set1_epi32(!0xffff));
            [_mm512_castsi512_ps(even), _mm512_castsi512_ps(odd)]
        }
    }

    #[inline(always)]
    fn to_array(self, vector: __m512) -> [f32; LANES] {
        unsafe { transmute(vector) }
    }

    #[inline(always)]
    fn add(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_add_ps(a, b) }
    }

    #[inline(always)]
    fn sub(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_sub_ps(a, b) }
    }

    #[inline(always)]
    fn mul(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_mul_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn max(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_max_ps(a, b) }
    }

    #[inline(always)]
    fn if_less(self, a: __m512, b: __m512, then: __m512, otherwise: __m512) -> __m512 {
        unsafe { _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b), otherwise, then) }
    }

    #[inline(always)]
    fn low_bits_as_exponent(self, vector: __m512) -> __m512 {
        unsafe { _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(vector))) }
    }

    #[inline(always)]
    fn sum(self, vector: __m512) -> f32 {
        unsafe {
            let [low, high] = transmute::<__m512, [__m256; 2]>(vector);
            sum_of_eight(_mm256_add_ps(low, high))
        }
    }

    /// Interleaving the upper rows with the lower ones, four times over, is a transposition.
    #[inline(always)]
    fn transpose(self, mut rows: [__m512; LANES]) -> [__m512; LANES] {
        unsafe {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            for _ in 0..4 {
                let before = rows;
                for row in 0..8 {
                    rows[2 * row] = _mm512_permutex2var_ps(before[row], low, before[row + 8]);
                    rows[2 * row + 1] = _mm512_permutex2var_ps(before[row], high, before[row + 8]);
                }
            }
            rows
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
