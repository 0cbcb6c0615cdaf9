//! What a conjunction says of one thing, as a noun with its modifiers and a relative clause.

use super::{Agreement, Writer, subject_of};
use crate::english::gloss::{Gloss, Noun, PERSON, Side, Verb};
use crate::english::words::article;
use crate::{Formula, Term};

pub(super) struct Description<'a> {
    term: Term,
    /// The atom, its gloss and its noun.
    head: Option<(Formula, &'a Gloss, &'a Noun)>,
    /// Whatever else is said.
    rest: Vec<Formula>,
    pub(super) person: bool,
}

impl Description<'_> {
    /// Whether it has a noun other than "person".
    pub(super) fn has_noun(&self) -> bool {
        self.head.as_ref().is_some_and(|head| !is_person(&head.0))
    }

    pub(super) fn is_bare_noun(&self) -> bool {
        self.has_noun() && self.rest.is_empty()
    }

    pub(super) fn said_plural(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.2.said_plural && !head.2.mass)
    }

    pub(super) fn said_counted(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.2.said_counted)
    }

    /// "dog" becomes "thing that is a dog".
    pub(super) fn demote_noun(&mut self) {
        if let Some(head) = self.head.take().filter(|head| !is_person(&head.0)) {
            self.rest.insert(0, head.0);
        }
    }
}

pub(super) fn is_person(formula: &Formula) -> bool {
    matches!(formula, Formula::Atom(name, _) if name == PERSON)
}

