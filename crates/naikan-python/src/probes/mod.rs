//! Probes, concepts and subspaces, which take arrays and need no model.

mod classifier;
mod concepts;
mod regression;
mod subspace;

use naikan_probe::Labels;
use naikan_stats::Part;
use pyo3::prelude::*;

pub(crate) use classifier::Probe;
pub(crate) use concepts::{Concepts, RelationalEmbedding};
pub(crate) use regression::Regression;
pub(crate) use subspace::Subspace;

use crate::error::Result;
use crate::inputs::{self, LabelNames, Object};
use crate::shown::plain;

/// Each row's part: "train", "validation" or "test", in the proportions `shares`, which
/// are 60:20:20.
///
/// The rows of one of the `groups` stay together. Each label is spread as evenly as that
/// allows, unless the labels are measurements.
#[pyfunction]
#[pyo3(signature = (labels, *, groups = None, shares = [0.6, 0.2, 0.2], seed = 0))]
pub(crate) fn split<'py>(
    labels: &Object<'py>,
    groups: Option<&Object<'py>>,
    shares: [f64; 3],
    seed: u64,
) -> Result<Object<'py>> {
    let py = labels.py();
    let (mut strata, _) = LabelNames::read(labels, "labels")?;
    if Labels::new(strata.clone()).are_measurements() {
        strata.fill(String::new());
    }
    let parts = match inputs::groups(groups)? {
        Some(groups) => Part::split(&strata, &groups, shares, seed)?,
        None => Part::split(&strata, &Vec::from_iter(0..strata.len()), shares, seed)?,
    };
    Ok(py.import("numpy")?.call_method1("array", (plain(py, &parts)?,))?)
}
