//! TPTP's `fof` and `cnf`. As TPTP demands, different connectives need brackets between them.

use super::tokens::{Cursor, Lexicon, Token};
use super::{Problem, application, degenerate, escape, unescape};
use crate::spelling::normalised;
use crate::{Formula, Result, Term};

const LEXICON: Lexicon = Lexicon {
    symbols: &[
        ("<=>", "<=>"),
        ("<~>", "<~>"),
        ("=>", "=>"),
        ("<=", "<="),
        ("~|", "~|"),
        ("~&", "~&"),
        ("!=", "!="),
        ("=", "="),
        ("~", "~"),
        ("&", "&"),
        ("|", "|"),
        ("!", "!"),
        ("?", "?"),
        (":", ":"),
        ("[", "["),
        ("]", "]"),
        ("(", "("),
        (")", ")"),
        (",", ","),
        (".", "."),
    ],
    in_word: |c| c.is_ascii_alphanumeric() || c == '_' || c == '$',
    quote: Some('\''),
    comments: &[("%", "\n"), ("/*", "*/")],
};

/// TPTP holds only printable ASCII, so other characters are written as in XML.
const ESCAPE: (&str, &str) = ("&#x", ";");
const ASSUMED: [&str; 8] = [
    "axiom",
    "hypothesis",
    "definition",
    "assumption",
    "lemma",
    "theorem",
    "plain",
    "negated_conjecture",
];

pub(super) fn parse(text: &str) -> Result<Formula> {
    let mut cursor = Cursor::new(text, &LEXICON)?;
    let parsed = formula(&mut cursor)?;
    cursor.finish()?;
    Ok(parsed)
}

pub(super) fn parse_problem(text: &str) -> Result<Problem> {
    let mut cursor = Cursor::new(text, &LEXICON)?;
    let (mut premises, mut conjectures) = (Vec::new(), Vec::new());
    while *cursor.peek() != Token::End {
        let &Token::Word(language @ ("fof" | "cnf")) = cursor.peek() else {
            return Err(cursor.expected("fof or cnf"));
        };
        cursor.advance();
        cursor.expect("(")?;
        cursor.advance();
        cursor.expect(",")?;
        let list = match cursor.peek() {
            Token::Word("conjecture") => &mut conjectures,
            Token::Word(role) if ASSUMED.contains(role) => &mut premises,
            _ => return Err(cursor.expected("a role such as axiom or conjecture")),
        };
        cursor.advance();
        cursor.expect(",")?;
        let mut parsed = formula(&mut cursor)?;
        parsed.check_depth()?;
        if language == "cnf" {
            let free: Vec<String> = parsed.free_variables().into_iter().map(Into::into).collect();
            for variable in free.iter().rev() {
                parsed = Formula::all(variable, parsed);
                parsed.check_depth()?;
            }
        }
        parsed.check_closed()?;
        list.push(parsed);
        skip_annotations(&mut cursor);
        cursor.expect(")")?;
        cursor.expect(".")?;
    }
    let conclusion =
        if conjectures.is_empty() { Formula::Bool(false) } else { Formula::and(conjectures) };
    Ok(Problem { premises, conclusion })
}

fn skip_annotations(cursor: &mut Cursor) {
    if !cursor.eat(",") {
        return;
    }
    let mut depth = 0;
    loop {
        match cursor.peek() {
            Token::End => return,
            Token::Symbol(")") if depth == 0 => return,
            Token::Symbol(")") => depth -= 1,
            Token::Symbol("(") => depth += 1,
            _ => {}
        }
        cursor.advance();
    }
}

fn formula(cursor: &mut Cursor) -> Result<Formula> {
    let left = unary(cursor)?;
    let &Token::Symbol(symbol @ ("&" | "|" | "<=>" | "<~>" | "=>" | "<=" | "~|" | "~&")) =
        cursor.peek()
    else {
        return Ok(left);
    };
    if symbol == "&" || symbol == "|" {
        let mut parts = vec![left];
        while cursor.eat(symbol) {
            parts.push(unary(cursor)?);
        }
        return Ok(if symbol == "&" { Formula::And(parts) } else { Formula::Or(parts) });
    }
    cursor.advance();
    let right = unary(cursor)?;
    Ok(match symbol {
        "<=>" => left.iff(right),
        "<~>" => left.xor(right),
        "=>" => left.implies(right),
        "<=" => right.implies(left),
        "~|" => !Formula::or([left, right]),
        _ => !Formula::and([left, right]),
    })
}

fn unary(cursor: &mut Cursor) -> Result<Formula> {
    cursor.enter()?;
    let parsed = match *cursor.peek() {
        Token::Symbol("~") => {
            cursor.advance();
            !unary(cursor)?
        }
        Token::Symbol("(") => {
            cursor.advance();
            let inner = formula(cursor)?;
            cursor.expect(")")?;
            inner
        }
        Token::Symbol(symbol @ ("!" | "?")) => quantified(cursor, symbol == "!")?,
        Token::Word(word @ ("$true" | "$false")) => {
            cursor.advance();
            Formula::Bool(word == "$true")
        }
        _ => atom(cursor)?,
    };
    cursor.leave(1);
    Ok(parsed)
}

