//! From text with named spans to tokens with named positions.

mod chat;
mod file;
mod jinja;
mod literal;
mod prompt;
mod spans;
mod tokenizer;

pub(crate) use chat::ChatTemplate;
pub use chat::{ChatOptions, Message};
pub use file::PromptFile;
pub use prompt::Prompt;
pub use spans::Text;
pub use tokenizer::Tokenizer;
pub(crate) use tokenizer::{SpecialText, tokenizer_error};
