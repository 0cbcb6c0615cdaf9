//! Results as a page, and as text for the terminal.

mod page;
mod paper;
mod rows;
mod tables;

pub(super) use page::{page, summary};
pub(super) use rows::row_files;
pub(super) use tables::{sizes, verdicts};
