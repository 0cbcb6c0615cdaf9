//! The rules of the superposition calculus (Bachmair and Ganzinger, 1994). What each derives follows
//! from its premises. The order of terms and the eligible literals only spare needless inferences.

use super::clause::{Clause, Literal};
use super::substitution::Unifier;
use super::term::Term;

/// Building or comparing this many symbols counts as one step of the prover's budget.
pub(super) const SYMBOLS_IN_A_STEP: usize = 16;

/// A clause, with the places of its [eligible](Clause::eligible) literals.
pub(super) struct Premise {
    pub(super) clause: Clause,
    eligible: Vec<usize>,
}

/// What inferences gave, and the steps that they took.
#[derive(Default)]
pub(super) struct Derived {
    pub(super) clauses: Vec<Clause>,
    pub(super) steps: usize,
}

impl Premise {
    pub(super) fn new(clause: Clause) -> Self {
        Self { eligible: clause.eligible(), clause }
    }

    fn eligible(&self) -> impl Iterator<Item = (usize, &Literal)> {
        self.eligible.iter().map(|&at| (at, &self.clause.literals[at]))
    }

    fn without(&self, place: usize) -> impl Iterator<Item = &Literal> {
        let literals = self.clause.literals.iter().enumerate();
        literals.filter(move |(at, _)| *at != place).map(|(_, literal)| literal)
    }
}

impl Derived {
    /// All that two clauses give, which must share no variable.
    pub(super) fn add_from_two(&mut self, first: &Premise, second: &Premise) {
        self.resolve(first, second);
        self.superpose(first, second);
        self.superpose(second, first);
    }

    /// All that one clause gives by itself.
    pub(super) fn add_from_one(&mut self, premise: &Premise) {
        for (at, literal) in premise.eligible() {
            match (literal.sides(), literal.is_positive) {
                // From `s ≠ t ∨ C`, `C`.
                (Some([left, right]), false) => self.conclude(left, right, premise.without(at)),
                (Some(_), true) => self.factor_equation(premise, at),
                (None, true) => self.factor(premise, at),
                (None, false) => {}
            }
        }
    }

    /// From `A ∨ C` and `¬A' ∨ D`, `C ∨ D`.
    fn resolve(&mut self, first: &Premise, second: &Premise) {
        for (at, one) in first.eligible().filter(|(_, literal)| literal.sides().is_none()) {
            for (other_at, other) in second.eligible() {
                if one.is_positive != other.is_positive {
                    let rest = first.without(at).chain(second.without(other_at));
                    self.conclude(&one.atom, &other.atom, rest);
                }
            }
        }
    }

    /// From `A ∨ A' ∨ C`, `A' ∨ C`.
    fn factor(&mut self, premise: &Premise, at: usize) {
        let atom = &premise.clause.literals[at].atom;
        for other in premise.without(at).filter(|other| other.is_positive) {
            self.conclude(atom, &other.atom, premise.without(at));
        }
    }

    /// From `s = t ∨ s' = u ∨ C`, `t ≠ u ∨ s' = u ∨ C`.
    fn factor_equation(&mut self, premise: &Premise, at: usize) {
        for [shared, value] in premise.clause.literals[at].directions() {
            for other in premise.without(at).filter(|other| other.is_positive) {
                let Some([left, right]) = other.sides() else { continue };
                for [also_shared, other_value] in [[left, right], [right, left]] {
                    let differ = Literal::equation(false, value.clone(), other_value.clone());
                    self.conclude(shared, also_shared, premise.without(at).chain([&differ]));
                }
            }
        }
    }

    /// From `s = t ∨ C` and `L[s'] ∨ D`, `L[t] ∨ C ∨ D`.
    fn superpose(&mut self, from: &Premise, into: &Premise) {
        for (at, equation) in from.eligible().filter(|(_, literal)| literal.is_positive) {
            for [old, new] in equation.directions() {
                for (into_at, target) in into.eligible() {
                    for (path, subterm) in rewritable_subterms(target) {
                        if old.symbol().is_some() && old.symbol() != subterm.symbol() {
                            continue;
                        }
                        let atom = target.atom.replaced(&path, new);
                        let rewritten = Literal { is_positive: target.is_positive, atom };
                        let rest = from.without(at).chain(into.without(into_at));
                        self.conclude(old, subterm, rest.chain([&rewritten]));
                    }
                }
            }
        }
    }

    /// Adds `literals` under the unifier of the two terms, if they have one.
    fn conclude<'a>(
        &mut self,
        first: &'a Term,
        second: &'a Term,
        literals: impl Iterator<Item = &'a Literal>,
    ) {
        self.steps += 1;
        let Some(mut unifier) = Unifier::of(first, second) else { return };
        let instance = |literal: &'a Literal| {
            Some(Literal { is_positive: literal.is_positive, atom: unifier.apply(&literal.atom)? })
        };
        if let Some(literals) = literals.map(instance).collect() {
            let clause = Clause { literals };
            self.steps += clause.size().div_ceil(SYMBOLS_IN_A_STEP);
            self.clauses.push(clause);
        }
    }
}

/// All but variables, the atom itself, and those on the lesser side of an equation.
fn rewritable_subterms(literal: &Literal) -> Vec<(Vec<usize>, &Term)> {
    let mut found = Vec::new();
    for (at, argument) in literal.atom.arguments().iter().enumerate() {
        if literal.sides().is_some_and(|sides| sides[1 - at].exceeds(argument)) {
            continue;
        }
        argument.visit(&mut vec![at], &mut |path, term| {
            if term.symbol().is_some() {
                found.push((path.to_vec(), term));
            }
        });
    }
    found
}
