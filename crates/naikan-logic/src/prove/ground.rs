//! Turns formulas into clauses over the elements of a domain.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use batsat::Lit;

use super::sat::{Sat, Spent};
use crate::{Formula, Term};

/// A term with numbered symbols. A variable is the depth of its quantifier.
pub(super) enum Value {
    Variable(usize),
    Apply(usize, Vec<Value>),
}

pub(super) enum Kind {
    Atom(usize, Vec<Value>),
    Equal(Value, Value),
    Not(usize),
    And(Vec<usize>),
    Or(Vec<usize>),
    Iff(usize, usize),
    /// `variable` is the depth of this quantifier.
    All {
        variable: usize,
        body: usize,
    },
}

pub(super) struct Node {
    pub(super) kind: Kind,
    /// The variables on which its truth depends.
    pub(super) free: Vec<usize>,
}

/// Names with their arities, numbered.
#[derive(Default)]
pub(super) struct Symbols {
    pub(super) list: Vec<(String, usize)>,
    numbers: HashMap<(String, usize), usize>,
}

impl Symbols {
    fn number(&mut self, name: &str, arity: usize) -> usize {
        *self.numbers.entry((name.into(), arity)).or_insert_with(|| {
            self.list.push((name.into(), arity));
            self.list.len() - 1
        })
    }
}

/// Closed formulas, ready to be grounded many times.
#[derive(Default)]
pub(super) struct Theory {
    pub(super) predicates: Symbols,
    pub(super) functions: Symbols,
    pub(super) nodes: Vec<Node>,
    pub(super) roots: Vec<usize>,
}

/// What the searches that ground a theory differ in. Elements are numbers.
pub(super) trait Domain {
    /// `∀` ranges over the elements below this.
    fn size(&self) -> usize;
    /// The elements among which the `∃` at `node` finds its witness, given its free variables.
    fn witnesses(&mut self, node: usize, given: &[usize]) -> std::ops::Range<usize>;
    fn atom(
        &mut self,
        sat: &mut Sat,
        predicate: usize,
        terms: &[Value],
        scope: &[usize],
    ) -> Result<Lit, Spent>;
    fn equal(&mut self, sat: &mut Sat, sides: [&Value; 2], scope: &[usize]) -> Result<Lit, Spent>;
}

impl Theory {
    pub(super) fn new<'a>(formulas: impl Iterator<Item = &'a Formula>) -> Self {
        let mut theory = Self::default();
        theory.roots = formulas.map(|formula| theory.add(formula, &mut Vec::new())).collect();
        theory
    }

    fn add<'a>(&mut self, formula: &'a Formula, scope: &mut Vec<&'a str>) -> usize {
        let mut free = BTreeSet::new();
        let mut terms: Vec<_> =
            formula.terms().into_iter().map(|term| self.value(term, scope, &mut free)).collect();
        let outer = scope.len();
        if let Formula::All(variable, _) | Formula::Exists(variable, _) = formula {
            scope.push(variable);
        }
        let parts: Vec<_> = formula.parts().into_iter().map(|part| self.add(part, scope)).collect();
        scope.truncate(outer);
        free.extend(parts.iter().flat_map(|&part| &self.nodes[part].free).filter(|&&v| v < outer));
        let free: Vec<_> = free.into_iter().collect();
        let kind = match formula {
            Formula::Atom(name, _) => Kind::Atom(self.predicates.number(name, terms.len()), terms),
            Formula::Equal(..) => Kind::Equal(terms.remove(0), terms.remove(0)),
            Formula::Not(_) => Kind::Not(parts[0]),
            Formula::And(_) | Formula::Bool(true) => Kind::And(parts),
            Formula::Or(_) | Formula::Bool(false) => Kind::Or(parts),
            Formula::Implies(..) => Kind::Or(vec![self.negation(parts[0]), parts[1]]),
            Formula::Iff(..) => Kind::Iff(parts[0], parts[1]),
            Formula::Xor(..) => Kind::Iff(self.negation(parts[0]), parts[1]),
            Formula::All(..) => Kind::All { variable: outer, body: parts[0] },
            Formula::Exists(..) => {
                let kind = Kind::All { variable: outer, body: self.negation(parts[0]) };
                Kind::Not(self.push(kind, free.clone()))
            }
        };
        self.push(kind, free)
    }

    fn negation(&mut self, node: usize) -> usize {
        self.push(Kind::Not(node), self.nodes[node].free.clone())
    }

    fn push(&mut self, kind: Kind, free: Vec<usize>) -> usize {
        self.nodes.push(Node { kind, free });
        self.nodes.len() - 1
    }

    fn value(&mut self, term: &Term, scope: &[&str], free: &mut BTreeSet<usize>) -> Value {
        match term {
            Term::Var(name) => {
                // The callers have checked that every variable is bound.
                let depth = scope.iter().rposition(|bound| bound == name).unwrap_or_default();
                free.insert(depth);
                Value::Variable(depth)
            }
            Term::Apply(name, terms) => Value::Apply(
                self.functions.number(name, terms.len()),
                terms.iter().map(|term| self.value(term, scope, free)).collect(),
            ),
        }
    }

    pub(super) fn has_equality(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.kind, Kind::Equal(..)))
    }

    /// Requires every formula to hold in `domain`.
    pub(super) fn ground(&self, domain: &mut impl Domain, sat: &mut Sat) -> Result<(), Spent> {
        let mut grounder = Grounder { theory: self, domain, sat, done: HashMap::new() };
        self.roots.iter().try_for_each(|&root| {
            let literal = grounder.literal(root, true, &mut Vec::new())?;
            grounder.sat.require([literal])
        })
    }
}

