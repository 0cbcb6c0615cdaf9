//! FOLIO (Han et al., 2022), and files in its format.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use naikan_io::{Location, read_jsonl, tidy};
use naikan_logic::FolioRow;
use serde_json::{Value, json};

use super::{Label, Problem};
use crate::{Error, Result};

/// How the names of the two files end.
const TRAIN: &str = "train.jsonl";
const VALIDATION: &str = "validation.jsonl";

/// FOLIO's two labelled files.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Folio {
    /// 1,004 problems in v0.0.
    pub train: Vec<Problem>,
    /// 204 in v0.0.
    pub validation: Vec<Problem>,
}

impl Folio {
    /// From FOLIO's repository, or any folder with one `*train.jsonl` and one `*validation.jsonl`.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        let read = |ending| Problem::read(find(folder.as_ref(), ending)?);
        Ok(Self { train: read(TRAIN)?, validation: read(VALIDATION)? })
    }

    /// The file and the line of a problem that was [read](Self::read) from `folder`, for a message.
    pub fn place_of(folder: impl AsRef<Path>, problem: &Problem) -> Option<String> {
        [TRAIN, VALIDATION].into_iter().find_map(|ending| {
            let path = find(folder.as_ref(), ending).ok()?;
            let placed = Problem::read_placed(&path).ok()?;
            let (place, _) = placed.into_iter().find(|(_, other)| other == problem)?;
            Some(format!("{}: {place}", path.display()))
        })
    }
}

fn find(folder: &Path, ending: &str) -> Result<PathBuf> {
    for inner in ["", "v0.0", "data/v0.0"] {
        let entries = std::fs::read_dir(folder.join(inner)).into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let mut names: Vec<_> =
            names.filter(|name| name.ends_with(ending) && !name.starts_with('.')).collect();
        names.sort();
        match &names[..] {
            [] => {}
            [name] => return Ok(folder.join(inner).join(name)),
            _ => {
                let problem = format!("it has both {}; keep one", names.join(" and "));
                return Err(Error::invalid(folder.join(inner).display(), problem));
            }
        }
    }
    Err(Error::invalid(folder.display(), format!("it is not a folder with a file *{ending}")))
}

/// A field that is a number or a text, under either spelling of its name.
fn identifier(row: &FolioRow, name: &str) -> Option<String> {
    let value = row.other.get(name).or(row.other.get(&name.replace('_', "-")))?;
    let text = value.as_str().map_or(value.to_string(), tidy);
    (!value.is_null() && !text.is_empty()).then_some(text)
}

impl Problem {
    /// Reads a file of [`FolioRow`]s. A row with no `example_id` is named by its place among the
    /// rows, and rows with no `story_id` share a story if they have the same premises.
    pub fn read(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        Ok(Self::read_placed(path)?.into_iter().map(|(_, problem)| problem).collect())
    }

    fn read_placed(path: impl AsRef<Path>) -> Result<Vec<(Location, Self)>> {
        let (mut ids, mut stories, mut problems) = (HashSet::new(), HashMap::new(), Vec::new());
        for (place, row) in read_jsonl::<FolioRow>(&path)? {
            let invalid = |problem: &str| {
                Error::invalid(path.as_ref().display(), format!("{place}: {problem}"))
            };
            let premises: Vec<_> = row.premises.iter().map(|premise| tidy(premise)).collect();
            let conclusion = tidy(&row.conclusion);
            if premises.is_empty() || conclusion.is_empty() {
                return Err(invalid(r#"it needs "premises" and a "conclusion""#));
            }
            let label =
                row.label.and_then(Label::of).ok_or_else(|| invalid(r#"it has no "label""#))?;
            let id =
                identifier(&row, "example_id").unwrap_or(format!("row-{}", problems.len() + 1));
            if !ids.insert(id.clone()) {
                return Err(invalid(&format!("the example_id {id} comes twice")));
            }
            let story = identifier(&row, "story_id").unwrap_or_else(|| {
                stories.entry(premises.clone()).or_insert(format!("story-of-{id}")).clone()
            });
            let origin = serde_json::from_value(row.other.get("origin").cloned().into()).map_err(
                |error| invalid(&format!(r#"its "origin" is not an expansion's: {error}"#)),
            )?;
            let FolioRow { premise_formulas, conclusion_formula, .. } = row;
            let problem = Self {
                id,
                story,
                premises,
                conclusion,
                label,
                premise_formulas,
                conclusion_formula,
                origin,
            };
            problems.push((place, problem));
        }
        Ok(problems)
    }

    /// A line of a FOLIO file, with its line break. An expansion keeps its original's formulas,
    /// and has an `origin`.
    pub fn to_jsonl(&self) -> String {
        let mut row = FolioRow::default();
        row.premises.clone_from(&self.premises);
        row.premise_formulas.clone_from(&self.premise_formulas);
        row.conclusion.clone_from(&self.conclusion);
        row.conclusion_formula.clone_from(&self.conclusion_formula);
        row.label = Some(self.label.verdict());
        row.other.insert("story_id".into(), Value::from(&*self.story));
        row.other.insert("example_id".into(), Value::from(&*self.id));
        row.other.extend(self.origin.iter().map(|origin| ("origin".into(), json!(origin))));
        format!("{}\n", json!(row))
    }
}
