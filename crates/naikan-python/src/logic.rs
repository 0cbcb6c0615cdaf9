//! Paraphrasing and proving.

use naikan_io::{Progress, check_interrupt};
use naikan_logic::{English, Formula, Notation, Outcome, Paraphrased, Paraphraser, Prover, Rules};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::call::call;
use crate::error::{Result, refuse};
use crate::inputs::{Object, texts};
use crate::shown::plain;

/// For each English sentence, other sentences whose formulas are proved equivalent to its
/// own.
///
/// Each gets a dict with "sentence", "formula", "paraphrases" and "declined". A
/// paraphrase has its "text" and its "rule". A sentence that the grammar does not read
/// has no formula, and "declined" says why.
///
/// `rules` names the rules to use, where "paper" stands for the paper's. Up to `depth`
/// follow one another.
#[pyfunction]
#[pyo3(signature = (sentences, *, rules = None, depth = 1))]
pub(crate) fn paraphrase<'py>(
    sentences: &Object<'py>,
    rules: Option<&Object<'py>>,
    depth: usize,
) -> Result<Object<'py>> {
    let py = sentences.py();
    let sentences = texts(sentences, "sentences")?;
    let rules = match rules {
        Some(names) => Rules::named(&texts(names, "rules")?)?,
        None => Rules::default(),
    };
    let rows = call(py, move || {
        let paraphraser = Paraphraser::default().with_rewriter(rules.with_depth(depth));
        let progress = Progress::new("Paraphrasing", sentences.len());
        let mut rows = Vec::new();
        for sentence in &sentences {
            check_interrupt()?;
            let results = paraphraser.paraphrase(&[sentence.trim()])?;
            rows.extend(results.iter().map(|result| row(sentence, result)));
            progress.advance(1);
        }
        Ok(rows)
    })?;
    plain(py, &rows)
}

fn row(sentence: &str, result: &Paraphrased) -> Value {
    let paraphrases = result.paraphrases.iter();
    let paraphrases =
        paraphrases.map(|one| json!({"text": one.text, "rule": one.rules.join(", ")}));
    json!({
        "sentence": sentence,
        "formula": result.reading.as_ref().ok().map(|said| said.formula().to_string()),
        "paraphrases": Vec::from_iter(paraphrases),
        "declined": result.reading.as_ref().err().map(ToString::to_string),
    })
}

/// What the premises say of the conclusion: "True", "False", "Uncertain", "Contradictory"
/// or "Undecided".
///
/// "Uncertain" means that it may hold or not, "Contradictory" that the premises have no
/// model, and "Undecided" that a search did `steps` of work in vain. `notation` is
/// "unicode" as in FOLIO, "nltk", "tptp" or "english". An English sentence that the
/// grammar does not read is an error.
#[pyfunction]
#[pyo3(signature = (premises, conclusion, *, notation = "unicode", steps = 2000000))]
pub(crate) fn prove(
    premises: &Object<'_>,
    conclusion: String,
    notation: &str,
    steps: u64,
) -> Result<String> {
    let py = premises.py();
    let premises = texts(premises, "premises")?;
    let language = Language::named(notation)?;
    let prover = Prover::default().with_steps(steps);
    call(py, move || {
        let verdict = match language {
            Language::English => English.problem(&premises, &conclusion)?.verdict(prover)?,
            Language::Formulas(_) => {
                let mut formulas = Vec::new();
                for (index, premise) in premises.iter().enumerate() {
                    formulas.push(language.read(premise, &format!("premises[{index}]"))?);
                }
                prover.verdict(&formulas, &language.read(&conclusion, "the conclusion")?)?
            }
        };
        Ok(verdict.to_string())
    })
}

/// Whether two formulas or sentences hold in the same models. The arguments are as in
/// `prove`.
///
/// It is an error if the search ends without an answer.
#[pyfunction]
#[pyo3(signature = (first, second, *, notation = "unicode", steps = 2000000))]
pub(crate) fn equivalent(
    py: Python<'_>,
    first: String,
    second: String,
    notation: &str,
    steps: u64,
) -> Result<bool> {
    let language = Language::named(notation)?;
    call(py, move || {
        let first = language.read(&first, "the first")?;
        let second = language.read(&second, "the second")?;
        match Prover::default().with_steps(steps).equivalent(&first, &second)? {
            Outcome::Proved => Ok(true),
            Outcome::Refuted(_) => Ok(false),
            _ => refuse(format!("the prover found no answer in {steps} steps")),
        }
    })
}

#[derive(Clone, Copy)]
enum Language {
    English,
    Formulas(Notation),
}

impl Language {
    fn named(name: &str) -> Result<Self> {
        match name {
            "english" => Ok(Self::English),
            "unicode" => Ok(Self::Formulas(Notation::Unicode)),
            "nltk" => Ok(Self::Formulas(Notation::Nltk)),
            "tptp" => Ok(Self::Formulas(Notation::Tptp)),
            _ => refuse(format!("`{name}` is not a notation; use unicode, nltk, tptp, english")),
        }
    }

    /// `what` names the text in a message.
    fn read(self, text: &str, what: &str) -> Result<Formula> {
        match self {
            Self::English => match English.parse(text.trim()) {
                Ok(statement) => Ok(statement.formula().clone()),
                Err(why) => refuse(format!("{what}: {why}")),
            },
            Self::Formulas(notation) => notation.parse(text).or_else(|why| {
                refuse(format!("{what}: {why}\nFor sentences, give notation=\"english\""))
            }),
        }
    }
}
