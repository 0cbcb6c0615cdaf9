//! A run's folder, and the files that go into it.

mod earlier;
mod files;
mod folder;

pub(crate) use earlier::COMPARISON;
pub use files::Files;
pub(crate) use folder::OutputFolder;
