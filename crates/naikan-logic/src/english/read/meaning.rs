//! Turns a derivation's lambda term into a formula. This settles what depends on context: how
//! far a quantifier reaches, and what a pronoun refers to.

use super::referents::{Referent, Referents, Role, unreachable_by};
use super::tidy::{conjunction, lift, without_idle_person};
use super::{Convention, Declined};
use crate::english::gloss::{Gloss, Glossary, Named, PERSON, Verb};
use crate::english::words::WORDS;
use crate::lambda::{Binder, Connective, Node};
use crate::variables::variable_name;
use crate::{Formula, Lambda, Reading, Statement, Term};

#[derive(Default)]
pub(super) struct Context {
    pub(super) convention: Convention,
    pub(super) glossary: Glossary,
    pub(super) referents: Referents,
    /// What each enclosing lambda stands for.
    pub(super) scope: Vec<Term>,
    /// Directly under a negation.
    pub(super) negated: bool,
    pub(super) under_negation: bool,
    /// In an "if" clause or a universal's restriction.
    pub(super) in_condition: bool,
    pub(super) in_consequent: bool,
    /// How many referents there were when the last consequent began.
    consequent_start: usize,
    variables: usize,
    /// Bare plurals in a condition, which make sense only if a pronoun picks them up.
    pub(super) bare_plurals: Vec<String>,
    donkey: bool,
}

pub(super) fn malformed() -> Declined {
    Declined::Outside("the grammar gives it a meaning that is not a formula".into())
}

pub(super) fn ambiguous<T>(why: &str) -> Result<T, Declined> {
    Err(Declined::Ambiguous(why.into()))
}

fn is_plural(number: &Lambda) -> bool {
    matches!(number.node(), Node::Name(name) if name == "pl")
}

pub(super) fn interpret(term: &Lambda, convention: Convention) -> Reading {
    let mut context = Context { convention, ..Context::default() };
    let formula = context.formula(term)?;
    context.referents.check_descriptions()?;
    if !formula.free_variables().is_empty() {
        return Err(unreachable_by("a pronoun"));
    }
    if !context.bare_plurals.is_empty() {
        return ambiguous("a bare plural in the condition may mean all or some");
    }
    let formula = without_idle_person(formula, &context.glossary)?;
    let statement =
        Statement::glossed(formula.renamed(&|_| false, &Default::default()), context.glossary);
    Ok(if context.donkey { statement.as_donkey().unwrap_or(statement) } else { statement })
}

impl Context {
    fn formula(&mut self, term: &Lambda) -> Result<Formula, Declined> {
        let (head, arguments) = term.spine();
        match (head, &arguments[..]) {
            (Node::Bool(value), []) => Ok(Formula::Bool(*value)),
            (Node::Name(name), []) if name == "unspecified" => {
                self.glossary.unspecified = true;
                Ok(Formula::Bool(true))
            }
            (Node::Not(body), []) => {
                let outer = (self.negated, self.under_negation);
                (self.negated, self.under_negation) = (!self.negated, true);
                let body = self.closed(body)?;
                (self.negated, self.under_negation) = outer;
                self.check_denied(&body)?;
                Ok(!body)
            }
            (Node::Join(connective, parts), []) => match (connective, &parts[..]) {
                (Connective::And, _) => self.conjunction(parts),
                (Connective::Or, _) => Ok(Formula::or(self.disjuncts(parts)?)),
                (Connective::Iff, [a, b]) => Ok(self.closed(a)?.iff(self.closed(b)?)),
                (Connective::Implies, [a, b]) => self.conditional(a, b),
                _ => Err(malformed()),
            },
            (Node::Name(name), [string, subject]) if name == "say" => self.atom(string, subject),
            (Node::Name(name), [number, subject, clause]) if name == "about" => {
                self.about(number, subject, clause)
            }
            (Node::Name(name), [inner]) if name == "one_of" => self.one_of(inner),
            (Node::Name(name), [inner]) if name == "trailing" => self.trailing_condition(inner),
            (Node::Name(name), [inner]) if name == "habit" => {
                let formula = self.formula(inner)?;
                if self.glosses(&formula).any(|gloss| gloss.is_episodic() && !gloss.progressive) {
                    return Err(Declined::Outside(
                        "\"when\" tells of a time here, not of a condition".into(),
                    ));
                }
                Ok(formula)
            }
            (Node::Name(name), [inner]) if name == "each_of" => {
                let formula = self.formula(inner)?;
                let mut shared = false;
                formula.visit(&mut |part| shared |= matches!(part, Formula::Exists(..)));
                if shared
                    || self.under_negation
                    || self.glosses(&formula).any(|gloss| gloss.has_word_of("collective"))
                {
                    return ambiguous(
                        "it may be about each of the subjects or about them together",
                    );
                }
                Ok(formula)
            }
            (Node::Name(name), [number, restriction, scope]) => {
                self.quantified(name, is_plural(number), restriction, scope)
            }
            _ => Err(malformed()),
        }
    }

