//! Logical equivalence: does fine-tuning on equivalent paraphrases make a model answer equivalent
//! problems alike? `docs/equivalence.md` gives the method.

mod analysis;
mod arms;
mod compare;
mod data;
mod flags;
mod models;
mod prompts;
mod report;
mod results;
mod sets;
mod settings;
mod stages;

use std::path::PathBuf;

pub(crate) use compare::compare;
pub use flags::{Arm, Flags, Reader, Writer};
use naikan_chat::{Chat, Sampling, estimate_tokens};
use naikan_report::{Cell, Table};
pub(crate) use results::FORMAT;
pub use results::{
    Consistency, DataInfo, Fit, Grade, LabelScores, RateRow, Results, RuleRow, Scores, Set, Size,
    Trial, Verdicts, WriterRow,
};
use serde_json::{Value, json};
pub use settings::{Length, Settings};

use crate::flags::sorted;
use crate::output::{saved, summary, to_json};
use crate::procedure::{Files, Procedure, as_files};
use crate::shard::Share;
use crate::{Error, Result, Shard, StudyFlags};
use data::{Data, jsonl};
use models::Models;
use prompts::Prompts;

/// The study with its settings resolved and its data read. No model has been asked yet.
#[derive(Debug)]
pub struct Study {
    settings: Settings,
    data: Data,
    flags: Flags,
}

/// What each step of a run needs.
struct Work<'a> {
    settings: &'a Settings,
    data: &'a Data,
    prompts: Prompts<'a>,
    models: Models<'a>,
    share: Share,
}

impl Study {
    /// Applies the flags to their preset, and reads the data.
    pub fn new(flags: &Flags) -> Result<Self> {
        let settings = Settings::new(flags)?;
        flags.study.model.limit_threads();
        let study = Self { data: Data::new(flags, &settings)?, settings, flags: flags.clone() };
        let shots = if study.settings.arms.contains(&Arm::FewShot) {
            study.data.shots(&study.settings)
        } else {
            Vec::new()
        };
        study.work(None, None)?.prompts.answer(&study.data.test[0], &shots)?;
        Ok(study)
    }

    fn work<'a>(
        &'a self,
        respondent: Option<&'a dyn Chat>,
        shard: Option<Shard>,
    ) -> Result<Work<'a>> {
        let Self { settings, data, flags } = self;
        Ok(Work {
            settings,
            data,
            prompts: Prompts::new(settings)?,
            models: Models::new(settings, flags, respondent, shard)?,
            share: Share::new(shard),
        })
    }

    /// The settings, the sets that need no model, and the work ahead, for a dry run.
    pub fn plan(&self) -> Result<String> {
        let (Self { settings, data, .. }, work) = (self, self.work(None, None)?);
        let sets = work.sets(false)?;
        let (tested, mut rows) = (arms::distinct(&arms::tested(&data.test, &sets)), Vec::new());
        for &arm in &settings.arms {
            let shots = if arm == Arm::FewShot { data.shots(settings) } else { Vec::new() };
            let mut asked = tested
                .iter()
                .map(|one| work.prompts.answer(one, &shots))
                .collect::<Result<Vec<_>>>()?;
            if let Some(client) = work.models.client() {
                asked.retain(|turns| {
                    !client.has_reply(turns, &Sampling::greedy(settings.max_tokens))
                });
            }
            let added = match arm {
                Arm::FewShot => None,
                Arm::FineTuned => Some(0),
                Arm::Free => sets.train.get(&Arm::Let).map(|set| set.problems.len()),
                _ => sets.train.get(&arm).map(|set| set.problems.len()),
            };
            let problems = added.map(|added| data.train.len() + added);
            rows.push([
                Cell::text(arm),
                (if arm == Arm::FewShot { 1 } else { settings.seeds }).into(),
                problems.into(),
                problems.map(|count| settings.steps(settings.length, count)).into(),
                asked.len().into(),
                asked.iter().map(|turns| estimate_tokens(turns)).sum::<usize>().into(),
            ]);
        }
        let columns = [
            "Arm",
            "Runs",
            "Training problems",
            "Steps",
            "Problems to answer",
            "Their tokens, about",
        ];
        let ahead = Table::of("plan", "Work ahead, for each run", columns, rows).with_note(
            "Paraphrases that a model writes are not counted, nor are the trials of --rates.",
        );
        let sizes = report::sizes(&sets.sizes(&data.train, &data.test));
        let tables = [sizes, report::verdicts(&sets.verdicts(&data.test)?), ahead];
        Ok(summary(&[to_json(settings)?, to_json(&data.info)?], &tables))
    }

    /// Runs it on the model that the settings name. What the run store has is not done again.
    pub fn run(&self) -> Result<Results> {
        self.work(None, None)?.run()
    }

    /// Runs it on a respondent of your own, which is asked as a server is and cannot be fine-tuned.
    pub fn run_with(&self, respondent: &dyn Chat) -> Result<Results> {
        if self.settings.arms.iter().any(|&arm| arm != Arm::FewShot) || !self.data.pairs.is_empty()
        {
            return Err(Error::Setting(
                "a respondent cannot be fine-tuned; its one arm is few-shot".into(),
            ));
        }
        self.work(Some(respondent), None)?.run()
    }

    /// Puts one share of the model work into the run store, where a later run finds it.
    pub fn run_shard(&self, shard: Shard) -> Result<()> {
        self.share(shard)
    }

    /// [Runs](Self::run) it, and writes `results.json`, the trials, the data, the adapters, the
    /// tables, the figures and the report to the folder that it returns.
    pub fn run_and_save(&self) -> Result<(Results, PathBuf)> {
        self.save()
    }
}

