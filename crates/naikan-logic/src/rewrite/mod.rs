//! Rewriting a formula into equivalent ones, at any position.

mod donkey;
mod rules;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

pub use donkey::Donkey;

use crate::{Error, Formula, Outcome, Prover, Result};

/// The most subformulas in a formula, and in all the results of one call. Each position where a
/// rule applies makes a copy.
const MAX_SIZE: usize = 2_000;
const MAX_TOTAL: usize = 5_000_000;

type Change = dyn Fn(&Formula) -> Option<Formula> + Send + Sync;

/// One direction of a named equivalence.
///
/// ```
/// use naikan_logic::{Formula, Rule, rewrite};
///
/// let split = Rule::new("split", |formula| match formula {
///     Formula::Iff(a, b) => {
///         let (a, b) = (*a.clone(), *b.clone());
///         Some(Formula::and([a.clone().implies(b.clone()), b.implies(a)]))
///     }
///     _ => None,
/// });
/// let results = rewrite(&"¬(A ↔ B)".parse()?, &[split], 1)?;
/// assert_eq!(results[0].formula.to_string(), "¬((A → B) ∧ (B → A))");
/// assert_eq!(results[0].rules, ["split"]);
/// # Ok::<(), naikan_logic::Error>(())
/// ```
#[derive(Clone)]
pub struct Rule {
    name: String,
    change: Arc<Change>,
    built_in: bool,
}

impl fmt::Debug for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Rule").field(&self.name).finish()
    }
}

impl Rule {
    /// A rule of your own. `change` sees each subformula, and gives `None` where the rule does not
    /// apply. Every use is proved to be an equivalence, and one that is not is an error.
    pub fn new(
        name: impl Into<String>,
        change: impl Fn(&Formula) -> Option<Formula> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), change: Arc::new(change), built_in: false }
    }

    /// Every built-in rule. The paper's four are `rule-1` to `rule-4`, and a name that ends in
    /// `-reversed` reads its equivalence from right to left.
    pub fn built_in() -> Vec<Self> {
        let rule = |&(name, change): &(&str, rules::Change)| Self {
            built_in: true,
            ..Self::new(name, change)
        };
        rules::RULES.iter().map(rule).collect()
    }

    /// The built-in rule of this name.
    pub fn named(name: &str) -> Result<Self> {
        let rules = Self::built_in();
        let known = || rules.iter().map(Self::name).collect::<Vec<_>>().join(", ");
        let found = rules.iter().find(|rule| rule.name == name).cloned();
        found.ok_or_else(|| Error::NoSuchRule { name: name.into(), known: known() })
    }

    /// The name that results list.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One result for each position at which the rule applies, outermost first.
    fn everywhere(&self, formula: &Formula) -> Result<Vec<Formula>> {
        let mut results = Vec::from_iter((self.change)(formula));
        if let Some(result) = results.first().filter(|_| !self.built_in) {
            self.check(formula, result)?;
        }
        for (position, part) in formula.parts().into_iter().enumerate() {
            for changed in self.everywhere(part)? {
                let mut at = 0..;
                let put = |old: &Formula| {
                    if at.next() == Some(position) { &changed } else { old }.clone()
                };
                results.push(formula.map_parts(put));
            }
        }
        Ok(results)
    }

    fn check(&self, from: &Formula, to: &Formula) -> Result<()> {
        to.check_depth()?;
        let claim = from.clone().iff(to.clone());
        let closed =
            claim.free_variables().into_iter().fold(claim.clone(), |body, v| Formula::all(v, body));
        let countermodel = match Prover::default().entails(&[], &closed)? {
            Outcome::Proved => return Ok(()),
            Outcome::Refuted(model) => Some(Box::new(model)),
            Outcome::Unknown => None,
        };
        let (from, to) = (from.to_string(), to.to_string());
        Err(Error::Unsound { rule: self.name.clone(), from, to, countermodel })
    }
}

/// A formula that is equivalent to the one it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewritten {
    /// The result.
    pub formula: Formula,
    /// The rules that led to it, in order.
    pub rules: Vec<String>,
}

/// Every other formula that up to `depth` uses of `rules` reach, each once, the nearest first.
pub fn rewrite(formula: &Formula, rules: &[Rule], depth: usize) -> Result<Vec<Rewritten>> {
    let mut total = size(formula)?;
    let free = formula.free_variables();
    let key = |formula: &Formula| {
        let reserved: BTreeSet<_> = free.union(&formula.free_variables()).copied().collect();
        formula.renamed(&|_| false, &reserved)
    };
    let mut seen = HashSet::from([key(formula)]);
    let mut results = vec![Rewritten { formula: formula.clone(), rules: Vec::new() }];
    let mut next = 0;
    while let Some(from) = results.get(next).filter(|from| from.rules.len() < depth).cloned() {
        for rule in rules {
            for formula in rule.everywhere(&from.formula)? {
                total += size(&formula)?;
                if total > MAX_TOTAL {
                    return Err(Error::Limit {
                        what: "the size of all the rewritten formulas",
                        limit: MAX_TOTAL,
                    });
                }
                if seen.insert(key(&formula)) {
                    let rules = from.rules.iter().cloned().chain([rule.name.clone()]).collect();
                    results.push(Rewritten { formula, rules });
                }
            }
        }
        next += 1;
    }
    Ok(results.split_off(1))
}

fn size(formula: &Formula) -> Result<usize> {
    formula.check_depth()?;
    let mut size = 0;
    formula.visit(&mut |_| size += 1);
    if size > MAX_SIZE {
        Err(Error::Limit { what: "the size of a formula to rewrite", limit: MAX_SIZE })
    } else {
        Ok(size)
    }
}