/// One literal for each predicate and tuple of elements, in an order that does not vary by run.
pub(super) type Atoms = BTreeMap<(usize, Vec<usize>), Lit>;

struct Grounder<'a, 'b, D> {
    theory: &'a Theory,
    domain: &'a mut D,
    sat: &'a mut Sat<'b>,
    /// Keeps a chain of `↔`, which needs both signs of each side, from doubling at every link.
    done: HashMap<(usize, bool, Vec<usize>), Lit>,
}

impl<D: Domain> Grounder<'_, '_, D> {
    /// A literal that implies that `node` has the truth value `sign`.
    fn literal(&mut self, node: usize, sign: bool, scope: &mut Vec<usize>) -> Result<Lit, Spent> {
        let Node { kind, free } = &self.theory.nodes[node];
        self.sat.spend(1 + free.len())?;
        let signed = |literal: Lit| if sign { literal } else { !literal };
        let key = (node, sign, free.iter().map(|&variable| scope[variable]).collect::<Vec<_>>());
        if let Some(&literal) = self.done.get(&key) {
            return Ok(literal);
        }
        let literal = match kind {
            Kind::Not(body) => return self.literal(*body, !sign, scope),
            Kind::Atom(name, terms) => signed(self.domain.atom(self.sat, *name, terms, scope)?),
            Kind::Equal(a, b) => signed(self.domain.equal(self.sat, [a, b], scope)?),
            Kind::And(parts) | Kind::Or(parts) => {
                let parts = parts.iter().map(|&part| self.literal(part, sign, scope));
                let parts = parts.collect::<Result<_, _>>()?;
                self.sat.gate(matches!(kind, Kind::And(_)) == sign, parts)?
            }
            Kind::Iff(a, b) => {
                let mut cases = Vec::new();
                for value in [true, false] {
                    let both = vec![
                        self.literal(*a, value, scope)?,
                        self.literal(*b, value == sign, scope)?,
                    ];
                    cases.push(self.sat.gate(true, both)?);
                }
                self.sat.gate(false, cases)?
            }
            Kind::All { body, .. } => {
                let elements =
                    if sign { 0..self.domain.size() } else { self.domain.witnesses(node, &key.2) };
                let mut instances = Vec::new();
                for element in elements {
                    scope.push(element);
                    instances.push(self.literal(*body, sign, scope)?);
                    scope.pop();
                }
                self.sat.gate(sign, instances)?
            }
        };
        self.done.insert(key, literal);
        Ok(literal)
    }
}
