//! Untyped lambda terms with logical connectives. Bound variables are de Bruijn indices, so
//! substitution cannot capture and `==` ignores their names.

use std::sync::Arc;

use crate::formula::too_deep;
use crate::variables::variable_name;
use crate::{Error, Formula, MAX_DEPTH, Result, Term};

/// How many nodes a term may have, and one reduction may visit: `(\x.x(x))(\x.x(x))` never ends.
const MAX_STEPS: usize = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binder {
    Lambda,
    All,
    Exists,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Connective {
    And,
    Or,
    Implies,
    Iff,
    Equal,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Node {
    /// Bound by the binder that many binders out.
    Bound(usize),
    /// A variable that nothing binds.
    Free(String),
    Name(String),
    Bool(bool),
    Not(Lambda),
    Apply(Lambda, Lambda),
    Bind(Binder, Lambda),
    Join(Connective, Vec<Lambda>),
}

#[derive(Debug, PartialEq, Eq)]
struct Inner {
    /// How many binders outside this term its variables reach.
    reach: usize,
    /// Whether it holds no redex.
    normal: bool,
    depth: usize,
    size: usize,
    node: Node,
}

/// A lambda term in NLTK's logic, as ccg2lambda writes them. `==` ignores the names of bound
/// variables.
///
/// ```
/// use naikan_logic::Lambda;
///
/// let term: Lambda = r"(\P.all x.(_dog(x) -> P(x)))(\y._bark(y))".parse()?;
/// assert_eq!(term.to_formula()?.to_string(), "∀x (_dog(x) → _bark(x))");
/// # Ok::<(), naikan_logic::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lambda(Arc<Inner>);

impl Node {
    fn parts(&self) -> impl Iterator<Item = &Lambda> {
        let (first, rest) = match self {
            Self::Not(body) | Self::Bind(_, body) => (Some(body), &[][..]),
            Self::Apply(function, argument) => (Some(function), std::slice::from_ref(argument)),
            Self::Join(_, parts) => (None, &parts[..]),
            _ => (None, &[][..]),
        };
        first.into_iter().chain(rest)
    }
}

impl Lambda {
    pub(crate) fn new(node: Node) -> Result<Self> {
        let (mut reach, mut normal, mut depth, mut size) = (0, true, 1, 1);
        for part in node.parts() {
            reach = reach.max(part.0.reach);
            normal &= part.0.normal;
            size += part.0.size;
            depth = depth.max(part.0.depth + 1);
        }
        match &node {
            Node::Bound(index) => reach = index + 1,
            Node::Bind(..) => reach = reach.saturating_sub(1),
            Node::Apply(function, _) => {
                normal &= !matches!(function.node(), Node::Bind(Binder::Lambda, _));
            }
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if size > MAX_STEPS {
            return Err(Error::Limit { what: "the size of the term", limit: MAX_STEPS });
        }
        Ok(Self(Arc::new(Inner { reach, normal, depth, size, node })))
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0.node
    }

    pub(crate) fn applied_to(&self, argument: &Lambda) -> Result<Self> {
        Self::new(Node::Apply(self.clone(), argument.clone()))
    }

    /// `f(a)(b)` as `f` and `[a, b]`.
    pub(crate) fn spine(&self) -> (&Node, Vec<&Lambda>) {
        let (mut head, mut arguments) = (self, Vec::new());
        while let Node::Apply(function, argument) = head.node() {
            arguments.push(argument);
            head = function;
        }
        arguments.reverse();
        (head.node(), arguments)
    }

    pub(crate) fn visit(&self, visit: &mut impl FnMut(&Node)) {
        visit(self.node());
        self.node().parts().for_each(|part| part.visit(visit));
    }

    /// `change` also learns how many binders it has just passed.
    fn map_parts(&self, mut change: impl FnMut(&Lambda, usize) -> Result<Lambda>) -> Result<Self> {
        Self::new(match self.node() {
            Node::Not(body) => Node::Not(change(body, 0)?),
            Node::Bind(binder, body) => Node::Bind(*binder, change(body, 1)?),
            Node::Apply(function, argument) => {
                Node::Apply(change(function, 0)?, change(argument, 0)?)
            }
            Node::Join(connective, parts) => Node::Join(
                *connective,
                parts.iter().map(|part| change(part, 0)).collect::<Result<_>>()?,
            ),
            _ => return Ok(self.clone()),
        })
    }

    /// Puts closed terms for names.
    pub(crate) fn define(&self, meaning: &impl Fn(&str) -> Option<Lambda>) -> Result<Self> {
        match self.node() {
            Node::Name(name) => Ok(meaning(name).unwrap_or_else(|| self.clone())),
            _ => self.map_parts(|part, _| part.define(meaning)),
        }
    }

    /// The beta-normal form.
    pub fn reduce(&self) -> Result<Self> {
        Reducer { steps: 0 }.normal(self, 0)
    }

    /// Reduces the term, and gives it as a formula if it is first-order. `True` and `TrueP`,
    /// ccg2lambda's filler, become truth.
    pub fn to_formula(&self) -> Result<Formula> {
        let term = self.reduce()?;
        let mut reader = FirstOrder { scope: Vec::new() };
        let formula = reader.formula(&term)?;
        formula.check_depth()?;
        Ok(formula.renamed(&|_| false, &formula.free_variables()))
    }
}

struct Reducer {
    steps: usize,
}

impl Reducer {
    fn step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Error::Limit { what: "the work of reducing the term", limit: MAX_STEPS });
        }
        Ok(())
    }

    fn normal(&mut self, term: &Lambda, depth: usize) -> Result<Lambda> {
        if term.0.normal {
            return Ok(term.clone());
        }
        self.head(term, depth)?.map_parts(|part, _| self.normal(part, depth + 1))
    }

    /// Reduces the outermost redexes, which finds a normal form whenever there is one.
    fn head(&mut self, term: &Lambda, depth: usize) -> Result<Lambda> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let mut term = term.clone();
        loop {
            self.step()?;
            let Node::Apply(function, argument) = term.node() else { return Ok(term) };
            if term.0.normal {
                return Ok(term);
            }
            let function = self.head(function, depth + 1)?;
            let Node::Bind(Binder::Lambda, body) = function.node() else {
                return function.applied_to(argument);
            };
            term = self.substitute(body, 0, argument)?;
        }
    }

    fn substitute(&mut self, term: &Lambda, index: usize, value: &Lambda) -> Result<Lambda> {
        self.step()?;
        match term.node() {
            _ if term.0.reach <= index => Ok(term.clone()),
            Node::Bound(found) if *found == index => self.shift(value, 0, index),
            Node::Bound(found) => Lambda::new(Node::Bound(found - 1)),
            _ => term.map_parts(|part, passed| self.substitute(part, index + passed, value)),
        }
    }

    fn shift(&mut self, term: &Lambda, inside: usize, by: usize) -> Result<Lambda> {
        self.step()?;
        match term.node() {
            _ if by == 0 || term.0.reach <= inside => Ok(term.clone()),
            Node::Bound(found) => Lambda::new(Node::Bound(found + by)),
            _ => term.map_parts(|part, passed| self.shift(part, inside + passed, by)),
        }
    }
}

