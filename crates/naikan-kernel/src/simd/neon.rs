#![allow(unsafe_code, reason = "it wraps the processor's instructions")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the one note at the `impl`")]

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};
use std::mem::transmute;

use half::{bf16, f16};

use super::{LANES, Simd};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Neon(());

type Vector = [float32x4_t; 4];

impl Neon {
    pub(super) fn detect() -> Option<Self> {
        let is_able = is_aarch64_feature_detected!("neon") && cfg!(target_endian = "little");
        is_able.then_some(Self(()))
    }
}

/// Evaluates `$register` for each `$quarter` of a vector.
macro_rules! each_quarter {
    (|$quarter:ident| $register:expr) => {
        unsafe {
            [
                each_quarter!($quarter = 0, $register),
                each_quarter!($quarter = 1, $register),
                each_quarter!($quarter = 2, $register),
                each_quarter!($quarter = 3, $register),
            ]
        }
    };
    ($quarter:ident = $index:literal, $register:expr) => {{
        let $quarter = $index;
        $register
    }};
}

// SAFETY, for every block: `self` exists only where `detect` found the instructions, each
// transmutation is between plain numbers of one size, and the assembly touches no memory.
impl Simd for Neon {
    type Vector = Vector;

    const HAS_WIDE_TILES: bool = false;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "neon")]
        #[inline(never)]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Vector {
        unsafe { [vdupq_n_f32(value); 4] }
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Vector {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn load_bf16(self, values: &[bf16; LANES]) -> Vector {
        let bits = unsafe { transmute::<[bf16; LANES], [uint16x4_t; 4]>(*values) };
        each_quarter!(|at| vreinterpretq_f32_u32(vshll_n_u16::<16>(bits[at])))
    }

    /// The intrinsic for this is newer than the oldest Rust that we support.
    #[inline(always)]
    fn load_f16(self, values: &[f16; LANES]) -> Vector {
        let bits = unsafe { transmute::<[f16; LANES], [uint16x4_t; 4]>(*values) };
        each_quarter!(|at| {
            let wide: float32x4_t;
            asm!(
                "fcvtl {wide:v}.4s, {narrow:v}.4h",
                wide = out(vreg) wide,
                narrow = in(vreg) bits[at],
                options(pure, nomem, nostack),
            );
            wide
        })
    }

    #[inline(always)]
    fn split_bf16(self, pairs: Vector) -> [Vector; 2] {
        let bits = each_quarter!(|at| vreinterpretq_u32_f32(pairs[at]));
        let upper = unsafe { vdupq_n_u32(!0xffff) };
        let even = each_quarter!(|at| vreinterpretq_f32_u32(vshlq_n_u32::<16>(bits[at])));
        let odd = each_quarter!(|at| vreinterpretq_f32_u32(vandq_u32(bits[at], upper)));
        [even, odd]
    }

    #[inline(always)]
    fn to_array(self, vector: Vector) -> [f32; LANES] {
        unsafe { transmute(vector) }
    }

    #[inline(always)]
    fn add(self, a: Vector, b: Vector) -> Vector {
        each_quarter!(|at| vaddq_f32(a[at], b[at]))
    }

    #[inline(always)]
    fn sub(self, a: Vector, b: Vector) -> Vector {
        each_quarter!(|at| vsubq_f32(a[at], b[at]))
    }

    #[inline(always)]
    fn mul(self, a: Vector, b: Vector) -> Vector {
        each_quarter!(|at| vmulq_f32(a[at], b[at]))
    }

    #[inline(always)]
    fn mul_add(self, a: Vector, b: Vector, c: Vector) -> Vector {
        each_quarter!(|at| vfmaq_f32(c[at], a[at], b[at]))
    }

    #[inline(always)]
    fn max(self, a: Vector, b: Vector) -> Vector {
        each_quarter!(|at| vmaxq_f32(a[at], b[at]))
    }

    #[inline(always)]
    fn if_less(self, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Vector {
        each_quarter!(|at| vbslq_f32(vcltq_f32(a[at], b[at]), then[at], otherwise[at]))
    }

    #[inline(always)]
    fn low_bits_as_exponent(self, vector: Vector) -> Vector {
        let bits = each_quarter!(|at| vreinterpretq_u32_f32(vector[at]));
        each_quarter!(|at| vreinterpretq_f32_u32(vshlq_n_u32::<23>(bits[at])))
    }

    #[inline(always)]
    fn sum(self, [a, b, c, d]: Vector) -> f32 {
        unsafe {
            let four = vaddq_f32(vaddq_f32(a, c), vaddq_f32(b, d));
            vpadds_f32(vadd_f32(vget_low_f32(four), vget_high_f32(four)))
        }
    }

    #[inline(always)]
    fn transpose(self, rows: [Vector; LANES]) -> [Vector; LANES] {
        let mut columns = rows;
        for row_quarter in 0..4 {
            for column_quarter in 0..4 {
                let mut square = rows[0];
                for row in 0..4 {
                    square[row] = rows[4 * row_quarter + row][column_quarter];
                }
                let turned = unsafe { interleave(interleave(square)) };
                for column in 0..4 {
                    columns[4 * column_quarter + column][row_quarter] = turned[column];
                }
            }
        }
        columns
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
        }
    }
}

/// Interleaves the upper rows of a square with the lower ones. Twice over, that transposes it.
#[target_feature(enable = "neon")]
#[inline]
fn interleave([a, b, c, d]: [float32x4_t; 4]) -> [float32x4_t; 4] {
    [vzip1q_f32(a, c), vzip2q_f32(a, c), vzip1q_f32(b, d), vzip2q_f32(b, d)]
}
