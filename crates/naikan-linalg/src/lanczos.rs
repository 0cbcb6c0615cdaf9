//! The leading singular triplets by block Lanczos on `AᵀA`, with full reorthogonalisation.
//!
//! A Jacobian's spectrum falls slowly, so power iteration needs many passes. This keeps every
//! direction that it has multiplied, and needs two to four for each triplet.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Side};

use crate::Result;
use crate::factors::tall_qr;
use crate::narrow::{NarrowCopy, Products};
use crate::random::random;
use crate::triplets::Triplets;

/// Directions that are multiplied at once. Fewer converge in fewer products, and more run faster.
const BLOCK: usize = 32;
/// Squaring loses the digits of a singular value that is this far below the largest.
const RANGE: f64 = 1e-3;
/// From this tolerance up, the triplets are first sought with products in f32.
const LOOSE: f64 = 1e-3;
/// A bound on the error of `AᵀA v` in f32, relative to the largest eigenvalue. It is about 1e-7.
const F32_ERROR: f64 = 2e-6;

/// Nothing if the whole spectrum is needed after all: because it is cheaper, because the values
/// span too wide a range, or because one repeats more often than a block can show.
pub(crate) fn leading(a: MatRef<'_, f64>, rank: usize, tolerance: f64) -> Result<Option<Triplets>> {
    let most = a.nrows().min(a.ncols()) * 2 / 3 / BLOCK * BLOCK;
    let largest_entry = a.norm_max();
    if 4 * (rank + 2 * BLOCK) > most || !(1e-50..1e50).contains(&largest_entry) {
        return Ok(None);
    }
    let search = Search { shape: a.shape(), rank, tolerance, most };

    if tolerance >= LOOSE
        && let Some(narrow) = NarrowCopy::new(a, largest_entry)
        && let Some(triplets) = search.run(F32_ERROR, |block| narrow.multiply(block))?
    {
        return Ok(Some(triplets));
    }
    search.run(0.0, |block| {
        let image = a * block;
        Ok(Products { gram: a.transpose() * &image, image })
    })
}

/// A search for the leading eigenvectors of `AᵀA`.
struct Search {
    /// That of `A`.
    shape: (usize, usize),
    rank: usize,
    tolerance: f64,
    /// The most directions that are worth trying.
    most: usize,
}

impl Search {
    /// The triplets, if they can be found. The products that `multiply` gives with `AᵀA` are within
    /// `error` times its largest eigenvalue.
    fn run(
        &self,
        error: f64,
        multiply: impl Fn(MatRef<'_, f64>) -> Result<Products>,
    ) -> Result<Option<Triplets>> {
        let mut krylov = Krylov::new(self.shape, self.most);
        let mut next_check = self.first_check();
        while krylov.size() < self.most {
            let products = multiply(krylov.next.as_ref())?;
            if !krylov.grow(products, error) {
                return Ok(None);
            } else if krylov.size() < next_check {
                continue;
            }

            let Some(ritz) = krylov.ritz_pairs(self.rank) else { return Ok(None) };
            // The products' error may hide this much of a relative residual.
            let hidden = error * ritz.spread();
            let is_in_range =
                ritz.spread() < 1.0 / (RANGE * RANGE) && hidden < self.tolerance / 2.0;
            if !is_in_range || ritz.repeats(self.tolerance) {
                return Ok(None);
            }
            let excess = ritz.worst_residual / (self.tolerance - hidden);
            if excess <= 1.0 {
                let image = &krylov.images * &ritz.vectors;
                let subspace = &krylov.basis * &ritz.vectors;
                return Ok(Some(Triplets::dense(image.as_ref())?.within(subspace.as_ref())));
            }
            // A check costs as much as several blocks, and each tenfold gain takes about this many.
            next_check = krylov.size() + (excess.log10() * krylov.size() as f64 / 16.0) as usize;
        }
        Ok(None)
    }

    /// The size of basis below which there is little hope.
    fn first_check(&self) -> usize {
        let digits = -self.tolerance.log10();
        let for_each_triplet = f64::min(2.0 + digits / 8.0, 3.0);
        (for_each_triplet * self.rank as f64) as usize + BLOCK
    }
}

/// An orthonormal basis `V` that grows by a block at a time.
struct Krylov {
    basis: Mat<f64>,
    /// `A V`.
    images: Mat<f64>,
    /// The lower triangle of `Vᵀ AᵀA V`.
    projected: Mat<f64>,
    /// The block that is added next.
    next: Mat<f64>,
    /// What `AᵀA` makes of the last block, outside the basis, is `next · link`.
    link: Mat<f64>,
}

/// The best guesses at the leading eigenpairs that a basis allows.
struct RitzPairs {
    /// Descending.
    values: Vec<f64>,
    /// In the coordinates of the basis.
    vectors: Mat<f64>,
    /// The largest `‖AᵀA v − λ v‖ / λ`.
    worst_residual: f64,
}

impl Krylov {
    fn new((rows, columns): (usize, usize), most: usize) -> Self {
        let mut basis = Mat::zeros(columns, 0);
        basis.reserve(columns, most);
        let mut images = Mat::zeros(rows, 0);
        images.reserve(rows, most);
        let next = random(columns, BLOCK, 0).qr().compute_thin_Q();
        Self { basis, images, projected: Mat::new(), next, link: Mat::new() }
    }

