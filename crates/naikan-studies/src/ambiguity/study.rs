//! The study from its flags to its results.

use std::path::PathBuf;

use naikan_io::Format;
use naikan_kit::{Compared, Comparison, Files, Lab, Result, Runner, Shard, to_json};
use naikan_report::{Cell, Report, Table};
use serde::Serialize;
use serde_json::{Value, json};

use super::condition::Condition;
use super::context::Context;
use super::data::Data;
use super::probes::Probes;
use super::results::{FORMAT, Results};
use super::settings::{Flags, Settings};
use super::states::States;
use super::{compare, prompts, replies, report, steering, threshold};
use crate::template::Template;

/// The study with its settings resolved and its data read. No model has been touched yet.
#[derive(Debug)]
pub struct Study {
    settings: Settings,
    data: Data,
    flags: Flags,
}

impl naikan_kit::Study for Study {
    const FORMAT: Format = FORMAT;
    const READS_DATA: bool = true;
    type Results = Results;

    fn settings(&self) -> impl Serialize {
        &self.settings
    }

    fn run(&self, lab: &Lab) -> Result<Results> {
        let context = Context::new(lab, &self.settings, &self.data)?;
        let mut results = Results::new(
            self.settings.clone(),
            context.model.info().clone(),
            self.data.info.clone(),
            context.decode.clone(),
        );
        let study_one = |&condition| study_condition(&context, condition, &mut results);
        lab.each(&self.settings.conditions, study_one)?.gather()?;
        Ok(results)
    }

    fn report(results: &Results) -> Report {
        report::page(results)
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.flags.dialogs.iter().chain(&self.flags.template).cloned().collect()
    }

    fn data(&self) -> Result<Option<Value>> {
        Ok(Some(json!(self.data.info)))
    }

    fn plan(&self, _: &Lab) -> Result<Option<String>> {
        let settings = to_json(&self.settings)?;
        let data = to_json(&self.data.info)?;
        Ok(Some(format!("{settings}\n{data}\n{}", self.work_ahead())))
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut files = Files::default();
        files.insert("items.csv", report::items(results).to_csv());
        files.insert_jsonl("replies.jsonl", &results.reply_rows)?;
        for (condition, probe) in &results.probes {
            let name = format!("{condition}.safetensors");
            files.insert_saved("probes", |folder| Ok(probe.save(folder.join(name))?))?;
        }
        Ok(files)
    }

    fn summary(results: &Results) -> String {
        report::summary(results)
    }

    fn compare(runs: &Compared<Results>) -> Comparison {
        compare::side_by_side(runs)
    }
}

/// Adds all that is found under one prompt to `results`.
fn study_condition(
    context: &Context<'_>,
    condition: Condition,
    results: &mut Results,
) -> Result<()> {
    // The model's work comes first, since a shard stops where that is gathered.
    let mut states = States::new(context)?;
    let prompts_read = states.read_prompts(context, condition)?;
    let replies = replies::generate(context, condition, &mut states)?;
    let log_probabilities = threshold::score_ambiguous(context, condition)?;
    prompts_read.gather()?;
    let at_prompt_end = Probes::at_prompt_end(context, condition, &states)?;
    let steered = steering::steer(context, condition, at_prompt_end.best())?;

    let replies = replies::by_game(context, replies.gather()?);
    if context.settings.generate.contains(&condition) {
        results.replies.push(replies::summarise(context, condition, &replies, &states));
    }
    if condition.is_scored() {
        results.thresholds.push(threshold::choose(
            context,
            condition,
            &log_probabilities.gather()?,
        )?);
    }
    at_prompt_end.record(&replies, results)?;
    if context.settings.probe_replies && !replies.is_empty() {
        Probes::inside_replies(context, condition, &states)?.record(&replies, results)?;
    }
    results.reply_rows.extend(replies.into_values());
    for pushed in steered.gather()? {
        results.steering.push(pushed.summary);
        results.reply_rows.extend(pushed.replies);
    }
    Ok(())
}

impl Study {
    /// Applies the flags to their preset, and reads the data.
    pub fn new(flags: &Flags) -> Result<Self> {
        let settings = Settings::new(flags)?;
        let data = Data::new(flags, &settings)?;
        let study = Self { settings, data, flags: flags.clone() };
        study.check_template()?;
        Ok(study)
    }

    /// The settings and the work ahead, for a dry run.
    pub fn plan(&self) -> Result<String> {
        self.runner().plan()
    }

    /// Runs it. Model work comes from the run store where that has it.
    pub fn run(&self) -> Result<Results> {
        self.runner().run()
    }

    /// Puts one shard's model work into the run store, where a later run finds it.
    pub fn run_shard(&self, shard: Shard) -> Result<()> {
        self.runner().run_shard(shard)
    }

    /// [Runs](Self::run) it, and writes `results.json`, the replies, the best probes, the tables,
    /// the figures and the report to the folder that it returns.
    pub fn run_and_save(&self) -> Result<(Results, PathBuf)> {
        self.runner().run_and_save()
    }

    fn runner(&self) -> Runner<'_, Self> {
        Runner::new(self, &self.flags.study)
    }

    fn check_template(&self) -> Result<()> {
        let template = Template::new(&self.settings.template)?;
        for &condition in &self.settings.conditions {
            prompts::messages(&template, condition, &self.data.games[0])?;
        }
        Ok(())
    }

    fn work_ahead(&self) -> Table {
        let Self { settings, data, .. } = self;
        // No push, and each strength along the probe's direction and along a random one.
        let pushes = 1 + 2 * settings.strengths.len();
        let rows = settings.conditions.iter().map(|&condition| {
            let is_generated = settings.generate.contains(&condition);
            let is_steered = settings.steered() == Some(condition);
            let replies = if is_generated { data.replied.len() } else { 0 };
            let steered = if is_steered { pushes * data.steered.len() } else { 0 };
            [Cell::text(condition), data.games.len().into(), replies.into(), steered.into()]
        });
        let columns = ["Condition", "Prompts to probe", "Replies", "Steered replies"];
        Table::of("plan", "Work ahead", columns, rows)
    }
}

/// All of the study's command: a dry run, a shard or a whole run. Returns what to print.
pub fn command(flags: &Flags) -> Result<String> {
    Study::new(flags)?.runner().command()
}
