//! A CKY chart. It keeps the cheapest derivations of each category over each span, and builds
//! meanings only for those that a whole sentence uses.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::Declined;
use super::category::{Category, Shape};
use super::classes::classes;
use super::grammar::{Entry, GRAMMAR, Grammar};
use super::rivals::Use;
use super::tokens::Token;
use crate::Lambda;
use crate::english::words::WORDS;
use crate::lambda::{Binder, Node};

/// More distinct meanings than this for one phrase are not compared.
const MAX_MEANINGS: usize = 24;

/// A cell and the place of an item in it.
type Place = (usize, usize);

enum Step {
    Word(&'static Entry, String, Use),
    Rule(&'static Entry, Place),
    /// The function and its argument.
    Apply(Place, Place),
    Compose(Place, Place),
}

struct Item {
    category: Category,
    cost: i32,
    steps: Vec<Step>,
}

pub(super) struct Chart<'a> {
    grammar: &'static Grammar,
    tokens: &'a [Token],
    cells: Vec<Rc<[Item]>>,
    /// Every use that the lexicon offers.
    offered: BTreeSet<Use>,
}

impl<'a> Chart<'a> {
    pub(super) fn new(tokens: &'a [Token]) -> Self {
        let cells = vec![Rc::default(); tokens.len() * tokens.len()];
        let mut chart = Self { grammar: &GRAMMAR, tokens, cells, offered: BTreeSet::new() };
        chart.fill(None);
        chart
    }

    /// The chart of the derivations that do without this use of a word.
    pub(super) fn without(&self, barred: Use) -> Self {
        let mut chart = Self { cells: self.cells.clone(), offered: BTreeSet::new(), ..*self };
        chart.fill(Some(barred));
        chart
    }

    /// With a barred use, only the spans over its token are filled again.
    fn fill(&mut self, barred: Option<Use>) {
        let count = self.tokens.len();
        for length in 1..=count {
            for start in 0..=count - length {
                let end = start + length;
                if barred.is_some_and(|barred| !(start..end).contains(&barred.token)) {
                    continue;
                }
                let mut cell = Vec::new();
                self.look_up(start, end, barred, &mut cell);
                for middle in start + 1..end {
                    self.combine(self.cell(start, middle), self.cell(middle, end), &mut cell);
                }
                let at = self.cell(start, end);
                self.change_types(at, &mut cell);
                self.cells[at] = cell.into();
            }
        }
    }

    fn cell(&self, start: usize, end: usize) -> usize {
        start * self.tokens.len() + end - 1
    }

    fn look_up(&mut self, start: usize, end: usize, barred: Option<Use>, cell: &mut Vec<Item>) {
        let grammar = self.grammar;
        let span = &self.tokens[start..end];
        let mut add = |entry: &'static Entry, text: &str, cost: i32, used: Use| {
            if barred != Some(used) {
                self.offered.insert(used);
                let step = || Step::Word(entry, text.into(), used);
                offer(cell, entry.category, entry.cost + cost, step);
            }
        };
        let common = || span.iter().zip(start..).all(|(token, at)| !token.is_proper(at == 0));
        if span.len() <= grammar.longest_phrase && common() {
            let key = span.iter().map(|token| token.key.as_str()).collect::<Vec<_>>().join(" ");
            let text = span.iter().map(Token::lower).collect::<Vec<_>>().join(" ");
            for entry in grammar.words.get(&key).into_iter().flatten() {
                add(entry, &text, 0, Use::of_words(start, span, entry));
            }
        }
        if span.len() == 1 {
            for class in classes(self.tokens, start) {
                for entry in grammar.classes.get(&class.name).into_iter().flatten() {
                    add(entry, &class.text, class.cost, Use::of_class(start, &class.name));
                }
            }
        }
    }

    fn combine(&self, left: usize, right: usize, cell: &mut Vec<Item>) {
        let grammar = self.grammar;
        for (functions, arguments, rightwards) in [(left, right, true), (right, left, false)] {
            if self.cells[arguments].is_empty() {
                return;
            }
            for (at, function) in self.cells[functions].iter().enumerate() {
                let Shape::Slash { result, argument: wanted, forward } =
                    grammar.categories.shape(function.category)
                else {
                    continue;
                };
                if forward != rightwards {
                    continue;
                }
                for (other, argument) in self.cells[arguments].iter().enumerate() {
                    let (f, a, cost) =
                        ((functions, at), (arguments, other), function.cost + argument.cost);
                    if grammar.accepts(wanted, argument.category) {
                        offer(cell, result, cost, || Step::Apply(f, a));
                    } else if let (true, Some(gapped), Some(result)) =
                        (forward, grammar.gapped[wanted], grammar.gapped[result])
                        && grammar.accepts(gapped, argument.category)
                    {
                        offer(cell, result, cost, || Step::Compose(f, a));
                    }
                }
            }
        }
    }

    /// Applies the unary rules until nothing is new or cheaper.
    fn change_types(&self, at: usize, cell: &mut Vec<Item>) {
        let mut waiting: Vec<_> = (0..cell.len()).collect();
        while let Some(from) = waiting.pop() {
            let (category, cost) = (cell[from].category, cell[from].cost);
            for &rule in &self.grammar.rules_for[category] {
                let entry = &self.grammar.rules[rule].1;
                // Some rules only drop or keep tags, and so take their own results.
                if entry.category != category {
                    waiting.extend(offer(cell, entry.category, cost + entry.cost, || {
                        Step::Rule(entry, (at, from))
                    }));
                }
            }
        }
    }