impl<'a> Writer<'a> {
    pub(super) fn describe(&self, formula: &Formula, term: &Term) -> Option<Description<'a>> {
        self.describe_by(formula, term, Gloss::head_noun)
    }

    fn describe_by(
        &self,
        formula: &Formula,
        term: &Term,
        noun: fn(&Gloss) -> Option<&Noun>,
    ) -> Option<Description<'a>> {
        let mut rest: Vec<_> = formula.conjuncts().into_iter().cloned().collect();
        rest.retain(|part| *part != Formula::Bool(true));
        let head_of = |part: &Formula| {
            let gloss = self.gloss(part).filter(|_| subject_of(part) == Some(term))?;
            Some((part.clone(), gloss, noun(gloss)?))
        };
        let people = |part: &Formula| head_of(part).is_some_and(|head| head.2.person == Some(true));
        let person = rest.iter().any(|part| match part {
            Formula::Or(options) => options.iter().all(people),
            _ => people(part),
        });
        let head = rest
            .iter()
            .position(is_person)
            .or(rest.iter().position(|part| head_of(part).is_some()));
        let head = head.and_then(|at| head_of(&rest.remove(at)));
        Some(Description { term: term.clone(), head, rest, person })
    }

    /// `determiner` is "every", "some", "any", "no" or "a". It changes with the number.
    pub(super) fn noun_phrase(
        &mut self,
        described: &Description,
        determiner: &str,
        plural: bool,
    ) -> Option<(String, Agreement)> {
        let agreement = Agreement::new(plural, described.person);
        let mass = described.head.as_ref().is_some_and(|head| head.2.mass);
        let (before, after, clauses) = self.modifiers(described);
        let pronoun = !plural && !described.has_noun() && before.is_empty();
        let mut words = Vec::new();
        if pronoun {
            let start = if determiner == "a" { "some" } else { determiner };
            let end = if described.person { "one" } else { "thing" };
            words.push(format!(
                "{start}{}{end}",
                if start == "no" && described.person { " " } else { "" }
            ));
        } else {
            for adjective in before {
                words.push(self.complement(adjective, agreement, None)?);
            }
            words.push(match &described.head {
                Some((atom, ..)) => self.bare_complement(atom, agreement)?,
                None => ["thing", "things", "person", "people"]
                    [2 * usize::from(described.person) + usize::from(plural)]
                .into(),
            });
            match determiner {
                "a" if plural || mass => {}
                "a" => words.insert(0, article(&words[0]).into()),
                "every" if plural || mass => words.insert(0, "all".into()),
                _ => words.insert(0, determiner.into()),
            }
        }
        for modifier in after {
            words.push(self.complement(modifier, agreement, None)?);
        }
        if !clauses.is_empty() {
            let clause = Formula::and(clauses.into_iter().cloned());
            words.push(if described.person { "who" } else { "that" }.into());
            words.push(self.relative(&clause, &described.term, agreement)?);
        }
        Some((words.join(" "), agreement))
    }

    /// Those before the noun, those after it, and those that need a clause.
    fn modifiers<'d>(
        &self,
        described: &'d Description,
    ) -> (Vec<&'d Formula>, Vec<&'d Formula>, Vec<&'d Formula>) {
        let (mut before, mut after, mut clauses) = (Vec::new(), Vec::new(), Vec::new());
        let verb = described.head.as_ref().map(|head| &head.1.verb);
        for part in &described.rest {
            let gloss = self.gloss(part).filter(|gloss| {
                Some(&gloss.verb) == verb && subject_of(part) == Some(&described.term)
            });
            match gloss.and_then(|gloss| gloss.side) {
                Some(Side::Before) => before.push(part),
                Some(Side::After) if after.is_empty() => after.push(part),
                _ => clauses.push(part),
            }
        }
        (before, after, clauses)
    }

    /// The clause after "that", in which the noun is the subject or the last object.
    fn relative(&mut self, clause: &Formula, term: &Term, agreement: Agreement) -> Option<String> {
        match (clause, subject_of(clause)?) {
            (_, subject) if subject == term => self.verb_phrase(clause, term, agreement),
            (Formula::Atom(_, terms), subject) if terms.last() == Some(term) => {
                let (text, agreement) = self.subject(subject)?;
                Some(format!(
                    "{text} {}",
                    self.verb(clause, agreement, false, Some(""))?.trim_end()
                ))
            }
            _ => None,
        }
    }

    /// "is a red apple that grows in Japan", if the conjunction has one noun and more about it.
    pub(super) fn noun_predicate(
        &mut self,
        formula: &Formula,
        term: &Term,
        agreement: Agreement,
        negated: bool,
    ) -> Option<String> {
        let plain =
            |gloss: &Gloss| matches!(gloss.verb, Verb::Be { .. }) && gloss.adverbs.is_empty();
        let described = self.describe_by(formula, term, |gloss| {
            gloss.noun().filter(|_| gloss.starts_with_noun())
        })?;
        let (_, gloss, _) = described.head.as_ref().filter(|head| plain(head.1))?;
        let (before, after, clauses) = self.modifiers(&described);
        let second_noun =
            clauses.iter().any(|part| self.gloss(part).is_some_and(|gloss| gloss.noun().is_some()));
        // A name keeps "is a student and likes tea". Under "not", only the clause is clear.
        let needs_clause = negated || !described.has_noun() || matches!(term, Term::Var(_));
        let stilted = negated && !described.has_noun() && matches!(term, Term::Var(_));
        if stilted || second_noun || (before.is_empty() && after.is_empty() && !needs_clause) {
            return None;
        }
        let copula = super::verb_phrase::finite(&gloss.verb, agreement);
        let phrase = self.noun_phrase(&described, "a", agreement.plural_noun)?.0;
        Some(format!("{copula}{} {phrase}", if negated { " not" } else { "" }))
    }

    /// The subject of a donkey sentence's condition, and what is left to say of it.
    pub(super) fn indefinite(
        &mut self,
        mut described: Description,
    ) -> Option<(String, Agreement, Formula)> {
        let (before, ..) = self.modifiers(&described);
        let before: Vec<_> = before.into_iter().cloned().collect();
        let said: Vec<_> =
            described.rest.iter().filter(|part| !before.contains(part)).cloned().collect();
        let mass = described.head.as_ref().is_some_and(|head| head.2.mass);
        let own_clause = said.iter().all(|part| subject_of(part) == Some(&described.term));
        // After "if a dog has a tail", "it" could be either.
        let mut has_object = false;
        said.iter().for_each(|part| {
            part.visit(&mut |inner| has_object |= matches!(inner, Formula::Exists(..)))
        });
        if described.has_noun()
            && !said.is_empty()
            && !mass
            && own_clause
            && (described.person || !has_object)
        {
            described.rest = before;
            let (subject, agreement) = self.noun_phrase(&described, "a", false)?;
            return Some((subject, agreement, Formula::and(said)));
        }
        let plural = !described.has_noun() && described.said_plural();
        described.demote_noun();
        let subject = if plural {
            "people"
        } else if described.person {
            "someone"
        } else {
            "something"
        };
        let predicate =
            Some(Formula::and(described.rest)).filter(|rest| *rest != Formula::Bool(true))?;
        Some((subject.into(), Agreement::new(plural, described.person), predicate))
    }
}
