use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// A generator for one named purpose. Streams are independent, so adding an item or an analysis
/// changes no other random choice.
///
/// It is for naikan-studies, and no part of the API, since its type follows rand's version.
#[doc(hidden)]
pub fn stream(seed: u64, purpose: &str) -> ChaCha8Rng {
    let digest = naikan_io::sha256(format!("{seed} {purpose}"));
    ChaCha8Rng::from_seed(std::array::from_fn(|index| digest.as_bytes()[index]))
}
