//! The clauses that wait to be used. The smallest goes first, and now and then the oldest.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::clause::Clause;

/// One clause in this many is the oldest, so that none waits for ever.
const OLDEST_EVERY: usize = 6;
/// Beyond this many the largest are dropped, which no budget would reach.
const MOST_WAITING: usize = 20_000;

#[derive(Default)]
pub(super) struct Queue {
    /// By their numbers, which rise.
    by_age: BTreeMap<usize, Clause>,
    /// The size and the number of each.
    by_size: BTreeSet<(usize, usize)>,
    waiting: HashSet<Clause>,
    added: usize,
    taken: usize,
}

impl Queue {
    /// Whether a clause of this size would be kept.
    pub(super) fn has_room_for(&self, size: usize) -> bool {
        let largest = self.by_size.last().map_or(0, |&(largest, _)| largest);
        self.by_age.len() < MOST_WAITING || size < largest
    }

    pub(super) fn push(&mut self, clause: Clause) {
        if !self.waiting.insert(clause.clone()) {
            return;
        }
        self.by_size.insert((clause.size(), self.added));
        self.by_age.insert(self.added, clause);
        self.added += 1;
        if self.by_age.len() > MOST_WAITING
            && let Some(&(_, largest)) = self.by_size.last()
        {
            self.remove(largest);
        }
    }

    pub(super) fn pop(&mut self) -> Option<Clause> {
        self.taken += 1;
        let number = match self.taken % OLDEST_EVERY {
            0 => *self.by_age.keys().next()?,
            _ => self.by_size.first()?.1,
        };
        self.remove(number)
    }

    fn remove(&mut self, number: usize) -> Option<Clause> {
        let clause = self.by_age.remove(&number)?;
        self.by_size.remove(&(clause.size(), number));
        self.waiting.remove(&clause);
        Some(clause)
    }
}
