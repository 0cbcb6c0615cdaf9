//! R's formulas.

use std::collections::BTreeSet;

use crate::{Error, Result};

const MAX_BYTES: usize = 2_000;
const MAX_TERMS: usize = 256;
const MAX_DEPTH: usize = 20;

/// Indices of variables. The empty term is the intercept.
pub(super) type Term = BTreeSet<usize>;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Variable {
    pub(super) column: String,
    /// Written `factor(column)`.
    pub(super) forced: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Formula {
    pub(super) text: String,
    pub(super) response: String,
    pub(super) variables: Vec<Variable>,
    /// Lower orders first, as in R.
    pub(super) terms: Vec<Term>,
    /// Each grouping factor's columns.
    pub(super) groups: Vec<Vec<String>>,
}

fn invalid<T>(problem: impl ToString) -> Result<T> {
    Err(Error::Formula(problem.to_string()))
}

impl Variable {
    pub(super) fn label(&self) -> String {
        if self.forced { format!("factor({})", self.column) } else { self.column.clone() }
    }
}

impl Formula {
    pub(super) fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return invalid(format!("it is longer than {MAX_BYTES} bytes"));
        }
        let formula = Self { text: text.trim().into(), ..Self::default() };
        let mut parser = Parser { rest: text, formula, intercept: true, depth: 0 };
        parser.formula.response = parser.name()?;
        if parser.formula.response == "cbind" && parser.eat('(') {
            return invalid("the response must be one column, with a row for each trial");
        }
        parser.expect('~')?;
        let mut terms = parser.sum()?;
        if !parser.rest.trim().is_empty() {
            return parser.unexpected("\"+\" or the end");
        }
        terms.extend(parser.intercept.then(Term::new));
        terms.sort_by_key(Term::len);
        let formula = Self { terms, ..parser.formula };
        if formula.terms.is_empty() {
            return invalid("it has no fixed effect");
        }
        if formula
            .variables
            .iter()
            .map(|v| &v.column)
            .chain(formula.groups.iter().flatten())
            .any(|name| *name == formula.response)
        {
            return invalid(format!("`{}` is on both sides", formula.response));
        }
        Ok(formula)
    }

    pub(super) fn columns(&self) -> Vec<&str> {
        let mut columns = vec![self.response.as_str()];
        for name in self
            .variables
            .iter()
            .map(|variable| &variable.column)
            .chain(self.groups.iter().flatten())
        {
            columns.extend(Some(name.as_str()).filter(|name| !columns.contains(name)));
        }
        columns
    }

    pub(super) fn term_name(&self, term: &Term) -> String {
        term.iter().map(|&at| self.variables[at].label()).collect::<Vec<_>>().join(":")
    }
}

struct Parser<'a> {
    rest: &'a str,
    formula: Formula,
    intercept: bool,
    depth: usize,
}

fn union(mut terms: Vec<Term>, more: impl IntoIterator<Item = Term>) -> Result<Vec<Term>> {
    for term in more {
        terms.extend(Some(term).filter(|term| !terms.contains(term)));
        if terms.len() > MAX_TERMS {
            return invalid(format!("it has more than {MAX_TERMS} terms"));
        }
    }
    Ok(terms)
}

fn products(left: &[Term], right: &[Term]) -> Vec<Term> {
    left.iter().flat_map(|a| right.iter().map(move |b| a | b)).collect()
}