    fn size(&self) -> usize {
        self.basis.ncols()
    }

    /// Adds the next block, given its products. Returns whether there is another after it. There
    /// is none if `AᵀA` leads nowhere new from some direction, as when `A` has a low rank.
    fn grow(&mut self, Products { image, gram: mut product }: Products, error: f64) -> bool {
        let old_size = self.size();
        let size = old_size + BLOCK;
        append(&mut self.basis, &self.next);
        append(&mut self.images, &image);

        // In exact arithmetic only the last two blocks have a part in the product.
        let first_near = old_size.saturating_sub(BLOCK);
        let parts = remove(self.basis.get(.., first_near..), &mut product);
        self.projected.resize_with(size, size, |_, _| 0.0);
        self.projected.get_mut(old_size.., first_near..).copy_from(parts.transpose());
        remove(self.basis.as_ref(), &mut product);

        let Some(factors) = tall_qr(product) else { return false };
        (self.next, self.link) = factors;
        let floor = error.max(1e-9) * self.projected.norm_max();
        self.link.diagonal().column_vector().iter().all(|entry| entry.abs() > floor)
    }

    fn ritz_pairs(&self, rank: usize) -> Option<RitzPairs> {
        // faer's eigensolver has an absolute tolerance, so the entries are brought near 1.
        let scale = self.projected.norm_max();
        let eigen = (&self.projected / scale).self_adjoint_eigen(Side::Lower).ok()?;
        let descending = eigen.S().column_vector().iter().rev();
        let values = Vec::from_iter(descending.take(rank).map(|value| value * scale));
        let vectors = eigen.U().reverse_cols().subcols(0, rank).to_owned();

        let residuals = &self.link * vectors.get(self.size() - BLOCK.., ..);
        let relative = residuals.col_iter().zip(&values).map(|(one, value)| one.norm_l2() / value);
        let worst_residual = relative.fold(0.0, f64::max);
        Some(RitzPairs { values, vectors, worst_residual })
    }
}

impl RitzPairs {
    /// The first value over the last.
    fn spread(&self) -> f64 {
        self.values[0] / self.values[self.values.len() - 1].max(f64::MIN_POSITIVE)
    }

    /// Whether a whole block of values is equal, so that more of them may be hidden.
    fn repeats(&self, tolerance: f64) -> bool {
        let is_flat = |run: &[f64]| run[0] - run[BLOCK - 1] <= tolerance.max(1e-6) * run[0];
        self.values.windows(BLOCK).any(is_flat)
    }
}

fn append(matrix: &mut Mat<f64>, block: &Mat<f64>) {
    let (rows, old) = matrix.shape();
    matrix.resize_with(rows, old + block.ncols(), |row, column| block[(row, column - old)]);
}

/// Takes from `block` its parts along the columns of `basis`, and returns them.
fn remove(basis: MatRef<'_, f64>, block: &mut Mat<f64>) -> Mat<f64> {
    let parts = basis.transpose() * &*block;
    matmul(block, Accum::Add, basis, &parts, -1.0, faer::get_global_parallelism());
    parts
}
