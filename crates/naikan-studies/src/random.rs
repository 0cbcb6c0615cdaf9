pub(crate) use naikan_data::stream;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

pub(crate) fn shuffled<T>(items: impl IntoIterator<Item = T>, rng: &mut ChaCha8Rng) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.shuffle(rng);
    items
}

/// The first of each group, then the second of each, and so on.
pub(crate) fn in_turn<T: Clone>(groups: &[Vec<T>]) -> impl Iterator<Item = T> {
    let longest = groups.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest)
        .flat_map(move |turn| groups.iter().filter_map(move |group| group.get(turn).cloned()))
}
