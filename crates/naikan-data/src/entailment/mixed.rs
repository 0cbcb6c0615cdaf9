//! Generated stories in FOLIO's manner, which mix kinds of premise and of conclusion.

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::Problem;
use super::frames::{ALL, IS, IS_NOT, NAMES, NO, NOT_ALL, NOUNS, SOME, Sentence};
use super::stories::{distinct_stories, problem_for_each_label};
use crate::{Result, stream};

impl Problem {
    /// Problems in stories of three, one for each label. A story has three or four premises, and
    /// no two have the same ones. A larger count adds to a smaller one's problems.
    pub fn generate(count: usize, seed: u64) -> Result<Vec<Self>> {
        let mut rng = stream(seed, "stories");
        distinct_stories(count, || story(&mut rng))
    }
}

fn story(rng: &mut ChaCha8Rng) -> Result<Vec<Problem>> {
    let links = rng.random_range(2..=3);
    let nouns: Vec<&str> = NOUNS.choose_multiple(rng, links + 1).copied().collect();
    let name = NAMES[rng.random_range(0..NAMES.len() as u32) as usize];
    let mut premises = Vec::new();
    for pair in nouns.windows(2) {
        let frame = [ALL, ALL, ALL, NO, NO, SOME, NOT_ALL][rng.random_range(0..7_u32) as usize];
        let turn = usize::from(rng.random_bool(0.3));
        premises.push(Sentence::new(frame, pair[turn], pair[1 - turn], name)?);
    }
    let fact = if rng.random_bool(0.8) { IS } else { IS_NOT };
    premises.push(Sentence::new(fact, "", nouns[0], name)?);
    premises.shuffle(rng);

    let mut conclusions = Vec::new();
    for (at, noun) in nouns.iter().enumerate().skip(1) {
        let frames =
            if at == 1 { &[IS, IS_NOT][..] } else { &[IS, IS_NOT, ALL, NO, SOME, NOT_ALL] };
        for &frame in frames {
            conclusions.push(Sentence::new(frame, nouns[0], noun, name)?);
        }
    }
    conclusions.shuffle(rng);
    problem_for_each_label(&premises, &conclusions)
}
