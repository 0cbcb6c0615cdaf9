//! A vector of 16 f32 on every processor: one register of AVX-512, two of AVX2, or four of NEON.
//!
//! The rest of the crate is written once, on [`Simd`]. As the number of lanes is the same
//! everywhere, so is the order of every sum.
//!
//! An intrinsic is fast only when it is inlined into [`Simd::enter`]. So whatever takes a `Simd` is
//! `#[inline(always)]`, and uses loops where a closure might not be inlined.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;

use half::{bf16, f16};

pub(crate) const LANES: usize = 16;

/// A vector in memory, on a cache line of its own.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub(crate) [f32; LANES]);

impl Lanes {
    pub(crate) const ZERO: Self = Self([0.0; LANES]);
}

/// A value of such a type proves that the processor has its instructions.
pub(crate) trait Simd: Copy + Send + Sync {
    type Vector: Copy;

    /// Whether six rows of four vectors fit the registers, and not only six rows of one.
    const HAS_WIDE_TILES: bool;

    /// Calls `work` in a function of its own that is compiled with these instructions.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Vector;
    fn load(self, values: &[f32; LANES]) -> Self::Vector;
    fn load_bf16(self, values: &[bf16; LANES]) -> Self::Vector;
    fn load_f16(self, values: &[f16; LANES]) -> Self::Vector;
    /// The entries at even places, and those at odd ones, of vectors' bits that each hold two bf16.
    fn split_bf16(self, pairs: Self::Vector) -> [Self::Vector; 2];
    fn to_array(self, vector: Self::Vector) -> [f32; LANES];

    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a · b + c`, rounded once.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// NaN where `b` is NaN.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `then` where `a < b`, and elsewhere `otherwise`.
    fn if_less(
        self,
        a: Self::Vector,
        b: Self::Vector,
        then: Self::Vector,
        otherwise: Self::Vector,
    ) -> Self::Vector;
    /// Moves each lane's nine lowest bits to the places of the sign and the exponent.
    fn low_bits_as_exponent(self, vector: Self::Vector) -> Self::Vector;

    /// Adds the upper half of the lanes to the lower, until one is left.
    fn sum(self, vector: Self::Vector) -> f32;
    fn transpose(self, rows: [Self::Vector; LANES]) -> [Self::Vector; LANES];
    /// Asks for the cache line at any address, which is never read.
    fn prefetch(self, address: *const u8);
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

impl Instructions {
    /// Fastest first.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        let found: [Option<Self>; _] = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
        ];
        found.into_iter().flatten()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
        }
    }
}

/// Evaluates `$body` with `$simd` as the [`Simd`] in some [`Instructions`], which it is compiled for.
macro_rules! with_simd {
    ($instructions:expr, |$simd:ident| $body:expr) => {
        match $instructions {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Instructions::Avx512($simd) => $crate::simd::apart!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Instructions::Avx2($simd) => $crate::simd::apart!($simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Instructions::Neon($simd) => $crate::simd::apart!($simd, $body),
        }
    };
}

/// Evaluates `$body` in a function of its own, which has all the registers to itself.
macro_rules! apart {
    ($simd:expr, $body:expr) => {
        $crate::simd::Simd::enter(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use {apart, with_simd};