impl Parser<'_> {
    fn eat(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        match self.rest.trim() {
            "" => invalid(format!("expected {wanted} at its end")),
            rest => invalid(format!("expected {wanted} at \"{rest}\"")),
        }
    }

    fn expect(&mut self, symbol: char) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { self.unexpected(&format!("\"{symbol}\"")) }
    }

    fn name(&mut self) -> Result<String> {
        let rest = self.rest.trim_start();
        let (name, rest) = match rest.strip_prefix('`').map(|quoted| quoted.split_once('`')) {
            Some(Some(parts)) => parts,
            Some(None) => return invalid("a backtick is never closed"),
            None if rest.starts_with(char::is_alphabetic) => rest.split_at(
                rest.find(|c: char| !c.is_alphanumeric() && !"._".contains(c))
                    .unwrap_or(rest.len()),
            ),
            None => return self.unexpected("a column's name"),
        };
        self.rest = rest;
        Ok(name.into())
    }

    fn sum(&mut self) -> Result<Vec<Term>> {
        let (mut terms, mut add) = (Vec::new(), !self.eat('-'));
        loop {
            if let Some(digit) = ['0', '1'].into_iter().find(|&digit| self.eat(digit)) {
                if self.eat('|') {
                    return invalid("a random intercept needs brackets of its own: + (1 | item)");
                }
                self.intercept = add == (digit == '1');
            } else if !(add && self.depth == 0 && self.random_intercept()?) {
                let more = self.product()?;
                if add {
                    terms = union(terms, more)?;
                } else {
                    terms.retain(|term| !more.contains(term));
                }
            }
            add = self.eat('+');
            if !add && !self.eat('-') {
                return Ok(terms);
            }
        }
    }

    /// Reads `(1 | a)`, `(1 | a:b)` or `(1 | a/b)`, if that comes next.
    fn random_intercept(&mut self) -> Result<bool> {
        let inside =
            self.rest.trim_start().strip_prefix('(').and_then(|rest| rest.split(['(', ')']).next());
        let Some((left, _)) = inside.and_then(|inside| inside.split_once('|')) else {
            return Ok(false);
        };
        if left.trim() != "1" {
            return invalid(format!(
                "({} | …) is a random slope, and only intercepts, (1 | …), are fitted",
                left.trim()
            ));
        }
        ['(', '1', '|'].into_iter().try_for_each(|symbol| self.expect(symbol))?;
        // lme4 names the two factors of `a/b` as `a` and `b:a`.
        let mut outer = Vec::new();
        while outer.is_empty() || self.eat('/') {
            let mut columns = vec![self.name()?];
            while self.eat(':') {
                columns.push(self.name()?);
            }
            outer = [columns, outer].concat();
            if self.formula.groups.contains(&outer) {
                return invalid(format!("(1 | {}) is given twice", outer.join(":")));
            }
            self.formula.groups.push(outer.clone());
        }
        self.expect(')').map(|()| true)
    }

    fn product(&mut self) -> Result<Vec<Term>> {
        let mut terms = self.interaction()?;
        while let Some(symbol) = ['*', '/'].into_iter().find(|&symbol| self.eat(symbol)) {
            let right = self.interaction()?;
            let more = match symbol {
                '*' => [right.clone(), products(&terms, &right)].concat(),
                _ => products(&[terms.iter().flatten().copied().collect()], &right),
            };
            terms = union(terms, more)?;
        }
        Ok(terms)
    }

    fn interaction(&mut self) -> Result<Vec<Term>> {
        let mut terms = self.atom()?;
        while self.eat(':') {
            terms = union(Vec::new(), products(&terms, &self.atom()?))?;
        }
        Ok(terms)
    }

    fn atom(&mut self) -> Result<Vec<Term>> {
        if self.eat('(') {
            self.depth += 1;
            if self.depth > MAX_DEPTH {
                return invalid(format!("its brackets are more than {MAX_DEPTH} deep"));
            }
            let terms = self.sum()?;
            self.depth -= 1;
            return self.expect(')').map(|()| terms);
        }
        let mut variable = Variable { column: self.name()?, forced: false };
        if self.eat('(') {
            if variable.column != "factor" {
                return invalid(format!(
                    "{}() is not known; add a column with its values",
                    variable.column
                ));
            }
            variable = Variable { column: self.name()?, forced: true };
            self.expect(')')?;
        }
        let variables = &mut self.formula.variables;
        let at = variables.iter().position(|known| *known == variable).unwrap_or(variables.len());
        variables.extend((at == variables.len()).then_some(variable));
        Ok(vec![Term::from([at])])
    }
}
