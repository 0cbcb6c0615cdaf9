//! Linear probes, and linear relational embeddings with the concept vectors that they give.
//! Everything takes plain matrices whose rows are examples, so no model is needed.
//!
//! A [`Learner`] fits a [`Probe`]; a [`Search`] chooses its `C`; [`sweep`] does so for many layers.
//!
//! ```
//! use naikan_linalg::faer::mat;
//!
//! let states = mat![[0.0, 1.0], [0.2, 3.0], [2.0, 1.0], [2.2, 3.0]];
//! let probe = naikan_probe::Learner::logistic().fit(&states, &["clear", "clear", "vague", "vague"])?;
//! assert!(probe.converged() && probe.direction("vague")?[0] > 0.9);
//! assert_eq!(probe.predict(mat![[3.0, 2.0]])?, ["vague"]);
//! # Ok::<(), naikan_probe::Error>(())
//! ```
//!
//! A [`RelationalEmbedding`] turns objects' states into [`Concepts`] in their subjects' space.
//!
//! ```
//! use naikan_linalg::faer::mat;
//! use naikan_probe::{Concepts, Layers, RelationalEmbedding};
//!
//! // o ≈ W s + b, where W swaps the two coordinates.
//! let weight = mat![[0.0, 2.0], [1.0, 0.0]];
//! let embedding = RelationalEmbedding::new(weight, vec![1.0, 1.0], Layers::new(12, 21))?;
//!
//! let objects = mat![[1.0, 4.0], [1.2, 5.0], [3.0, 1.0]];
//! let concepts = Concepts::relational(&embedding, 2, &objects, &["Japan", "Japan", "Peru"])?;
//! assert_eq!(concepts.predict(mat![[0.9, 0.1], [0.0, 3.0]])?, ["Japan", "Peru"]);
//! # Ok::<(), naikan_probe::Error>(())
//! ```

mod concepts;
mod embedding;
mod error;
mod labelled;
mod labels;
mod learner;
mod logistic;
mod principal;
mod probe;
mod scaling;
mod search;
mod stored;
mod svm;
mod sweep;
mod words;

pub use concepts::Concepts;
pub use embedding::{Layers, RelationalEmbedding};
pub use error::{Error, Result};
pub use labels::{Labels, read_features};
pub use learner::Learner;
pub use naikan_stats::{Part, split_groups};
pub use probe::{Method, Probe};
pub use search::{Search, Selection, Tested, shuffle_labels};
pub use sweep::sweep;
pub use words::Tfidf;
