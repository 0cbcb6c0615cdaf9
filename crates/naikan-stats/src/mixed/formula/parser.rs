//! Reads a formula's terms, and multiplies them out as R does.

use super::arithmetic::{self, argument, close_call, column_or_call};
use super::cursor::Cursor;
use super::{Bar, Expression, Formula, Left, Term, Terms, Variable, invalid};
use crate::Result;

const MAX_BYTES: usize = 2_000;
const MAX_TERMS: usize = 256;

pub(super) fn formula(text: &str) -> Result<Formula> {
    if text.len() > MAX_BYTES {
        return invalid(format!("it is longer than {MAX_BYTES} bytes"));
    } else if !text.contains('~') {
        return invalid("it needs a \"~\", as in correct ~ task + (1 | item)");
    }
    let mut cursor = Cursor::new(text);
    let left = left(&mut cursor)?;
    cursor.expect('~')?;

    let mut parser = Parser::new(&mut cursor);
    let terms = parser.sum(Level::Outermost)?;
    let offsets = std::mem::take(&mut parser.offsets);
    let random = std::mem::take(&mut parser.random);
    let fixed = parser.finish(terms);
    if cursor.eat('|') {
        return invalid("a random term needs brackets of its own: + (1 | item)");
    } else if !cursor.rest().is_empty() {
        return cursor.unexpected("\"+\" or the end");
    }
    Ok(Formula { text: text.trim().into(), left, fixed, offsets, random })
}

fn left(cursor: &mut Cursor<'_>) -> Result<Left> {
    if !cursor.open_call("cbind")? {
        let value = arithmetic::sum(cursor)?;
        if value.columns().is_empty() {
            return invalid(format!("the response {value} uses no column"));
        }
        return Ok(Left::Value(value));
    }
    let successes = *argument(cursor, "cbind")?;
    if !cursor.eat(',') {
        return invalid("cbind() takes two counts: cbind(successes, failures)");
    }
    let failures = arithmetic::sum(cursor)?;
    close_call(cursor, "cbind")?;
    Ok(Left::Counts { successes, failures })
}

/// Reads one sum of terms: the fixed effects, or those before a bar.
struct Parser<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    variables: Vec<Variable>,
    has_intercept: bool,
    offsets: Vec<Expression>,
    random: Vec<Bar>,
}

/// Only the outermost sum can hold offsets and random terms.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Outermost,
    Inner,
}

impl<'c, 'a> Parser<'c, 'a> {
    fn new(cursor: &'c mut Cursor<'a>) -> Self {
        Self {
            cursor,
            variables: Vec::new(),
            has_intercept: true,
            offsets: Vec::new(),
            random: Vec::new(),
        }
    }

    fn finish(self, mut terms: Vec<Term>) -> Terms {
        if self.has_intercept {
            terms.push(Term::new());
        }
        terms.sort_by_key(Term::len);
        Terms { variables: self.variables, terms }
    }

    fn sum(&mut self, level: Level) -> Result<Vec<Term>> {
        let mut terms = Vec::new();
        let mut sign = self.cursor.eat_any("+-").unwrap_or('+');
        loop {
            let is_added = sign == '+';
            let may_be_special = is_added && level == Level::Outermost;
            if let Some(digit) = self.cursor.eat_any("01") {
                self.has_intercept = is_added == (digit == '1');
            } else if may_be_special && self.cursor.is_at_a_bar() {
                self.random_term()?;
            } else if may_be_special && self.cursor.open_call("offset")? {
                self.offset()?;
            } else if is_added {
                terms = union(terms, self.product()?)?;
            } else {
                let removed = self.product()?;
                terms.retain(|term| !removed.contains(term));
            }
            match self.cursor.eat_any("+-") {
                Some(next) => sign = next,
                None => return Ok(terms),
            }
        }
    }

    fn offset(&mut self) -> Result<()> {
        let offset = *argument(self.cursor, "offset")?;
        // Like any term, one that is written twice counts once.
        if !self.offsets.contains(&offset) {
            self.offsets.push(offset);
        }
        close_call(self.cursor, "offset")
    }

    /// Reads `(terms | groups)`. With `||`, each term becomes a random term of its own.
    fn random_term(&mut self) -> Result<()> {
        self.cursor.open()?;
        let mut inner = Parser::new(self.cursor);
        let terms = inner.sum(Level::Inner)?;
        let terms = inner.finish(terms);
        if terms.terms.is_empty() {
            return invalid("a random term has neither an intercept nor a slope");
        }
        self.cursor.expect('|')?;
        let parts = match self.cursor.eat('|') {
            true => terms.terms.iter().map(|term| terms.only(term)).collect(),
            false => vec![terms],
        };
        for group in self.groups()? {
            for terms in &parts {
                self.add_bar(Bar { terms: terms.clone(), group: group.clone() })?;
            }
        }
        self.cursor.close()
    }