fn quantified(cursor: &mut Cursor, universal: bool) -> Result<Formula> {
    cursor.advance();
    cursor.expect("[")?;
    let mut variables = Vec::new();
    while variables.is_empty() || cursor.eat(",") {
        cursor.enter()?;
        match *cursor.peek() {
            Token::Word(word) if starts_upper(word) => variables.push(variable(word)),
            _ => return Err(cursor.expected("a variable")),
        }
        cursor.advance();
    }
    cursor.expect("]")?;
    cursor.expect(":")?;
    // `unary` counts one of these levels itself.
    cursor.leave(1);
    let body = unary(cursor)?;
    cursor.leave(variables.len() - 1);
    let quantify = if universal { Formula::all } else { Formula::exists };
    Ok(variables.into_iter().rfold(body, |body, variable: String| quantify(variable, body)))
}

fn atom(cursor: &mut Cursor) -> Result<Formula> {
    let left = term(cursor)?;
    let equal = cursor.eat("=");
    if equal || cursor.eat("!=") {
        let equation = Formula::Equal(left, term(cursor)?);
        return Ok(if equal { equation } else { !equation });
    }
    match left {
        Term::Apply(name, arguments) => Ok(Formula::Atom(name, arguments)),
        Term::Var(_) => Err(cursor.expected("\"=\" after a variable")),
    }
}

fn term(cursor: &mut Cursor) -> Result<Term> {
    let name = match *cursor.peek() {
        Token::Word(word) if starts_upper(word) => {
            cursor.advance();
            return Ok(Term::Var(variable(word)));
        }
        Token::Word(word) if is_lower_word(word) => word.into(),
        Token::Quoted(ref name) => normalised(&unescape(name, ESCAPE)),
        // TPTP gives numbers and `$` words a fixed meaning, which this logic lacks.
        _ => return Err(cursor.expected("a variable or a name in lower case or in quotes")),
    };
    cursor.advance();
    let mut arguments = Vec::new();
    if cursor.eat("(") {
        cursor.enter()?;
        while arguments.is_empty() || cursor.eat(",") {
            arguments.push(term(cursor)?);
        }
        cursor.leave(1);
        cursor.expect(")")?;
    }
    Ok(Term::Apply(name, arguments))
}

fn starts_upper(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase())
}

fn is_lower_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `X1` in TPTP is `x1` here, and back.
fn variable(word: &str) -> String {
    let mut chars = word.chars();
    let swap = |c: char| {
        if c.is_ascii_uppercase() { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() }
    };
    chars.next().map(swap).into_iter().chain(chars).collect()
}

pub(super) fn print_problem(problem: &Problem) -> String {
    let premises = problem.premises.iter().enumerate();
    let lines =
        premises.map(|(at, premise)| format!("fof(p{}, axiom, {}).\n", at + 1, print(premise)));
    lines.chain([format!("fof(c, conjecture, {}).\n", print(&problem.conclusion))]).collect()
}

pub(super) fn print(formula: &Formula) -> String {
    write(&formula.renamed(&is_lower_word, &formula.free_variables()))
}

fn write(formula: &Formula) -> String {
    let joined = |symbol: &str| {
        format!("({})", formula.parts().into_iter().map(write).collect::<Vec<_>>().join(symbol))
    };
    if let Some(plain) = degenerate(formula) {
        return write(&plain);
    }
    match formula {
        Formula::Bool(value) => format!("${value}"),
        Formula::Atom(predicate, arguments) => application(name(predicate), arguments, write_term),
        Formula::Equal(a, b) => format!("({} = {})", write_term(a), write_term(b)),
        Formula::Not(body) => format!("~{}", write(body)),
        Formula::All(bound, body) => format!("![{}]: {}", variable(bound), write(body)),
        Formula::Exists(bound, body) => format!("?[{}]: {}", variable(bound), write(body)),
        Formula::And(_) => joined(" & "),
        Formula::Or(_) => joined(" | "),
        Formula::Xor(..) => joined(" <~> "),
        Formula::Implies(..) => joined(" => "),
        Formula::Iff(..) => joined(" <=> "),
    }
}

fn write_term(term: &Term) -> String {
    match term {
        Term::Var(name) => variable(name),
        Term::Apply(function, arguments) => application(name(function), arguments, write_term),
    }
}

fn name(name: &str) -> String {
    match name {
        _ if is_lower_word(name) => name.into(),
        "" => format!("'{}{}'", ESCAPE.0, ESCAPE.1),
        _ => format!(
            "'{}'",
            escape(name, ESCAPE, |c| (' '..='~').contains(&c) && !"'\\".contains(c))
        ),
    }
}
