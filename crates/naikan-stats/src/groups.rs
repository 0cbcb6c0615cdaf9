use std::collections::BTreeMap;

use crate::{Error, Result};

/// The indices at which each label occurs, in the labels' sorted order.
pub fn group_indices<G: Ord>(labels: impl IntoIterator<Item = G>) -> BTreeMap<G, Vec<usize>> {
    let mut groups = BTreeMap::<G, Vec<usize>>::new();
    for (index, label) in labels.into_iter().enumerate() {
        groups.entry(label).or_default().push(index);
    }
    groups
}

/// The mean of at least one finite value.
pub fn mean(values: &[f64]) -> Result<f64> {
    check(values)?;
    Ok(values.iter().sum::<f64>() / values.len() as f64)
}

/// The share that is true; `None` of nothing.
pub fn rate(flags: impl IntoIterator<Item = bool>) -> Option<f64> {
    mean(&Vec::from_iter(flags.into_iter().map(f64::from))).ok()
}

/// The mean of the groups' means, which gives a large group no more weight than a small one.
pub fn mean_over_groups<G: Ord>(values: &[f64], groups: &[G]) -> Result<f64> {
    let totals = group_totals(values, groups)?;
    mean(&totals.iter().map(|(sum, count)| sum / count).collect::<Vec<_>>())
}

/// The sum and the count of each group's values.
pub(crate) fn group_totals<G: Ord>(values: &[f64], groups: &[G]) -> Result<Vec<(f64, f64)>> {
    if values.len() != groups.len() {
        return Err(Error::Lengths { values: values.len(), labels: groups.len() });
    }
    check(values)?;
    let total = |rows: Vec<usize>| (rows.iter().map(|&row| values[row]).sum(), rows.len() as f64);
    Ok(group_indices(groups).into_values().map(total).collect())
}

pub(crate) fn check(values: &[f64]) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        Some(index) => Err(Error::NotFinite { index, value: values[index] }),
        None if values.is_empty() => Err(Error::Empty),
        None => Ok(()),
    }
}
