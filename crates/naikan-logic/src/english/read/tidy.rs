//! Changes to a formula that keep what the sentence means.

use crate::english::gloss::{Glossary, PERSON};
use crate::variables::variable_name;
use crate::{Formula, Outcome, Prover, Result, Term};

/// Leaves out the truth that "thing" means.
pub(super) fn conjunction(parts: impl IntoIterator<Item = Formula>) -> Formula {
    Formula::and(parts.into_iter().filter(|part| *part != Formula::Bool(true)))
}

/// Takes out of `formula` each existential among its conjuncts whose variable is used beyond it,
/// there or in `later`, and gives the variables. No two quantifiers of a sentence share a name.
pub(super) fn lift(formula: &mut Formula, later: &Formula) -> Vec<String> {
    fn without(formula: &Formula, variable: &str) -> Formula {
        match formula {
            Formula::Exists(bound, body) if bound == variable => (**body).clone(),
            Formula::Exists(..) | Formula::And(_) => {
                formula.map_parts(|part| without(part, variable))
            }
            other => other.clone(),
        }
    }
    let mut lifted = Vec::new();
    // Freeing one variable can leave another outside its own quantifier.
    loop {
        let mut wanted = formula.free_variables();
        wanted.extend(later.free_variables());
        let freed =
            wanted.into_iter().map(|variable| (variable.to_owned(), without(formula, variable)));
        let Some((variable, freed)) = freed.into_iter().find(|(_, freed)| freed != formula) else {
            return lifted;
        };
        lifted.push(variable);
        *formula = conjunction(freed.conjuncts().into_iter().cloned());
    }
}

/// For each noun for people in the formula, that whatever it describes is a person.
pub(in crate::english) fn person_postulates(
    formula: &Formula,
    glossary: &Glossary,
) -> Vec<Formula> {
    let mut postulates = Vec::new();
    for (name, arity) in formula.predicates().into_iter().filter(|symbol| symbol.0 != PERSON) {
        if glossary.predicates[name].noun().is_some_and(|noun| noun.person == Some(true)) {
            let variables: Vec<_> = (0..arity).map(variable_name).collect();
            let terms: Vec<_> = variables.iter().cloned().map(Term::Var).collect();
            let person = Formula::Atom(PERSON.into(), terms[..1].to_vec());
            let body = Formula::Atom(name.into(), terms).implies(person);
            postulates.push(variables.into_iter().fold(body, |body, v| Formula::all(v, body)));
        }
    }
    postulates
}

/// Drops `Person` where a noun for people already says it, so that "someone who is a student" and
/// "a student" have one formula.
pub(super) fn without_idle_person(mut formula: Formula, glossary: &Glossary) -> Result<Formula> {
    let postulates = person_postulates(&formula, glossary);
    let mut guards = Vec::new();
    formula.visit(&mut |part| match part {
        Formula::Atom(name, terms) if name == PERSON && matches!(terms[..], [Term::Var(_)]) => {
            guards.push(part.clone())
        }
        _ => {}
    });
    for guard in guards.iter().filter(|_| !postulates.is_empty()) {
        let shorter = without_conjunct(&formula, guard);
        if Prover::default().entails(&postulates, &formula.clone().iff(shorter.clone()))?
            == Outcome::Proved
        {
            formula = shorter;
        }
    }
    Ok(formula)
}

fn without_conjunct(formula: &Formula, guard: &Formula) -> Formula {
    match formula {
        Formula::And(parts) => Formula::and(
            parts.iter().filter(|part| *part != guard).map(|part| without_conjunct(part, guard)),
        ),
        _ => formula.map_parts(|part| without_conjunct(part, guard)),
    }
}
