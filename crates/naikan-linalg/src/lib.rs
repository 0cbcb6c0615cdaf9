#![doc = include_str!("../README.md")]

mod error;
mod factors;
mod lanczos;
mod matrix;
mod mean;
mod narrow;
mod pseudo_inverse;
mod random;
mod rough;
mod sketch;
mod subspace;
mod svd;
mod triplets;

pub use error::{Error, Result};
pub use matrix::{AsMatrix, set_threads, to_nalgebra};
pub use mean::JacobianMean;
pub use pseudo_inverse::PseudoInverse;
pub use sketch::Sketch;
pub use subspace::{Subspace, overlap, principal_angles};
pub use svd::Svd;
pub use {faer, nalgebra};

/// The kernels of the other naikan crates, which would otherwise each compile faer's anew. They are
/// no part of the API.
#[doc(hidden)]
pub mod kernels {
    pub use crate::factors::{Cholesky, thin_qr};
    pub use crate::matrix::{check_finite, dot_rows, gram, product, threads};
    pub use crate::rough::RoughGram;
}
