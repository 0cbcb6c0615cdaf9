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
    Accuracy, Condition, ConditionRow, DataInfo, Group, GroupRow, Mixed, MixedFit, OddsRatio,
    Qualification, Results, SumCounts, Task, Trial,
};
use serde_json::{Value, json};
pub use settings::{Flags, Question, Settings};

use crate::lab::Lab;
use crate::output::to_json;
use crate::procedure::{Files, Procedure, as_files, jsonl};
use crate::respondent::{Local, note_requests};
use crate::shard::Share;
use crate::{Error, ModelInfo, Result, Shard, StudyFlags};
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
        let (trials, model) = self.ask(&self.blocks)?;
        Ok(Results { model, ..analysis::results(&self.settings, &self.data.info, trials)? })
    }

    /// The blocks' trials, and the model if it is a local one.
    fn ask(&self, blocks: &[Block]) -> Result<(Vec<Trial>, Option<ModelInfo>)> {
        if let Some(client) = self.client()? {
            let trials = self.ask_of(&client, blocks);
            note_requests(&client);
            return Ok((trials?, None));
        }
        let (lab, mut trials) =
            (Lab::open(&self.settings.model, &self.flags.study, None)?, Vec::new());
        for block in blocks {
            let local = Local { window: block.condition.window, ..Local::new(&lab) };
            trials.extend(block.ask(&local, &self.settings, &self.data)?);
        }
        lab.note_work();
        Ok((trials, Some(lab.info)))
    }

    fn ask_of(&self, chat: &dyn Chat, blocks: &[Block]) -> Result<Vec<Trial>> {
        let trials = blocks.iter().map(|block| block.ask(chat, &self.settings, &self.data));
        Ok(trials.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Runs it on a respondent of your own, such as a simulated one.
    pub fn run_with(&self, respondent: &dyn Chat) -> Result<Results> {
        if !self.settings.windows.is_empty() {
            return Err(Error::Setting(
                "attention windows need a local model; give --windows alone for none".into(),
            ));
        }
        analysis::results(&self.settings, &self.data.info, self.ask_of(respondent, &self.blocks)?)
    }

    /// Puts one share of the model work into the run store, where a later run finds it.
    pub fn run_shard(&self, shard: Shard) -> Result<()> {
        self.share(shard)
    }

    /// [Runs](Self::run) it, and writes `results.json`, the trials, the replies, the tables, the
    /// figures and the report to the folder that it returns.
    pub fn run_and_save(&self) -> Result<(Results, PathBuf)> {
        self.save()
    }
}

impl Procedure for Study {
    type Results = Results;

    fn invocation(&self) -> (&str, &StudyFlags) {
        ("dual_task", &self.flags.study)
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
        let batches = Share::new(Some(shard)).own(self.blocks.iter().flat_map(Block::batches));
        self.ask(&batches).map(drop)
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut texts = report::report(results).files();
        texts.insert("trials.csv".into(), report::trials(results).to_csv());
        texts.insert("replies.jsonl".into(), jsonl(&results.trials));
        Ok(as_files(texts))
    }

    fn summary(results: &Results) -> String {
        report::summary(results)
    }
}

/// All of the study's command: a dry run, a shard or a whole run. Returns what to print.
pub fn command(flags: &Flags) -> Result<String> {
    Study::new(flags)?.command()
}
