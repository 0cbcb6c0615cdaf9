//! Terms with variables, and Knuth and Bendix's order on them.

use std::cmp::Ordering;
use std::rc::Rc;

/// Of two terms with the same size, the one whose symbol comes later here is greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Symbol {
    Function(u32),
    /// The witness of the quantifier at this node.
    Skolem(u32),
    Equal,
    Predicate(u32),
    /// The name that a subformula was given.
    Defined(u32),
}

/// An atom is also held as a term, whose symbol is a predicate.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Variable(usize),
    Apply(Symbol, Rc<[Term]>),
}

impl Term {
    pub(super) fn symbol(&self) -> Option<Symbol> {
        match self {
            Self::Variable(_) => None,
            Self::Apply(symbol, _) => Some(*symbol),
        }
    }

    pub(super) fn arguments(&self) -> &[Term] {
        match self {
            Self::Variable(_) => &[],
            Self::Apply(_, arguments) => arguments,
        }
    }

    /// The number of its symbols and variables.
    pub(super) fn size(&self) -> usize {
        1 + self.arguments().iter().map(Self::size).sum::<usize>()
    }

    pub(super) fn map_variables(&self, change: &mut impl FnMut(usize) -> Term) -> Term {
        match self {
            Self::Variable(variable) => change(*variable),
            Self::Apply(symbol, arguments) => Self::Apply(
                *symbol,
                arguments.iter().map(|one| one.map_variables(change)).collect(),
            ),
        }
    }

    /// Calls `visit` on itself and on each term inside it, with the path of arguments that leads there.
    pub(super) fn visit<'a>(
        &'a self,
        path: &mut Vec<usize>,
        visit: &mut impl FnMut(&[usize], &'a Term),
    ) {
        visit(path, self);
        for (at, argument) in self.arguments().iter().enumerate() {
            path.push(at);
            argument.visit(path, visit);
            path.pop();
        }
    }

    /// With `new` at the end of `path`.
    pub(super) fn replaced(&self, path: &[usize], new: &Term) -> Term {
        let (Some((&first, rest)), Self::Apply(symbol, arguments)) = (path.split_first(), self)
        else {
            return new.clone();
        };
        let mut arguments = arguments.to_vec();
        arguments[first] = arguments[first].replaced(rest, new);
        Self::Apply(*symbol, arguments.into())
    }

    /// Whether it is the greater, whatever is put for the variables. Every symbol weighs 1.
    pub(super) fn exceeds(&self, other: &Term) -> bool {
        let is_greater = match (self.size().cmp(&other.size()), self, other) {
            (Ordering::Equal, Self::Apply(own, left), Self::Apply(others, right)) => {
                let first_difference = left.iter().zip(right.iter()).find(|(a, b)| a != b);
                own > others
                    || (own == others && first_difference.is_some_and(|(a, b)| a.exceeds(b)))
            }
            (by_size, ..) => by_size == Ordering::Greater,
        };
        is_greater && self.has_the_variables_of(other)
    }

    /// Each at least as often.
    fn has_the_variables_of(&self, other: &Term) -> bool {
        let mut own = self.variables();
        other.variables().into_iter().all(|variable| {
            let at = own.iter().position(|&known| known == variable);
            at.map(|at| own.swap_remove(at)).is_some()
        })
    }

    fn variables(&self) -> Vec<usize> {
        let mut found = Vec::new();
        self.visit(&mut Vec::new(), &mut |_, term| {
            if let Self::Variable(variable) = term {
                found.push(*variable);
            }
        });
        found
    }
}
