use std::path::PathBuf;

use naikan_io::{Hub, check_interrupt, note};
use naikan_model::Checkpoint;
use naikan_report::Report;
use serde_json::{Map, Value};

use crate::dealer::Role;
use crate::document::{Header, RESULTS, all_settings};
use crate::output::OutputFolder;
use crate::{Error, Lab, Result, Shard, Study, StudyFlags, describe_data, to_json};

/// A study together with the shared flags, and the ways to run it.
#[derive(Debug)]
pub struct Runner<'a, S> {
    study: &'a S,
    flags: &'a StudyFlags,
}

impl<'a, S: Study> Runner<'a, S> {
    /// Nothing is done yet.
    pub fn new(study: &'a S, flags: &'a StudyFlags) -> Self {
        Self { study, flags }
    }

    /// Does what the flags ask for: a dry run, a download, a shard or a whole run. Returns what to print.
    pub fn command(&self) -> Result<String> {
        if self.flags.dry_run {
            return self.plan();
        } else if self.flags.download_only {
            let models = self.download()?;
            let lines = models.iter().map(|name| format!("Ready: {name}\n"));
            return Ok(String::from_iter(lines) + "The same command now needs to download nothing.");
        }
        if let Some(shard) = self.shard()? {
            // The run that gathers the shards would be refused, so their work is not started.
            self.output(&self.known()?)?;
            self.run_shard(shard)?;
            return Ok(format!(
                "Shard {shard} is in the run store. For the results, run the same command without \
                 --shard; within a Slurm array, add --no-shard."
            ));
        }
        let (results, folder) = self.run_and_save()?;
        let report = format!("Report: {}", folder.join("report.html").display());
        if let Some(json) = self.study.json(&results) {
            note(report);
            return Ok(json.to_string());
        }
        Ok(format!("{}\n{report}", S::summary(&results)))
    }

    /// The settings and the work ahead. It loads no weights and asks no server.
    pub fn plan(&self) -> Result<String> {
        let lab = self.lab(Role::DryRun)?;
        if let Some(plan) = self.study.plan(&lab)? {
            return Ok(plan);
        }
        self.run_until_stopped(&lab)?;
        Ok(format!("{}\n{}", to_json(&self.settings()?)?, lab.work_ahead()))
    }

    /// Fetches the study's local models, and returns their names. It loads no weights, asks no chat
    /// server and needs no GPU. Data is fetched when the study reads it, which a dry run does too.
    pub fn download(&self) -> Result<Vec<String>> {
        let lab = self.lab(Role::DryRun)?;
        let mut names = match self.study.models() {
            Some(names) => names,
            None => self.models_of_a_dry_run(&lab)?,
        };
        names.sort();
        names.dedup();
        let hub = Hub::from_env().with_fallback_to_cache(false);
        for name in &names {
            Checkpoint::open_with(name, &hub)?.download()?;
        }
        Ok(names)
    }

    fn models_of_a_dry_run(&self, lab: &Lab) -> Result<Vec<String>> {
        self.run_until_stopped(lab)?;
        let opened = Vec::from_iter(lab.opened().into_iter().map(|model| model.name));
        if opened.is_empty() && !lab.has_a_server() {
            return Ok(vec![self.flags.model.name().into()]);
        }
        Ok(opened)
    }

    /// Runs the study, and writes nothing but the run store.
    pub fn run(&self) -> Result<S::Results> {
        self.run_in(&self.lab(Role::Whole)?)
    }

    /// Puts one shard's model work into the run store, where a later run finds it.
    pub fn run_shard(&self, shard: Shard) -> Result<()> {
        self.run_until_stopped(&self.lab(Role::Shard(shard))?)
    }

    /// Runs the study, and writes `results.json`, the report and the study's other files to the
    /// folder that it returns. The folder is checked before the work, and again after it for
    /// clashes that only the new files show.
    pub fn run_and_save(&self) -> Result<(S::Results, PathBuf)> {
        let lab = self.lab(Role::Whole)?;
        let known = self.known()?;
        let output = self.output(&known)?;
        let results = self.run_in(&lab)?;

        let header = Header { format: S::FORMAT, known, models: lab.opened() };
        let document = header.before(&results)?;
        let report = self.sign(S::report(&results), &lab);
        let mut files = self.study.files(&results)?;
        files.insert_report(report);
        files.insert(RESULTS, to_json(&document)?);
        let folder = output.write(&files)?;
        Ok((results, folder))
    }

    fn lab(&self, role: Role) -> Result<Lab> {
        if self.flags.data.is_some() && !S::READS_DATA {
            let problem = "this study does not read --data; one that does sets `READS_DATA`";
            return Err(Error::Setting(problem.into()));
        }
        if !S::PRESETS.contains(&self.flags.preset) {
            let name = self.flags.preset.choose("quick", "laptop", "paper");
            return Err(Error::Setting(format!("this study has no --preset {name}")));
        }
        Ok(Lab::with_role(self.flags, S::FORMAT.kind, role))
    }

    fn shard(&self) -> Result<Option<Shard>> {
        match self.flags.shard {
            None if !self.flags.no_shard => Shard::from_slurm(),
            given => Ok(given),
        }
    }

    fn settings(&self) -> Result<Value> {
        all_settings(self.flags, &self.study.settings())
    }

    /// The fields of `results.json` that need no work.
    fn known(&self) -> Result<Map<String, Value>> {
        let mut known = Map::new();
        known.insert("settings".into(), self.settings()?);
        if let Some(data) = self.study.data()? {
            known.insert("data".into(), data);
        } else if let Some(path) = &self.flags.data {
            known.insert("data".into(), describe_data(path)?);
        }
        Ok(known)
    }

    fn run_in(&self, lab: &Lab) -> Result<S::Results> {
        let results = self.study.run(lab);
        if !lab.is_dry_run() {
            lab.note_work();
        }
        // A study may record a step that failed, and go on. Such results are not whole.
        check_interrupt()?;
        let results = results?;
        lab.check_replies()?;
        Ok(results)
    }

    fn run_until_stopped(&self, lab: &Lab) -> Result<()> {
        match self.run_in(lab) {
            Err(error) if !error.is_stop() => Err(error),
            _ => Ok(()),
        }
    }

    /// Names the models and the seed at the end of a report that has not named them itself.
    fn sign(&self, report: Report, lab: &Lab) -> Report {
        let mut models = Vec::from_iter(lab.opened().iter().map(ToString::to_string));
        models.retain(|model| !report.text().contains(model));
        if models.is_empty() {
            return report;
        }
        let models = models.join(" and ");
        let seed = self.flags.seed;
        report.paragraph(&format!("Model: {models}. Seed: {seed}. All settings are in {RESULTS}."))
    }

    /// Where the results will go, unless that would be refused in the end.
    fn output(&self, known: &Map<String, Value>) -> Result<OutputFolder> {
        let mut inputs = self.study.inputs();
        inputs.extend(self.flags.data.clone());
        inputs.push(self.flags.model.name().into());
        let output = OutputFolder {
            path: self.flags.out.clone(),
            name: self.study.name().into(),
            kind: S::FORMAT.kind,
            overwrite: self.flags.overwrite,
            inputs,
        };
        output.check(known)?;
        Ok(output)
    }
}
