//! Studies of what language models represent. Each is a function from flags to typed results, with
//! its model work kept in a run store so that nothing is computed twice.
//!
//! ```no_run
//! use naikan_studies::hierarchy::{Flags, Scope, Study};
//!
//! let mut flags = Flags::default();
//! flags.rank = Some(32);
//! let results = Study::new(&flags, Scope::Places)?.run()?;
//! for row in &results.scores {
//!     println!("depth {}, {:?}: {:.2}", row.depth, row.method, row.score.accuracy);
//! }
//! # Ok::<(), naikan_studies::Error>(())
//! ```

pub mod ambiguity;
mod compare;
pub mod dual_task;
pub mod equivalence;
mod error;
mod estimate;
mod flags;
pub mod hierarchy;
mod lab;
mod output;
mod random;
mod respondent;
mod template;

pub use compare::compare;
pub use error::{Error, Result};
pub use estimate::Estimate;
pub use flags::{DEFAULT_MODEL, ModelFlags, Preset, PromptFlags, StudyFlags};
pub use lab::ModelInfo;
pub use respondent::ServerFlags;
