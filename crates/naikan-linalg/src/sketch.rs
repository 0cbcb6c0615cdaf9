use faer::{Mat, MatRef};

use crate::error::{check_rank, check_size};
use crate::factors::thin_qr;
use crate::random::random;
use crate::triplets::Triplets;
use crate::{Error, Svd};

/// An **approximate** SVD of a matrix that is known only by its products: the randomised range
/// finder of Halko, Martinsson and Tropp (2011).
///
/// It takes `2 + 2 · power steps` products with `rank + spare` vectors. The result is exact on its
/// own right subspace, and that nears the true one with each power step.
///
/// ```
/// use naikan_linalg::{Error, Sketch, faer::Mat};
///
/// let a = Mat::from_fn(40, 40, |i, j| if i == j { 0.5_f64.powi(i as i32) } else { 0.0 });
/// let svd = Sketch::new(3).svd::<Error>(a.shape(), |x| Ok(&a * x), |y| Ok(a.transpose() * y))?;
/// assert!((svd.values()[2] - 0.25).abs() < 1e-9);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sketch {
    rank: usize,
    spare: usize,
    power_steps: usize,
    seed: u64,
}

impl Sketch {
    /// With 16 spare directions, 2 power steps and the seed 0.
    pub fn new(rank: usize) -> Self {
        Self { rank, spare: 16, power_steps: 2, seed: 0 }
    }

    /// Directions beyond the rank, as far as the matrix has them.
    pub fn with_spare(self, spare: usize) -> Self {
        Self { spare, ..self }
    }

    /// Further round trips through the matrix.
    pub fn with_power_steps(self, power_steps: usize) -> Self {
        Self { power_steps, ..self }
    }

    /// Decides the first directions.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// For a matrix `A` of that shape, `times` gives `A X` and `transposed_times` gives `Aᵀ Y`.
    pub fn svd<E: From<Error>>(
        self,
        (rows, columns): (usize, usize),
        mut times: impl FnMut(MatRef<'_, f64>) -> Result<Mat<f64>, E>,
        mut transposed_times: impl FnMut(MatRef<'_, f64>) -> Result<Mat<f64>, E>,
    ) -> Result<Svd, E> {
        check_rank(self.rank, rows.min(columns))?;
        let count = self.rank.saturating_add(self.spare).min(rows.min(columns));
        let shaped = |product: Mat<f64>, rows| {
            check_size("a product's height", rows, product.nrows())?;
            check_size("a product's width", count, product.ncols()).map(|()| product)
        };
        let (mut image, mut basis) = (random(rows, count, self.seed), Mat::new());
        for _ in 0..=self.power_steps {
            let left = thin_qr(image.as_ref())?.0;
            basis = thin_qr(shaped(transposed_times(left.as_ref())?, columns)?.as_ref())?.0;
            image = shaped(times(basis.as_ref())?, rows)?;
        }
        Ok(Svd(Triplets::dense(image.as_ref())?.truncate(self.rank)?.within(basis.as_ref())))
    }
}
