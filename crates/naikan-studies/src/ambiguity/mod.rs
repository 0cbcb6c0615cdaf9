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
    Steering, Threshold,
};
use serde_json::{Value, json};
pub use settings::{Flags, Settings};

use crate::lab::Lab;
use crate::output::{saved, to_json};
use crate::procedure::{Files, Procedure, as_files, jsonl};
use crate::template::Template;
use crate::{Estimate, Result, Shard, StudyFlags};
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

    fn begin(&self, shard: Option<Shard>) -> Result<(Context<'_>, Results)> {
        let (settings, data) = (&self.settings, &self.data);
        let context = Context {
            lab: Lab::open(&settings.model, &self.flags, shard)?,
            settings,
            data,
            template: Template::new(&settings.template)?,
        };
        let results = Results::new(
            settings.clone(),
            context.lab.info.clone(),
            data.info.clone(),
            work::decode(&context)?,
        );
        Ok((context, results))
    }

    /// Runs it. Model work comes from the run store where that has it.
    pub fn run(&self) -> Result<Results> {
        let (settings, (context, mut results)) = (&self.settings, self.begin(None)?);
        for &condition in &settings.conditions {
            let mut states = States::new(&context)?;
            work::prompt_states(&context, condition, &mut states)?;
            let mut replies = BTreeMap::new();
            if settings.generate.contains(&condition) {
                replies = work::replies(&context, condition, &mut states)?;
                results.replies.push(scores::replies(&context, condition, &replies, &states)?);
            }
            if condition.is_scored() {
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

    /// Puts one share of the model work into the run store, where a later run finds it.
    pub fn run_shard(&self, shard: Shard) -> Result<()> {
        self.share(shard)
    }

    /// [Runs](Self::run) it, and writes `results.json`, the replies, the best probes, the tables,
    /// the figures and the report to the folder that it returns.
    pub fn run_and_save(&self) -> Result<(Results, PathBuf)> {
        self.save()
    }
}

impl Procedure for Study {
    type Results = Results;

    fn invocation(&self) -> (&str, &StudyFlags) {
        ("ambiguity", &self.flags)
    }

    fn inputs(&self) -> Result<Value> {
        Ok(json!({"settings": self.settings, "data": self.data.info}))
    }

    fn dry_run(&self) -> Result<String> {
        self.plan()
    }

    fn results(&self) -> Result<Results> {
        self.run()
    }

    fn share(&self, shard: Shard) -> Result<()> {
        let (context, mut results) = self.begin(Some(shard))?;
        work::own_batches(&context)?;
        if let Some(condition) = self.settings.steered() {
            let mut states = States::new(&context)?;
            work::prompt_states(&context, condition, &mut states)?;
            probes::run(&context, condition, &states, &BTreeMap::new(), &mut results)?;
            steering::run(&context, condition, &mut results)?;
        }
        context.lab.note_work();
        Ok(())
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut texts = report::report(results).files();
        texts.insert("items.csv".into(), report::items(results).to_csv());
        texts.insert("replies.jsonl".into(), jsonl(&results.reply_rows));
        let mut files = as_files(texts);
        for (condition, probe) in &results.probes {
            let name = format!("{condition}.safetensors");
            files.extend(saved("probes", |folder| Ok(probe.save(folder.join(name))?))?);
        }
        Ok(files)
    }

    fn summary(results: &Results) -> String {
        report::summary(results)
    }
}

/// All of the study's command: a dry run, a shard or a whole run. Returns what to print.
pub fn command(flags: &Flags) -> Result<String> {
    Study::new(flags)?.command()
}
