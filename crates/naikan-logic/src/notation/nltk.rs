//! NLTK's notation, with its precedence: a binder, then `-`, `=`, `&`, `|`, `->`, `<->`.

use std::collections::BTreeSet;

use super::tokens::{Cursor, Lexicon, Token};
use super::{application, degenerate, escape, unescape};
use crate::lambda::{Binder, Connective, Node};
use crate::spelling::normalised;
use crate::variables::fresh_variable;
use crate::{Formula, Lambda, Result, Term};

const LEXICON: Lexicon = Lexicon {
    symbols: &[
        ("<->", "<->"),
        ("<=>", "<->"),
        ("->", "->"),
        ("=>", "->"),
        ("==", "="),
        ("!=", "!="),
        ("=", "="),
        ("-", "-"),
        ("!", "-"),
        ("&", "&"),
        ("^", "&"),
        ("|", "|"),
        ("\\", "\\"),
        (".", "."),
        ("(", "("),
        (")", ")"),
        (",", ","),
    ],
    in_word: |c| !c.is_whitespace(),
    quote: None,
    comments: &[],
};

/// Loosest first, each with the word that may stand for it.
const CONNECTIVES: [(Connective, &str, &str); 4] = [
    (Connective::Iff, "<->", "iff"),
    (Connective::Implies, "->", "implies"),
    (Connective::Or, "|", "or"),
    (Connective::And, "&", "and"),
];
const KEYWORDS: [&str; 13] = [
    "all", "forall", "exists", "exist", "some", "not", "and", "or", "implies", "iff", "True",
    "TrueP", "False",
];
const ESCAPE: (&str, &str) = ("#", ";");

/// NLTK takes one letter with any digits for a variable, of individuals if it is lower case.
fn is_variable(name: &str) -> bool {
    let digits = name.strip_prefix(|c: char| c.is_ascii_lowercase());
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn parse(text: &str) -> Result<Lambda> {
    let text = normalised(text);
    let mut parser = Parser { cursor: Cursor::new(&text, &LEXICON)?, bound: Vec::new() };
    let term = parser.binary(0)?;
    parser.cursor.finish()?;
    Ok(term)
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    bound: Vec<&'a str>,
}

impl Parser<'_> {
    /// Reads the connectives from `CONNECTIVES[loosest]` on. All group to the left, as in NLTK.
    fn binary(&mut self, loosest: usize) -> Result<Lambda> {
        let mut left = self.equation()?;
        while let Some(level) = self.connective().filter(|&level| level >= loosest) {
            let connective = CONNECTIVES[level].0;
            let chains = matches!(connective, Connective::And | Connective::Or);
            let mut parts = vec![left];
            while self.connective() == Some(level) && (chains || parts.len() < 2) {
                self.cursor.advance();
                parts.push(self.binary(level + 1)?);
            }
            left = Lambda::new(Node::Join(connective, parts))?;
        }
        Ok(left)
    }

    fn connective(&self) -> Option<usize> {
        CONNECTIVES.iter().position(|&(_, symbol, word)| {
            [Token::Symbol(symbol), Token::Word(word)].contains(self.cursor.peek())
        })
    }

    fn equation(&mut self) -> Result<Lambda> {
        let left = self.unary()?;
        let equal = self.cursor.eat("=");
        if !equal && !self.cursor.eat("!=") {
            return Ok(left);
        }
        let equation = Lambda::new(Node::Join(Connective::Equal, vec![left, self.unary()?]))?;
        if equal { Ok(equation) } else { Lambda::new(Node::Not(equation)) }
    }

    fn unary(&mut self) -> Result<Lambda> {
        self.cursor.enter()?;
        let term = match *self.cursor.peek() {
            Token::Symbol("-") | Token::Word("not") => {
                self.cursor.advance();
                Lambda::new(Node::Not(self.unary()?))
            }
            Token::Symbol("\\") => self.binder(Binder::Lambda),
            Token::Word("all" | "forall") => self.binder(Binder::All),
            Token::Word("exists" | "exist" | "some") => self.binder(Binder::Exists),
            _ => self.application(),
        }?;
        self.cursor.leave(1);
        Ok(term)
    }

    fn binder(&mut self, binder: Binder) -> Result<Lambda> {
        self.cursor.advance();
        let outer = self.bound.len();
        while self.bound.len() == outer || !self.cursor.eat(".") {
            self.cursor.enter()?;
            self.bound.push(self.cursor.word("a variable or \".\"")?);
        }
        // A quantifier binds less tightly than `=`, and a lambda more tightly.
        let mut body = if binder == Binder::Lambda { self.unary() } else { self.equation() }?;
        self.cursor.leave(self.bound.len() - outer);
        for _ in self.bound.drain(outer..) {
            body = Lambda::new(Node::Bind(binder, body))?;
        }
        Ok(body)
    }

    fn application(&mut self) -> Result<Lambda> {
        let mut term = if self.cursor.eat("(") {
            let inner = self.binary(0)?;
            self.cursor.expect(")")?;
            inner
        } else {
            let word = self.cursor.word("a term")?;
            Lambda::new(match (self.bound.iter().rev().position(|name| *name == word), word) {
                (Some(index), _) => Node::Bound(index),
                (None, "True" | "TrueP") => Node::Bool(true),
                (None, "False") => Node::Bool(false),
                _ if is_variable(word) => Node::Free(word.into()),
                _ => Node::Name(unescape(word, ESCAPE)),
            })?
        };
        while self.cursor.eat("(") {
            term = term.applied_to(&self.binary(0)?)?;
            while self.cursor.eat(",") {
                term = term.applied_to(&self.binary(0)?)?;
            }
            self.cursor.expect(")")?;
        }
        Ok(term)
    }
}

