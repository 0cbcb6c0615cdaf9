//! Unification, which binds variables on both sides, and matching, which binds them on one.

use super::term::Term;

/// A unifier can be exponentially large. One that takes more steps than this is given up, which may
/// lose a proof and cannot make a wrong one.
const MOST_STEPS: usize = 1000;

/// A variable's value may hold other bound variables.
#[derive(Default)]
pub(super) struct Unifier<'a> {
    bindings: Vec<(usize, &'a Term)>,
    steps: usize,
}

impl<'a> Unifier<'a> {
    /// The most general one that makes the two terms equal.
    pub(super) fn of(first: &'a Term, second: &'a Term) -> Option<Self> {
        let mut unifier = Self::default();
        unifier.unify(first, second)?;
        Some(unifier)
    }

    pub(super) fn apply(&mut self, term: &'a Term) -> Option<Term> {
        match self.resolve(term)? {
            Term::Apply(symbol, arguments) if !arguments.is_empty() => {
                let arguments = arguments.iter().map(|argument| self.apply(argument));
                Some(Term::Apply(*symbol, arguments.collect::<Option<_>>()?))
            }
            leaf => Some(leaf.clone()),
        }
    }

    fn unify(&mut self, first: &'a Term, second: &'a Term) -> Option<()> {
        match (self.resolve(first)?, self.resolve(second)?) {
            (Term::Variable(one), Term::Variable(other)) if one == other => Some(()),
            (Term::Variable(variable), value) | (value, Term::Variable(variable)) => {
                self.check_absent(*variable, value)?;
                self.bindings.push((*variable, value));
                Some(())
            }
            (Term::Apply(one, left), Term::Apply(other, right)) if one == other => {
                left.iter().zip(right.iter()).try_for_each(|(a, b)| self.unify(a, b))
            }
            _ => None,
        }
    }

    /// The occurs check.
    fn check_absent(&mut self, variable: usize, term: &'a Term) -> Option<()> {
        match self.resolve(term)? {
            Term::Variable(found) if *found == variable => None,
            other => other.arguments().iter().try_for_each(|one| self.check_absent(variable, one)),
        }
    }

    /// Follows bindings until it is at a symbol or at a free variable.
    fn resolve(&mut self, mut term: &'a Term) -> Option<&'a Term> {
        self.steps += 1;
        while let Term::Variable(variable) = term
            && let Some(value) = value_of(&self.bindings, *variable)
        {
            term = value;
        }
        if self.steps <= MOST_STEPS { Some(term) } else { None }
    }
}

/// Values for a pattern's variables. The variables within those values are not the pattern's.
#[derive(Default, Clone)]
pub(super) struct Matcher<'a> {
    bindings: Vec<(usize, &'a Term)>,
}

impl<'a> Matcher<'a> {
    /// The one that turns `pattern` into `instance`.
    pub(super) fn of(pattern: &Term, instance: &'a Term) -> Option<Self> {
        let mut matcher = Self::default();
        if matcher.extend(pattern, instance) { Some(matcher) } else { None }
    }

    /// Says whether it could. If not, it is of no further use.
    pub(super) fn extend(&mut self, pattern: &Term, instance: &'a Term) -> bool {
        match pattern {
            Term::Variable(variable) => match value_of(&self.bindings, *variable) {
                Some(value) => value == instance,
                None => {
                    self.bindings.push((*variable, instance));
                    true
                }
            },
            Term::Apply(symbol, arguments) => {
                let mut pairs = arguments.iter().zip(instance.arguments());
                instance.symbol() == Some(*symbol) && pairs.all(|(a, b)| self.extend(a, b))
            }
        }
    }

    /// Nothing if `term` has a variable that the pattern lacked.
    pub(super) fn apply(&self, term: &Term) -> Option<Term> {
        match term {
            Term::Variable(variable) => value_of(&self.bindings, *variable).cloned(),
            Term::Apply(symbol, arguments) => {
                let arguments = arguments.iter().map(|argument| self.apply(argument));
                Some(Term::Apply(*symbol, arguments.collect::<Option<_>>()?))
            }
        }
    }
}

fn value_of<'a>(bindings: &[(usize, &'a Term)], variable: usize) -> Option<&'a Term> {
    bindings.iter().find(|(bound, _)| *bound == variable).map(|(_, value)| *value)
}
