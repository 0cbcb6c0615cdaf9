//! Results as a page, and as text for the terminal.

mod figure;
mod files;
mod page;
mod paper;
mod setting;
mod tables;

pub(super) use files::add_files;
pub(super) use page::{page, summary};
pub(super) use tables::{sizes, verdicts};
