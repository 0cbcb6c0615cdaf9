//! Turns the grammar's strings into atoms, names and their glosses.

use super::meaning::{Context, malformed};
use super::referents::{Referent, Role, nominative};
use super::scope::quantifies;
use super::{Convention, Declined};
use crate::english::gloss::{Gloss, Named, Noun, PERSON, Piece, Side, Verb, constant_name};
use crate::english::words::WORDS;
use crate::lambda::Node;
use crate::{Formula, Lambda, Term};

enum Item<'a> {
    Word(&'a str),
    Argument(&'a Lambda),
    /// A mark, with the items that it wraps.
    Mark(&'a str, Vec<Item<'a>>),
}

fn items(mut string: &Lambda) -> Result<Vec<Item<'_>>, Declined> {
    let mut found = Vec::new();
    loop {
        let (Node::Name(name), arguments) = string.spine() else { return Err(malformed()) };
        match (name.strip_prefix('\''), name.as_str(), &arguments[..]) {
            (None, "end", []) => return Ok(found),
            (Some(words), _, [_]) if words.starts_with('"') => found.push(Item::Word(words)),
            (Some(words), _, [_]) => found.extend(words.split_whitespace().map(Item::Word)),
            (None, "arg", [term, _]) => found.push(Item::Argument(term)),
            (None, mark, [inner, _]) => found.push(Item::Mark(mark, items(inner)?)),
            (None, mark, [_]) => found.push(Item::Mark(mark, Vec::new())),
            _ => return Err(malformed()),
        }
        string = arguments[arguments.len() - 1];
    }
}

/// The plain words of a noun or a name, which must not depend on the rest of the sentence.
fn words(string: &[Item]) -> Result<Vec<String>, Declined> {
    let dependent = || Declined::Outside("a description that is a subject holds a pronoun".into());
    let mut found = Vec::new();
    for item in string {
        match item {
            Item::Word(word) => found.push((*word).to_owned()),
            Item::Mark("own" | "reflexive", _) => return Err(dependent()),
            Item::Mark(_, inner) => found.extend(words(inner)?),
            Item::Argument(term) => match term.spine() {
                (Node::Name(kind), inner) if kind == "name" => {
                    found.extend(words(&items(inner[0])?)?)
                }
                _ => return Err(dependent()),
            },
        }
    }
    Ok(found)
}

fn text(string: &[Item]) -> Result<String, Declined> {
    Ok(words(string)?.join(" ").replace(" ,", ","))
}

/// The noun of a string that ends in one.
fn noun(string: &[Item]) -> Result<Option<Noun>, Declined> {
    let Some((Item::Mark(number @ ("singular" | "plural"), head), modifiers)) = string.split_last()
    else {
        return Ok(None);
    };
    Ok(Some(Noun::new(&words(modifiers)?, &text(head)?, *number == "plural")))
}

/// An atom as it is being read, left to right.
struct Draft {
    gloss: Gloss,
    arguments: Vec<Term>,
    has_verb: bool,
    /// After "did", and so on.
    past: bool,
    /// Whether the noun was said with an article or without, if it shows.
    counted: Option<bool>,
    /// After "is" or "was".
    singular: bool,
    quoted: bool,
}

impl Context {
    pub(super) fn term(
        &mut self,
        term: &Lambda,
        role: Role,
        plural: bool,
        subject: Option<&Term>,
    ) -> Result<Term, Declined> {
        let (kind, string) = match term.spine() {
            (Node::Bound(index), _) => return Ok(self.scope[self.scope.len() - 1 - index].clone()),
            (Node::Name(kind), arguments) if arguments.len() == 1 => (kind, items(arguments[0])?),
            _ => return Err(malformed()),
        };
        if kind == "pronoun" {
            let text = text(&string)?;
            let term = self.referents.pronoun(&text, subject, self.convention)?;
            if role == Role::Subject {
                self.referents.subject_pronouns.push(text.clone());
            }
            self.learn(&term, &text);
            return Ok(term);
        }
        self.named(&string, role, plural)
    }

