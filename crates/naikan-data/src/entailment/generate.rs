//! Short stories in FOLIO's manner, labelled by the prover.

use std::collections::HashSet;

use naikan_logic::{Formula, Prover};
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::{Label, Problem};
use crate::Result;
use crate::stream;

/// Anyone could be any of these, so knowing the world is no help. Each takes "a" and "-s".
const NOUNS: [&str; 16] = [
    "baker", "dancer", "farmer", "gardener", "hiker", "lawyer", "nurse", "painter", "pilot",
    "poet", "runner", "sailor", "singer", "student", "swimmer", "teacher",
];
const NAMES: [&str; 8] = ["Alice", "Ben", "Carla", "David", "Emma", "Frank", "Grace", "Henry"];

/// A sentence and its formula, about the nouns `{a}` and `{b}` and the person `{n}`.
type Frame = (&'static str, &'static str);

const ALL: Frame = ("All {a}s are {b}s.", "∀x ({a}(x) → {b}(x))");
const NO: Frame = ("No {a}s are {b}s.", "¬∃x ({a}(x) ∧ {b}(x))");
const SOME: Frame = ("Some {a}s are {b}s.", "∃x ({a}(x) ∧ {b}(x))");
const NOT_ALL: Frame = ("Not all {a}s are {b}s.", "¬∀x ({a}(x) → {b}(x))");
const IS: Frame = ("{n} is a {b}.", "{b}({n})");
const IS_NOT: Frame = ("{n} is not a {b}.", "¬{b}({n})");

fn say((text, formula): Frame, a: &str, b: &str, name: &str) -> Result<(String, Formula)> {
    let capital = |noun: &str| noun[..1].to_uppercase() + &noun[1..];
    let fill = |frame: &str, a: &str, b: &str, name: &str| {
        frame.replace("{a}", a).replace("{b}", b).replace("{n}", name)
    };
    let formula = fill(formula, &capital(a), &capital(b), &name.to_lowercase());
    Ok((fill(text, a, b, name), formula.parse()?))
}

/// A problem for each label, or none if the premises drawn lack one or contradict each other.
fn story(rng: &mut ChaCha8Rng) -> Result<Vec<Problem>> {
    let links = rng.random_range(2..=3);
    let nouns: Vec<&str> = NOUNS.choose_multiple(rng, links + 1).copied().collect();
    let name = NAMES[rng.random_range(0..NAMES.len() as u32) as usize];
    let mut premises = Vec::new();
    for pair in nouns.windows(2) {
        let frame = [ALL, ALL, ALL, NO, NO, SOME, NOT_ALL][rng.random_range(0..7_u32) as usize];
        let turn = usize::from(rng.random_bool(0.3));
        premises.push(say(frame, pair[turn], pair[1 - turn], name)?);
    }
    premises.push(say(if rng.random_bool(0.8) { IS } else { IS_NOT }, "-", nouns[0], name)?);
    premises.shuffle(rng);
    let (sentences, formulas): (Vec<String>, Vec<Formula>) = premises.into_iter().unzip();

    let mut conclusions = Vec::new();
    for (at, b) in nouns.iter().enumerate().skip(1) {
        let frames =
            if at == 1 { &[IS, IS_NOT][..] } else { &[IS, IS_NOT, ALL, NO, SOME, NOT_ALL] };
        for &frame in frames {
            let (text, formula) = say(frame, nouns[0], b, name)?;
            conclusions.push((
                Label::of(Prover::default().verdict(&formulas, &formula)?),
                text,
                formula,
            ));
        }
    }
    conclusions.shuffle(rng);
    let problem = |label: Label| {
        let (_, text, formula) = conclusions.iter().find(|found| found.0 == Some(label))?;
        Some(Problem {
            id: String::new(),
            story: String::new(),
            premises: sentences.clone(),
            conclusion: text.clone(),
            label,
            premise_formulas: Some(formulas.iter().map(Formula::to_string).collect()),
            conclusion_formula: Some(formula.to_string()),
            origin: None,
        })
    };
    Ok(Label::ALL.into_iter().map(problem).collect::<Option<_>>().unwrap_or_default())
}

impl Problem {
    /// Problems in stories of three, one for each label. A story has three or four premises, and
    /// no two have the same ones. A larger count adds to a smaller one's problems.
    pub fn generate(count: usize, seed: u64) -> Result<Vec<Self>> {
        let (mut rng, mut seen, mut problems) =
            (stream(seed, "stories"), HashSet::new(), Vec::new());
        while problems.len() < count {
            let story = story(&mut rng)?;
            let mut premises = story.first().map_or(Vec::new(), |first| first.premises.clone());
            premises.sort();
            if !story.is_empty() && seen.insert(premises) {
                for problem in story {
                    let (id, story) = ((problems.len() + 1).to_string(), seen.len().to_string());
                    problems.push(Self { id, story, ..problem });
                }
            }
        }
        problems.truncate(count);
        Ok(problems)
    }
}
