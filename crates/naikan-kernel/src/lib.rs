#![doc = include_str!("../README.md")]
#![cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    allow(unused, reason = "no kernel exists there")
)]

mod attention;
mod dots;
mod element;
mod error;
mod exp;
mod kernel;
mod matrix;
mod panels;
mod pool;
mod product;
mod rows;
mod simd;
mod tile;
mod window;

pub use attention::{Attention, Keys};
pub use error::{Error, Result};
pub use half;
pub use kernel::Kernel;
pub use matrix::{AnyMatrix, Matrix, MatrixMut};
pub use product::Term;

/// Whether this crate was built with `opt-level` 2 or 3. Without that its results are the same, but
/// any BLAS is far faster.
pub const IS_OPTIMISED: bool = cfg!(optimised);
