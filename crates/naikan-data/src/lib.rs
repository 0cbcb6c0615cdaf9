//! The datasets of the naikan studies. The bundled ones are compiled in; the `download` feature
//! fetches the public ones.
//!
//! ```
//! use naikan_data::Hierarchy;
//!
//! let places = Hierarchy::places()?;
//! assert_eq!(places.nodes_per_depth()[..3], [1, 5, 22]);
//!
//! let cities = places.relation(4);
//! let osaka = cities.triples().iter().find(|triple| triple.child == "Osaka").unwrap();
//! assert_eq!((osaka.parent.as_str(), osaka.branch.as_str()), ("Japan", "Asia"));
//! # Ok::<(), naikan_data::Error>(())
//! ```

pub mod blocks;
pub mod entailment;
mod error;
mod hierarchy;
mod public;
mod random;
pub mod sentences;

pub use error::{Error, Result};
pub use hierarchy::{Domain, Hierarchy, Relation, Released, Triple};
pub use public::PublicSet;
pub use random::stream;