impl Procedure for Study {
    type Results = Results;

    fn invocation(&self) -> (&str, &StudyFlags) {
        ("equivalence", &self.flags.study)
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
        let work = self.work(None, Some(shard))?;
        work.arms(&work.sets(true)?)?;
        work.judge_writers()?;
        work.models.note_work();
        Ok(())
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut texts = report::report(results).files();
        texts.extend(report::rows(results));
        for (arm, set) in &results.sets.train {
            texts.insert(
                format!("data/train-{arm}.jsonl"),
                jsonl(self.data.train.iter().chain(&set.problems)),
            );
        }
        for (name, set) in results.sets.test.iter().filter(|pair| !pair.1.problems.is_empty()) {
            texts.insert(
                format!("data/test-{name}.jsonl"),
                jsonl(self.data.test.iter().chain(&set.problems)),
            );
        }
        let mut files = as_files(texts);
        for Fit { arm, run, adapter, .. } in &results.fits {
            let save = |folder: &std::path::Path| {
                Ok(adapter.iter().try_for_each(|adapter| adapter.save(folder))?)
            };
            files.extend(saved(&format!("adapters/{arm}-{run}"), save)?);
        }
        Ok(files)
    }

    fn summary(results: &Results) -> String {
        report::summary(results)
    }
}

impl Work<'_> {
    fn run(&self) -> Result<Results> {
        let (sets, seed) = (self.sets(true)?, self.settings.seed);
        let verdicts = sets.verdicts(&self.data.test)?;
        let (writers, grades) = self.judge_writers()?;
        let arms::Outcome { rates, fits, trials } = self.arms(&sets)?;
        self.models.note_work();
        let [model, helper] = self.models.infos();
        Ok(Results {
            kind: FORMAT.kind.into(),
            version: FORMAT.version,
            settings: self.settings.clone(),
            model,
            helper,
            served_as: sorted(
                trials.iter().filter_map(|trial| trial.reply.as_ref()?.model.clone()),
            ),
            data: self.data.info.clone(),
            sizes: sets.sizes(&self.data.train, &self.data.test),
            verdicts,
            rates,
            fits,
            scores: analysis::scores(&trials, seed),
            rules: analysis::by_rule(&trials, seed),
            writers,
            trials,
            grades,
            sets,
        })
    }
}

/// All of the study's command: a dry run, a shard or a whole run. Returns what to print.
pub fn command(flags: &Flags) -> Result<String> {
    Study::new(flags)?.command()
}
