//! Results as a page, and as text for the terminal.

mod figures;
mod measure;
mod page;
mod paper;
mod tables;

pub(super) use measure::{MEASURES, depths};
pub(super) use page::{page, prompt_name, summary};
pub(super) use paper::{PAPER, published};
pub(super) use tables::items;
