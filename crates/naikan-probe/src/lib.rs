#![doc = include_str!("../README.md")]

mod concepts;
mod cross_fit;
mod embedding;
mod error;
mod held_out;
mod labelled;
mod labels;
mod layer_sweep;
mod learner;
mod logistic;
mod principal;
mod probe;
mod regression;
mod scaling;
mod search;
mod solution;
mod stored;
mod svm;
mod sweep;
mod words;

pub use concepts::Concepts;
pub use cross_fit::{CrossFit, Folds};
pub use embedding::{Layers, RelationalEmbedding};
pub use error::{Error, Result};
pub use labels::{Labels, read_features};
pub use layer_sweep::LayerSweep;
pub use learner::Learner;
pub use naikan_io::Origin;
pub use naikan_linalg::{faer, nalgebra};
pub use naikan_stats::{Part, split_groups};
pub use probe::{Method, Probe};
pub use regression::{Regression, Ridge, RidgeSearch, RidgeSelection, r_squared};
pub use search::{Search, Selection, Tested, shuffle_labels};
pub use sweep::sweep;
pub use words::Tfidf;
