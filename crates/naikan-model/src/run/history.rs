//! When two sequences have the same states.

use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// All that the states of a sequence depend on: its tokens, and the edits at each. Two sequences have
/// the same states for as long as their histories agree. In sorted order, histories are the leaves
/// of their trie, depth first.
#[derive(Debug, Clone)]
pub(super) struct History {
    /// Longrope turns every token of a long sequence differently.
    is_long: bool,
    ids: Vec<u32>,
    spells: Vec<Spell>,
}

/// Consecutive tokens that have the same marks.
#[derive(Debug, Clone)]
struct Spell {
    tokens: usize,
    marks_hash: u64,
}

/// Something that an edit does to some positions, alike in every prompt.
pub(super) struct Mark {
    pub(super) effect: Effect,
    pub(super) positions: Range<usize>,
}

/// Each holds a number that stands for the edit and its site.
#[derive(Hash)]
pub(super) enum Effect {
    Edits(u64),
    /// It has a vector for each position, and the first goes to this one.
    PatchesFrom(u64, usize),
    /// It is a window, and leaves these keys visible.
    KeepsVisible(u64),
}

impl History {
    /// `marks` are in the order in which their edits apply.
    pub(super) fn new(ids: &[u32], is_long: bool, marks: &[Mark]) -> Self {
        let mut bounds = vec![0, ids.len()];
        for Mark { positions, .. } in marks {
            bounds.extend([positions.start, positions.end].map(|bound| bound.min(ids.len())));
        }
        bounds.sort_unstable();
        bounds.dedup();

        let spell = |bounds: &[usize]| {
            let mut hasher = DefaultHasher::new();
            for mark in marks.iter().filter(|mark| mark.positions.contains(&bounds[0])) {
                mark.effect.hash(&mut hasher);
            }
            Spell { tokens: bounds[1] - bounds[0], marks_hash: hasher.finish() }
        };
        Self { is_long, ids: ids.to_vec(), spells: bounds.windows(2).map(spell).collect() }
    }

    /// The number of its tokens.
    pub(super) fn len(&self) -> usize {
        self.ids.len()
    }

    /// For how many tokens the two agree.
    pub(super) fn shared_with(&self, other: &Self) -> usize {
        if self.is_long != other.is_long {
            return 0;
        }
        self.tokens().zip(other.tokens()).take_while(|(own, other)| own == other).count()
    }

    fn tokens(&self) -> impl Iterator<Item = (u32, u64)> {
        let spread = |spell: &Spell| std::iter::repeat_n(spell.marks_hash, spell.tokens);
        self.ids.iter().copied().zip(self.spells.iter().flat_map(spread))
    }
}

impl Ord for History {
    fn cmp(&self, other: &Self) -> Ordering {
        self.is_long.cmp(&other.is_long).then_with(|| self.tokens().cmp(other.tokens()))
    }
}

impl PartialOrd for History {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for History {}
