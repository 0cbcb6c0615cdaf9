//! Logically equivalent transformation: text to logic, rewriting, logic to text, and the check.

use std::collections::{HashMap, HashSet};

use crate::{Declined, English, Error, Formula, Outcome, Prover, Result, Rule, Statement, rewrite};

/// A sentence's meaning, or why it has none.
pub type Reading = std::result::Result<Statement, Declined>;

/// Text to logic. It takes a batch so that a language model can serve.
pub trait Reader {
    /// One reading for each sentence.
    fn read(&self, sentences: &[&str]) -> Result<Vec<Reading>>;
}

/// Logic to equivalent logic.
pub trait Rewriter {
    /// Equivalent statements, each with the rules that it took.
    fn rewrite(&self, statement: &Statement) -> Result<Vec<(Statement, Vec<String>)>>;
}

/// Logic to text.
pub trait Writer {
    /// For each statement a sentence, or `None` if it cannot be said.
    fn write(&self, statements: &[&Statement]) -> Result<Vec<Option<String>>>;
}

/// Formulas that were made elsewhere, by sentence: gold ones, or ccg2lambda's.
impl Reader for HashMap<String, Formula> {
    fn read(&self, sentences: &[&str]) -> Result<Vec<Reading>> {
        let reading = |sentence: &&str| match self.get(*sentence) {
            Some(formula) => Ok(Statement::new(formula)?),
            None => Err(Declined::Outside("no formula was given for it".into())),
        };
        Ok(sentences.iter().map(reading).collect())
    }
}

const DONKEY: &str = "donkey";
const FROM_DONKEY: &str = "donkey-reversed";
const PAPER: [&str; 6] =
    ["rule-1", "rule-1-reversed", "rule-2", "rule-2-reversed", "rule-4-reversed", DONKEY];

/// A set of [`Rule`]s as a stage, with the change to and from [`Donkey`](crate::Donkey) form.
#[derive(Debug, Clone)]
pub struct Rules {
    rules: Vec<Rule>,
    depth: usize,
    to_donkey: bool,
    from_donkey: bool,
}

/// Every rule but the one that adds a double negation, which would apply to anything.
impl Default for Rules {
    fn default() -> Self {
        let mut rules = Rule::built_in();
        rules.retain(|rule| rule.name() != "double-negation-reversed");
        Self { rules, depth: 1, to_donkey: true, from_donkey: true }
    }
}

impl Rules {
    /// Built-in rules by name. Here there are also `donkey`, `donkey-reversed`, `paper` for those
    /// that the paper uses, and `all` for the default ones.
    pub fn named(names: &[impl AsRef<str>]) -> Result<Self> {
        let mut names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
        let all = Self::default();
        for (group, members) in [("paper", PAPER.to_vec()), ("all", all.names().collect())] {
            while let Some(at) = names.iter().position(|name| *name == group) {
                names.splice(at..=at, members.iter().copied());
            }
        }
        let classical = names.iter().filter(|name| ![DONKEY, FROM_DONKEY].contains(name));
        Ok(Self {
            rules: classical.map(|name| Rule::named(name)).collect::<Result<_>>()?,
            depth: 1,
            to_donkey: names.contains(&DONKEY),
            from_donkey: names.contains(&FROM_DONKEY),
        })
    }

    /// The names by which a [`Paraphrase`] lists them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let forms = [self.to_donkey.then_some(DONKEY), self.from_donkey.then_some(FROM_DONKEY)];
        self.rules.iter().map(Rule::name).chain(forms.into_iter().flatten())
    }

    /// Adds a rule.
    pub fn with_rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Lets up to this many rules follow one another, not counting a change of form. It is 1 at
    /// first.
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}

impl Rewriter for Rules {
    fn rewrite(&self, statement: &Statement) -> Result<Vec<(Statement, Vec<String>)>> {
        let rewritten = rewrite(statement.formula(), &self.rules, self.depth)?;
        let rewritten = rewritten.into_iter().map(|result| (result.formula, result.rules));
        let mut results = Vec::new();
        for (formula, rules) in
            [(statement.formula().clone(), Vec::new())].into_iter().chain(rewritten)
        {
            let classical = statement.with_formula(formula);
            let then = |name: &str| rules.iter().cloned().chain([name.into()]).collect();
            match (classical.as_donkey(), statement.is_donkey()) {
                (Some(donkey), true) => {
                    results.push((donkey, rules.clone()));
                    results.extend(self.from_donkey.then(|| (classical, then(FROM_DONKEY))));
                }
                (donkey, _) => {
                    results.push((classical, rules.clone()));
                    results.extend(
                        donkey.filter(|_| self.to_donkey).map(|donkey| (donkey, then(DONKEY))),
                    );
                }
            }
        }
        results.retain(|result| !result.1.is_empty());
        Ok(results)
    }
}

/// Another way to say a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Paraphrase {
    /// The new sentence.
    pub text: String,
    /// The rules that made it, in order.
    pub rules: Vec<String>,
    /// Whether it was parsed again and proved equivalent to the original's formula.
    pub checked: bool,
}

/// What became of one sentence.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Paraphrased {
    /// Its meaning.
    pub reading: Reading,
    /// No two have the same text.
    pub paraphrases: Vec<Paraphrase>,
}

