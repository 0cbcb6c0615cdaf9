//! The linear algebra of relational embeddings, in f64 on [faer]: the mean of Jacobians, the
//! truncated SVD, a low-rank pseudo-inverse and the overlap of subspaces.
//!
//! Functions take faer or [nalgebra] matrices ([`AsMatrix`]) and return faer's, which
//! [`to_nalgebra`] converts. In a matrix of examples, rows are examples. Nothing here reads a
//! file or panics on bad input.
//!
//! ```
//! use naikan_linalg::{JacobianMean, Svd, faer::mat, overlap};
//!
//! // Two samples of o ≈ J s + b.
//! let mut mean = JacobianMean::default();
//! mean.add(mat![[4.0, 0.0], [0.0, 1.0]], &[1.0, 1.0], &[5.0, 1.0])?;
//! mean.add(mat![[2.0, 0.0], [0.0, 1.0]], &[1.0, 0.0], &[3.0, 0.0])?;
//! let (weight, bias) = mean.finish()?;
//! assert_eq!(bias, [1.0, 0.0]);
//!
//! let inverse = Svd::new(&weight)?.pseudo_inverse(1)?;
//! let back = inverse.apply(mat![[6.0, 5.0]])?;
//! assert!((back[(0, 0)] - 2.0).abs() < 1e-12 && back[(0, 1)].abs() < 1e-12);
//! assert!((overlap(inverse.subspace(), inverse.subspace())? - 1.0).abs() < 1e-12);
//! # Ok::<(), naikan_linalg::Error>(())
//! ```

mod error;
mod factors;
mod lanczos;
mod matrix;
mod mean;
mod pseudo_inverse;
mod rough;
mod sketch;
mod subspace;
mod svd;

pub use error::{Error, Result};
pub use factors::{Cholesky, thin_qr};
pub use matrix::{
    AsMatrix, check_finite, dot_rows, gram, product, set_threads, threads, to_nalgebra,
};
pub use mean::JacobianMean;
pub use pseudo_inverse::PseudoInverse;
pub use rough::RoughGram;
pub use sketch::Sketch;
pub use subspace::{Subspace, overlap, principal_angles};
pub use svd::Svd;
pub use {faer, nalgebra};
