//! The notation of FOLIO and MALLS.

use std::collections::HashSet;

use super::tokens::{Cursor, Lexicon, Token};
use super::{application, degenerate};
use crate::spelling::normalised;
use crate::{Formula, Result, Term};

const LEXICON: Lexicon = Lexicon {
    symbols: &[
        ("∀", "∀"),
        ("∃", "∃"),
        ("¬", "¬"),
        ("∧", "∧"),
        ("^", "∧"),
        ("∨", "∨"),
        ("⊕", "⊕"),
        ("→", "→"),
        ("->", "→"),
        ("↔", "↔"),
        ("⟷", "↔"),
        ("<->", "↔"),
        ("=", "="),
        ("≠", "≠"),
        ("⊤", "⊤"),
        ("⊥", "⊥"),
        ("(", "("),
        (")", ")"),
        (",", ","),
    ],
    in_word,
    quote: Some('"'),
    comments: &[],
};

fn in_word(c: char) -> bool {
    // The range holds the accents that have no composed form with their letter.
    c.is_alphanumeric() || "_-+.'<%".contains(c) || ('\u{300}'..='\u{36f}').contains(&c)
}

fn is_free_variable(name: &str) -> bool {
    name.strip_prefix(['x', 'y', 'z']).is_some_and(|rest| rest.len() < 3 && is_digits(rest))
}

