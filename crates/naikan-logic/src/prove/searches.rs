//! Satisfiability by four searches that take turns. The one that has spent least goes next.

use super::ground::Theory;
use super::herbrand::Terms;
use super::sat::{Budget, Spent};
use super::saturation::Saturation;
use super::{Outcome, Search, finite};

#[derive(Clone, Copy)]
enum Method {
    /// Instantiates with ever deeper terms. It decides a problem outright if its terms run out.
    Instances,
    /// Tries ever larger domains, and so finds every finite model in the end.
    Models,
    /// Looks for a size that no model exceeds. The search for models can then end there.
    SizeLimit,
    /// Derives clauses by unification, which reaches contradictions whose terms are deep.
    Saturation,
}

const METHODS: [Method; 4] =
    [Method::Instances, Method::Models, Method::SizeLimit, Method::Saturation];

struct Searches<'a> {
    theory: &'a Theory,
    terms: Terms<'a>,
    saturation: Saturation<'a>,
    /// No model has this many elements or fewer.
    sizes_ruled_out: usize,
    /// The last size that was tried as a limit.
    tried_limit: usize,
    /// No model has more elements than this.
    size_limit: Option<usize>,
}

/// `Proved` if the theory has no model. Each search may spend `steps`.
pub(super) fn refute(theory: &Theory, steps: u64) -> Outcome {
    let mut searches = Searches {
        theory,
        terms: Terms::new(theory),
        saturation: Saturation::new(theory),
        sizes_ruled_out: 0,
        tried_limit: 0,
        size_limit: None,
    };
    let mut budgets = METHODS.map(|method| (method, Budget(steps)));
    // Of equal budgets, `max_by_key` takes the last that it meets.
    while let Some((method, budget)) =
        budgets.iter_mut().rev().filter(|(_, left)| left.0 > 0).max_by_key(|(_, left)| left.0)
    {
        match searches.round(*method, budget) {
            Ok(Search::Model(model)) => return Outcome::Refuted(model),
            Ok(Search::NoModel) => return Outcome::Proved,
            Ok(Search::Open) => {}
            Err(Spent) => budget.0 = 0,
        }
        if searches.size_limit.is_some_and(|limit| limit <= searches.sizes_ruled_out) {
            return Outcome::Proved;
        }
    }
    Outcome::Unknown
}

impl Searches<'_> {
    /// A search that has nothing more to try gives up its budget.
    fn round(&mut self, method: Method, budget: &mut Budget) -> Result<Search, Spent> {
        match method {
            Method::Instances => self.terms.round(budget),
            Method::Models => self.try_next_size(budget),
            Method::SizeLimit => self.try_next_limit(budget),
            Method::Saturation => self.saturation.round(budget),
        }
    }

    fn try_next_size(&mut self, budget: &mut Budget) -> Result<Search, Spent> {
        let found = finite::round(self.theory, self.sizes_ruled_out + 1, budget)?;
        self.sizes_ruled_out += 1;
        Ok(found)
    }

    /// A size is a limit if the theory's instances for one element more contradict each other.
    fn try_next_limit(&mut self, budget: &mut Budget) -> Result<Search, Spent> {
        // Without equality, any model can be given more elements.
        if self.size_limit.is_some() || !self.theory.has_equality() {
            return Err(Spent);
        }
        self.tried_limit += 1;
        match Terms::new(self.theory).larger_than(self.tried_limit).round(budget)? {
            Search::NoModel => {
                self.size_limit = Some(self.tried_limit);
                Ok(Search::Open)
            }
            found => Ok(found),
        }
    }
}
