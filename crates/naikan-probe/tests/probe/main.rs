//! naikan-probe against scikit-learn and NumPy (see ../fixtures).

mod common;
mod concepts;
mod cross_fit;
mod files;
mod fits;
mod ridge;
mod search;
