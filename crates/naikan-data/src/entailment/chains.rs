//! Generated stories of a set difficulty: one fact about a person, and rules that may lead on from it.

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::Problem;
use super::frames::{ALL, IS, IS_NOT, NAMES, NO, NOUNS, Sentence};
use super::stories::{distinct_stories, problem_for_each_label};
use crate::{Error, Result, stream};

/// With few nouns a model meets each rule often, and there are few sentences to paraphrase.
const NOUNS_USED: usize = 10;
/// The most problems with 1, 2, 3 and 4 rules. One rule gives 4,320 different ones and two give 518,400,
/// and drawing nearly all would take very long. A fifth rule would need more nouns.
const MOST_PROBLEMS: [usize; 4] = [4000, 400_000, 4_000_000, 4_000_000];

impl Problem {
    /// Problems in stories of three, one for each label. A story has one fact, such as "Ben is a
    /// poet", and from 1 to 4 `rules`, each "All poets are nurses" or "No poets are nurses".
    ///
    /// Some of the rules form a chain from the fact, and the True and the False conclusion are about
    /// that chain's end. The other rules are about nouns of their own, and the Uncertain conclusion is
    /// about one of those, or else about a noun that the story lacks. A conclusion is as likely to have a
    /// "not" under each label, so it does not give its label away.
    ///
    /// No two stories have the same premises. A larger count adds to a smaller one's problems.
    ///
    /// ```
    /// use naikan_data::entailment::{Label, Problem};
    ///
    /// let problems = Problem::generate_chains(3, 1, 0)?;
    /// assert_eq!(problems[0].premises.len(), 2);
    /// assert_eq!(Vec::from_iter(problems.iter().map(|problem| problem.label)), Label::ALL);
    /// # Ok::<(), naikan_data::Error>(())
    /// ```
    pub fn generate_chains(count: usize, rules: usize, seed: u64) -> Result<Vec<Self>> {
        let refuse = |problem: String| Err(Error::invalid("generated problems", problem));
        let Some(&most) = rules.checked_sub(1).and_then(|at| MOST_PROBLEMS.get(at)) else {
            return refuse(format!("a story has from 1 to 4 rules, and not {rules}"));
        };
        if count > most {
            return refuse(format!("{count} were asked for, and there are {most} of this kind"));
        }
        let mut rng = stream(seed, &format!("chains of {rules}"));
        distinct_stories(count, || story(rules, &mut rng))
    }
}

fn story(rules: usize, rng: &mut ChaCha8Rng) -> Result<Vec<Problem>> {
    let name = NAMES[rng.random_range(0..NAMES.len() as u32) as usize];
    let nouns = Vec::from_iter(NOUNS[..NOUNS_USED].choose_multiple(rng, 2 * rules + 1).copied());
    let steps = rng.random_range(1..=rules as u32) as usize;
    let (chain, others) = nouns.split_at(steps + 1);

    let mut premises = vec![Sentence::new(IS, "", chain[0], name)?];
    for (step, link) in chain.windows(2).enumerate() {
        // Nothing would follow from a "No" before the last step.
        let is_last = step + 1 == steps;
        let frame = if is_last && rng.random_bool(0.5) { NO } else { ALL };
        premises.push(Sentence::new(frame, link[0], link[1], name)?);
    }
    for pair in others.chunks(2).take(rules - steps) {
        let frame = if rng.random_bool(0.5) { NO } else { ALL };
        premises.push(Sentence::new(frame, pair[0], pair[1], name)?);
    }
    premises.shuffle(rng);

    let undecided = if steps < rules { others[1] } else { others[0] };
    let undecided_frame = if rng.random_bool(0.5) { IS } else { IS_NOT };
    let conclusions = [
        Sentence::new(IS, "", chain[steps], name)?,
        Sentence::new(IS_NOT, "", chain[steps], name)?,
        Sentence::new(undecided_frame, "", undecided, name)?,
    ];
    problem_for_each_label(&premises, &conclusions)
}
