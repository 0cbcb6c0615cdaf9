//! The search for a model of a given size. A term's value is one literal for each element.

use std::collections::BTreeMap;

use batsat::Lit;

use super::ground::{Atoms, Domain, Theory, Value};
use super::sat::{Budget, Sat, Spent};
use super::{Interpretation, Search};

/// The elements that a term may denote, each with a literal that holds just when it does.
type Choices = Vec<(usize, Lit)>;

/// A tuple that some terms may denote, with literals of which one holds if they do not.
type Case = (Vec<usize>, Vec<Lit>);

struct Finite {
    size: usize,
    atoms: Atoms,
    values: BTreeMap<(usize, Vec<usize>), Choices>,
    constants: usize,
}

pub(super) fn round(theory: &Theory, size: usize, budget: &mut Budget) -> Result<Search, Spent> {
    let mut sat = Sat::new(budget);
    let mut domain = Finite { size, atoms: Atoms::new(), values: BTreeMap::new(), constants: 0 };
    theory.ground(&mut domain, &mut sat)?;
    if !sat.solve()? {
        return Ok(Search::Open);
    }
    let facts = domain.atoms.into_iter().filter(|pair| sat.holds(pair.1)).map(|pair| pair.0);
    let values = domain.values.into_iter().filter_map(|((name, tuple), choices)| {
        Some((name, tuple, choices.iter().find(|choice| sat.holds(choice.1))?.0))
    });
    Ok(Search::Model(Interpretation::new(theory, size, facts, values)))
}

impl Finite {
    fn choices(&mut self, sat: &mut Sat, term: &Value, scope: &[usize]) -> Result<Choices, Spent> {
        let (name, terms) = match term {
            Value::Variable(depth) => return Ok(vec![(scope[*depth], sat.constant(true))]),
            Value::Apply(name, terms) => (*name, terms),
        };
        let mut cases = self.cases(sat, terms, scope)?;
        if cases.len() == 1 {
            return self.value(sat, name, cases.remove(0).0);
        }
        let result = exactly_one(sat, self.size)?;
        for (tuple, unless) in cases {
            for (element, literal) in self.value(sat, name, tuple)? {
                sat.require(unless.iter().copied().chain([!literal, result[element].1]))?;
            }
        }
        Ok(result)
    }

    fn value(&mut self, sat: &mut Sat, name: usize, tuple: Vec<usize>) -> Result<Choices, Spent> {
        let key = (name, tuple);
        sat.spend(self.size)?;
        if let Some(choices) = self.values.get(&key) {
            return Ok(choices.clone());
        }
        // Elements are interchangeable, so the nth constant needs only the first n.
        self.constants += usize::from(key.1.is_empty());
        let count = if key.1.is_empty() { self.size.min(self.constants) } else { self.size };
        let choices = exactly_one(sat, count)?;
        self.values.insert(key, choices.clone());
        Ok(choices)
    }

    fn cases(
        &mut self,
        sat: &mut Sat,
        terms: &[Value],
        scope: &[usize],
    ) -> Result<Vec<Case>, Spent> {
        let mut cases = vec![(Vec::new(), Vec::new())];
        for term in terms {
            let choices = self.choices(sat, term, scope)?;
            sat.spend(cases.len() * choices.len() * (cases[0].0.len() + 1))?;
            let extend = |(tuple, unless): &Case, &(element, literal): &(usize, Lit)| {
                ([tuple, &[element][..]].concat(), [unless, &[!literal][..]].concat())
            };
            cases = cases
                .iter()
                .flat_map(|case| choices.iter().map(move |c| extend(case, c)))
                .collect();
        }
        Ok(cases)
    }
}

fn exactly_one(sat: &mut Sat, count: usize) -> Result<Choices, Spent> {
    let choices: Choices = (0..count).map(|element| (element, sat.fresh())).collect();
    sat.require(choices.iter().map(|choice| choice.1))?;
    for (at, a) in choices.iter().enumerate() {
        choices[..at].iter().try_for_each(|b| sat.require([!a.1, !b.1]))?;
    }
    Ok(choices)
}

/// A literal with the value of whichever case applies. Exactly one does.
fn by_case(sat: &mut Sat, cases: Vec<(Vec<Lit>, Lit)>) -> Result<Lit, Spent> {
    if let [(_, literal)] = cases[..] {
        return Ok(literal);
    }
    let result = sat.fresh();
    for (unless, literal) in cases {
        sat.require(unless.iter().copied().chain([!literal, result]))?;
        sat.require(unless.into_iter().chain([literal, !result]))?;
    }
    Ok(result)
}

impl Domain for Finite {
    fn size(&self) -> usize {
        self.size
    }

    fn witnesses(&mut self, _: usize, _: &[usize]) -> std::ops::Range<usize> {
        0..self.size
    }

    fn atom(
        &mut self,
        sat: &mut Sat,
        predicate: usize,
        terms: &[Value],
        scope: &[usize],
    ) -> Result<Lit, Spent> {
        let cases = self.cases(sat, terms, scope)?.into_iter().map(|(tuple, unless)| {
            (unless, *self.atoms.entry((predicate, tuple)).or_insert_with(|| sat.fresh()))
        });
        let cases = cases.collect();
        by_case(sat, cases)
    }

    fn equal(&mut self, sat: &mut Sat, [a, b]: [&Value; 2], scope: &[usize]) -> Result<Lit, Spent> {
        let (a, b) = (self.choices(sat, a, scope)?, self.choices(sat, b, scope)?);
        let cases = a.into_iter().map(|(element, literal)| {
            let same = b.iter().find(|choice| choice.0 == element);
            (vec![!literal], same.map_or(sat.constant(false), |choice| choice.1))
        });
        let cases = cases.collect();
        by_case(sat, cases)
    }
}