fn name(name: &str) -> String {
    let escaped = escape(name, ESCAPE, |c| !c.is_whitespace() && !"<>=-!&^|\\.(),".contains(c));
    if name.is_empty() || is_variable(name) || KEYWORDS.contains(&name) {
        escaped + ESCAPE.0 + ESCAPE.1
    } else {
        escaped
    }
}

pub(super) fn print(formula: &Formula) -> String {
    write(&formula.renamed(&is_variable, &formula.free_variables()))
}

fn write(formula: &Formula) -> String {
    fn term(value: &Term) -> String {
        match value {
            Term::Var(variable) => variable.clone(),
            Term::Apply(function, arguments) => application(name(function), arguments, term),
        }
    }
    let joined = |symbol: &str| {
        format!("({})", formula.parts().into_iter().map(write).collect::<Vec<_>>().join(symbol))
    };
    if let Some(plain) = degenerate(formula) {
        return write(&plain);
    }
    match formula {
        Formula::Bool(value) => if *value { "True" } else { "False" }.into(),
        Formula::Atom(predicate, arguments) => application(name(predicate), arguments, term),
        Formula::Equal(a, b) => format!("({} = {})", term(a), term(b)),
        Formula::Not(body) => format!("-{}", write(body)),
        Formula::All(variable, body) => format!("all {variable}.{}", write(body)),
        Formula::Exists(variable, body) => format!("exists {variable}.{}", write(body)),
        Formula::And(_) => joined(" & "),
        Formula::Or(_) => joined(" | "),
        Formula::Xor(..) => format!("-{}", joined(" <-> ")),
        Formula::Implies(..) => joined(" -> "),
        Formula::Iff(..) => joined(" <-> "),
    }
}

pub(super) fn print_lambda(term: &Lambda) -> String {
    let mut free = BTreeSet::new();
    term.visit(&mut |node| {
        if let Node::Free(variable) = node {
            free.insert(variable.clone());
        }
    });
    write_lambda(term, &mut Vec::new(), &free)
}

fn write_lambda(term: &Lambda, scope: &mut Vec<String>, free: &BTreeSet<String>) -> String {
    // Brackets keep a binder or a negation from taking in what follows it.
    let closed = |term: &Lambda, scope: &mut Vec<String>| match term.node() {
        Node::Bind(..) | Node::Not(_) => format!("({})", write_lambda(term, scope, free)),
        _ => write_lambda(term, scope, free),
    };
    match term.node() {
        Node::Bound(index) => scope[scope.len() - 1 - index].clone(),
        Node::Free(variable) => variable.clone(),
        Node::Name(text) => name(text),
        Node::Bool(value) => if *value { "True" } else { "False" }.into(),
        Node::Not(body) => format!("-{}", write_lambda(body, scope, free)),
        Node::Apply(function, argument) => {
            let (head, argument) = (closed(function, scope), write_lambda(argument, scope, free));
            match (function.node(), head.strip_suffix(')')) {
                (Node::Apply(..), Some(open)) => format!("{open}, {argument})"),
                _ => format!("{head}({argument})"),
            }
        }
        Node::Bind(binder, body) => {
            let variable =
                fresh_variable(|name| free.contains(name) || scope.iter().any(|v| v == name));
            scope.push(variable.clone());
            let body = write_lambda(body, scope, free);
            scope.pop();
            match binder {
                Binder::Lambda => format!("\\{variable}.{body}"),
                Binder::All => format!("all {variable}.{body}"),
                Binder::Exists => format!("exists {variable}.{body}"),
            }
        }
        Node::Join(connective, parts) => {
            let symbol =
                CONNECTIVES.iter().find(|row| row.0 == *connective).map_or("=", |row| row.1);
            let parts: Vec<_> = parts.iter().map(|part| closed(part, scope)).collect();
            format!("({})", parts.join(&format!(" {symbol} ")))
        }
    }
}
