//! The built-in equivalences. Each looks only at the top of the formula that it is given.

use crate::Formula::{self, All, And, Exists, Iff, Implies, Not, Or, Xor};
use crate::Term;
use crate::variables::fresh_variable;

pub(super) type Change = fn(&Formula) -> Option<Formula>;

/// `rule!(formula is pattern, inner is pattern => result)` applies if every pattern matches.
macro_rules! rule {
    ($formula:ident is $top:pat $(, $inner:ident is $pattern:pat)* => $result:expr) => {
        |$formula: &Formula| {
            let $top = $formula else { return None };
            $(let $pattern = &**$inner else { return None };)*
            Option::from($result)
        }
    };
}

pub(super) const RULES: [(&str, Change); 21] = [
    // ¬∀y A ↔ ∃y ¬A
    ("rule-1", rule!(f is Not(all), all is All(y, a) => Formula::exists(y, !copy(a)))),
    ("rule-1-reversed", rule!(f is Exists(y, not), not is Not(a) => !Formula::all(y, copy(a)))),
    // ¬∃y A ↔ ∀y ¬A
    ("rule-2", rule!(f is Not(some), some is Exists(y, a) => Formula::all(y, !copy(a)))),
    ("rule-2-reversed", rule!(f is All(y, not), not is Not(a) => !Formula::exists(y, copy(a)))),
    // (∀y A → B) ↔ ∃z (A[z/y] → B), where z is not free in B
    ("rule-3", rule!(f is Implies(all, b), all is All(y, a) => widen(Exists, y, a, b))),
    ("rule-3-reversed", rule!(f is Exists(z, body), body is Implies(a, b) => narrow(All, z, a, b))),
    // (∃y A → B) ↔ ∀z (A[z/y] → B), where z is not free in B
    ("rule-4", rule!(f is Implies(some, b), some is Exists(y, a) => widen(All, y, a, b))),
    ("rule-4-reversed", rule!(f is All(z, body), body is Implies(a, b) => narrow(Exists, z, a, b))),
    // (A → B) ↔ (¬B → ¬A)
    ("contraposition", rule!(f is Implies(a, b) => b.negated().implies(a.negated()))),
    // (G ∧ A → B) ↔ (G ∧ ¬B → ¬A)
    ("partial-contraposition", rule!(f is Implies(a, b), a is And(parts) => swap_last(parts, b))),
    // ¬(A ∧ B) ↔ ¬A ∨ ¬B, and ¬(A ∨ B) ↔ ¬A ∧ ¬B
    ("de-morgan", rule!(f is Not(inner) => dual(inner))),
    ("de-morgan-reversed", |f| {
        f.parts().iter().all(|a| matches!(a, Not(_))).then(|| Some(!dual(f)?))?
    }),
    // ¬¬A ↔ A
    ("double-negation", rule!(f is Not(not), not is Not(a) => copy(a))),
    ("double-negation-reversed", |f| Some(!!f.clone())),
    // (A → B) ↔ ¬A ∨ B
    ("implication", rule!(f is Implies(a, b) => Formula::or([a.negated(), copy(b)]))),
    ("implication-reversed", rule!(f is Or(parts) => unless_first(parts))),
    ("commutation", commute),
    // ∀x (A → B) ↔ ¬∃x (A ∧ ¬B)
    ("no-exception", rule!(f is All(x, body), body is Implies(a, b) => !exception(x, a, b))),
    (
        "no-exception-reversed",
        rule!(f is Not(some), some is Exists(x, body), body is And(parts) => law(x, parts)),
    ),
    // ¬∀x (A → B) ↔ ∃x (A ∧ ¬B)
    (
        "exception",
        rule!(f is Not(all), all is All(x, body), body is Implies(a, b) => exception(x, a, b)),
    ),
    ("exception-reversed", rule!(f is Exists(x, body), body is And(parts) => denied_law(x, parts))),
];

type Quantifier = fn(String, Box<Formula>) -> Formula;

fn copy(formula: &Formula) -> Formula {
    formula.clone()
}

fn widen(quantifier: Quantifier, y: &str, a: &Formula, b: &Formula) -> Formula {
    let z =
        if b.has_free(y) { fresh_variable(|z| a.has_free(z) || b.has_free(z)) } else { y.into() };
    let a = a.substitute(y, &Term::Var(z.clone()));
    quantifier(z, Box::new(a.implies(b.clone())))
}

fn narrow(quantifier: Quantifier, z: &str, a: &Formula, b: &Formula) -> Option<Formula> {
    (!b.has_free(z)).then(|| quantifier(z.into(), Box::new(a.clone())).implies(b.clone()))
}

fn swap_last(conditions: &[Formula], consequent: &Formula) -> Option<Formula> {
    let (last, kept) = conditions.split_last()?;
    Some(Formula::and(kept.iter().cloned().chain([consequent.negated()])).implies(last.negated()))
}

/// The negation of a conjunction or a disjunction, with the `¬` moved inside.
fn dual(formula: &Formula) -> Option<Formula> {
    match formula {
        And(parts) => Some(Formula::or(parts.iter().map(Formula::negated))),
        Or(parts) => Some(Formula::and(parts.iter().map(Formula::negated))),
        _ => None,
    }
}

fn unless_first(parts: &[Formula]) -> Option<Formula> {
    let (first, rest) = parts.split_first()?;
    Some(first.negated().implies(Formula::or(rest.iter().cloned())))
}

fn commute(formula: &Formula) -> Option<Formula> {
    let mut parts = formula.parts();
    matches!(formula, And(_) | Or(_) | Xor(..) | Iff(..))
        .then(|| formula.map_parts(|part| parts.pop().unwrap_or(part).clone()))
}

fn exception(x: &str, a: &Formula, b: &Formula) -> Formula {
    Formula::exists(x, Formula::and([a.clone(), b.negated()]))
}

/// The universal to which something with all of `parts` would be an exception.
fn law(x: &str, parts: &[Formula]) -> Option<Formula> {
    let (last, conditions) = parts.split_last()?;
    Some(Formula::all(x, Formula::and(conditions.iter().cloned()).implies(last.negated())))
}

fn denied_law(x: &str, parts: &[Formula]) -> Option<Formula> {
    Some(!law(x, parts).filter(|_| matches!(parts.last(), Some(Not(_))))?)
}
