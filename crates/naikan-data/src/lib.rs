#![doc = include_str!("../README.md")]

pub mod blocks;
pub mod entailment;
mod error;
mod hierarchy;
mod public;
mod random;
pub mod sentences;

pub use error::{Error, Result};
pub use hierarchy::{Domain, Hierarchy, Relation, Released, Triple};
pub use public::PublicSet;
pub use random::stream;
