//! Instruction ambiguity: does a model represent that an instruction is ambiguous, even when its
//! reply does not say so? `docs/ambiguity.md` gives the method.

mod compare;
mod condition;
mod data;
mod probes;
mod prompts;
mod report;
mod results;
mod scores;
mod settings;
mod states;
mod steering;
mod work;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) use compare::compare;
pub use condition::{Condition, Position};
use naikan_report::Table;
pub(crate) use results::FORMAT;
pub use results::{
    Best, Counts, DataInfo, ItemRow, Point, Probing, Replies, ReplyRow, Results, Sample, Steered,
    Threshold,
};
use serde_json::json;
pub use settings::{Flags, Settings, Split};

use crate::lab::Lab;
use crate::output::{Output, RESULTS, to_json};
use crate::template::Template;
use crate::{Estimate, Result, StudyFlags};
use data::Data;
use states::States;

/// The study with its settings resolved and its data read. No model has been touched yet.
#[derive(Debug)]
pub struct Study {
    settings: Settings,
    data: Data,
    flags: StudyFlags,
}

/// What every stage of a run needs.
struct Context<'a> {
    lab: Lab,
    settings: &'a Settings,
    data: &'a Data,
    template: Template<'a>,
}

impl Study {
    /// Applies the flags to their preset, and reads the data.
    pub fn new(flags: &Flags) -> Result<Self> {
        let settings = Settings::new(flags)?;
        let data = Data::new(flags, &settings)?;
        let template = Template::new(&settings.template)?;
        settings.conditions.iter().try_for_each(|&condition| {
            prompts::messages(&template, condition, &data.games[0]).map(drop)
        })?;
        drop(template);
        Ok(Self { settings, data, flags: flags.study.clone() })
    }

    /// The settings and the work ahead, for a dry run.
    pub fn plan(&self) -> Result<String> {
        let mut table = Table::new(
            "plan",
            "Work ahead",
            &["Condition", "Prompts to probe", "Replies", "Steered replies"],
        );
        for &condition in &self.settings.conditions {
            let replies = if self.settings.generate.contains(&condition) {
                self.data.replied.len()
            } else {
                0
            };
            let steered = (Some(condition) == self.settings.steered())
                .then(|| self.data.steered.len() * (1 + 2 * self.settings.strengths.len()));
            table.push([
                condition.to_string().into(),
                self.data.games.len().into(),
                replies.into(),
                steered.unwrap_or(0).into(),
            ]);
        }
        Ok(format!("{}\n{}\n{table}", to_json(&self.settings)?, to_json(&self.data.info)?))
    }

    /// Runs it. Model work comes from the run store where that has it.
    pub fn run(&self) -> Result<Results> {
        let (settings, data) = (&self.settings, &self.data);
        let context = Context {
            lab: Lab::open(&settings.model, &self.flags)?,
            settings,
            data,
            template: Template::new(&settings.template)?,
        };
        let mut results = Results::new(
            settings.clone(),
            context.lab.info.clone(),
            data.info.clone(),
            work::decode(&context)?,
        );
        for &condition in &settings.conditions {
            let mut states = States::new(&context)?;
            work::prompt_states(&context, condition, &mut states)?;
            let mut replies = BTreeMap::new();
            if settings.generate.contains(&condition) {
                replies = work::replies(&context, condition, &mut states)?;
                results.replies.push(scores::replies(&context, condition, &replies, &states)?);
            }
            if condition.hint && !condition.cot {
                results.thresholds.push(scores::threshold(&context, condition)?);
            }
            probes::run(&context, condition, &states, &replies, &mut results)?;
            results.reply_rows.extend(replies.into_values());
            if Some(condition) == settings.steered() {
                steering::run(&context, condition, &mut results)?;
            }
        }
        context.lab.note_work();
        Ok(results)
    }

    /// [Runs](Self::run) it, and writes `results.json`, the replies, the best probes, the tables,
    /// the figures and the report to the folder that it returns.
    pub fn run_and_save(&self) -> Result<(Results, PathBuf)> {
        let output = Output::new("ambiguity", &self.flags);
        output.check(&json!({"settings": self.settings, "data": self.data.info}))?;
        let results = self.run()?;
        let mut files = report::report(&results).files();
        files.insert("items.csv".into(), report::items(&results).to_csv());
        files.insert(
            "replies.jsonl".into(),
            results.reply_rows.iter().map(|row| format!("{}\n", json!(row))).collect(),
        );
        files.insert(RESULTS.into(), to_json(&results)?);
        let mut files: BTreeMap<String, Vec<u8>> =
            files.into_iter().map(|(name, text)| (name, text.into())).collect();
        for (condition, probe) in &results.probes {
            let name = format!("{condition}.safetensors");
            files.extend(crate::output::saved("probes", |folder| {
                Ok(probe.save(folder.join(name))?)
            })?);
        }
        Ok((results, output.write(&files)?))
    }
}

/// All of the study's command: a dry run or a run. Returns what to print.
pub fn command(flags: &Flags) -> Result<String> {
    let study = Study::new(flags)?;
    if flags.study.dry_run {
        return study.plan();
    }
    let (results, folder) = study.run_and_save()?;
    Ok(crate::output::with_report(&report::summary(&results), &folder))
}
