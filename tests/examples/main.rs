//! The examples as people run them, on a tiny random model.

mod ambiguity;
mod common;
mod hierarchy;
mod tools;