    /// What a name or a description stands for.
    fn named(&mut self, string: &[Item], role: Role, plural: bool) -> Result<Term, Declined> {
        let text = text(string)?;
        let description = match string {
            [Item::Mark("definite", inner), ..] => inner,
            other => other,
        };
        let noun = noun(description)?;
        if let Some(term) = self.picked_up(string)? {
            return Ok(term);
        }
        // "the genre of the album" may depend on albums that were quantified before.
        for item in string {
            if let Item::Mark("definite", inner) = item
                && self.anaphor(inner)?.is_some()
            {
                return Err(Declined::Outside(format!(
                    "\"{text}\" describes something quantified"
                )));
            }
        }
        let name = constant_name(&text);
        let first = name.split('_').next().filter(|_| noun.is_none() && !text.starts_with("the "));
        let gender =
            ["he", "she"].into_iter().find(|list| first.is_some_and(|first| WORDS.is(list, first)));
        if quantifies(&words(string)?) {
            return Err(Declined::Outside(format!(
                "the description \"{text}\" holds a quantifier"
            )));
        }
        let named = self.glossary.constants.entry(name.clone());
        named.or_insert(Named { text, plural, pronoun: None }).plural |= plural;
        let term = Term::constant(name);
        let same_noun = |r: &Referent| {
            r.term.as_ref().is_some_and(|other| *other != term)
                && r.noun.is_some()
                && r.noun.as_ref() == noun.as_ref().map(|noun| &noun.singular)
        };
        if string.len() == 1 && description.len() == 2 && self.referents.all.iter().any(same_noun) {
            return Err(Declined::Ambiguous(
                "a description may or may not be short for an earlier one".into(),
            ));
        }
        let known =
            self.referents.all.iter().find(|referent| referent.term.as_ref() == Some(&term));
        let person = known.map_or(noun.as_ref().and_then(|noun| noun.person), |known| known.person);
        let (person, noun) = (person.or(gender.map(|_| true)), noun.map(|noun| noun.singular));
        self.referents.all.push(Referent {
            term: Some(term.clone()),
            role,
            plural,
            person,
            gender,
            noun,
            definite: true,
        });
        Ok(term)
    }

    fn picked_up(&self, string: &[Item]) -> Result<Option<Term>, Declined> {
        let [Item::Mark("definite", inner)] = string else { return Ok(None) };
        self.anaphor(inner)
    }

    /// What "the dog" picks up. With a modifier, as in "the other dog", it may be another one.
    fn anaphor(&self, description: &[Item]) -> Result<Option<Term>, Declined> {
        let Some(noun) = noun(description)? else { return Ok(None) };
        let text = text(description)?;
        let found = self.referents.definite(&noun.singular, &text)?;
        if found.is_some() && description.len() > 2 {
            return Err(Declined::Ambiguous(format!(
                "\"{text}\" may or may not be the earlier one"
            )));
        }
        Ok(found)
    }

    fn learn(&mut self, term: &Term, pronoun: &str) {
        self.referents.learn(term, pronoun);
        if let Term::Apply(name, _) = term
            && let Some(named) = self.glossary.constants.get_mut(name)
        {
            named.pronoun = Some(nominative(pronoun));
        }
    }

    /// Whether it is all a word like "rains", with its auxiliaries.
    pub(super) fn is_weather(clause: &Lambda) -> bool {
        let mut words = Vec::new();
        clause.visit(&mut |node| {
            if let Node::Name(name) = node {
                words.extend(name.strip_prefix('\'').map(str::to_lowercase));
            }
        });
        words.retain(|word| {
            !["is", "was", "be", "been", "does", "did", "will", "has", "today", "tomorrow"]
                .contains(&&**word)
        });
        !words.is_empty() && words.iter().all(|word| WORDS.is("weather", word))
    }

