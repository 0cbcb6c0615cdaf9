//! A local model whose work goes through the run store.

mod chat;
mod fine_tuning;
mod info;
mod model;
mod run;
mod weights;

pub use chat::LocalChat;
pub use fine_tuning::{FineTuned, FineTuning};
pub use info::ModelInfo;
pub use model::StoredModel;
pub use run::{MeanJacobian, StoredRun};
