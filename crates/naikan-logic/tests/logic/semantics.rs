//! Tarski's definition of truth, sharing no code with the prover.

use std::hash::{DefaultHasher, Hash, Hasher};

use naikan_logic::{Formula, Interpretation, Term};

pub(crate) trait World {
    fn size(&self) -> usize;
    fn holds(&self, predicate: &str, elements: &[usize]) -> bool;
    fn value(&self, function: &str, elements: &[usize]) -> usize;
}

impl World for Interpretation {
    fn size(&self) -> usize {
        self.size()
    }

    fn holds(&self, predicate: &str, elements: &[usize]) -> bool {
        self.holds(predicate, elements)
    }

    fn value(&self, function: &str, elements: &[usize]) -> usize {
        self.value(function, elements)
    }
}

/// One to four elements, with every fact and value drawn from the seed.
#[derive(Hash)]
pub(crate) struct RandomWorld(pub(crate) usize);

impl World for RandomWorld {
    fn size(&self) -> usize {
        1 + self.0 % 4
    }

    fn holds(&self, predicate: &str, elements: &[usize]) -> bool {
        self.draw(predicate, elements).is_multiple_of(2)
    }

    fn value(&self, function: &str, elements: &[usize]) -> usize {
        self.draw(function, elements) % self.size()
    }
}

impl RandomWorld {
    fn draw(&self, name: &str, elements: &[usize]) -> usize {
        let mut hasher = DefaultHasher::new();
        (self, name, elements).hash(&mut hasher);
        hasher.finish() as usize
    }
}

/// A free variable has the value that the world gives its name.
pub(crate) fn is_true(formula: &Formula, world: &impl World) -> bool {
    truth(formula, world, &[])
}

fn value(term: &Term, world: &impl World, bound: &[(&str, usize)]) -> usize {
    match term {
        Term::Var(name) => bound
            .iter()
            .rfind(|pair| pair.0 == name)
            .map_or_else(|| world.value(name, &[]), |pair| pair.1),
        Term::Apply(name, terms) => {
            world.value(name, &terms.iter().map(|t| value(t, world, bound)).collect::<Vec<_>>())
        }
    }
}

fn truth(formula: &Formula, world: &impl World, bound: &[(&str, usize)]) -> bool {
    let holds = |part: &Formula| truth(part, world, bound);
    let of = |variable: &str, body: &Formula, element| {
        truth(body, world, &[bound, &[(variable, element)]].concat())
    };
    match formula {
        Formula::Bool(value) => *value,
        Formula::Atom(name, terms) => {
            world.holds(name, &terms.iter().map(|t| value(t, world, bound)).collect::<Vec<_>>())
        }
        Formula::Equal(a, b) => value(a, world, bound) == value(b, world, bound),
        Formula::Not(body) => !holds(body),
        Formula::And(parts) => parts.iter().all(holds),
        Formula::Or(parts) => parts.iter().any(holds),
        Formula::Xor(a, b) => holds(a) != holds(b),
        Formula::Implies(a, b) => !holds(a) || holds(b),
        Formula::Iff(a, b) => holds(a) == holds(b),
        Formula::All(variable, body) => {
            (0..world.size()).all(|element| of(variable, body, element))
        }
        Formula::Exists(variable, body) => {
            (0..world.size()).any(|element| of(variable, body, element))
        }
    }
}
