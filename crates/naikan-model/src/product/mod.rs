//! Matrix products. On a CPU, f32 products that need no gradient go to our own kernel where
//! libtorch's is slow: with few rows, and on processors that its MKL is not tuned for.

#[cfg(own_kernel)]
mod avx2;
#[cfg(own_kernel)]
mod team;
#[cfg(own_kernel)]
mod tile;

use tch::Tensor;

use crate::Result;

/// `x Wᵀ`, for `x` `[tokens, in]` and `weight` `[out, in]`.
pub(crate) fn linear(x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    #[cfg(own_kernel)]
    if let Some(product) = avx2::linear(x, weight)? {
        return Ok(product);
    }
    Ok(x.f_linear::<Tensor>(weight, None)?)
}

/// `Σ diag(factors) matrix`, over terms of a matrix and a factor for each of its rows, `[rows, 1]`.
/// Our kernel forms it piece by piece, on its way into a product.
pub(crate) struct Sum(pub(crate) Vec<[Tensor; 2]>);

impl Sum {
    pub(crate) fn form(&self) -> Result<Tensor> {
        let mut sum = self.0[0][0].f_mul(&self.0[0][1])?;
        for [matrix, factors] in &self.0[1..] {
            sum = sum.f_addcmul_(matrix, factors)?;
        }
        Ok(sum)
    }

    /// `left` times it, as [`product`] gives that.
    pub(crate) fn after(&self, left: &Tensor) -> Result<Tensor> {
        #[cfg(own_kernel)]
        if let Some(product) =
            avx2::product(left, &Vec::from_iter(self.0.iter().map(|[a, b]| (a, Some(b)))))?
        {
            return Ok(product);
        }
        product(left, &self.form()?)
    }
}

/// `left · right`. The product runs in the type of `left`, a model's weight, and the result has
/// that of `right`, so that a tangent's sums over layers are never in half precision.
pub(crate) fn product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    #[cfg(own_kernel)]
    if let Some(product) = avx2::product(left, &[(right, None)])? {
        return Ok(product);
    }
    Ok(left.f_mm(&right.f_to_kind(left.kind())?)?.f_to_kind(right.kind())?)
}

#[cfg(test)]
mod tests {
    use tch::{Device, Kind};

    use super::*;

    /// Small whole numbers, so that every order of summing gives the same. It is a window on a
    /// wider matrix that is NaN outside it.
    fn matrix(rows: i64, columns: i64) -> Tensor {
        let options = (Kind::Float, Device::Cpu);
        let mut window = Tensor::full([rows + 2, columns + 3], f64::NAN, options)
            .narrow(0, 1, rows)
            .narrow(1, 2, columns);
        window.copy_(&Tensor::randint_low(-4, 5, [rows, columns], options));
        window
    }

    #[test]
    fn every_edge_of_a_tile_and_a_block_gives_libtorchs_product() {
        for m in [1, 2, 3, 4, 5, 15, 16, 17, 33, 230] {
            for (k, n) in [(1, 1), (7, 5), (8, 6), (24, 13), (65, 97), (601, 50), (1100, 331)] {
                let (x, weight, other, factors) =
                    (matrix(m, k), matrix(n, k), matrix(k, m), matrix(k, 1).contiguous());
                assert_eq!(linear(&x, &weight).unwrap(), x.mm(&weight.tr()), "{m} {k} {n}");
                assert_eq!(product(&weight, &other).unwrap(), weight.mm(&other), "{m} {k} {n}");
                assert_eq!(product(&weight, &x.tr()).unwrap(), weight.mm(&x.tr()), "{m} {k} {n}");
                let second = matrix(1, m).expand([k, m], false);
                let sum = Sum(vec![
                    [other.shallow_clone(), factors.copy()],
                    [second.shallow_clone(), &factors + 1],
                ])
                .after(&weight)
                .unwrap();
                assert_eq!(
                    sum,
                    weight.mm(&(&other * &factors + &second * (&factors + 1))),
                    "{m} {k} {n}"
                );
            }
        }
        assert!(linear(&matrix(2, 3), &matrix(2, 4)).is_err());
    }
}
