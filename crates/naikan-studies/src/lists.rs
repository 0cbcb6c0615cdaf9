use std::collections::BTreeSet;

/// Each item once, in order.
pub(crate) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    Vec::from_iter(BTreeSet::from_iter(items))
}

/// The first of each group, then the second of each, and so on.
pub(crate) fn in_turn<T: Clone>(groups: &[Vec<T>]) -> impl Iterator<Item = T> {
    let longest = groups.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest)
        .flat_map(move |turn| groups.iter().filter_map(move |group| group.get(turn).cloned()))
}