struct FirstOrder {
    scope: Vec<String>,
}

impl FirstOrder {
    fn formula(&mut self, term: &Lambda) -> Result<Formula> {
        let higher = |problem: &str| Err(Error::HigherOrder(problem.into()));
        Ok(match term.spine() {
            (Node::Name(name), arguments) => Formula::Atom(name.clone(), self.terms(&arguments)?),
            (Node::Bound(_) | Node::Free(_), _) => return higher("a variable is a predicate"),
            (_, arguments) if !arguments.is_empty() => return higher("a formula has arguments"),
            (Node::Bool(value), _) => Formula::Bool(*value),
            (Node::Not(body), _) => !self.formula(body)?,
            (Node::Bind(Binder::Lambda, _) | Node::Apply(..), _) => {
                return higher("a lambda is left after reduction");
            }
            (Node::Bind(binder, body), _) => {
                // No free variable has this name, and `renamed` removes the mark.
                let variable = format!("'{}", variable_name(self.scope.len()));
                self.scope.push(variable.clone());
                let body = self.formula(body)?;
                self.scope.pop();
                match binder {
                    Binder::All => Formula::all(variable, body),
                    _ => Formula::exists(variable, body),
                }
            }
            (Node::Join(connective, parts), _) => match (connective, &parts[..]) {
                (Connective::Equal, [a, b]) => Formula::Equal(self.term(a)?, self.term(b)?),
                (Connective::Implies, [a, b]) => self.formula(a)?.implies(self.formula(b)?),
                (Connective::Iff, [a, b]) => self.formula(a)?.iff(self.formula(b)?),
                _ => {
                    let parts: Result<Vec<_>> = parts.iter().map(|p| self.formula(p)).collect();
                    match connective {
                        Connective::And => Formula::and(parts?),
                        _ => Formula::or(parts?),
                    }
                }
            },
        })
    }

    fn terms(&mut self, terms: &[&Lambda]) -> Result<Vec<Term>> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn term(&mut self, term: &Lambda) -> Result<Term> {
        let higher = |problem: &str| Err(Error::HigherOrder(problem.into()));
        match term.spine() {
            (Node::Name(name), arguments) => Ok(Term::Apply(name.clone(), self.terms(&arguments)?)),
            (Node::Bound(_) | Node::Free(_), arguments) if !arguments.is_empty() => {
                higher("a variable is a function")
            }
            (Node::Free(name), _) => Ok(Term::Var(name.clone())),
            (Node::Bound(index), _) => {
                Ok(Term::Var(self.scope[self.scope.len() - 1 - index].clone()))
            }
            _ => higher("a formula or a lambda is an argument"),
        }
    }
}
