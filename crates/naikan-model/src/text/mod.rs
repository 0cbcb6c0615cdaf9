//! From text with named spans to tokens with named positions.

mod chat;
mod prompt;
mod spans;
mod tokenizer;

pub use chat::{ChatOptions, Message};
pub use prompt::Prompt;
pub use spans::Text;
pub use tokenizer::Tokenizer;
