//! The sentences of generated stories, each with its formula.

use naikan_logic::Formula;

use crate::Result;

/// Anyone could be any of these, so knowing the world is no help. Each takes "a" and "-s".
pub(super) const NOUNS: [&str; 16] = [
    "baker", "dancer", "farmer", "gardener", "hiker", "lawyer", "nurse", "painter", "pilot",
    "poet", "runner", "sailor", "singer", "student", "swimmer", "teacher",
];
pub(super) const NAMES: [&str; 8] =
    ["Alice", "Ben", "Carla", "David", "Emma", "Frank", "Grace", "Henry"];

/// A sentence and its formula, about the nouns `{a}` and `{b}` and the person `{n}`.
pub(super) type Frame = (&'static str, &'static str);

pub(super) const ALL: Frame = ("All {a}s are {b}s.", "∀x ({a}(x) → {b}(x))");
pub(super) const NO: Frame = ("No {a}s are {b}s.", "¬∃x ({a}(x) ∧ {b}(x))");
pub(super) const SOME: Frame = ("Some {a}s are {b}s.", "∃x ({a}(x) ∧ {b}(x))");
pub(super) const NOT_ALL: Frame = ("Not all {a}s are {b}s.", "¬∀x ({a}(x) → {b}(x))");
pub(super) const IS: Frame = ("{n} is a {b}.", "{b}({n})");
pub(super) const IS_NOT: Frame = ("{n} is not a {b}.", "¬{b}({n})");

pub(super) struct Sentence {
    pub(super) text: String,
    pub(super) formula: Formula,
}

impl Sentence {
    pub(super) fn new((text, formula): Frame, a: &str, b: &str, name: &str) -> Result<Self> {
        let text = fill(text, a, b, name);
        let formula = fill(formula, &capitalised(a), &capitalised(b), &name.to_lowercase());
        Ok(Self { text, formula: formula.parse()? })
    }
}

fn fill(frame: &str, a: &str, b: &str, name: &str) -> String {
    frame.replace("{a}", a).replace("{b}", b).replace("{n}", name)
}

fn capitalised(noun: &str) -> String {
    let mut letters = noun.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
