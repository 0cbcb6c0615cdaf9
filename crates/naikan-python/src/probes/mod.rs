//! Probes, concepts and subspaces, which take arrays and need no model.

mod classifier;
mod concepts;
mod parts;
mod regression;
mod subspace;

pub(crate) use classifier::Probe;
pub(crate) use concepts::{Concepts, RelationalEmbedding};
pub(crate) use parts::split;
pub(crate) use regression::Regression;
pub(crate) use subspace::Subspace;
