//! Logic to English. Each function gives `None` for a shape that has no fluent wording.

mod noun_phrase;
mod verb_phrase;

use std::collections::HashMap;

use super::gloss::{Gloss, Glossary};
use super::words::capitalised;
use crate::Formula::{self, All, And, Atom, Exists, Iff, Implies, Not, Or, Xor};
use crate::{Statement, Term};
use noun_phrase::{Description, is_person};

/// How a subject shows in the words that agree with it.
#[derive(Clone, Copy)]
struct Agreement {
    plural_verb: bool,
    /// "They" for one person takes a plural verb and a singular noun.
    plural_noun: bool,
    pronoun: Option<&'static str>,
}

impl Agreement {
    fn new(plural: bool, person: bool) -> Self {
        let pronoun = Some(if plural || person { "they" } else { "it" });
        Self { plural_verb: plural, plural_noun: plural, pronoun }
    }

    fn of_pronoun(self) -> Self {
        Self { plural_verb: self.pronoun == Some("they"), ..self }
    }
}

struct Writer<'a> {
    glossary: &'a Glossary,
    /// How each thing that has been introduced is called again, as a subject and as an object.
    known: HashMap<Term, (String, String, Agreement)>,
    /// The subjects so far, for a pronoun is only clear while there is one.
    subjects: Vec<Term>,
}

pub(super) fn sentence(statement: &Statement) -> Option<String> {
    statement.formula().check_closed().ok()?;
    let mut writer =
        Writer { glossary: statement.glossary(), known: HashMap::new(), subjects: Vec::new() };
    // Distinct names let a variable be known by its name alone.
    let formula = simplified(&statement.formula().renamed(&|_| false, &Default::default()));
    let text =
        if statement.is_donkey() { writer.donkey(&formula) } else { writer.whole(&formula) }?;
    if statement.glossary().unspecified && text.contains("thing") {
        return None;
    }
    // "iPhone" keeps its spelling.
    let first = text.split(' ').next()?;
    let text = if first.contains(char::is_uppercase) { text } else { capitalised(&text) };
    Some(if text.ends_with('.') { text } else { text + "." })
}

/// Without the truth that ccg2lambda pads its formulas with.
fn simplified(formula: &Formula) -> Formula {
    match formula.map_parts(simplified) {
        And(parts) => Formula::and(parts.into_iter().filter(|part| *part != Formula::Bool(true))),
        Implies(a, b) if *a == Formula::Bool(true) => *b,
        other => other,
    }
}

fn list(items: &[String], conjunction: &str) -> String {
    match items {
        [a, b] => format!("{a} {conjunction} {b}"),
        [rest @ .., last] if !rest.is_empty() => {
            format!("{}, {conjunction} {last}", rest.join(", "))
        }
        _ => items.concat(),
    }
}

/// The one thing that every atom is about, apart from those that describe quantified objects.
fn subject_of(formula: &Formula) -> Option<&Term> {
    let (mut bound, mut subjects) = (Vec::new(), Vec::new());
    formula.visit(&mut |part| match part {
        All(variable, _) | Exists(variable, _) => bound.push(Term::Var(variable.clone())),
        Atom(_, terms) => subjects.push(terms.first()),
        _ => {}
    });
    subjects.retain(|subject| subject.is_none_or(|subject| !bound.contains(subject)));
    subjects.dedup();
    if let [subject] = subjects[..] { subject } else { None }
}

/// Whether its first verb is negated, so that "all" before it would be ambiguous.
fn starts_negative(formula: &Formula) -> bool {
    match formula {
        And(parts) | Or(parts) => parts.first().is_some_and(starts_negative),
        other => matches!(other, Not(_)),
    }
}

/// The restriction and the scope of an existential: its last conjunct is what it asserts.
fn split_last(body: &Formula) -> (Formula, Formula) {
    match body {
        And(parts) if parts.len() > 1 => {
            (Formula::and(parts[..parts.len() - 1].to_vec()), parts[parts.len() - 1].clone())
        }
        Not(inner) => match &**inner {
            Implies(a, b) => ((**a).clone(), b.negated()),
            _ => (Formula::Bool(true), body.clone()),
        },
        other => (Formula::Bool(true), other.clone()),
    }
}

