//! Linear relational embeddings, the concept vectors that they give, and the baselines to compare
//! them with. Everything takes plain matrices whose rows are examples, so no model is needed.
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
mod stored;
mod svm;

pub use concepts::Concepts;
pub use embedding::{Layers, RelationalEmbedding};
pub use error::{Error, Result};
pub use svm::{LinearSvm, SvmFit};
