//! The kit as a study's author meets it, on a tiny random model.

mod common;
mod keys;
mod runs;
