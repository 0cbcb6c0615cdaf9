#![doc = include_str!("../README.md")]

mod amounts;
#[cfg(feature = "archive")]
mod archive;
mod array;
mod atomic;
mod bundle;
mod cells;
#[cfg(feature = "download")]
mod connection;
mod digest;
#[cfg(feature = "download")]
mod download;
mod entry;
mod error;
mod folders;
mod format;
#[cfg(feature = "http")]
#[doc(hidden)]
pub mod http;
#[cfg(feature = "download")]
mod hub;
mod jsonl;
mod lock;
mod names;
mod npy;
mod origin;
mod partial;
mod store;
mod table;
mod tensor_file;
mod terminal;
mod text;
mod watch;

pub use amounts::{announce_download, describe_duration};
#[cfg(feature = "archive")]
pub use archive::visit_files;
pub use array::Array;
pub use atomic::{check_writable, write_atomic, write_json};
pub use bundle::Bundle;
pub use cells::{Gap, parse_number, parse_numbers, plain_spelling};
pub use digest::{sha256, sha256_file};
#[cfg(feature = "download")]
pub use download::fetch;
pub use error::{Error, Result};
pub use folders::cache_folder;
#[cfg(unix)]
pub use folders::free_bytes;
pub use format::Format;
#[cfg(feature = "download")]
pub use hub::{Hub, Snapshot};
pub use jsonl::{Location, parse_jsonl, read_jsonl};
#[doc(hidden)]
pub use names::claim_name;
pub use npy::{is_npy, read_array, read_npy_column};
pub use origin::Origin;
pub use safetensors::Dtype;
pub use store::{Key, Store};
pub use table::{Header, Row, parse_table, parse_table_verbatim, read_table, tidy};
pub use tensor_file::{TensorReader, TensorWriter};
pub use terminal::{Progress, exit_code, note, print, warn, warn_once};
pub use text::{read_json, read_text};
pub use watch::{Event, Watch, check_interrupt};
