//! The dual task: when a model must also add numbers, does it trust what is plausible over what a
//! sentence says? `docs/dual_task.md` gives the method.

mod analysis;
mod compare;
mod data;
mod report;
mod results;
mod settings;
mod trials;

use std::path::PathBuf;

pub(crate) use compare::compare;
use naikan_chat::{Chat, Client, estimate_tokens};
use naikan_report::{Cell, Table};
pub(crate) use results::FORMAT;
pub use results::{
    Accuracy, Condition, ConditionRow, DataInfo, Group, GroupRow, Mixed, MixedFit, Qualification,
    Results, SumCounts, Task, Trial,
};
use serde_json::json;
pub use settings::{Flags, Question, Settings};

use crate::lab::Lab;
use crate::output::{Output, RESULTS, to_json};
use crate::respondent::{Local, note_requests};
use crate::{Error, Result};
use data::Data;
use trials::Block;

/// The study with its settings resolved and its data read. No model has been asked yet.
#[derive(Debug)]
pub struct Study {
    settings: Settings,
    data: Data,
    blocks: Vec<Block>,
    flags: Flags,
}

impl Study {
    /// Applies the flags to their preset, reads the data and writes the prompts.
    pub fn new(flags: &Flags) -> Result<Self> {
        let settings = Settings::new(flags)?;
        let data = Data::new(flags, &settings)?;
        let blocks = trials::blocks(&settings, &data)?;
        let study = Self { settings, data, blocks, flags: flags.clone() };
        study.client()?;
        Ok(study)
    }

    fn client(&self) -> Result<Option<Client>> {
        let client =
            |endpoint| self.flags.server.client(endpoint, &self.settings.model, &self.flags.study);
        self.settings.endpoint.as_deref().map(client).transpose()
    }

    /// The settings, and the requests and tokens ahead, for a dry run.
    pub fn plan(&self) -> Result<String> {
        let (client, mut rows, mut totals) = (self.client()?, Vec::new(), [0; 4]);
        let row =
            |name: Cell, [a, b, c, d]: [usize; 4]| [name, a.into(), b.into(), c.into(), d.into()];
        for block in &self.blocks {
            let sampling = block.sampling(&self.settings);
            let stored = |turns: &&_| {
                client.as_ref().is_some_and(|client| client.has_reply(turns, &sampling))
            };
            let ahead: Vec<_> = block.conversations.iter().filter(|turns| !stored(turns)).collect();
            let writes = !self.settings.forced_choice || block.condition.task == Task::Dual;
            let counts = [
                ahead.len(),
                block.conversations.len() - ahead.len(),
                ahead.iter().map(|turns| estimate_tokens(turns)).sum(),
                if writes { ahead.len() * sampling.max_tokens } else { 0 },
            ];
            totals = std::array::from_fn(|at| totals[at] + counts[at]);
            rows.push(row(Cell::text(block.condition), counts));
        }
        rows.push(row("all".into(), totals));
        let columns = [
            "Condition",
            "Requests",
            "Answered before",
            "Prompt tokens, about",
            "Reply tokens, at most",
        ];
        let table = Table::of("plan", "Work ahead", columns, rows);
        Ok(format!("{}\n{}\n{table}", to_json(&self.settings)?, to_json(&self.data.info)?))
    }

    /// Runs it on the model that the settings name. What the run store has is not asked again.
    pub fn run(&self) -> Result<Results> {
        if let Some(client) = self.client()? {
            let results = self.run_with(&client);
            note_requests(&client);
            return results;
        }
        let lab = Lab::open(&self.settings.model, &self.flags.study)?;
        let ask = |block: &Block| {
            block.ask(
                &Local { window: block.condition.window, ..Local::new(&lab) },
                &self.settings,
                &self.data,
            )
        };
        let trials = self.blocks.iter().map(ask).collect::<Result<Vec<_>>>()?.concat();
        lab.note_work();
        Ok(Results {
            model: Some(lab.info),
            ..analysis::results(&self.settings, &self.data.info, trials)?
        })
    }

    /// Runs it on a respondent of your own, such as a simulated one.
    pub fn run_with(&self, respondent: &dyn Chat) -> Result<Results> {
        if !self.settings.windows.is_empty() {
            return Err(Error::Setting(
                "attention windows need a local model; give --windows alone for none".into(),
            ));
        }
        let trials =
            self.blocks.iter().map(|block| block.ask(respondent, &self.settings, &self.data));
        analysis::results(
            &self.settings,
            &self.data.info,
            trials.collect::<Result<Vec<_>>>()?.concat(),
        )
    }

    /// [Runs](Self::run) it, and writes `results.json`, the trials, the replies, the tables, the
    /// figures and the report to the folder that it returns.
    pub fn run_and_save(&self) -> Result<(Results, PathBuf)> {
        let output = Output::new("dual_task", &self.flags.study);
        output.check(&json!({"settings": self.settings, "data": self.data.info}))?;
        let results = self.run()?;
        let mut files = report::report(&results).files();
        files.insert("trials.csv".into(), report::trials(&results).to_csv());
        files.insert(
            "replies.jsonl".into(),
            results.trials.iter().map(|trial| format!("{}\n", json!(trial))).collect(),
        );
        files.insert(RESULTS.into(), to_json(&results)?);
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
