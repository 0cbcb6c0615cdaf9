//! A theory as clauses that have a model if and only if it has one.

use std::collections::HashMap;

use super::clause::{Clause, Literal};
use super::term::{Symbol, Term};
use crate::MAX_DEPTH;
use crate::prove::ground::{Kind, Theory, Value};
use crate::prove::sat::{Budget, Spent};

/// A disjunction is multiplied out into at most this many clauses. Beyond that its parts get names.
const MOST_MULTIPLIED: usize = 16;

/// A node of the theory, and the truth value that it is to have.
type Signed = (usize, bool);

struct Converter<'a> {
    theory: &'a Theory,
    budget: &'a mut Budget,
    /// Keeps a chain of `↔`, which needs both signs of each side, from doubling at every link.
    done: HashMap<Signed, Vec<Clause>>,
    definitions: Vec<Clause>,
    names: u32,
}

pub(super) fn clauses(theory: &Theory, budget: &mut Budget) -> Result<Vec<Clause>, Spent> {
    let mut converter =
        Converter { theory, budget, done: HashMap::new(), definitions: Vec::new(), names: 0 };
    let roots = Vec::from_iter(theory.roots.iter().map(|&root| (root, true)));
    let mut clauses = converter.all_of(&roots)?;
    clauses.append(&mut converter.definitions);
    Ok(clauses)
}

impl Converter<'_> {
    /// Clauses that imply the node's truth value. Its free variables are numbered by their depth.
    fn convert(&mut self, (node, sign): Signed) -> Result<Vec<Clause>, Spent> {
        if let Some(clauses) = self.done.get(&(node, sign)) {
            return Ok(clauses.clone());
        }
        let clauses = match &self.theory.nodes[node].kind {
            Kind::Atom(predicate, values) => {
                let symbol = Symbol::Predicate(*predicate as u32);
                let atom = Term::Apply(symbol, values.iter().map(term).collect());
                vec![Clause { literals: vec![Literal { is_positive: sign, atom }] }]
            }
            Kind::Equal(left, right) => {
                vec![Clause { literals: vec![Literal::equation(sign, term(left), term(right))] }]
            }
            Kind::Not(body) => self.convert((*body, !sign))?,
            kind @ (Kind::And(parts) | Kind::Or(parts)) => {
                let parts = Vec::from_iter(parts.iter().map(|&part| (part, sign)));
                let is_conjunction = matches!(kind, Kind::And(_)) == sign;
                if is_conjunction { self.all_of(&parts)? } else { self.any_of(&parts)? }
            }
            Kind::Iff(left, right) => {
                let mut clauses = self.any_of(&[(*left, false), (*right, sign)])?;
                clauses.extend(self.any_of(&[(*left, true), (*right, !sign)])?);
                clauses
            }
            Kind::All { variable, body } => self.quantified((node, sign), *variable, *body)?,
        };
        self.budget.spend(clauses.iter().map(Clause::size).sum())?;
        self.done.insert((node, sign), clauses.clone());
        Ok(clauses)
    }

    /// A universal gets a variable that no other quantifier has, and an existential a Skolem term.
    fn quantified(
        &mut self,
        (node, sign): Signed,
        variable: usize,
        body: usize,
    ) -> Result<Vec<Clause>, Spent> {
        let value = match sign {
            true => Term::Variable(MAX_DEPTH + node),
            false => self.applied_to_free(Symbol::Skolem(node as u32), node),
        };
        let put = |found| if found == variable { value.clone() } else { Term::Variable(found) };
        Ok(self.convert((body, sign))?.iter().map(|clause| clause.map_variables(put)).collect())
    }

    fn all_of(&mut self, parts: &[Signed]) -> Result<Vec<Clause>, Spent> {
        let mut clauses = Vec::new();
        for &part in parts {
            clauses.extend(self.convert(part)?);
        }
        Ok(clauses)
    }

    fn any_of(&mut self, parts: &[Signed]) -> Result<Vec<Clause>, Spent> {
        let mut product = vec![Clause::default()];
        for &part in parts {
            let mut factor = self.convert(part)?;
            if product.len() * factor.len() > MOST_MULTIPLIED {
                factor = vec![self.define(part.0, factor)];
            }
            let mut longer = Vec::new();
            for start in &product {
                for end in &factor {
                    self.budget.spend(start.literals.len() + end.literals.len())?;
                    longer.push(Clause { literals: [&start.literals[..], &end.literals].concat() });
                }
            }
            product = longer;
        }
        Ok(product)
    }

    /// Makes a new predicate that implies `clauses`, and returns it as a clause.
    fn define(&mut self, node: usize, clauses: Vec<Clause>) -> Clause {
        let atom = self.applied_to_free(Symbol::Defined(self.names), node);
        self.names += 1;
        for mut clause in clauses {
            clause.literals.push(Literal { is_positive: false, atom: atom.clone() });
            self.definitions.push(clause);
        }
        Clause { literals: vec![Literal { is_positive: true, atom }] }
    }

    fn applied_to_free(&self, symbol: Symbol, node: usize) -> Term {
        Term::Apply(
            symbol,
            self.theory.nodes[node].free.iter().copied().map(Term::Variable).collect(),
        )
    }
}

fn term(value: &Value) -> Term {
    match value {
        Value::Variable(depth) => Term::Variable(*depth),
        Value::Apply(function, values) => {
            Term::Apply(Symbol::Function(*function as u32), values.iter().map(term).collect())
        }
    }
}
