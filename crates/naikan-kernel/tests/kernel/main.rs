//! The kernel against plain loops in f64, for every set of instructions that this processor has.

mod attention;
mod common;
mod products;
mod refusals;
mod rows;