    fn sentence(&self, start: usize, end: usize) -> Option<Place> {
        let cell = self.cell(start, end);
        Some((
            cell,
            self.cells[cell].iter().position(|item| item.category == self.grammar.sentence)?,
        ))
    }

    /// That of the whole sentence's cheapest derivations.
    pub(super) fn cost(&self) -> Option<i32> {
        let (cell, item) = self.sentence(0, self.tokens.len())?;
        Some(self.cells[cell][item].cost)
    }

    /// The uses that the cheapest derivations make of words which have other uses.
    pub(super) fn uses_with_an_alternative(&self) -> BTreeSet<Use> {
        let mut uses = BTreeSet::new();
        let mut seen = HashSet::new();
        let mut waiting = Vec::from_iter(self.sentence(0, self.tokens.len()));
        while let Some((cell, item)) = waiting.pop() {
            if !seen.insert((cell, item)) {
                continue;
            }
            for step in &self.cells[cell][item].steps {
                match step {
                    Step::Word(_, _, used) => drop(uses.insert(*used)),
                    Step::Rule(_, from) => waiting.push(*from),
                    Step::Apply(f, a) | Step::Compose(f, a) => waiting.extend([*f, *a]),
                }
            }
        }
        let is_alternative = |used: &Use, other: &Use| other.token == used.token && other != used;
        uses.retain(|used| self.offered.iter().any(|other| is_alternative(used, other)));
        uses
    }

    /// The distinct lambda terms of the whole sentence's cheapest derivations.
    pub(super) fn meanings(&self) -> Result<Vec<Lambda>, Declined> {
        let whole = self.sentence(0, self.tokens.len()).ok_or_else(|| self.failure())?;
        self.meanings_at(whole, &mut HashMap::new())
    }

    fn meanings_at(
        &self,
        place: Place,
        known: &mut HashMap<Place, Vec<Lambda>>,
    ) -> Result<Vec<Lambda>, Declined> {
        if let Some(meanings) = known.get(&place) {
            return Ok(meanings.clone());
        }
        // A derivation that leads back to its own item adds nothing.
        known.insert(place, Vec::new());
        let mut meanings = Vec::new();
        for step in &self.cells[place.0][place.1].steps {
            let (functions, arguments) = match step {
                Step::Word(entry, text, _) => {
                    let word = Lambda::new(Node::Name(format!("'{text}")))?;
                    let meaning =
                        entry.meaning.define(&|name| (name == "W").then(|| word.clone()))?;
                    meanings.extend(Some(meaning).filter(|meaning| !meanings.contains(meaning)));
                    continue;
                }
                Step::Rule(entry, from) => {
                    (vec![entry.meaning.clone()], self.meanings_at(*from, known)?)
                }
                Step::Apply(f, a) | Step::Compose(f, a) => {
                    (self.meanings_at(*f, known)?, self.meanings_at(*a, known)?)
                }
            };
            for (function, argument) in
                functions.iter().flat_map(|f| arguments.iter().map(move |a| (f, a)))
            {
                let term = if let Step::Compose(..) = step {
                    let inner = argument.applied_to(&Lambda::new(Node::Bound(0))?)?;
                    Lambda::new(Node::Bind(Binder::Lambda, function.applied_to(&inner)?))?
                } else {
                    function.applied_to(argument)?
                };
                let term = term.reduce()?;
                meanings.extend(Some(term).filter(|term| !meanings.contains(term)));
            }
            if meanings.len() > MAX_MEANINGS {
                return Err(Declined::Ambiguous(format!(
                    "it has more than {MAX_MEANINGS} derivations"
                )));
            }
        }
        known.insert(place, meanings.clone());
        Ok(meanings)
    }

    fn failure(&self) -> Declined {
        let first = &self.tokens[0];
        let counting = ["determiner", "number"].iter().any(|list| WORDS.is(list, &first.key))
            && !["some", "any", "all", "every", "each", "no"].contains(&first.key.as_str());
        let longest_sentence = (1..self.tokens.len()).rfind(|&end| self.sentence(0, end).is_some());
        Declined::Outside(if counting {
            format!("the grammar has no meaning for \"{}\" as a subject's determiner", first.text)
        } else if let Some(end) = longest_sentence {
            let (before, after) = self.tokens.split_at(end);
            format!(
                "\"{}\" cannot be joined to \"{}\"",
                Token::joined(after),
                Token::joined(before)
            )
        } else {
            "no subject and verb phrase were found that agree and cover it".into()
        })
    }
}

/// Records a derivation unless a cheaper one is known. Gives the item if it is new or now cheaper.
fn offer(
    cell: &mut Vec<Item>,
    category: Category,
    cost: i32,
    step: impl FnOnce() -> Step,
) -> Option<usize> {
    let Some(at) = cell.iter().position(|item| item.category == category) else {
        cell.push(Item { category, cost, steps: vec![step()] });
        return Some(cell.len() - 1);
    };
    let item = &mut cell[at];
    if cost < item.cost {
        *item = Item { category, cost, steps: vec![step()] };
        return Some(at);
    }
    if cost == item.cost {
        item.steps.push(step());
    }
    None
}
