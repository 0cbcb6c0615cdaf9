use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::ground::Theory;

/// A finite model, whose elements are the numbers below its size.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Interpretation {
    size: usize,
    facts: BTreeSet<(String, Vec<usize>)>,
    values: BTreeMap<(String, Vec<usize>), usize>,
}

impl Interpretation {
    pub(super) fn new(
        theory: &Theory,
        size: usize,
        facts: impl Iterator<Item = (usize, Vec<usize>)>,
        values: impl Iterator<Item = (usize, Vec<usize>, usize)>,
    ) -> Self {
        let (predicates, functions) = (&theory.predicates.list, &theory.functions.list);
        Self {
            size,
            facts: facts.map(|(at, tuple)| (predicates[at].0.clone(), tuple)).collect(),
            values: values
                .map(|(at, tuple, value)| ((functions[at].0.clone(), tuple), value))
                .collect(),
        }
    }

    /// The number of elements, at least one.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether a predicate holds of these elements.
    pub fn holds(&self, predicate: &str, elements: &[usize]) -> bool {
        self.facts.contains(&(predicate.into(), elements.into()))
    }

    /// The value of a function or a constant. It is 0 wherever the formulas do not depend on it.
    pub fn value(&self, function: &str, elements: &[usize]) -> usize {
        self.values.get(&(function.into(), elements.into())).copied().unwrap_or(0)
    }
}

/// Lists the values and the true atoms, as in `{2 elements; rex = 0; Dog(0)}`.
impl fmt::Display for Interpretation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let applied = |(name, tuple): &(String, Vec<usize>)| {
            crate::notation::application(name.clone(), tuple, usize::to_string)
        };
        write!(out, "{{{} element{}", self.size, if self.size == 1 { "" } else { "s" })?;
        self.values
            .iter()
            .try_for_each(|(key, value)| write!(out, "; {} = {value}", applied(key)))?;
        self.facts.iter().try_for_each(|fact| write!(out, "; {}", applied(fact)))?;
        out.write_str("}")
    }
}
