//! Compares two formulas for one sentence that were written with different symbols.

use std::collections::BTreeSet;

use crate::english::{PERSON, split};
use crate::{Formula, Outcome, Prover, Result, Term};

/// Pairings past this many are not tried.
const MAX_PAIRINGS: usize = 2_000;

/// How two formulas compare once their phrases are paired.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Agreement {
    /// Some pairing makes them equivalent.
    Equivalent,
    /// They can be paired, and no pairing makes them equivalent.
    Different,
    /// They divide the sentence into different phrases.
    Unaligned,
}

/// An atom with its constants and its quantified objects, as a predicate of its variables.
#[derive(PartialEq)]
struct Phrase {
    name: String,
    arity: usize,
    /// The first letters of each word, so that inflections match.
    stems: BTreeSet<String>,
}

/// Pairs the phrases of `a` and `b` one to one. A pair must share a word, so `A → B` does not agree
/// with `B → A`. `Person` is left out of both, for FOLIO seldom writes it.
///
/// ```
/// use naikan_logic::{Agreement, agreement};
///
/// let ours = "¬∃x (Dog(x) ∧ LivesIn(x, paris))".parse()?;
/// assert_eq!(agreement(&ours, &"∀x (Dogs(x) → ¬InParis(x))".parse()?)?, Agreement::Equivalent);
/// # Ok::<(), naikan_logic::Error>(())
/// ```
pub fn agreement(a: &Formula, b: &Formula) -> Result<Agreement> {
    a.check_closed().and(b.check_closed())?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let (a, b) = (numbered(a, &mut ours), numbered(b, &mut theirs));
    let mut pairings = vec![Vec::new()];
    for phrase in &ours {
        let fits = |&at: &usize| {
            theirs[at].arity == phrase.arity && !theirs[at].stems.is_disjoint(&phrase.stems)
        };
        let extended = |pairing: &Vec<usize>| {
            let free = (0..theirs.len()).filter(fits).filter(|at| !pairing.contains(at));
            free.map(|at| [pairing, &[at][..]].concat()).collect::<Vec<_>>()
        };
        pairings = pairings.iter().flat_map(extended).take(MAX_PAIRINGS).collect();
    }
    if ours.len() != theirs.len() || pairings.is_empty() {
        return Ok(Agreement::Unaligned);
    }
    for pairing in pairings {
        if Prover::default().equivalent(&renumbered(&a, &pairing), &b)? == Outcome::Proved {
            return Ok(Agreement::Equivalent);
        }
    }
    Ok(Agreement::Different)
}

/// The formula with each phrase as an atom that is named by its place in `phrases`.
fn numbered(formula: &Formula, phrases: &mut Vec<Phrase>) -> Formula {
    match formula {
        Formula::Atom(name, _) if name == PERSON => return Formula::Bool(true),
        Formula::Atom(..) => {}
        Formula::Exists(variable, body) if is_object(variable, body) => {}
        _ => return formula.map_parts(|part| numbered(part, phrases)),
    }
    let symbols = formula.predicates().into_iter().chain(formula.functions());
    let names: Vec<_> = symbols.map(|symbol| symbol.0).collect();
    let words = names.iter().flat_map(|name| split(name));
    let stem = |word: String| word.to_lowercase().chars().take(3).collect();
    let (free, mut variables) = (formula.free_variables(), Vec::new());
    formula.visit_terms(&mut |term| match term {
        Term::Var(name) if free.contains(name.as_str()) && !variables.contains(term) => {
            variables.push(term.clone())
        }
        _ => {}
    });
    let phrase =
        Phrase { name: names.join(" "), arity: variables.len(), stems: words.map(stem).collect() };
    let at = phrases.iter().position(|known| *known == phrase).unwrap_or(phrases.len());
    phrases.extend((at == phrases.len()).then_some(phrase));
    Formula::Atom(at.to_string(), variables)
}

/// `∃y (Car(y) ∧ Owns(x, y))`
fn is_object(variable: &str, body: &Formula) -> bool {
    let object = |part: &Formula| {
        part.terms().iter().skip(1).any(|term| **term == Term::Var(variable.into()))
    };
    let parts = body.conjuncts();
    parts.iter().all(|part| matches!(part, Formula::Atom(..))) && parts.into_iter().any(object)
}

fn renumbered(formula: &Formula, pairing: &[usize]) -> Formula {
    match formula {
        Formula::Atom(name, terms) => {
            let paired = name.parse().ok().and_then(|at: usize| pairing.get(at));
            Formula::Atom(paired.map_or(name.clone(), usize::to_string), terms.clone())
        }
        _ => formula.map_parts(|part| renumbered(part, pairing)),
    }
}
