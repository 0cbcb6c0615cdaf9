//! Making a clause simpler by the clauses of one literal that are known.

use super::clause::{Clause, Literal};
use super::index::Index;
use super::substitution::Matcher;
use super::term::Term;

/// Rewriting always ends, but can take exponentially long. A clause is left as it is after this many.
const MOST_REWRITES: usize = 100;

#[derive(Default)]
pub(super) struct Units {
    literals: Index<Literal>,
    /// Each equation's sides, by the one that is replaced.
    equations: Index<[Term; 2]>,
}

impl Units {
    pub(super) fn add(&mut self, literal: &Literal) {
        for atom in literal.spellings() {
            self.literals
                .insert(&atom, Literal { is_positive: literal.is_positive, atom: atom.clone() });
        }
        if literal.is_positive {
            for [old, new] in literal.directions() {
                self.equations.insert(old, [old.clone(), new.clone()]);
            }
        }
    }

    /// The clause rewritten, and without repeated or false literals. Nothing if it is known to hold.
    pub(super) fn simplify(&self, clause: &Clause) -> Option<Clause> {
        let mut rewrites = 0;
        let mut literals: Vec<Literal> = Vec::new();
        for Literal { is_positive, atom } in &clause.literals {
            let atom = self.rewrite_arguments(atom, &mut rewrites).unwrap_or_else(|| atom.clone());
            let literal = Literal { is_positive: *is_positive, atom };
            // The clause says nothing where one of its other literals holds.
            let same_atom = literals.iter().find(|other| other.atom == literal.atom);
            let if_others_fail = same_atom.map(|other| !other.is_positive);
            match if_others_fail.or_else(|| self.truth_of(&literal)) {
                Some(truth) if truth == literal.is_positive => return None,
                Some(_) => {}
                None => literals.push(literal),
            }
        }
        Some(Clause { literals })
    }

    /// The truth value of the literal's atom, if it is known.
    fn truth_of(&self, literal: &Literal) -> Option<bool> {
        if literal.sides().is_some_and(|[left, right]| left == right) {
            return Some(true);
        }
        let atom = &literal.atom;
        self.literals.find(atom, |unit| Matcher::of(&unit.atom, atom).map(|_| unit.is_positive))
    }

    /// Nothing if no equation makes it smaller.
    fn rewrite(&self, term: &Term, rewrites: &mut usize) -> Option<Term> {
        let inside = self.rewrite_arguments(term, rewrites);
        let current = inside.as_ref().unwrap_or(term);
        if *rewrites >= MOST_REWRITES {
            return inside;
        }
        let smaller = self.equations.find(current, |[old, new]| {
            Matcher::of(old, current)?.apply(new).filter(|new| current.exceeds(new))
        });
        let Some(smaller) = smaller else { return inside };
        *rewrites += 1;
        Some(self.rewrite(&smaller, rewrites).unwrap_or(smaller))
    }

    fn rewrite_arguments(&self, term: &Term, rewrites: &mut usize) -> Option<Term> {
        let mut changed = None;
        for (at, argument) in term.arguments().iter().enumerate() {
            if let Some(new) = self.rewrite(argument, rewrites) {
                changed = Some(changed.as_ref().unwrap_or(term).replaced(&[at], &new));
            }
        }
        changed
    }
}