    /// Reads `a`, `a:b` or `a/b`. lme4 names the two factors of the last as `a` and `b:a`.
    fn groups(&mut self) -> Result<Vec<Vec<String>>> {
        let mut groups: Vec<Vec<String>> = Vec::new();
        while groups.is_empty() || self.cursor.eat('/') {
            let mut columns = Vec::new();
            while columns.is_empty() || self.cursor.eat(':') {
                let name = self.cursor.name()?;
                if self.cursor.eat('(') {
                    return invalid(format!("{name}() cannot be a grouping factor; name a column"));
                }
                columns.push(name);
            }
            columns.extend(groups.last().cloned().unwrap_or_default());
            groups.push(columns);
        }
        Ok(groups)
    }

    fn add_bar(&mut self, bar: Bar) -> Result<()> {
        let is_same = |other: &Bar| {
            other.has_the_group_of(&bar) && other.terms.labelled() == bar.terms.labelled()
        };
        if self.random.iter().any(is_same) {
            let terms = if bar.is_intercept_alone() { "1" } else { "…" };
            return invalid(format!("({terms} | {}) is given twice", bar.group_name()));
        }
        self.random.push(bar);
        Ok(())
    }

    /// Reads `a * b` and `a / b`.
    fn product(&mut self) -> Result<Vec<Term>> {
        let mut terms = self.interaction()?;
        while let Some(operator) = self.cursor.eat_any("*/") {
            let right = self.interaction()?;
            let more = match operator {
                '*' => [right.clone(), products(&terms, &right)].concat(),
                _ => products(&[terms.iter().flatten().copied().collect()], &right),
            };
            terms = union(terms, more)?;
        }
        Ok(terms)
    }

    fn interaction(&mut self) -> Result<Vec<Term>> {
        let mut terms = self.power()?;
        while self.cursor.eat(':') {
            terms = union(Vec::new(), products(&terms, &self.power()?))?;
        }
        Ok(terms)
    }

    /// Reads `(a + b + c)^2`, which is all interactions up to that order.
    fn power(&mut self) -> Result<Vec<Term>> {
        let base = self.atom()?;
        if !self.cursor.eat('^') {
            return Ok(base);
        }
        let is_an_order = |order: &f64| order.fract() == 0.0 && *order >= 1.0;
        let Some(order) = self.cursor.number().filter(is_an_order) else {
            return invalid("^ takes a whole number, the order of the interactions");
        };
        if let [only] = &base[..] {
            // R reads `x^2` as `x`, which is never what was meant.
            let sum = Terms { variables: self.variables.clone(), terms: Vec::new() };
            let name = sum.name(only);
            return invalid(format!(
                "{name}^{order} is only {name} in a formula; write I({name}^{order})"
            ));
        }
        let mut terms = base.clone();
        for _ in 1..base.len().min(order as usize) {
            terms = union(Vec::new(), products(&base, &terms))?;
        }
        Ok(terms)
    }

    fn atom(&mut self) -> Result<Vec<Term>> {
        if self.cursor.is_at_a_bar() {
            return invalid("a random term can only be added to the fixed effects");
        } else if self.cursor.open()? {
            let terms = self.sum(Level::Inner)?;
            self.cursor.close()?;
            return Ok(terms);
        }
        let variable = self.variable()?;
        let known = self.variables.iter().position(|known| *known == variable);
        let at = known.unwrap_or(self.variables.len());
        if known.is_none() {
            self.variables.push(variable);
        }
        Ok(vec![Term::from([at])])
    }

    fn variable(&mut self) -> Result<Variable> {
        if self.cursor.open_call("factor")? {
            let column = self.cursor.name()?;
            close_call(self.cursor, "factor")?;
            return Ok(Variable::Factor(column));
        }
        match column_or_call(self.cursor)? {
            Expression::Column(name) => Ok(Variable::Column(name)),
            computed => Ok(Variable::Computed(computed)),
        }
    }
}

fn union(mut terms: Vec<Term>, more: Vec<Term>) -> Result<Vec<Term>> {
    for term in more {
        if !terms.contains(&term) {
            terms.push(term);
        }
        if terms.len() > MAX_TERMS {
            return invalid(format!("it has more than {MAX_TERMS} terms"));
        }
    }
    Ok(terms)
}

fn products(left: &[Term], right: &[Term]) -> Vec<Term> {
    left.iter().flat_map(|a| right.iter().map(move |b| a | b)).collect()
}
