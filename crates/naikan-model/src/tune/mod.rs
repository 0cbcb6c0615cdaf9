//! Fine-tuning by LoRA.

mod adamw;
mod adapter;
mod attach;
mod resume;
mod training;

pub use adapter::Adapter;
pub use attach::Lora;
pub use training::{Decay, Example, Trained, Training};