    pub(super) fn atom(&mut self, string: &Lambda, subject: &Lambda) -> Result<Formula, Declined> {
        let subject = self.term(subject, Role::Subject, false, None)?;
        let mut draft = Draft {
            gloss: Gloss::new(Verb::Be { past: false }, Vec::new()),
            arguments: vec![subject],
            has_verb: false,
            past: false,
            counted: None,
            singular: false,
            quoted: false,
        };
        let items = items(string)?;
        for (at, item) in items.iter().enumerate() {
            let is_last = at + 1 == items.len();
            if is_last && self.names_an_object(&draft, item) {
                let term = self.named(std::slice::from_ref(item), draft.role_of_next(), false)?;
                draft.add_argument(term);
            } else {
                self.add(&mut draft, item, false)?;
            }
        }
        let has_copula = items.iter().any(|item| matches!(item, Item::Mark("be", _)));
        self.glossary.predicates_person |= has_copula && draft.gloss.name() == PERSON;
        let mut gloss = draft.gloss;
        gloss.said_negated = self.negated;
        if self.under_negation && gloss.has_word_of("positive") {
            return Err(Declined::Ambiguous(
                "a word like \"some\" may be inside the negation or outside it".into(),
            ));
        }
        let name = gloss.name();
        let known = self.glossary.predicates.entry(name.clone()).or_insert_with(|| gloss.clone());
        if !known.words().join(" ").eq_ignore_ascii_case(&gloss.words().join(" ")) {
            return Err(Declined::Outside(format!(
                "two different phrases would both be named {name}"
            )));
        }
        Ok(Formula::Atom(name, draft.arguments))
    }

    /// In a problem, "chases the crab" must be about the crab of "The crab is fast". "Is the winner" says
    /// what something is, and names nothing.
    fn names_an_object(&self, draft: &Draft, item: &Item) -> bool {
        let is_predicate =
            matches!(draft.gloss.verb, Verb::Be { .. }) && draft.gloss.rest.is_empty();
        self.convention == Convention::Problem
            && matches!(item, Item::Mark("definite", _))
            && !is_predicate
    }

    fn add(&mut self, draft: &mut Draft, item: &Item, definite: bool) -> Result<(), Declined> {
        let (mark, inner) = match item {
            Item::Word(word) if draft.has_verb => {
                draft.gloss.rest.push(Piece::Word((*word).into()));
                return Ok(());
            }
            Item::Word(word) => {
                draft.gloss.adverbs.push((*word).into());
                return Ok(());
            }
            Item::Argument(term) => {
                let term =
                    self.term(term, draft.role_of_next(), false, Some(&draft.arguments[0]))?;
                draft.add_argument(term);
                return Ok(());
            }
            Item::Mark(mark, inner) => (*mark, inner),
        };
        match mark {
            "definite" => match self.anaphor(inner)? {
                Some(term) => draft.add_argument(term),
                None => inner.iter().try_for_each(|item| self.add(draft, item, true))?,
            },
            "singular" | "plural" => {
                let noun = Noun::new(&[], &text(inner)?, mark == "plural");
                let (plural, person, noun) = (noun.said_plural, noun.person, Some(noun.singular));
                let tied =
                    |piece: &Piece| *piece == Piece::Own || *piece == Piece::Word("as".into());
                let subject = self
                    .referents
                    .all
                    .iter()
                    .find(|r| r.term.as_ref() == Some(&draft.arguments[0]));
                draft.gloss.needs_plural |= plural
                    && subject.is_some_and(|r| r.plural)
                    && draft.gloss.rest.iter().any(tied);
                self.referents.all.push(Referent {
                    term: None,
                    role: draft.role_of_a_noun(),
                    plural,
                    person,
                    gender: None,
                    noun,
                    definite,
                });
                inner.iter().try_for_each(|item| self.add(draft, item, definite))?;
            }
            "own" | "reflexive" => {
                let pronoun = text(inner)?;
                if draft.quoted {
                    return Err(Declined::Ambiguous(format!(
                        "\"{pronoun}\" can belong to either clause"
                    )));
                }
                self.referents.own(&pronoun, &draft.arguments[0])?;
                self.learn(&draft.arguments[0], &pronoun);
                draft.gloss.rest.push(if mark == "own" { Piece::Own } else { Piece::Reflexive });
            }
            "noun" => {
                let mut noun = noun(inner)?.ok_or_else(malformed)?;
                let is_gerund = !noun.said_plural && WORDS.base(&noun.singular, "ing").is_some();
                noun.mass = draft.counted.map_or(noun.mass || is_gerund, |counted| !counted);
                noun.said_counted = draft.counted == Some(true);
                // "is Windows"
                if draft.singular && noun.said_plural {
                    (noun.singular, noun.mass) = (noun.plural.clone(), true);
                }
                draft.gloss.rest.push(Piece::Noun(noun));
            }
            "person" | "people" => {
                draft.gloss.rest.push(Piece::Noun(Noun::new(&[], mark, mark == "people")))
            }
            "counted" | "uncounted" => draft.counted = Some(mark == "counted"),
            "quoted" => draft.quoted = true,
            "before" => draft.gloss.side = Some(Side::Before),
            "after" => draft.gloss.side = Some(Side::After),
            _ => draft.add_verb(mark, &text(inner)?)?,
        }
        Ok(())
    }
}

