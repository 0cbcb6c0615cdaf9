//! The SAT solver, with a budget on everything that is put into it.

use batsat::{Callbacks, ClauseKind, Lit, Solver, SolverInterface, SolverOpts, lbool};

/// The budget ran out.
pub(super) struct Spent;

pub(super) struct Budget(pub(super) u64);

impl Budget {
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Spent> {
        self.0 = self.0.checked_sub(steps as u64).ok_or(Spent)?;
        Ok(())
    }
}

/// A conflict costs far more than a literal does.
const CONFLICT_STEPS: u64 = 20;

struct Meter {
    left: u64,
}

impl Callbacks for Meter {
    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        if matches!(kind, ClauseKind::Learnt) {
            self.left = self.left.saturating_sub(CONFLICT_STEPS);
        }
    }

    fn stop(&self) -> bool {
        self.left == 0
    }
}

/// Gives what it has not spent back to the budget when dropped.
pub(super) struct Sat<'a> {
    solver: Solver<Meter>,
    budget: &'a mut Budget,
    truth: Lit,
    clause: Vec<Lit>,
}

impl Drop for Sat<'_> {
    fn drop(&mut self) {
        self.budget.0 = self.solver.cb().left;
    }
}

impl<'a> Sat<'a> {
    pub(super) fn new(budget: &'a mut Budget) -> Self {
        let mut solver = Solver::new(SolverOpts::default(), Meter { left: budget.0 });
        let truth = Lit::new(solver.new_var_default(), true);
        solver.add_clause_reuse(&mut vec![truth]);
        Self { solver, budget, truth, clause: Vec::new() }
    }

    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Spent> {
        let meter = self.solver.cb_mut();
        meter.left = meter.left.checked_sub(steps as u64).ok_or(Spent)?;
        Ok(())
    }

    pub(super) fn constant(&self, value: bool) -> Lit {
        if value { self.truth } else { !self.truth }
    }

    pub(super) fn fresh(&mut self) -> Lit {
        Lit::new(self.solver.new_var_default(), true)
    }

    pub(super) fn require(&mut self, any: impl IntoIterator<Item = Lit>) -> Result<(), Spent> {
        self.clause.clear();
        self.clause.extend(any);
        self.spend(self.clause.len())?;
        self.solver.add_clause_reuse(&mut self.clause);
        Ok(())
    }

    /// A literal that implies all of `parts`, or one of them. The converse is never needed, for
    /// negations have been pushed to the atoms.
    pub(super) fn gate(&mut self, all: bool, mut parts: Vec<Lit>) -> Result<Lit, Spent> {
        let idle = self.constant(all);
        parts.retain(|&part| part != idle);
        if parts.contains(&!idle) {
            return Ok(!idle);
        }
        if parts.len() < 2 {
            return Ok(parts.pop().unwrap_or(idle));
        }
        let gate = self.fresh();
        if all {
            parts.into_iter().try_for_each(|part| self.require([!gate, part]))?;
        } else {
            self.require(parts.into_iter().chain([!gate]))?;
        }
        Ok(gate)
    }

    pub(super) fn solve(&mut self) -> Result<bool, Spent> {
        self.spend(self.solver.num_vars() as usize)?;
        let answer = self.solver.solve_limited(&[]);
        if answer == lbool::UNDEF { Err(Spent) } else { Ok(answer == lbool::TRUE) }
    }

    /// After a `solve` that succeeded.
    pub(super) fn holds(&self, literal: Lit) -> bool {
        self.solver.value_lit(literal) == lbool::TRUE
    }
}