/// The three stages and the check. By default all are built in, and need no model.
///
/// ```
/// use naikan_logic::Paraphraser;
///
/// let results = Paraphraser::default().paraphrase(&["All students do homework."])?;
/// let first = &results[0].paraphrases[0];
/// assert_eq!(first.text, "If someone is a student, they do homework.");
/// assert!(first.checked);
/// # Ok::<(), naikan_logic::Error>(())
/// ```
pub struct Paraphraser<'a> {
    reader: Box<dyn Reader + 'a>,
    rewriter: Box<dyn Rewriter + 'a>,
    writer: Box<dyn Writer + 'a>,
    checker: Box<dyn Reader + 'a>,
    keep_unchecked: bool,
}

impl Default for Paraphraser<'_> {
    fn default() -> Self {
        Self {
            reader: Box::new(English),
            rewriter: Box::new(Rules::default()),
            writer: Box::new(English),
            checker: Box::new(English),
            keep_unchecked: false,
        }
    }
}

impl<'a> Paraphraser<'a> {
    /// Replaces the stage that reads the original sentences.
    pub fn with_reader(self, reader: impl Reader + 'a) -> Self {
        Self { reader: Box::new(reader), ..self }
    }

    /// Replaces the rules.
    pub fn with_rewriter(self, rewriter: impl Rewriter + 'a) -> Self {
        Self { rewriter: Box::new(rewriter), ..self }
    }

    /// Replaces the stage that writes the paraphrases.
    pub fn with_writer(self, writer: impl Writer + 'a) -> Self {
        Self { writer: Box::new(writer), ..self }
    }

    /// Replaces the stage that reads the paraphrases back.
    pub fn with_checker(self, checker: impl Reader + 'a) -> Self {
        Self { checker: Box::new(checker), ..self }
    }

    /// Also gives the paraphrases that fail the check, as the paper would have used them.
    pub fn with_unchecked(self, keep_unchecked: bool) -> Self {
        Self { keep_unchecked, ..self }
    }

    /// One result for each sentence.
    pub fn paraphrase(&self, sentences: &[&str]) -> Result<Vec<Paraphrased>> {
        let readings = one_each(self.reader.read(sentences)?, sentences.len())?;
        // The original is written too: a rule that does not change that wording did nothing.
        let mut candidates = Vec::new();
        for (at, statement) in readings
            .iter()
            .enumerate()
            .filter_map(|(at, reading)| Some((at, reading.as_ref().ok()?)))
        {
            candidates.push((at, statement.clone(), Vec::new()));
            candidates.extend(
                self.rewriter.rewrite(statement)?.into_iter().map(|(new, rules)| (at, new, rules)),
            );
        }
        let statements: Vec<_> = candidates.iter().map(|candidate| &candidate.1).collect();
        let texts = one_each(self.writer.write(&statements)?, candidates.len())?;

        let mut seen: HashSet<_> =
            sentences.iter().map(|sentence| wording(sentence)).enumerate().collect();
        let written = candidates
            .into_iter()
            .zip(texts)
            .filter_map(|((at, _, rules), text)| Some((at, text?, rules)));
        let written: Vec<_> = written
            .filter(|(at, text, rules)| seen.insert((*at, wording(text))) && !rules.is_empty())
            .collect();
        let texts: Vec<_> = written.iter().map(|candidate| candidate.1.as_str()).collect();
        let again = one_each(self.checker.read(&texts)?, texts.len())?;

        let mut results: Vec<_> = readings
            .into_iter()
            .map(|reading| Paraphrased { reading, paraphrases: Vec::new() })
            .collect();
        for ((at, text, rules), again) in written.into_iter().zip(again) {
            let checked = same_meaning(&results[at].reading, &again)?;
            if checked || self.keep_unchecked {
                results[at].paraphrases.push(Paraphrase { text, rules, checked });
            }
        }
        Ok(results)
    }

    /// The check alone, for paraphrases from elsewhere: whether the reader's formula for each
    /// sentence is proved equivalent to the checker's for the text beside it.
    pub fn check(&self, pairs: &[(&str, &str)]) -> Result<Vec<bool>> {
        let (sentences, texts): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let readings = one_each(self.reader.read(&sentences)?, pairs.len())?;
        let again = one_each(self.checker.read(&texts)?, pairs.len())?;
        readings.iter().zip(&again).map(|(a, b)| same_meaning(a, b)).collect()
    }
}

fn same_meaning(a: &Reading, b: &Reading) -> Result<bool> {
    let (Ok(a), Ok(b)) = (a, b) else { return Ok(false) };
    Ok(Prover::default().equivalent(a.formula(), b.formula())? == Outcome::Proved)
}

/// A sentence without the differences that no rule is responsible for.
fn wording(sentence: &str) -> String {
    let lower = sentence.to_lowercase();
    let words =
        lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !["", "then"].contains(word));
    words.collect::<Vec<_>>().join(" ")
}

fn one_each<T>(answers: Vec<T>, asked: usize) -> Result<Vec<T>> {
    if answers.len() != asked {
        return Err(Error::Stage(format!(
            "{} answers came back for {asked} inputs",
            answers.len()
        )));
    }
    Ok(answers)
}
