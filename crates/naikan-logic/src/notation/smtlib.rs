//! SMT-LIB output. A symbol carries its kind and arity, as in `|Dog/p1|` and `|rex/f0|`, so it
//! clashes neither with another nor with a built-in one.

use std::collections::BTreeSet;

use super::{Problem, degenerate, escape};
use crate::{Formula, Term};

pub(super) fn print_problem(problem: &Problem) -> String {
    let mut lines = vec!["(set-logic UF)".to_owned(), "(declare-sort U 0)".into()];
    let predicates: BTreeSet<_> = problem.formulas().flat_map(Formula::predicates).collect();
    let functions: BTreeSet<_> = problem.formulas().flat_map(Formula::functions).collect();
    for (symbols, kind, sort) in [(predicates, 'p', "Bool"), (functions, 'f', "U")] {
        lines.extend(symbols.into_iter().map(|(name, arity)| {
            let arguments = vec!["U"; arity].join(" ");
            format!("(declare-fun {} ({arguments}) {sort})", symbol(name, kind, arity))
        }));
    }
    for formula in problem.premises.iter().chain([&!problem.conclusion.clone()]) {
        lines.push(format!("(assert {})", write(&formula.renamed(&|_| false, &BTreeSet::new()))));
    }
    lines.join("\n") + "\n(check-sat)\n"
}

fn symbol(name: &str, kind: char, arity: usize) -> String {
    let name = escape(name, ("#", ";"), |c| c.is_ascii_graphic() && !"|\\".contains(c));
    format!("|{name}/{kind}{arity}|")
}

fn call(head: &str, arguments: impl IntoIterator<Item = String>) -> String {
    let arguments: Vec<_> = arguments.into_iter().collect();
    if arguments.is_empty() { head.into() } else { format!("({head} {})", arguments.join(" ")) }
}

fn term(value: &Term) -> String {
    match value {
        Term::Var(name) => name.clone(),
        Term::Apply(name, terms) => call(&symbol(name, 'f', terms.len()), terms.iter().map(term)),
    }
}

fn write(formula: &Formula) -> String {
    if let Some(plain) = degenerate(formula) {
        return write(&plain);
    }
    let head = match formula {
        Formula::Bool(value) => value.to_string(),
        Formula::Atom(name, terms) => symbol(name, 'p', terms.len()),
        Formula::Equal(..) | Formula::Iff(..) => "=".into(),
        Formula::Not(_) => "not".into(),
        Formula::And(_) => "and".into(),
        Formula::Or(_) => "or".into(),
        Formula::Xor(..) => "xor".into(),
        Formula::Implies(..) => "=>".into(),
        Formula::All(variable, _) => format!("forall (({variable} U))"),
        Formula::Exists(variable, _) => format!("exists (({variable} U))"),
    };
    let terms = formula.terms().into_iter().map(term);
    call(&head, terms.chain(formula.parts().into_iter().map(write)))
}
