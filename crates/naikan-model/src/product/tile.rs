//! The innermost loops of a product. Both add the same terms in the same order, so a processor's
//! width of vector changes no result.
#![allow(unsafe_code, reason = "vector loads from the tensors' own memory")]

use std::arch::x86_64::*;

pub(super) const ROWS: usize = 6;

/// Six rows of 16 sums.
pub(super) type Tile = [[__m256; 2]; ROWS];

/// Six rows times a panel. The rows `ahead` are brought into the cache on the way.
#[target_feature(enable = "avx2,fma")]
#[inline(never)]
pub(super) unsafe fn tile(
    rows: [*const f32; ROWS],
    panel: *const __m256,
    depth: usize,
    ahead: [*const f32; ROWS],
) -> Tile {
    let mut sums = [[_mm256_setzero_ps(); 2]; ROWS];
    // SAFETY: the rows and the panel are `depth` long.
    unsafe {
        macro_rules! step {
            ($at:expr) => {{
                let right = [*panel.add(2 * $at), *panel.add(2 * $at + 1)];
                for (sums, row) in sums.iter_mut().zip(rows) {
                    let left = _mm256_set1_ps(*row.add($at));
                    *sums = [
                        _mm256_fmadd_ps(left, right[0], sums[0]),
                        _mm256_fmadd_ps(left, right[1], sums[1]),
                    ];
                }
            }};
        }
        for line in 0..depth / 16 {
            ahead.iter().for_each(|row| _mm_prefetch::<_MM_HINT_T0>(row.add(16 * line).cast()));
            for four in 4 * line..4 * line + 4 {
                step!(4 * four);
                step!(4 * four + 1);
                step!(4 * four + 2);
                step!(4 * four + 3);
            }
        }
        for at in depth / 16 * 16..depth {
            step!(at);
        }
    }
    sums
}

/// [`tile`] for `N` consecutive panels, which must be aligned to 64 bytes.
#[target_feature(enable = "avx512f")]
#[inline(never)]
pub(super) unsafe fn tiles<const N: usize>(
    rows: [*const f32; ROWS],
    panels: *const __m256,
    depth: usize,
    ahead: [*const f32; ROWS],
) -> [Tile; N] {
    let (mut sums, panels) = ([[_mm512_setzero_ps(); ROWS]; N], panels.cast::<__m512>());
    // SAFETY: the rows and the panels are `depth` long, and one wide vector is two narrow ones.
    unsafe {
        for start in (0..depth).step_by(16) {
            ahead.iter().for_each(|row| _mm_prefetch::<_MM_HINT_T0>(row.add(start).cast()));
            for at in start..depth.min(start + 16) {
                let right: [_; N] = std::array::from_fn(|panel| *panels.add(panel * depth + at));
                for (line, row) in rows.into_iter().enumerate() {
                    let left = _mm512_set1_ps(*row.add(at));
                    for (sums, right) in sums.iter_mut().zip(right) {
                        sums[line] = _mm512_fmadd_ps(left, right, sums[line]);
                    }
                }
            }
        }
        std::mem::transmute_copy(&sums)
    }
}
