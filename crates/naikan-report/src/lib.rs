#![doc = include_str!("../README.md")]

mod cell;
mod escape;
mod figure;
mod report;
mod table;

pub use cell::Cell;
pub use figure::{Figure, Panel, Series};
pub use report::Report;
pub use table::Table;
