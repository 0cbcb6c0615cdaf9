//! x
mod flags;
pub use flags::*;