    /// A formula whose indefinites nothing after it can pick up.
    fn closed(&mut self, term: &Lambda) -> Result<Formula, Declined> {
        let start = self.referents.all.len();
        let formula = self.formula(term)?;
        self.referents.close(start);
        Ok(formula)
    }

    fn applied(&mut self, function: &Lambda, term: &Term) -> Result<Formula, Declined> {
        let Node::Bind(Binder::Lambda, body) = function.node() else { return Err(malformed()) };
        self.scope.push(term.clone());
        let formula = self.formula(body);
        self.scope.pop();
        formula
    }

    pub(super) fn glosses<'a>(&'a self, formula: &'a Formula) -> impl Iterator<Item = &'a Gloss> {
        formula.predicates().into_iter().filter_map(|(name, _)| self.glossary.predicates.get(name))
    }

    fn about(
        &mut self,
        number: &Lambda,
        subject: &Lambda,
        clause: &Lambda,
    ) -> Result<Formula, Declined> {
        let plural = is_plural(number);
        let mut dummy = false;
        subject.visit(&mut |node| dummy |= matches!(node, Node::Name(word) if word == "'it"));
        let term = if dummy && Self::is_weather(clause) {
            self.glossary
                .constants
                .insert("it".into(), Named { text: "it".into(), plural, pronoun: Some("it") });
            Term::constant("it")
        } else {
            self.term(subject, Role::Subject, plural, None)?
        };
        self.applied(clause, &term)
    }

    /// In "Tom has a car and it is red", the car's quantifier reaches over both.
    fn conjunction(&mut self, parts: &[Lambda]) -> Result<Formula, Declined> {
        let parts = parts.iter().map(|part| self.formula(part)).collect::<Result<Vec<_>, _>>()?;
        self.check_reach(&parts)?;
        let mut formula = conjunction(parts.iter().flat_map(Formula::conjuncts).cloned());
        let lifted = lift(&mut formula, &Formula::Bool(true));
        Ok(lifted.into_iter().rfold(formula, |body, variable| Formula::exists(variable, body)))
    }

    fn disjuncts(&mut self, parts: &[Lambda]) -> Result<Vec<Formula>, Declined> {
        let mut found = Vec::new();
        for part in parts {
            match self.closed(part)? {
                Formula::Or(inner) => found.extend(inner),
                other => found.push(other),
            }
        }
        self.check_reach(&found)?;
        Ok(found)
    }

