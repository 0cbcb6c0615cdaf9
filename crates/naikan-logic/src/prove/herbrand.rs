//! Instantiation with the terms met so far. A witness is a new element and has no name, so it
//! cannot be mistaken for a constant or a variable.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use batsat::Lit;

use super::ground::{Atoms, Domain, Theory, Value};
use super::sat::{Budget, Sat, Spent};
use super::{Interpretation, Search};

pub(super) struct Terms<'a> {
    theory: &'a Theory,
    count: usize,
    applications: BTreeMap<(usize, Vec<usize>), usize>,
    witnesses: HashMap<(usize, Vec<usize>), usize>,
    /// The elements that are taken to differ from one another.
    distinct: Range<usize>,
    // The rest belongs to one round.
    size: usize,
    atoms: Atoms,
    equations: BTreeMap<(usize, usize), Lit>,
}

impl<'a> Terms<'a> {
    pub(super) fn new(theory: &'a Theory) -> Self {
        let constants =
            theory.functions.list.iter().enumerate().filter(|(_, symbol)| symbol.1 == 0);
        let applications: BTreeMap<_, _> =
            constants.enumerate().map(|(element, (at, _))| ((at, Vec::new()), element)).collect();
        Self {
            theory,
            // A domain is never empty.
            count: applications.len().max(1),
            applications,
            witnesses: HashMap::new(),
            distinct: 0..0,
            size: 0,
            atoms: Atoms::new(),
            equations: BTreeMap::new(),
        }
    }

    /// Looks only for models with more than `size` elements.
    pub(super) fn larger_than(mut self, size: usize) -> Self {
        self.distinct = self.count..self.count + size + 1;
        self.count = self.distinct.end;
        self
    }

    pub(super) fn round(&mut self, budget: &mut Budget) -> Result<Search, Spent> {
        let mut sat = Sat::new(budget);
        self.size = self.count;
        self.atoms.clear();
        self.equations.clear();
        self.theory.ground(self, &mut sat)?;
        for second in self.distinct.clone() {
            for first in self.distinct.start..second {
                let equal = self.equation(&mut sat, first, second);
                sat.require([!equal])?;
            }
        }
        // The laws of equality are added only where a solution breaks them.
        let classes = loop {
            if !sat.solve()? {
                return Ok(Search::NoModel);
            }
            let classes = Classes::new(self, &sat);
            let broken = self.broken_laws(&classes, &mut sat)?;
            if broken.is_empty() {
                break classes;
            }
            broken.into_iter().try_for_each(|law| sat.require(law))?;
        };
        if self.count > self.size {
            return Ok(Search::Open);
        }
        let facts = self.atoms.iter().filter(|(_, literal)| sat.holds(**literal));
        let facts = facts.map(|((predicate, tuple), _)| (*predicate, classes.of_all(tuple)));
        let values = self.applications.iter();
        let values =
            values.map(|((name, tuple), &value)| (*name, classes.of_all(tuple), classes.of[value]));
        Ok(Search::Model(Interpretation::new(self.theory, classes.count, facts, values)))
    }

    fn element(&mut self, sat: &mut Sat, term: &Value, scope: &[usize]) -> Result<usize, Spent> {
        sat.spend(1)?;
        match term {
            Value::Variable(depth) => Ok(scope[*depth]),
            Value::Apply(name, terms) => {
                let tuple = self.elements(sat, terms, scope)?;
                let next = self.count;
                let element = *self.applications.entry((*name, tuple)).or_insert(next);
                self.count += usize::from(element == next);
                Ok(element)
            }
        }
    }

    fn elements(
        &mut self,
        sat: &mut Sat,
        terms: &[Value],
        scope: &[usize],
    ) -> Result<Vec<usize>, Spent> {
        terms.iter().map(|term| self.element(sat, term, scope)).collect()
    }

    fn equation(&mut self, sat: &mut Sat, a: usize, b: usize) -> Lit {
        if a == b {
            return sat.constant(true);
        }
        *self.equations.entry((a.min(b), a.max(b))).or_insert_with(|| sat.fresh())
    }

