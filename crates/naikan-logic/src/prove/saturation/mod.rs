//! The search for a contradiction by the given-clause loop. Each round takes one waiting clause, and
//! draws every inference between it and those taken before.
//!
//! It claims nothing but a contradiction. So whatever it drops or gives up may lose a proof, and
//! cannot make a wrong one.

mod clause;
mod index;
mod inference;
mod normal_form;
mod queue;
mod simplification;
mod substitution;
mod term;

use super::Search;
use super::ground::Theory;
use super::sat::{Budget, Spent};
use clause::Clause;
use inference::{Derived, Premise, SYMBOLS_IN_A_STEP};
use queue::Queue;
use simplification::Units;

/// A larger clause is dropped. That keeps every recursion shallow.
const LARGEST_CLAUSE: usize = 200;
/// The most matches that one test of subsumption tries.
const SUBSUMPTION_TRIES: usize = 100;

pub(super) struct Saturation<'a> {
    /// Until the first round has made its clauses.
    theory: Option<&'a Theory>,
    waiting: Queue,
    active: Vec<Premise>,
    units: Units,
}

impl<'a> Saturation<'a> {
    pub(super) fn new(theory: &'a Theory) -> Self {
        let waiting = Queue::default();
        Self { theory: Some(theory), waiting, active: Vec::new(), units: Units::default() }
    }

    pub(super) fn round(&mut self, budget: &mut Budget) -> Result<Search, Spent> {
        let new = match self.theory.take() {
            Some(theory) => normal_form::clauses(theory, budget)?,
            None => self.use_next_clause(budget)?,
        };
        for clause in new {
            let size = clause.size();
            if size > LARGEST_CLAUSE || !self.waiting.has_room_for(size) {
                continue;
            }
            match self.units.simplify(&clause) {
                Some(simpler) if simpler.literals.is_empty() => return Ok(Search::NoModel),
                Some(simpler) => self.waiting.push(simpler.normalised()),
                None => {}
            }
        }
        Ok(Search::Open)
    }

    /// Returns the clauses that it gives. With none waiting, the search is over.
    fn use_next_clause(&mut self, budget: &mut Budget) -> Result<Vec<Clause>, Spent> {
        let taken = self.waiting.pop().ok_or(Spent)?;
        budget.spend(taken.size())?;
        let Some(given) = self.units.simplify(&taken) else { return Ok(Vec::new()) };
        if given.literals.is_empty() {
            return Ok(vec![given]);
        }
        let given = given.normalised();
        budget.spend(self.active.len() * given.size().div_ceil(SYMBOLS_IN_A_STEP))?;
        if given.literals.len() > 1 && self.active.iter().any(|old| subsumes(&old.clause, &given)) {
            return Ok(Vec::new());
        }

        self.active.retain(|old| !subsumes(&given, &old.clause));
        if let [literal] = &given.literals[..] {
            self.units.add(literal);
        }
        let renamed = Premise::new(given.renamed_apart());
        self.active.push(Premise::new(given));

        let mut derived = Derived::default();
        derived.add_from_one(&renamed);
        for other in &self.active {
            derived.add_from_two(&renamed, other);
            budget.spend(std::mem::take(&mut derived.steps))?;
        }
        Ok(derived.clauses)
    }
}

fn subsumes(general: &Clause, other: &Clause) -> bool {
    let mut tries = SUBSUMPTION_TRIES;
    general.subsumes(other, &mut tries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FolioRow, Formula};

    fn finds_a_contradiction(premises: &[Formula], extra: &Formula) -> bool {
        let theory = Theory::new(premises.iter().chain([extra]));
        let mut saturation = Saturation::new(&theory);
        let mut budget = Budget(20_000);
        loop {
            match saturation.round(&mut budget) {
                Ok(Search::Open) => {}
                found => return found.is_ok(),
            }
        }
    }

    /// The other searches decide these problems first, so this one is checked by itself.
    #[test]
    fn it_refutes_just_what_e_refutes() {
        for line in include_str!("../../../tests/fixtures/eprover.jsonl").lines() {
            let row: FolioRow = serde_json::from_str(line).unwrap();
            let problem = row.problem().unwrap();
            let follows = finds_a_contradiction(&problem.premises, &!problem.conclusion.clone());
            let is_refuted = finds_a_contradiction(&problem.premises, &problem.conclusion);
            let verdict = match (follows, is_refuted) {
                (true, true) => "Contradictory",
                (true, false) => "True",
                (false, true) => "False",
                (false, false) => "Uncertain",
            };
            assert_eq!(verdict, row.other["e"], "{line}");
        }
    }
}
