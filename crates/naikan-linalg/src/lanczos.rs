//! The leading singular triplets by block Lanczos on `AᵀA`, with full reorthogonalisation.
//!
//! A Jacobian's spectrum falls slowly, so power iteration needs many passes. This keeps every
//! direction that it has multiplied, and needs about four for each triplet.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Side};

use crate::Result;
use crate::random::random;
use crate::triplets::Triplets;

/// Directions that are multiplied at once. Fewer converge in fewer products, and more run faster.
const BLOCK: usize = 32;
/// Squaring loses the digits of a singular value that is this far below the largest.
const RANGE: f64 = 1e-3;

/// Nothing if the whole spectrum is needed after all: because it is cheaper, because the values
/// span too wide a range, or because one repeats more often than a block can show.
pub(crate) fn leading(a: MatRef<'_, f64>, rank: usize, tolerance: f64) -> Result<Option<Triplets>> {
    let most = a.nrows().min(a.ncols()) * 2 / 3 / BLOCK * BLOCK;
    if 4 * (rank + 2 * BLOCK) > most || !(1e-50..1e50).contains(&a.norm_max()) {
        return Ok(None);
    }
    // `V`, `A V`, and the lower triangle of `Vᵀ AᵀA V`.
    let (mut basis, mut images) =
        (Mat::<f64>::zeros(a.ncols(), 0), Mat::<f64>::zeros(a.nrows(), 0));
    let mut projected = Mat::<f64>::zeros(0, 0);
    let mut next = random(a.ncols(), BLOCK, 0).qr().compute_thin_Q();
    let mut check = 3 * rank + BLOCK;
    for size in (BLOCK..=most).step_by(BLOCK) {
        let (last, image) = (size - BLOCK, a * &next);
        let mut outside = a.transpose() * &image;
        append(&mut basis, &next, most);
        append(&mut images, &image, most);
        // In exact arithmetic only the last two blocks have a part in it.
        let near = basis.subcols(last.saturating_sub(BLOCK), size.min(2 * BLOCK));
        let parts = remove(near, &mut outside);
        projected.resize_with(size, size, |_, _| 0.0);
        projected
            .submatrix_mut(last, size - near.ncols(), BLOCK, near.ncols())
            .copy_from(parts.transpose());
        remove(basis.as_ref(), &mut outside);
        let factors = outside.qr();
        let link = factors.thin_R();
        // The basis spans an invariant subspace, as for a matrix of low rank.
        if link
            .diagonal()
            .column_vector()
            .iter()
            .any(|entry| entry.abs() <= 1e-9 * projected.norm_max())
        {
            return Ok(None);
        }
        next = factors.compute_thin_Q();
        if size < check {
            continue;
        }

        // faer's eigensolver has an absolute tolerance, so the entries are brought near 1.
        let scale = projected.norm_max();
        let Ok(eigen) = (&projected / scale).self_adjoint_eigen(Side::Lower) else {
            return Ok(None);
        };
        let squares: Vec<f64> =
            eigen.S().column_vector().iter().rev().take(rank).map(|one| one * scale).collect();
        let vectors = eigen.U().reverse_cols().subcols(0, rank).to_owned();
        let residuals = link * vectors.subrows(last, BLOCK);
        let worst = residuals
            .col_iter()
            .zip(&squares)
            .map(|(one, square)| one.norm_l2() / square)
            .fold(0.0, f64::max);
        let repeats = squares
            .windows(BLOCK)
            .any(|run| run[0] - run[BLOCK - 1] <= tolerance.max(1e-6) * run[0]);
        if repeats || squares[rank - 1] <= RANGE * RANGE * squares[0] {
            return Ok(None);
        } else if worst <= tolerance {
            return Ok(Some(
                Triplets::dense((&images * &vectors).as_ref())?
                    .within((&basis * &vectors).as_ref()),
            ));
        }
        // A check costs as much as several blocks, and each tenfold gain takes about this many.
        check = size + ((worst / tolerance).log10() * size as f64 / 16.0) as usize;
    }
    Ok(None)
}

fn append(matrix: &mut Mat<f64>, block: &Mat<f64>, most: usize) {
    let (rows, old) = matrix.shape();
    matrix.reserve(rows, most);
    matrix.resize_with(rows, old + block.ncols(), |row, column| block[(row, column - old)]);
}

/// Takes from `block` its parts along the columns of `basis`, and returns them.
fn remove(basis: MatRef<'_, f64>, block: &mut Mat<f64>) -> Mat<f64> {
    let parts = basis.transpose() * &*block;
    matmul(block, Accum::Add, basis, &parts, -1.0, faer::get_global_parallelism());
    parts
}