    /// "Either … or" says that exactly one holds, as FOLIO has it.
    fn one_of(&mut self, term: &Lambda) -> Result<Formula, Declined> {
        let Node::Join(Connective::Or, parts) = term.node() else { return Err(malformed()) };
        if self.negated {
            return ambiguous("\"not either\" may mean neither, or not exactly one");
        }
        let (mut waiting, mut options): (Vec<_>, Vec<_>) =
            (parts.iter().rev().collect(), Vec::new());
        while let Some(part) = waiting.pop() {
            match part.spine() {
                (Node::Name(name), listed) if name == "listed" => {
                    waiting.extend(listed.into_iter().rev())
                }
                _ => options.push(self.closed(part)?),
            }
        }
        if options.iter().any(|option| matches!(option, Formula::Or(_))) {
            return ambiguous(
                "\"either\" may choose one of all that follow it, or one of two groups",
            );
        }
        if let [a, b] = &options[..] {
            return Ok(a.clone().xor(b.clone()));
        }
        let pairs = (1..options.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let not_both = pairs.map(|(a, b)| !Formula::and([options[a].clone(), options[b].clone()]));
        Ok(Formula::and([Formula::or(options.clone())].into_iter().chain(not_both)))
    }

    fn conditional(
        &mut self,
        condition: &Lambda,
        consequent: &Lambda,
    ) -> Result<Formula, Declined> {
        let (start, outer) = (self.referents.all.len(), (self.in_condition, self.in_consequent));
        self.in_condition = true;
        let condition = self.formula(condition)?;
        (self.in_condition, self.in_consequent) = (false, true);
        self.consequent_start = self.referents.all.len();
        let consequent = self.formula(consequent)?;
        (self.in_condition, self.in_consequent) = outer;
        self.referents.close(start);
        if self.glosses(&consequent).any(|gloss| gloss.verb == Verb::Modal("would".into())) {
            let why = "a conditional with \"would\" is about what is not the case";
            return Err(Declined::Outside(why.into()));
        }
        let formula = self.implication(condition, consequent.clone());
        if matches!(formula, Formula::All(..)) {
            self.check_unhedged_consequent(&consequent)?;
            self.donkey = true;
        }
        Ok(formula)
    }

    /// The condition is interpreted first and was said last, so its pronouns could have meant the main
    /// clause's object: "Farmers sell apples when they are ripe".
    fn trailing_condition(&mut self, conditional: &Lambda) -> Result<Formula, Declined> {
        let first_pronoun = self.referents.subject_pronouns.len();
        let formula = self.formula(conditional)?;
        let Formula::Implies(_, main_clause) = &formula else { return Ok(formula) };
        // What a thing has or becomes is seldom what the condition is about.
        let acts_on_its_object = |gloss: &Gloss| match &gloss.verb {
            Verb::Present { base } => base != "have" && !WORDS.is("intensional", base),
            _ => gloss.noun().is_none() && !matches!(gloss.verb, Verb::Be { .. }),
        };
        if self.glosses(main_clause).any(acts_on_its_object) {
            self.referents.check_later_objects(first_pronoun, self.consequent_start)?;
        }
        Ok(formula)
    }

    /// An indefinite in the condition that the consequent picks up is universal over both.
    fn implication(&mut self, mut condition: Formula, consequent: Formula) -> Formula {
        let lifted = lift(&mut condition, &consequent);
        self.bare_plurals.retain(|variable| !lifted.contains(variable));
        let body = if condition == Formula::Bool(true) {
            consequent
        } else {
            condition.implies(consequent)
        };
        lifted.into_iter().rfold(body, |body, variable| Formula::all(variable, body))
    }

    fn quantified(
        &mut self,
        kind: &str,
        plural: bool,
        restriction: &Lambda,
        scope: &Lambda,
    ) -> Result<Formula, Declined> {
        let variable = variable_name(self.variables);
        self.variables += 1;
        let (start, term) = (self.referents.all.len(), Term::Var(variable.clone()));
        let outer = (self.in_condition, self.negated, self.under_negation);
        let role = if kind.ends_with("subject") { Role::Subject } else { Role::DirectObject };
        // The restriction's own "their" needs the referent before its noun is known.
        self.referents.all.push(Referent {
            term: Some(term.clone()),
            role,
            plural,
            person: None,
            gender: None,
            noun: None,
            definite: false,
        });
        (self.in_condition, self.negated, self.under_negation) = (true, false, false);
        let restriction = self.applied(restriction, &term)?;
        (self.in_condition, _, self.under_negation) = outer;
        self.describe(start, &restriction);
        self.negated = outer.1 && role == Role::DirectObject;
        let scope = self.applied(scope, &term)?;
        self.negated = outer.1;
        if role == Role::DirectObject && self.glosses(&scope).all(|gloss| gloss.rest.len() > 1) {
            self.referents.all[start].role = Role::Other;
        }
        if role == Role::Subject {
            self.check_restriction(&restriction)?;
            self.check_distributive(&restriction, plural)?;
            self.check_distributive(&scope, plural)?;
            self.check_predicate(&scope, plural)?;
        }
        if !self.is_universal(kind, plural, &variable, &restriction, &scope)? {
            let mut body = conjunction([restriction, scope]);
            let lifted = lift(&mut body, &Formula::Bool(true));
            return Ok([variable]
                .into_iter()
                .chain(lifted)
                .rfold(body, |body, v| Formula::exists(v, body)));
        }
        self.referents.close(start);
        Ok(Formula::all(variable, self.implication(restriction, scope)))
    }

    /// Fills in the referent at `at` from its noun.
    fn describe(&mut self, at: usize, restriction: &Formula) {
        let first = match restriction.conjuncts()[0] {
            Formula::Or(nouns) => &nouns[0],
            other => other,
        };
        let name = if let Formula::Atom(name, _) = first { name.as_str() } else { "" };
        let noun = self.glossary.predicates.get(name).and_then(Gloss::head_noun);
        let referent = &mut self.referents.all[at];
        referent.person = noun.map_or(Some(false), |noun| noun.person).or(referent.person);
        referent.noun = Some(noun.map_or("thing".into(), |noun| noun.singular.clone()));
        if referent.role == Role::Subject && (noun.is_none() || name == PERSON) {
            referent.role = Role::VagueSubject;
        }
    }
}