impl Draft {
    fn role_of_next(&self) -> Role {
        if self.gloss.rest.is_empty() { Role::DirectObject } else { Role::Other }
    }

    /// Its modifiers have been added already, so it is the direct object unless a preposition came first.
    fn role_of_a_noun(&self) -> Role {
        let is_copula = matches!(self.gloss.verb, Verb::Be { .. });
        let follows_a_preposition = self.gloss.has_word_of("preposition")
            || ["of", "for", "as", "than"].iter().any(|word| self.gloss.has_word(word));
        if is_copula || follows_a_preposition { Role::Other } else { Role::DirectObject }
    }

    fn add_argument(&mut self, term: Term) {
        self.arguments.push(term);
        self.gloss.rest.push(Piece::Slot);
    }

    fn add_verb(&mut self, mark: &str, word: &str) -> Result<(), Declined> {
        let past = ["was", "were", "had", "did"].contains(&word);
        self.singular |= ["is", "was"].contains(&word);
        let gloss = &mut self.gloss;
        let main = |base: &str, past: bool| match past {
            true => Verb::Past { form: WORDS.past(base), base: Some(base.into()) },
            false => Verb::Present { base: base.into() },
        };
        let after_is = gloss.verb == Verb::Be { past: false } && gloss.side.is_some();
        gloss.verb = match mark {
            "do" => {
                self.past = past;
                return Ok(());
            }
            "is" | "be" => Verb::Be { past },
            "have" => Verb::Have { past },
            "modal" => Verb::Modal(word.into()),
            // "a bird with wings" has wings.
            "with" => match gloss.verb {
                Verb::Be { past } => {
                    gloss.rest.clear();
                    main("have", past)
                }
                _ => {
                    return Err(Declined::Outside("a noun has \"with\" after an auxiliary".into()));
                }
            },
            // "devices belonging to Ann" are those that belong to Ann.
            "ing" if after_is && gloss.rest.is_empty() && WORDS.base(word, "ing").is_some() => {
                gloss.side = None;
                main(WORDS.base(word, "ing").unwrap_or(word), false)
            }
            _ if self.has_verb => {
                gloss.progressive |= mark == "ing";
                gloss.rest.push(Piece::Word(word.into()));
                return Ok(());
            }
            "base" => main(word, self.past),
            "present" => match WORDS.base(word, "base").or(WORDS.base(word, "sg")) {
                Some(base) => main(base, false),
                None => main(&WORDS.singular(word).unwrap_or_else(|| word.into()), false),
            },
            "past" => WORDS
                .base(word, "past")
                .map_or(Verb::Past { form: word.into(), base: None }, |base| main(base, true)),
            _ => return Err(malformed()),
        };
        self.has_verb = true;
        Ok(())
    }
}
