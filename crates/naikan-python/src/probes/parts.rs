//! The function `split`.

use naikan_io::warn;
use naikan_probe::Labels;
use naikan_stats::{Part, split_groups};
use pyo3::prelude::*;

use crate::call::call;
use crate::error::{Result, refuse};
use crate::inputs::{self, LabelNames, Object};
use crate::shown::plain;

/// Each row's part: "train", "validation" or "test".
///
/// `shares` are their sizes, which are 0.6, 0.2 and 0.2 by default. One may be 0. The
/// rows of one of the `groups` stay together. Unless the labels are measurements, each is
/// spread as evenly as that allows. So with few rows to a label the sizes can miss the
/// shares, and a `Caution` says so.
#[pyfunction]
#[pyo3(signature = (labels, *, groups = None, shares = [0.6, 0.2, 0.2], seed = 0))]
pub(crate) fn split<'py>(
    labels: &Object<'py>,
    groups: Option<&Object<'py>>,
    shares: [f64; 3],
    seed: u64,
) -> Result<Object<'py>> {
    let py = labels.py();
    let (mut strata, names) = LabelNames::read(labels, "labels")?;
    if !names.are_classes && Labels::new(strata.clone()).are_measurements() {
        strata.fill(String::new());
    }
    let groups = inputs::groups(groups)?;
    if let Some(groups) = groups.as_ref().filter(|groups| groups.len() != strata.len()) {
        return refuse(format!("{} labels came with {} groups", strata.len(), groups.len()));
    }
    let wanted = Part::ALL.into_iter().zip(shares).filter(|&(_, share)| share != 0.0);
    let (wanted, shares): (Vec<_>, Vec<_>) = wanted.unzip();

    let parts = call(py, move || {
        let indices = match groups {
            Some(groups) => split_groups(&strata, &groups, &shares, seed)?,
            None => split_groups(&strata, &Vec::from_iter(0..strata.len()), &shares, seed)?,
        };
        warn_of_missed_shares(&indices, &shares);
        Ok(Vec::from_iter(indices.into_iter().map(|index| wanted[index])))
    })?;
    Ok(py.import("numpy")?.call_method1("array", (plain(py, &parts)?,))?)
}

/// A part misses its share if its size is off by over a third.
fn warn_of_missed_shares(parts: &[usize], shares: &[f64]) {
    let size_of = |part| parts.iter().filter(|&&own| own == part).count();
    let sizes = Vec::from_iter((0..shares.len()).map(size_of));
    let rows_per_share = parts.len() as f64 / shares.iter().sum::<f64>();
    let misses = |(&size, share): (&usize, &f64)| {
        let wanted = share * rows_per_share;
        (size as f64 - wanted).abs() > wanted / 3.0
    };
    if sizes.iter().zip(shares).any(misses) {
        warn(format_args!(
            "the parts have {sizes:?} rows, which is far from their shares, since the labels have few \
             rows each or the groups are few"
        ));
    }
}
