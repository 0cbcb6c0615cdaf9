//! What a pronoun or "the dog" can point back to.

use super::{Convention, Declined};
use crate::Term;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Subject,
    /// "someone", "something" or "people" as a subject: only a pronoun can pick it up.
    VagueSubject,
    DirectObject,
    /// After a preposition, or inside a longer complement.
    Other,
}

#[derive(Debug, Clone)]
pub(super) struct Referent {
    /// Nothing for what is only words in a predicate, or is bound by a quantifier that has closed.
    pub(super) term: Option<Term>,
    pub(super) role: Role,
    pub(super) plural: bool,
    pub(super) person: Option<bool>,
    /// "he" or "she", for a listed first name.
    pub(super) gender: Option<&'static str>,
    /// The head noun, in the singular.
    pub(super) noun: Option<String>,
    /// It is one fixed thing, as a name is.
    pub(super) definite: bool,
}

#[derive(Default)]
pub(super) struct Referents {
    pub(super) all: Vec<Referent>,
    /// Each pronoun that has been the subject of a clause.
    pub(super) subject_pronouns: Vec<String>,
}

/// The subject form of any third-person pronoun.
pub(super) fn nominative(pronoun: &str) -> &'static str {
    match pronoun {
        "it" | "its" | "itself" => "it",
        "he" | "him" | "his" | "himself" => "he",
        "she" | "her" | "herself" => "she",
        _ => "they",
    }
}

impl Referent {
    fn agrees(&self, pronoun: &str) -> bool {
        match nominative(pronoun) {
            "it" => !self.plural && self.person != Some(true),
            "they" if !pronoun.starts_with("he") => self.plural || self.person != Some(false),
            "they" => !self.plural && self.person != Some(false),
            gender => {
                !self.plural
                    && self.person != Some(false)
                    && self.gender.is_none_or(|own| own == gender)
            }
        }
    }

    fn is_subject(&self) -> bool {
        matches!(self.role, Role::Subject | Role::VagueSubject)
    }

    fn is_name(&self) -> bool {
        matches!(self.term, Some(Term::Apply(..)))
    }

    /// Whether a reader might take a subject pronoun for this, and not for `subject`.
    fn rivals(&self, subject: &Referent, pronoun: &str) -> bool {
        let quantified = matches!(self.term, Some(Term::Var(_))) && self.role == Role::DirectObject;
        match (subject.role, nominative(pronoun)) {
            (_, "he" | "she") if self.is_name() && self.person == Some(true) => true,
            (Role::VagueSubject, _) => false,
            (_, "it") => quantified || subject.is_name(),
            (_, "they") if self.plural => self.role == Role::DirectObject || subject.is_name(),
            // A name that agrees outright is not put in doubt by one that merely might.
            (_, "he" | "she") if subject.gender.is_some() && self.person.is_none() => false,
            _ if self.is_name() => subject.is_name() && self.role == Role::DirectObject,
            _ => self.person == Some(true) && (quantified || subject.is_name()),
        }
    }
}

impl Referents {
    /// Puts the variables from `start` on out of reach.
    pub(super) fn close(&mut self, start: usize) {
        self.all[start..]
            .iter_mut()
            .filter(|referent| !referent.is_name())
            .for_each(|r| r.term = None);
    }

    fn candidates(&self, pronoun: &str, except: Option<&Term>) -> Vec<&Referent> {
        let mut found: Vec<&Referent> = Vec::new();
        for referent in self.all.iter().filter(|referent| referent.agrees(pronoun)) {
            let term = referent.term.as_ref();
            match found.iter_mut().find(|known| term.is_some() && known.term.as_ref() == term) {
                _ if term.is_some() && term == except => {}
                Some(known) if referent.is_subject() => *known = referent,
                Some(_) => {}
                None => found.push(referent),
            }
        }
        found
    }

