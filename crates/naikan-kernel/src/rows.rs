//! The steps between a decoder's products, which treat each token's row by itself.

use crate::element::{load_first, store_first};
use crate::error::check_size;
use crate::exp::exp;
use crate::simd::{LANES, Simd, with_simd};
use crate::window::Grid;
use crate::{Error, Kernel, Matrix, MatrixMut, Result};

/// A step for one row at a time.
trait Step: Sync {
    fn write_row<S: Simd>(&self, simd: S, row: usize, output: &mut [f32]);
}

impl Kernel {
    /// Writes RMSNorm of each row: `gain ⊙ x / √(mean(x²) + eps)`.
    pub fn rms_norm(
        &self,
        x: Matrix<'_>,
        gain: &[f32],
        eps: f32,
        output: MatrixMut<'_>,
    ) -> Result<()> {
        check_size("the length of the gain", x.columns, gain.len())?;
        output.check_shape(x.rows, x.columns)?;
        self.each_row(&RmsNorm { x, gain, eps }, output);
        Ok(())
    }

    /// Writes `silu(gate) ⊙ up`, where `silu(g) = g / (1 + exp(−g))`.
    pub fn gated_silu(
        &self,
        gate: Matrix<'_>,
        up: Matrix<'_>,
        output: MatrixMut<'_>,
    ) -> Result<()> {
        check_size("the height of `up`", gate.rows, up.rows)?;
        check_size("the width of `up`", gate.columns, up.columns)?;
        output.check_shape(gate.rows, gate.columns)?;
        self.each_row(&GatedSilu { gate, up }, output);
        Ok(())
    }

    /// Writes rope of each row of `x`, which holds heads as wide as `cos` and `sin` are. A head `h`
    /// becomes `h ⊙ cos + swapped ⊙ sin`, where `swapped` is `h` with its halves exchanged. So for
    /// a rotation the first half of `sin` is negated.
    pub fn rope(
        &self,
        x: Matrix<'_>,
        cos: Matrix<'_>,
        sin: Matrix<'_>,
        output: MatrixMut<'_>,
    ) -> Result<()> {
        check_size("the height of the cosines", x.rows, cos.rows)?;
        check_size("the height of the sines", x.rows, sin.rows)?;
        check_size("the width of the sines", cos.columns, sin.columns)?;
        if !cos.columns.is_multiple_of(2) || !x.columns.is_multiple_of(cos.columns) {
            return Err(Error::Argument("a row must hold whole heads of an even width"));
        }
        output.check_shape(x.rows, x.columns)?;
        self.each_row(&Rope { x, cos, sin }, output);
        Ok(())
    }

    fn each_row(&self, step: &impl Step, output: MatrixMut<'_>) {
        let threads = self.threads_for(output.rows * output.columns);
        let grid = Grid { down: 2 * threads - 1, across: 1, row_unit: 1, column_unit: LANES };
        grid.each(threads, output, |rows, _, mut window| {
            with_simd!(self.instructions, |simd| {
                for (place, row) in rows.enumerate() {
                    step.write_row(simd, row, window.row(place));
                }
            });
        });
    }
}

struct RmsNorm<'a> {
    x: Matrix<'a>,
    gain: &'a [f32],
    eps: f32,
}

impl Step for RmsNorm<'_> {
    #[inline(always)]
    fn write_row<S: Simd>(&self, simd: S, row: usize, output: &mut [f32]) {
        let x = self.x.row(row);
        let mut squares = simd.splat(0.0);
        for entries in x.chunks(LANES) {
            let entries = load_first(simd, entries);
            squares = simd.mul_add(entries, entries, squares);
        }
        let inverse = (simd.sum(squares) / x.len() as f32 + self.eps).sqrt().recip();
        for ((output, x), gain) in output.iter_mut().zip(x).zip(self.gain) {
            *output = x * inverse * gain;
        }
    }
}

struct GatedSilu<'a> {
    gate: Matrix<'a>,
    up: Matrix<'a>,
}

impl Step for GatedSilu<'_> {
    #[inline(always)]
    fn write_row<S: Simd>(&self, simd: S, row: usize, output: &mut [f32]) {
        let gate = self.gate.row(row);
        let zero = simd.splat(0.0);
        // First exp(−|g|), which cannot overflow.
        for (output, gate) in output.chunks_mut(LANES).zip(gate.chunks(LANES)) {
            let gate = load_first(simd, gate);
            let exponent = simd.if_less(gate, zero, gate, simd.sub(zero, gate));
            store_first(simd, exp(simd, exponent), output);
        }
        for ((output, &gate), up) in output.iter_mut().zip(gate).zip(self.up.row(row)) {
            let small = *output;
            let sigmoid = if gate < 0.0 { small } else { 1.0 } / (1.0 + small);
            *output = gate * sigmoid * up;
        }
    }
}

struct Rope<'a> {
    x: Matrix<'a>,
    cos: Matrix<'a>,
    sin: Matrix<'a>,
}

impl Step for Rope<'_> {
    #[inline(always)]
    fn write_row<S: Simd>(&self, simd: S, row: usize, output: &mut [f32]) {
        let half = self.cos.columns / 2;
        let cos = self.cos.row(row);
        let sin = self.sin.row(row);
        for (head, output) in self.x.row(row).chunks(2 * half).zip(output.chunks_mut(2 * half)) {
            for (own, other) in [(0, half), (half, 0)] {
                for start in (0..half).step_by(LANES) {
                    let partners = load_first(simd, &head[other + start..other + half]);
                    let places = own + start..own + half;
                    let entries = load_first(simd, &head[places.clone()]);
                    let kept = simd.mul(entries, load_first(simd, &cos[places.clone()]));
                    let turned =
                        simd.mul_add(partners, load_first(simd, &sin[places.clone()]), kept);
                    store_first(simd, turned, &mut output[places]);
                }
            }
        }
    }
}