impl<'a> Writer<'a> {
    fn gloss(&self, formula: &Formula) -> Option<&'a Gloss> {
        let Atom(name, _) = formula else { return None };
        self.glossary.predicates.get(name)
    }

    /// What only a whole sentence can be.
    fn whole(&mut self, formula: &Formula) -> Option<String> {
        match formula {
            Implies(..) => {
                let (condition, consequent) = formula.as_conditional()?;
                Some(format!(
                    "if {}, then {}",
                    self.clauses(&condition)?,
                    self.clauses(&consequent)?
                ))
            }
            Iff(a, b) => Some(format!("{} if and only if {}", self.clause(a)?, self.clause(b)?)),
            All(variable, body) if matches!(&**body, Implies(_, b) if !b.has_free(variable)) => {
                let (condition, consequent) = body.as_conditional()?;
                let (restriction, scope) = split_last(&condition);
                Some(format!(
                    "if {}, then {}",
                    self.quantified("any", variable, &restriction, &scope)?,
                    self.clauses(&consequent)?
                ))
            }
            _ => self.clauses(formula),
        }
    }

    fn clauses(&mut self, formula: &Formula) -> Option<String> {
        let conjunction = match formula {
            // In "is not tall or is rich", the "not" seems to cover both.
            Or(parts) if parts.len() == 2 && starts_negative(formula) => ", or ",
            _ if subject_of(formula).is_some() && !self.quantifies_subject(formula) => {
                return self.clause(formula);
            }
            And(_) => ", and ",
            Or(_) | Xor(..) => " or ",
            _ => return self.clause(formula),
        };
        let parts: Option<Vec<_>> =
            formula.parts().into_iter().map(|part| self.clause(part)).collect();
        Some(format!(
            "{}{}",
            if matches!(formula, Xor(..)) { "either " } else { "" },
            parts?.join(conjunction)
        ))
    }

    /// Whether one of its clauses has a quantifier for a subject.
    fn quantifies_subject(&self, formula: &Formula) -> bool {
        match formula {
            All(..) | Exists(..) => subject_of(formula).is_none(),
            _ => formula.parts().into_iter().any(|part| self.quantifies_subject(part)),
        }
    }

    fn clause(&mut self, formula: &Formula) -> Option<String> {
        if let Some(subject) = subject_of(formula).filter(|_| !self.quantifies_subject(formula)) {
            let (text, agreement) = self.subject(subject)?;
            return Some(format!("{text} {}", self.verb_phrase(formula, subject, agreement)?));
        }
        match formula {
            All(..) => self.universal(formula, None),
            Exists(variable, body) => self.existential(variable, body, true),
            Not(inner) => match &**inner {
                Exists(variable, body) => self.existential(variable, body, false),
                All(..) => self.universal(inner, Some("not")),
                _ => None,
            },
            _ => None,
        }
    }

    fn subject(&mut self, term: &Term) -> Option<(String, Agreement)> {
        let again = self.subjects == [term.clone()];
        if !self.subjects.contains(term) {
            self.subjects.push(term.clone());
        }
        let Term::Apply(name, _) = term else {
            return self.known.get(term).map(|known| (known.0.clone(), known.2));
        };
        let named = self.glossary.constants.get(name)?;
        let agreement = Agreement {
            plural_verb: named.plural,
            plural_noun: named.plural,
            pronoun: named.pronoun,
        };
        Some(match named.pronoun.filter(|_| again) {
            Some(pronoun) => (pronoun.into(), agreement.of_pronoun()),
            None => (named.text.clone(), agreement),
        })
    }

    /// The subject's variable, its restriction with any further variables as objects in it, and
    /// the consequent. Those objects become known as "the donkey".
    fn conditional_parts(&mut self, formula: &Formula) -> Option<(String, Formula, Formula)> {
        let (mut variables, mut body) = (Vec::new(), formula);
        while let All(variable, inner) = body {
            variables.push(variable);
            body = inner;
        }
        let (mut condition, consequent) =
            body.as_conditional().unwrap_or((Formula::Bool(true), body.clone()));
        let (&subject, objects) = variables.split_first()?;
        for &object in objects {
            let (about, rest): (Vec<_>, Vec<_>) =
                condition.conjuncts().into_iter().cloned().partition(|part| part.has_free(object));
            let noun = about.iter().find_map(|part| self.gloss(part)?.head_noun())?;
            let (text, agreement) = (
                format!("the {}", noun.singular),
                Agreement::new(false, noun.person == Some(true)),
            );
            self.known.insert(Term::Var(object.clone()), (text.clone(), text, agreement));
            condition = Formula::and(
                rest.into_iter().chain([Formula::exists(object, Formula::and(about))]),
            );
        }
        Some((subject.clone(), condition, consequent))
    }

    fn universal(&mut self, formula: &Formula, not: Option<&str>) -> Option<String> {
        let (variable, restriction, scope) = self.conditional_parts(formula)?;
        let unrestricted = restriction == Formula::Bool(true) || is_person(&restriction);
        match (&scope, not) {
            (Not(inner), None) if unrestricted => {
                self.quantified("no", &variable, &restriction, inner)
            }
            // "Everything is not a dog or barks" is no English.
            _ if starts_negative(&scope) && (unrestricted || not.is_some()) => None,
            _ if starts_negative(&scope) => self.quantified("any", &variable, &restriction, &scope),
            (_, None) => self.quantified("every", &variable, &restriction, &scope),
            (_, Some(not)) => Some(format!(
                "{not} {}",
                self.quantified("every", &variable, &restriction, &scope)?
            )),
        }
    }

    fn existential(&mut self, variable: &str, body: &Formula, positive: bool) -> Option<String> {
        let (restriction, scope) = split_last(body);
        let term = Term::Var(variable.into());
        let whole = Formula::and([restriction.clone(), scope.clone()]);
        let described = self.describe(&simplified(&whole), &term)?;
        let only_noun = restriction == Formula::Bool(true) && described.has_noun();
        // "No dog does not bark" is hard to read.
        if only_noun || (!positive && starts_negative(&scope)) {
            let plural = described.said_plural();
            let determiner = if positive { "a" } else { "no" };
            let verb = if plural { "are" } else { "is" };
            return Some(format!(
                "there {verb} {}",
                self.noun_phrase(&described, determiner, plural)?.0
            ));
        }
        self.quantified(if positive { "some" } else { "no" }, variable, &restriction, &scope)
    }

    fn quantified(
        &mut self,
        determiner: &str,
        variable: &str,
        restriction: &Formula,
        scope: &Formula,
    ) -> Option<String> {
        let term = Term::Var(variable.into());
        let mut described = self.describe(restriction, &term).filter(|_| !is_person(scope))?;
        described.person |= self.only_people(scope, determiner != "some" && determiner != "no");
        let mut nouns = scope.conjuncts().into_iter().filter_map(|part| self.gloss(part)?.noun());
        let scope_plural = nouns.any(|noun| noun.said_plural && !noun.mass);
        let plural = determiner != "any"
            && (described.said_plural()
                || (determiner == "some" && !described.has_noun() && scope_plural));
        if determiner == "any" && described.is_bare_noun() {
            described.demote_noun();
        }
        self.subjects.push(term.clone());
        let (subject, agreement) = self.noun_phrase(&described, determiner, plural)?;
        Some(format!("{subject} {}", self.verb_phrase(scope, &term, agreement)?))
    }

    /// Whether the sentence says nothing of what is not a person, given its scope.
    fn only_people(&self, scope: &Formula, universal: bool) -> bool {
        let claimed = if universal { scope.negated() } else { scope.clone() };
        claimed.conjuncts().into_iter().any(|part| {
            self.gloss(part).and_then(Gloss::noun).is_some_and(|noun| noun.person == Some(true))
        })
    }

    fn donkey(&mut self, formula: &Formula) -> Option<String> {
        let (variable, condition, consequent) = self.conditional_parts(formula)?;
        let term = Term::Var(variable);
        let mut described: Description = self.describe(&condition, &term)?;
        described.person |= self.only_people(&consequent, true);
        if matches!(consequent, Or(_)) && starts_negative(&consequent) {
            return None;
        }
        let (subject, agreement, predicate) = self.indefinite(described)?;
        let predicate = self.verb_phrase(&predicate, &term, agreement)?;
        let pronoun = agreement.pronoun?;
        let object = if pronoun == "it" { "it" } else { "them" };
        self.known.insert(term.clone(), (pronoun.into(), object.into(), agreement.of_pronoun()));
        self.subjects.push(term);
        let then = if predicate.contains(',') { "then " } else { "" };
        Some(format!("if {subject} {predicate}, {then}{}", self.clauses(&consequent)?))
    }
}
