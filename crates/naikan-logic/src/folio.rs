use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Formula, Problem, Result, Verdict};

/// One line of a FOLIO file, in either layout of v0.0 or in the later one, whose lists are joined
/// by line breaks. Sentences are trimmed and blank ones left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FolioRow {
    /// In English.
    #[serde(default, deserialize_with = "lines")]
    pub premises: Vec<String>,
    /// As formulas. Some rows have more or fewer of these than sentences.
    #[serde(
        default,
        rename = "premises-FOL",
        deserialize_with = "some_lines",
        skip_serializing_if = "Option::is_none"
    )]
    pub premise_formulas: Option<Vec<String>>,
    /// In English.
    #[serde(default, deserialize_with = "trimmed")]
    pub conclusion: String,
    /// FOLIO's training set has none.
    #[serde(default, rename = "conclusion-FOL", skip_serializing_if = "Option::is_none")]
    pub conclusion_formula: Option<String>,
    /// `Unknown` in a file is `Uncertain`.
    #[serde(default, deserialize_with = "label", skip_serializing_if = "Option::is_none")]
    pub label: Option<Verdict>,
    /// Every other field, such as `story_id`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl FolioRow {
    /// The formulas. An error names the one at fault, counting premises from 1.
    pub fn problem(&self) -> Result<Problem> {
        let read = |what: String, text: &str| {
            let formula =
                text.parse().and_then(|formula: Formula| formula.check_closed().map(|()| formula));
            formula.map_err(|error| Error::Row(format!("{what}: {error}")))
        };
        let premises = self.premise_formulas.as_ref().ok_or_else(|| missing("premises-FOL"))?;
        let premises =
            premises.iter().zip(1..).map(|(text, at)| read(format!("premise {at}"), text));
        let premises = premises.collect::<Result<_>>()?;
        let conclusion =
            self.conclusion_formula.as_ref().ok_or_else(|| missing("conclusion-FOL"))?;
        Ok(Problem { premises, conclusion: read("the conclusion".into(), conclusion)? })
    }

    /// Refuses a row that lacks its premises or its conclusion in English.
    pub fn check_english(&self) -> Result<()> {
        if self.premises.is_empty() {
            Err(missing("premises"))
        } else if self.conclusion.is_empty() {
            Err(missing("conclusion"))
        } else {
            Ok(())
        }
    }
}

fn missing(field: &str) -> Error {
    Error::Row(format!("it has no \"{field}\""))
}

fn lines<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<Vec<String>, D::Error> {
    Ok(some_lines(input)?.unwrap_or_default())
}

fn some_lines<'de, D: Deserializer<'de>>(
    input: D,
) -> std::result::Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "premises must be a list of texts, or one text with a line for each"
    )]
    enum Lines {
        List(Vec<String>),
        Joined(String),
    }
    Ok(Option::deserialize(input)?.map(|lines| {
        let lines: Vec<&str> = match &lines {
            Lines::List(list) => list.iter().map(String::as_str).collect(),
            Lines::Joined(text) => text.lines().collect(),
        };
        lines.into_iter().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect()
    }))
}

fn trimmed<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<String, D::Error> {
    Ok(String::deserialize(input)?.trim().into())
}

fn label<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<Option<Verdict>, D::Error> {
    let value = Value::deserialize(input)?;
    match value.as_str().map_or(value.to_string(), str::to_lowercase).trim() {
        "true" => Ok(Some(Verdict::True)),
        "false" => Ok(Some(Verdict::False)),
        "uncertain" | "unknown" => Ok(Some(Verdict::Uncertain)),
        "null" | "" => Ok(None),
        _ => Err(serde::de::Error::custom(format!(
            "the label {value} is not True, False, Uncertain or Unknown"
        ))),
    }
}
