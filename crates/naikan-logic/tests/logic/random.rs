//! Seeded random formulas.

use naikan_logic::{Formula, Term};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) struct Generator {
    pub(crate) rng: ChaCha8Rng,
    /// Three predicates, of arity 0, 1 and 2, then two constants and a function.
    pub(crate) names: [&'static str; 6],
    /// Those that may occur free.
    pub(crate) scope: Vec<&'static str>,
}

impl Generator {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            names: ["A", "P", "R", "a", "b", "f"],
            scope: Vec::new(),
        }
    }

    fn term(&mut self) -> Term {
        match (self.rng.random_range(0..10), self.scope.choose(&mut self.rng)) {
            (0, _) => Term::Apply(self.names[5].into(), vec![self.term()]),
            (3.., Some(variable)) => Term::Var((*variable).into()),
            (choice, _) => Term::constant(self.names[3 + choice % 2]),
        }
    }

    pub(crate) fn formula(&mut self, depth: usize) -> Formula {
        let choice = self.rng.random_range(if depth == 0 { 0..8 } else { 6..24 });
        let mut part = || self.formula(depth - 1);
        match choice {
            8..12 => !part(),
            12 => Formula::And(vec![part(), part(), part()]),
            13 => Formula::And(vec![part(), part()]),
            14 => Formula::Or(vec![part(), part()]),
            15 => part().xor(part()),
            16 => part().iff(part()),
            17..20 => part().implies(part()),
            20.. => {
                // Few names, so that one often shadows another.
                let variable = *["x", "y", "z"].choose(&mut self.rng).unwrap();
                self.scope.push(variable);
                let body = self.formula(depth - 1);
                self.scope.pop();
                if choice < 22 {
                    Formula::all(variable, body)
                } else {
                    Formula::exists(variable, body)
                }
            }
            0 if self.rng.random_bool(0.2) => Formula::Bool(self.rng.random()),
            0 => Formula::Atom(self.names[0].into(), Vec::new()),
            1 => Formula::Equal(self.term(), self.term()),
            2..5 => Formula::Atom(self.names[2].into(), vec![self.term(), self.term()]),
            _ => Formula::Atom(self.names[1].into(), vec![self.term()]),
        }
    }
}