    /// An earlier subject is preferred. `except` is the subject of an object pronoun's own clause.
    pub(super) fn pronoun(
        &self,
        pronoun: &str,
        except: Option<&Term>,
        convention: Convention,
    ) -> Result<Term, Declined> {
        let mut candidates = self.candidates(pronoun, except);
        let is_vague = |referent: &&Referent| referent.role == Role::VagueSubject;
        if convention == Convention::Problem && candidates.iter().any(is_vague) {
            candidates.retain(is_vague);
        }
        let (subjects, others): (Vec<&Referent>, Vec<_>) =
            candidates.iter().partition(|r| r.is_subject());
        let chosen = match (&subjects[..], &others[..]) {
            ([], []) => None,
            ([], [only]) => Some(only),
            ([subject], _) if !others.iter().any(|other| other.rivals(subject, pronoun)) => {
                Some(subject)
            }
            _ => return Err(has_several_referents(pronoun)),
        };
        chosen.and_then(|referent| referent.term.clone()).ok_or_else(|| unreachable_by(pronoun))
    }

    /// Checks that "their" or "themselves" can only be `subject`.
    pub(super) fn own(&self, pronoun: &str, subject: &Term) -> Result<(), Declined> {
        let mut subjects = self.candidates(pronoun, None);
        subjects.retain(|referent| referent.is_subject() && referent.term.is_some());
        match subjects[..] {
            [only] if only.term.as_ref() == Some(subject) => Ok(()),
            _ => Err(Declined::Outside(format!(
                "\"{pronoun}\" need not refer to its own clause's subject"
            ))),
        }
    }

    /// The variable that "the dog" picks up, or nothing if it is new to the sentence.
    pub(super) fn definite(&self, noun: &str, text: &str) -> Result<Option<Term>, Declined> {
        let earlier = self.all.iter().filter(|r| !r.definite && r.noun.as_deref() == Some(noun));
        match earlier.collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [only] => only.term.clone().map(Some).ok_or_else(|| unreachable_by(text)),
            _ => Err(has_several_referents(text)),
        }
    }

    /// Checks that no subject pronoun from `first_pronoun` on agrees with a direct object from
    /// `first_referent` on.
    pub(super) fn check_later_objects(
        &self,
        first_pronoun: usize,
        first_referent: usize,
    ) -> Result<(), Declined> {
        let objects =
            self.all[first_referent..].iter().filter(|one| one.role == Role::DirectObject);
        for pronoun in &self.subject_pronouns[first_pronoun..] {
            // One person is "they" only as a last resort.
            let fits =
                |object: &Referent| object.agrees(pronoun) && (object.plural || pronoun != "they");
            if objects.clone().any(fits) {
                return Err(has_several_referents(pronoun));
            }
        }
        Ok(())
    }

    /// "The school" may be "a school" that was interpreted after it. A paraphrase could part the two.
    pub(super) fn check_descriptions(&self) -> Result<(), Declined> {
        for described in self.all.iter().filter(|one| one.definite && !one.is_name()) {
            let is_indefinite_twin =
                |other: &Referent| !other.definite && other.noun == described.noun;
            if let Some(noun) = &described.noun
                && self.all.iter().any(is_indefinite_twin)
            {
                return Err(unreachable_by(&format!("the {noun}")));
            }
        }
        Ok(())
    }

    /// A name that "he" has picked up is no longer open to "it".
    pub(super) fn learn(&mut self, term: &Term, pronoun: &str) {
        for referent in self.all.iter_mut().filter(|r| r.term.as_ref() == Some(term) && !r.plural) {
            referent.person = Some(nominative(pronoun) != "it");
        }
    }
}

fn has_several_referents(words: &str) -> Declined {
    Declined::Ambiguous(format!("\"{words}\" can refer to more than one thing"))
}

pub(super) fn unreachable_by(words: &str) -> Declined {
    Declined::Outside(format!("\"{words}\" refers to nothing that the formula can name there"))
}
