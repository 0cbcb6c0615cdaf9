use std::collections::BTreeSet;

use crate::{Error, Result};

/// How deeply a formula or lambda term may nest. It keeps every recursion within a small stack.
pub const MAX_DEPTH: usize = 200;

/// A variable, a constant, or a function of terms.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Term {
    /// A variable. It is never the constant of the same name.
    Var(String),
    /// A function and its arguments. A constant has none.
    Apply(String, Vec<Term>),
}

/// A formula of first-order logic with equality.
///
/// `==` compares names as written, and [`Formula::same_as`] compares up to the names of bound
/// variables. A symbol is its name together with its number of arguments.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Formula {
    /// Truth or falsity.
    Bool(bool),
    /// A predicate and its arguments.
    Atom(String, Vec<Term>),
    /// Both terms name one thing.
    Equal(Term, Term),
    /// Negation.
    Not(Box<Formula>),
    /// All hold.
    And(Vec<Formula>),
    /// At least one holds.
    Or(Vec<Formula>),
    /// Exactly one of the two holds.
    Xor(Box<Formula>, Box<Formula>),
    /// The second holds if the first does.
    Implies(Box<Formula>, Box<Formula>),
    /// Both hold or neither does.
    Iff(Box<Formula>, Box<Formula>),
    /// It holds for every value of the variable.
    All(String, Box<Formula>),
    /// It holds for some value of the variable.
    Exists(String, Box<Formula>),
}

impl Term {
    /// A constant.
    pub fn constant(name: impl Into<String>) -> Self {
        Self::Apply(name.into(), Vec::new())
    }

    /// Calls `visit` on this term and on every term inside it.
    pub(crate) fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        visit(self);
        if let Self::Apply(_, arguments) = self {
            arguments.iter().for_each(|argument| argument.visit(visit));
        }
    }

    fn fits(&self, depth: usize) -> bool {
        match self {
            _ if depth == 0 => false,
            Self::Var(_) => true,
            Self::Apply(_, arguments) => arguments.iter().all(|term| term.fits(depth - 1)),
        }
    }
}

impl std::ops::Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Formula {
    /// The conjunction of `parts`: truth for none, and the part itself for one.
    pub fn and(parts: impl IntoIterator<Item = Formula>) -> Self {
        Self::joined(parts, true, Self::And)
    }

    /// The disjunction of `parts`: falsity for none, and the part itself for one.
    pub fn or(parts: impl IntoIterator<Item = Formula>) -> Self {
        Self::joined(parts, false, Self::Or)
    }

    fn joined(
        parts: impl IntoIterator<Item = Formula>,
        empty: bool,
        join: fn(Vec<Formula>) -> Formula,
    ) -> Self {
        let mut parts: Vec<_> = parts.into_iter().collect();
        if parts.len() > 1 { join(parts) } else { parts.pop().unwrap_or(Self::Bool(empty)) }
    }

    /// `self → other`
    pub fn implies(self, other: Formula) -> Self {
        Self::Implies(Box::new(self), Box::new(other))
    }

    /// `self ↔ other`
    pub fn iff(self, other: Formula) -> Self {
        Self::Iff(Box::new(self), Box::new(other))
    }

    /// `self ⊕ other`
    pub fn xor(self, other: Formula) -> Self {
        Self::Xor(Box::new(self), Box::new(other))
    }

    /// `∀variable body`
    pub fn all(variable: impl Into<String>, body: Formula) -> Self {
        Self::All(variable.into(), Box::new(body))
    }

    /// `∃variable body`
    pub fn exists(variable: impl Into<String>, body: Formula) -> Self {
        Self::Exists(variable.into(), Box::new(body))
    }

    /// The negation, without stacking one `¬` on another.
    pub(crate) fn negated(&self) -> Self {
        match self {
            Self::Not(inner) => (**inner).clone(),
            other => !other.clone(),
        }
    }

    /// The immediate subformulas, left to right.
    pub fn parts(&self) -> Vec<&Formula> {
        match self {
            Self::Bool(_) | Self::Atom(..) | Self::Equal(..) => Vec::new(),
            Self::Not(body) | Self::All(_, body) | Self::Exists(_, body) => vec![body],
            Self::And(parts) | Self::Or(parts) => parts.iter().collect(),
            Self::Xor(a, b) | Self::Implies(a, b) | Self::Iff(a, b) => vec![a, b],
        }
    }

    /// The same connective over changed subformulas, which are visited left to right.
    pub fn map_parts(&self, mut change: impl FnMut(&Formula) -> Formula) -> Self {
        match self {
            Self::Bool(_) | Self::Atom(..) | Self::Equal(..) => self.clone(),
            Self::Not(body) => !change(body),
            Self::All(variable, body) => Self::all(variable, change(body)),
            Self::Exists(variable, body) => Self::exists(variable, change(body)),
            Self::And(parts) => Self::And(parts.iter().map(change).collect()),
            Self::Or(parts) => Self::Or(parts.iter().map(change).collect()),
            Self::Xor(a, b) => change(a).xor(change(b)),
            Self::Implies(a, b) => change(a).implies(change(b)),
            Self::Iff(a, b) => change(a).iff(change(b)),
        }
    }

    /// The conjuncts, however they are bracketed.
    pub(crate) fn conjuncts(&self) -> Vec<&Formula> {
        match self {
            Self::And(parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }

    /// The arguments of an atom or the sides of an equation.
    pub(crate) fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Atom(_, arguments) => arguments.iter().collect(),
            Self::Equal(a, b) => vec![a, b],
            _ => Vec::new(),
        }
    }

    /// Calls `visit` on this formula and on every formula inside it, outermost first.
    pub(crate) fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Formula)) {
        visit(self);
        self.parts().into_iter().for_each(|part| part.visit(visit));
    }

    /// Calls `visit` on every term at any depth.
    pub(crate) fn visit_terms<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        self.visit(&mut |formula| formula.terms().into_iter().for_each(|term| term.visit(visit)));
    }

    /// The predicates, each with its number of arguments.
    pub fn predicates(&self) -> BTreeSet<(&str, usize)> {
        let mut found = BTreeSet::new();
        self.visit(&mut |formula| {
            if let Self::Atom(name, arguments) = formula {
                found.insert((name.as_str(), arguments.len()));
            }
        });
        found
    }

    /// The constants and functions, each with its number of arguments.
    pub fn functions(&self) -> BTreeSet<(&str, usize)> {
        let mut found = BTreeSet::new();
        self.visit_terms(&mut |term| {
            if let Term::Apply(name, arguments) = term {
                found.insert((name.as_str(), arguments.len()));
            }
        });
        found
    }

    /// Refuses a formula that nests past [`MAX_DEPTH`], without itself recursing any deeper.
    pub(crate) fn check_depth(&self) -> Result<()> {
        fn fits(formula: &Formula, depth: usize) -> bool {
            depth > 0
                && formula.terms().iter().all(|term| term.fits(depth - 1))
                && formula.parts().iter().all(|part| fits(part, depth - 1))
        }
        if fits(self, MAX_DEPTH) { Ok(()) } else { Err(too_deep()) }
    }

    /// Refuses a formula that is too deep or has a free variable.
    pub fn check_closed(&self) -> Result<()> {
        self.check_depth()?;
        match self.free_variables().first() {
            Some(variable) => Err(Error::FreeVariable((*variable).into())),
            None => Ok(()),
        }
    }
}

pub(crate) fn too_deep() -> Error {
    Error::Limit { what: "the depth of nesting", limit: MAX_DEPTH }
}
