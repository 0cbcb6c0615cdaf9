//! Disjunctions of literals, whose variables are universal.

use super::substitution::Matcher;
use super::term::{Symbol, Term};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Literal {
    pub(super) is_positive: bool,
    pub(super) atom: Term,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Clause {
    pub(super) literals: Vec<Literal>,
}

impl Literal {
    pub(super) fn equation(is_positive: bool, left: Term, right: Term) -> Self {
        Self { is_positive, atom: Term::Apply(Symbol::Equal, [left, right].into()) }
    }

    pub(super) fn sides(&self) -> Option<[&Term; 2]> {
        match &self.atom {
            Term::Apply(Symbol::Equal, sides) => Some([&sides[0], &sides[1]]),
            _ => None,
        }
    }

    /// An equation's sides in each order in which the first may be the greater.
    pub(super) fn directions(&self) -> Vec<[&Term; 2]> {
        let Some([left, right]) = self.sides() else { return Vec::new() };
        let mut directions = vec![[left, right], [right, left]];
        directions.retain(|[from, to]| !to.exceeds(from));
        directions
    }

    /// Its atom, and an equation's with the sides changed over.
    pub(super) fn spellings(&self) -> impl Iterator<Item = Term> {
        let turned =
            self.sides().map(|[left, right]| Self::equation(true, right.clone(), left.clone()));
        [self.atom.clone()].into_iter().chain(turned.map(|literal| literal.atom))
    }

    /// A predicate exceeds any equation.
    fn exceeds(&self, other: &Self) -> bool {
        match (self.sides(), other.sides()) {
            (None, None) => self.atom.exceeds(&other.atom),
            (None, Some(_)) => true,
            (Some(_), None) => false,
            (Some(own), Some(others)) => {
                own.iter().any(|side| others.iter().all(|other| side.exceeds(other)))
            }
        }
    }
}

impl Clause {
    pub(super) fn size(&self) -> usize {
        self.literals.iter().map(|literal| literal.atom.size()).sum()
    }

    pub(super) fn map_variables(&self, mut change: impl FnMut(usize) -> Term) -> Self {
        let changed = |Literal { is_positive, atom }: &Literal| Literal {
            is_positive: *is_positive,
            atom: atom.map_variables(&mut change),
        };
        Self { literals: self.literals.iter().map(changed).collect() }
    }

    /// With the variables 0, 2, 4 and so on, in the order in which they come.
    pub(super) fn normalised(&self) -> Self {
        let mut seen = Vec::new();
        self.map_variables(|variable| {
            let at = seen.iter().position(|&known| known == variable).unwrap_or(seen.len());
            if at == seen.len() {
                seen.push(variable);
            }
            Term::Variable(2 * at)
        })
    }

    /// For a normalised clause, a copy that shares no variable with any normalised one.
    pub(super) fn renamed_apart(&self) -> Self {
        self.map_variables(|variable| Term::Variable(variable + 1))
    }

    /// The places of the literals that inferences work on: the largest negative one, or if there is
    /// none, those that no other exceeds.
    pub(super) fn eligible(&self) -> Vec<usize> {
        let literals = &self.literals;
        let negative = (0..literals.len()).filter(|&at| !literals[at].is_positive);
        if let Some(selected) = negative.max_by_key(|&at| literals[at].atom.size()) {
            return vec![selected];
        }
        let is_maximal = |at: &usize| !literals.iter().any(|other| other.exceeds(&literals[*at]));
        (0..literals.len()).filter(is_maximal).collect()
    }

    /// Whether an instance of it is part of `other`. After `tries` matches it says no.
    pub(super) fn subsumes(&self, other: &Self, tries: &mut usize) -> bool {
        let mut is_taken = vec![false; other.literals.len()];
        self.literals.len() <= other.literals.len()
            && match_each(&self.literals, other, &Matcher::default(), &mut is_taken, tries)
    }
}

/// Whether each pattern can be matched to a literal of `other` that is not yet taken.
fn match_each<'a>(
    patterns: &[Literal],
    other: &'a Clause,
    so_far: &Matcher<'a>,
    is_taken: &mut [bool],
    tries: &mut usize,
) -> bool {
    let Some((pattern, rest)) = patterns.split_first() else { return true };
    for (at, literal) in other.literals.iter().enumerate() {
        if is_taken[at] || literal.is_positive != pattern.is_positive {
            continue;
        }
        for atom in pattern.spellings() {
            let mut matcher = so_far.clone();
            if *tries == 0 || !matcher.extend(&atom, &literal.atom) {
                continue;
            }
            *tries -= 1;
            is_taken[at] = true;
            if match_each(rest, other, &matcher, is_taken, tries) {
                return true;
            }
            is_taken[at] = false;
        }
    }
    false
}