    /// Instances of transitivity and congruence that the solution breaks, as clauses.
    fn broken_laws(&mut self, classes: &Classes, sat: &mut Sat) -> Result<Vec<Vec<Lit>>, Spent> {
        if classes.count == self.count {
            return Ok(Vec::new());
        }
        sat.spend(self.count + self.atoms.len() + self.equations.len())?;
        let mut laws = Vec::new();
        for (&(a, b), &literal) in &self.equations {
            if classes.of[a] == classes.of[b] && !sat.holds(literal) {
                laws.push(classes.unless_equal(sat, &[a], &[b], &[literal])?);
            }
        }
        let mut seen = HashMap::new();
        for ((predicate, tuple), &literal) in &self.atoms {
            let (other, known) =
                *seen.entry((predicate, classes.of_all(tuple))).or_insert((tuple, literal));
            if sat.holds(known) != sat.holds(literal) {
                for both in [[!known, literal], [known, !literal]] {
                    laws.push(classes.unless_equal(sat, tuple, other, &both)?);
                }
            }
        }
        let (mut seen, mut merges) = (HashMap::new(), Vec::new());
        for ((name, tuple), &value) in &self.applications {
            let (other, known) =
                *seen.entry((name, classes.of_all(tuple))).or_insert((tuple, value));
            if classes.of[known] != classes.of[value] {
                merges.push((classes.unless_equal(sat, tuple, other, &[])?, known, value));
            }
        }
        for (mut law, a, b) in merges {
            law.push(self.equation(sat, a, b));
            laws.push(law);
        }
        Ok(laws)
    }
}

impl Domain for Terms<'_> {
    fn size(&self) -> usize {
        self.size
    }

    fn witnesses(&mut self, node: usize, given: &[usize]) -> Range<usize> {
        let witness = *self.witnesses.entry((node, given.to_vec())).or_insert(self.count);
        self.count = self.count.max(witness + 1);
        witness..witness + 1
    }

    fn atom(
        &mut self,
        sat: &mut Sat,
        predicate: usize,
        terms: &[Value],
        scope: &[usize],
    ) -> Result<Lit, Spent> {
        let tuple = self.elements(sat, terms, scope)?;
        Ok(*self.atoms.entry((predicate, tuple)).or_insert_with(|| sat.fresh()))
    }

    fn equal(&mut self, sat: &mut Sat, [a, b]: [&Value; 2], scope: &[usize]) -> Result<Lit, Spent> {
        let (a, b) = (self.element(sat, a, scope)?, self.element(sat, b, scope)?);
        Ok(self.equation(sat, a, b))
    }
}

/// The elements that a solution's true equations connect, as one tree for each class.
struct Classes {
    count: usize,
    of: Vec<usize>,
    /// The next element towards the class's root, and the equation that leads there.
    parent: Vec<Option<(usize, Lit)>>,
    depth: Vec<usize>,
}

impl Classes {
    fn new(terms: &Terms, sat: &Sat) -> Self {
        let mut neighbours = vec![Vec::new(); terms.count];
        for (&(a, b), &literal) in terms.equations.iter().filter(|pair| sat.holds(*pair.1)) {
            neighbours[a].push((b, literal));
            neighbours[b].push((a, literal));
        }
        let mut classes = Self {
            count: 0,
            of: vec![usize::MAX; terms.count],
            parent: vec![None; terms.count],
            depth: vec![0; terms.count],
        };
        for root in 0..terms.count {
            if classes.of[root] != usize::MAX {
                continue;
            }
            classes.of[root] = classes.count;
            let mut queue = VecDeque::from([root]);
            while let Some(element) = queue.pop_front() {
                for &(next, literal) in &neighbours[element] {
                    if classes.of[next] == usize::MAX {
                        classes.of[next] = classes.count;
                        classes.parent[next] = Some((element, literal));
                        classes.depth[next] = classes.depth[element] + 1;
                        queue.push_back(next);
                    }
                }
            }
            classes.count += 1;
        }
        classes
    }

    fn of_all(&self, elements: &[usize]) -> Vec<usize> {
        elements.iter().map(|&element| self.of[element]).collect()
    }

    /// The clause "`then`, unless one of the equations that join `left` to `right` is false".
    fn unless_equal(
        &self,
        sat: &mut Sat,
        left: &[usize],
        right: &[usize],
        then: &[Lit],
    ) -> Result<Vec<Lit>, Spent> {
        let mut clause = then.to_vec();
        for (&(mut a), &(mut b)) in left.iter().zip(right) {
            while a != b {
                let deeper = if self.depth[a] > self.depth[b] { &mut a } else { &mut b };
                let Some((next, literal)) = self.parent[*deeper] else { break };
                clause.push(!literal);
                *deeper = next;
            }
        }
        sat.spend(clause.len())?;
        Ok(clause)
    }
}
