use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use naikan_io::{Header, Row, parse_jsonl, parse_table, read_text, tidy};
use naikan_logic::Paraphraser;
use serde::{Deserialize, Serialize};

use super::{Expansions, Problem};
use crate::{Error, Result};

/// The rule of a paraphrase in a file that names none.
const UNNAMED: &str = "unnamed";

/// Another way to say a sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wording {
    /// The new sentence.
    pub text: String,
    /// What made it. Several rules are joined by commas.
    #[serde(default)]
    pub rule: String,
}

/// Sentences with their paraphrases.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Paraphrases(BTreeMap<String, Vec<Wording>>);

impl Paraphrases {
    /// What a paraphraser makes of each premise.
    pub fn of_premises(problems: &[Problem], paraphraser: &Paraphraser) -> Result<Self> {
        let premises = problems.iter().flat_map(|problem| &problem.premises);
        let premises = Vec::from_iter(BTreeSet::from_iter(premises.map(String::as_str)));
        let mut all = Self::default();
        for (premise, result) in premises.iter().zip(paraphraser.paraphrase(&premises)?) {
            for paraphrase in result.paraphrases {
                all.insert(premise, &paraphrase.text, &paraphrase.rules.join(", "));
            }
        }
        Ok(all)
    }

    /// Reads a table with the columns `sentence`, `paraphrase` and perhaps `rule`, or the JSONL of
    /// `logic paraphrase`. A row with an empty paraphrase is one that was struck out.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Line {
            sentence: String,
            paraphrases: Vec<Wording>,
        }
        let (path, mut all) = (path.as_ref(), Self::default());
        let (text, invalid) =
            (read_text(path)?, |problem: String| Error::invalid(path.display(), problem));
        if text.trim_start().starts_with(['{', '[']) {
            for (_, Line { sentence, paraphrases }) in parse_jsonl(path, &text)? {
                paraphrases.iter().for_each(|new| _ = all.insert(&sentence, &new.text, &new.rule));
            }
        } else {
            all.add_rows(&parse_table(path, &text)?).map_err(invalid)?;
        }
        if all.0.is_empty() { Err(invalid("it has no paraphrases".into())) } else { Ok(all) }
    }

    fn add_rows(&mut self, rows: &[Row]) -> std::result::Result<(), String> {
        let records = Header::records(rows, ["sentence", "paraphrase"])?;
        let Some(header) = Header::find(rows, &[&["sentence"]]) else { return Ok(()) };
        for ((line, [sentence, text]), row) in records.into_iter().zip(header.rows()) {
            let rule = header.column(&["rule"]).map_or("", |column| &row.cells[column]);
            if rule.ends_with('.') {
                return Err(format!(
                    "row {line} runs past its columns; put quotes around a text that has a comma"
                ));
            } else if sentence.is_empty() {
                return Err(format!("row {line} has no sentence"));
            }
            self.insert(sentence, text, rule);
        }
        Ok(())
    }

    /// Adds a paraphrase, and says whether it did: not if it is empty, the sentence itself, or known.
    pub fn insert(&mut self, sentence: &str, text: &str, rule: &str) -> bool {
        let (sentence, text) = (tidy(sentence), tidy(text));
        let new = !text.is_empty()
            && text != sentence
            && self.of(&sentence).iter().all(|known| known.text != text);
        if new {
            let rule = if rule.is_empty() { UNNAMED } else { rule }.into();
            self.0.entry(sentence).or_default().push(Wording { text, rule });
        }
        new
    }

    /// Those of one sentence. Invisible differences, as in spacing, do not matter.
    pub fn of(&self, sentence: &str) -> &[Wording] {
        self.0.get(&tidy(sentence)).map_or(&[], Vec::as_slice)
    }

    /// Each paraphrase with its sentence, in the sentences' order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Wording)> {
        self.0
            .iter()
            .flat_map(|(sentence, all)| all.iter().map(move |one| (sentence.as_str(), one)))
    }

    /// Only those that pass a test.
    pub fn filter(&self, mut keep: impl FnMut(&str, &Wording) -> bool) -> Self {
        let mut kept = Self::default();
        for (sentence, wording) in self.iter().filter(|(sentence, wording)| keep(sentence, wording))
        {
            kept.insert(sentence, &wording.text, &wording.rule);
        }
        kept
    }

    /// The problems that come of putting paraphrases for one or more of a problem's premises.
    pub fn expansions<'a>(&'a self, problem: &'a Problem) -> Expansions<'a> {
        Expansions::new(problem, problem.premises.iter().map(|premise| self.of(premise)).collect())
    }
}