/// Whether a name looks like negation or arithmetic, as `-Dog`, `x<y` and `x+1` do.
fn hides_operator(name: &str) -> bool {
    let signed = name.strip_prefix(['-', '+', '<']);
    let operands = || name.split(['-', '+']);
    let arithmetic = operands().count() > 1
        && operands().any(is_free_variable)
        && operands().all(|part| is_free_variable(part) || is_digits(part));
    arithmetic
        || signed.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
        || signed.unwrap_or(name).contains('<')
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn parse(text: &str) -> Result<Formula> {
    let text = normalised(text);
    let text = text.trim_end();
    let text = text.strip_suffix('.').unwrap_or(text);
    let mut parser = Parser {
        cursor: Cursor::new(text, &LEXICON)?,
        bound: Vec::new(),
        quantified: HashSet::new(),
    };
    let formula = parser.formula()?;
    parser.cursor.finish()?;
    Ok(formula)
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    bound: Vec<&'a str>,
    /// Every name that a quantifier has had so far. None of them is a constant.
    quantified: HashSet<&'a str>,
}

/// The loosest connective over which a quantifier may widen its scope. Going further would regroup
/// what stands before it.
#[derive(Clone, Copy)]
enum Reach {
    And,
    Or,
    Any,
}

impl<'a> Parser<'a> {
    fn formula(&mut self) -> Result<Formula> {
        let first = self.unary(Reach::Any)?;
        self.iff(first)
    }

    // Each level is given its first operand, so that a quantifier can widen its scope.
    fn iff(&mut self, first: Formula) -> Result<Formula> {
        let left = self.implication(first)?;
        if !self.cursor.eat("↔") {
            return Ok(left);
        }
        Ok(left.iff(self.nested(Self::formula)?))
    }

    fn implication(&mut self, first: Formula) -> Result<Formula> {
        let left = self.disjunction(first)?;
        if !self.cursor.eat("→") {
            return Ok(left);
        }
        let next = self.unary(Reach::Any)?;
        Ok(left.implies(self.nested(|parser| parser.implication(next))?))
    }

    fn disjunction(&mut self, first: Formula) -> Result<Formula> {
        let (mut parts, mut levels) = (vec![self.conjunction(first)?], 0);
        while let &Token::Symbol(symbol @ ("∨" | "⊕")) = self.cursor.peek() {
            self.cursor.advance();
            let next = self.unary(Reach::Or)?;
            let next = self.conjunction(next)?;
            if symbol == "∨" {
                parts.push(next);
            } else {
                self.cursor.enter()?;
                levels += 1;
                parts = vec![Formula::or(parts).xor(next)];
                parts[0].check_depth()?;
            }
        }
        self.cursor.leave(levels);
        Ok(Formula::or(parts))
    }

    fn conjunction(&mut self, first: Formula) -> Result<Formula> {
        let mut parts = vec![first];
        while self.cursor.eat("∧") {
            parts.push(self.unary(Reach::And)?);
        }
        Ok(Formula::and(parts))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.enter()?;
        let parsed = parse(self)?;
        self.cursor.leave(1);
        Ok(parsed)
    }

    fn unary(&mut self, reach: Reach) -> Result<Formula> {
        self.nested(|parser| match *parser.cursor.peek() {
            Token::Symbol("∀" | "∃") => parser.quantifiers(reach),
            Token::Symbol(symbol @ ("¬" | "(" | "⊤" | "⊥")) => {
                parser.cursor.advance();
                match symbol {
                    "¬" => Ok(!parser.unary(reach)?),
                    "(" => {
                        let inner = parser.formula()?;
                        parser.cursor.expect(")")?;
                        Ok(inner)
                    }
                    _ => Ok(Formula::Bool(symbol == "⊤")),
                }
            }
            Token::Word(_) | Token::Quoted(_) => parser.atom(),
            _ => Err(parser.cursor.expected("a formula")),
        })
    }

    /// A run of quantifiers shares one scope.
    fn quantifiers(&mut self, reach: Reach) -> Result<Formula> {
        let (outer, mut universal) = (self.bound.len(), Vec::new());
        while let &Token::Symbol(symbol @ ("∀" | "∃")) = self.cursor.peek() {
            self.cursor.enter()?;
            self.cursor.advance();
            let variable = self.cursor.word("a variable")?.trim_end_matches('.');
            if variable.is_empty() || variable.contains(['.', '-', '+', '<']) {
                return Err(self
                    .cursor
                    .error(&format!("\"{variable}\" before this is not a variable")));
            }
            self.bound.push(variable);
            self.quantified.insert(variable);
            universal.push(symbol == "∀");
        }
        let mut body = self.unary(reach)?;
        let (around, own) = self.bound.split_at(outer);
        if own.iter().any(|variable| !around.contains(variable) && self.used_later(variable)) {
            // `∃x Dog(x) → Barks(x)` is a donkey sentence, and does not mean `∃x (… → …)`.
            body = match reach {
                Reach::And => self.conjunction(body),
                Reach::Any if universal.iter().all(|&universal| universal) => self.iff(body),
                _ => self.disjunction(body),
            }?;
        }
        self.cursor.leave(universal.len());
        for (variable, universal) in self.bound.drain(outer..).zip(universal).rev() {
            body = if universal {
                Formula::all(variable, body)
            } else {
                Formula::exists(variable, body)
            };
        }
        Ok(body)
    }

    /// Whether the rest of this bracket has `variable` where no other quantifier can bind it.
    fn used_later(&self, variable: &str) -> bool {
        let (mut depth, mut rebound_at, mut previous) = (0, None, &Token::End);
        for token in self.cursor.ahead() {
            match token {
                Token::Symbol("(") => depth += 1,
                Token::Symbol(")") if depth == 0 => return false,
                Token::Symbol(")") => {
                    rebound_at = rebound_at.filter(|&at| at < depth);
                    depth -= 1;
                }
                Token::Word(word) if *word == variable && rebound_at.is_none() => match previous {
                    Token::Symbol("∀" | "∃") if depth == 0 => return false,
                    Token::Symbol("∀" | "∃") => rebound_at = Some(depth),
                    _ => return true,
                },
                _ => {}
            }
            previous = token;
        }
        false
    }

    fn atom(&mut self) -> Result<Formula> {
        let left = self.term()?;
        if self.cursor.eat("=") {
            return Ok(Formula::Equal(left, self.term()?));
        }
        if self.cursor.eat("≠") {
            return Ok(!Formula::Equal(left, self.term()?));
        }
        match left {
            Term::Apply(name, arguments) => Ok(Formula::Atom(name, arguments)),
            Term::Var(name) => {
                Err(self.cursor.expected(&format!("\"=\" after the variable {name}")))
            }
        }
    }

    fn term(&mut self) -> Result<Term> {
        let (name, variable) = match self.cursor.peek() {
            Token::Word(word) if hides_operator(word) => {
                return Err(self.cursor.error(
                    "negation is \"¬\", and there is no arithmetic; quote a name like this",
                ));
            }
            Token::Word(word)
                if self.quantified.contains(word)
                    && !self.bound.contains(word)
                    && !is_free_variable(word) =>
            {
                return Err(self
                    .cursor
                    .error(&format!("{word} is outside its quantifier's scope")));
            }
            Token::Word(word) => {
                ((*word).into(), self.bound.contains(word) || is_free_variable(word))
            }
            Token::Quoted(name) => (normalised(name), false),
            _ => return Err(self.cursor.expected("a name")),
        };
        self.cursor.advance();
        if !self.cursor.eat("(") {
            return Ok(if variable { Term::Var(name) } else { Term::constant(name) });
        }
        let mut arguments = vec![self.nested(Self::term)?];
        while self.cursor.eat(",") {
            arguments.push(self.nested(Self::term)?);
        }
        self.cursor.expect(")")?;
        Ok(Term::Apply(name, arguments))
    }
}

pub(super) fn print(formula: &Formula) -> String {
    let mut reserved = formula.free_variables();
    reserved.extend(formula.functions().iter().chain(&formula.predicates()).map(|pair| pair.0));
    whole(
        &formula.renamed(
            &|name| !name.is_empty() && name.chars().all(char::is_alphanumeric),
            &reserved,
        ),
    )
}

fn whole(formula: &Formula) -> String {
    let joined = |symbol: &str| {
        let parts = formula.parts();
        let arrow = matches!(formula, Formula::Implies(..));
        let operand = |part: &Formula| match part {
            Formula::And(_) | Formula::Or(_) if arrow => whole(part),
            _ => tight(part),
        };
        parts.into_iter().map(operand).collect::<Vec<_>>().join(symbol)
    };
    if let Some(plain) = degenerate(formula) {
        return tight(&plain);
    }
    match formula {
        Formula::Bool(value) => if *value { "⊤" } else { "⊥" }.into(),
        Formula::Atom(predicate, arguments) => application(name(predicate), arguments, term),
        Formula::Equal(a, b) => format!("{} = {}", term(a), term(b)),
        Formula::Not(body) => format!("¬{}", tight(body)),
        Formula::All(variable, body) => format!("∀{variable} {}", tight(body)),
        Formula::Exists(variable, body) => format!("∃{variable} {}", tight(body)),
        Formula::And(_) => joined(" ∧ "),
        Formula::Or(_) => joined(" ∨ "),
        Formula::Xor(..) => joined(" ⊕ "),
        Formula::Implies(..) => joined(" → "),
        Formula::Iff(..) => joined(" ↔ "),
    }
}

fn tight(formula: &Formula) -> String {
    if formula.parts().len() > 1 || matches!(formula, Formula::Equal(..)) {
        format!("({})", whole(formula))
    } else {
        whole(formula)
    }
}

fn term(value: &Term) -> String {
    match value {
        Term::Var(variable) => variable.clone(),
        Term::Apply(function, arguments) => application(name(function), arguments, term),
    }
}

fn name(name: &str) -> String {
    let bare = name.chars().all(in_word) && !name.ends_with('.') && !is_free_variable(name);
    if bare && !name.is_empty() && !hides_operator(name) {
        name.into()
    } else {
        format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
    }
}
