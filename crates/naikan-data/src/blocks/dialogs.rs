//! The turns that led to a task's starting state.

use std::collections::HashMap;

use naikan_io::{Gap, Header, Row, warn};

/// Each session's turns with their steps, in order.
pub(super) struct Dialogs(HashMap<String, Vec<(u32, String)>>);

impl Dialogs {
    pub(super) fn new(rows: &[Row]) -> Result<Self, String> {
        let names = [
            "PartitionKey",
            "StepId",
            "IsHITQualified",
            "instruction",
            "Answer4ClarifyingQuestion",
            "ClarifyingQuestion",
        ];
        let mut sessions = HashMap::<String, Vec<_>>::new();
        let mut doubtful = Vec::new();
        for (line, [session, step, qualified, instruction, answer, question]) in
            Header::records(rows, names)?
        {
            let step: u32 = step
                .trim_end_matches(".0")
                .parse()
                .map_err(|_| format!("row {line}: `{step}` is not a step"))?;
            if Gap::of(session).is_some() {
                return Err(format!("row {line}: the PartitionKey is missing"));
            }
            for cell in [instruction, answer, question] {
                match Gap::of(cell) {
                    Some(Gap::Failed) => {
                        return Err(format!("row {line}: `{cell}` is a spreadsheet's error"));
                    }
                    Some(Gap::Doubtful) => doubtful.push((line, cell)),
                    _ => {}
                }
            }
            let [instruction, answer, question] =
                [instruction, answer, question].map(unless_missing);
            let is_qualified = match unless_missing(qualified).to_lowercase().as_str() {
                "true" | "yes" | "1" | "1.0" => true,
                "false" | "no" | "0" | "0.0" | "" => false,
                _ => {
                    return Err(format!(
                        "row {line}: IsHITQualified is `{qualified}`, not True or False"
                    ));
                }
            };
            let (speaker, text) = match step % 2 {
                1 => ("Architect", if instruction.is_empty() { answer } else { instruction }),
                _ => ("Builder", question),
            };
            if is_qualified && !text.is_empty() {
                // A run of dollar signs stands for a line break.
                let lines = Vec::from_iter(text.split('$').filter(|line| !line.is_empty()));
                sessions
                    .entry(session.into())
                    .or_default()
                    .push((step, format!("<{speaker}> {}", lines.join("\n"))));
            }
        }
        if let Some((line, cell)) = doubtful.first() {
            let count = doubtful.len();
            warn(format!("marks such as `{cell}` in row {line} are read as empty, {count} in all"));
        }
        for turns in sessions.values_mut() {
            turns.sort_by_key(|&(step, _)| step);
            // Files that were joined may overlap.
            turns.dedup();
        }
        Ok(Self(sessions))
    }

    /// `None` for a task without a step number, or an unknown session.
    pub(super) fn before(&self, task: &str) -> Option<Vec<String>> {
        let (session, step) = task.split_once("/step-")?;
        let step: u32 = step.parse().ok()?;
        Some(
            self.0
                .get(session)?
                .iter()
                .filter(|turn| turn.0 < step)
                .map(|turn| turn.1.clone())
                .collect(),
        )
    }
}

/// R and databases write marks such as `NA` and `NULL` in the cells that they read as empty.
fn unless_missing(cell: &str) -> &str {
    if matches!(Gap::of(cell), Some(Gap::Missing | Gap::Doubtful)) { "" } else { cell }
}
