//! Results as a page, and as text for the terminal.

mod figures;
mod inference;
mod page;
mod tables;

pub(super) use page::{page, summary};
pub(super) use tables::trials;
