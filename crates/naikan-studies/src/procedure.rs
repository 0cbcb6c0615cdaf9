//! What every study does around its own work: dry runs, shards, and saving.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::output::{Output, RESULTS, to_json};
use crate::{Result, Shard, StudyFlags};

/// By their paths within a run's folder.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

pub(crate) fn as_files(texts: BTreeMap<String, String>) -> Files {
    texts.into_iter().map(|(name, text)| (name, text.into())).collect()
}

pub(crate) fn jsonl(rows: &[impl Serialize]) -> String {
    rows.iter().map(|row| format!("{}\n", serde_json::json!(row))).collect()
}

pub(crate) trait Procedure {
    type Results: Serialize;

    /// The command's name, and its flags.
    fn invocation(&self) -> (&str, &StudyFlags);

    /// The fields of `results.json` that are known before any work.
    fn inputs(&self) -> Result<Value>;

    fn dry_run(&self) -> Result<String>;

    fn results(&self) -> Result<Self::Results>;

    fn share(&self, shard: Shard) -> Result<()>;

    /// All but `results.json`.
    fn files(&self, results: &Self::Results) -> Result<Files>;

    /// For the terminal.
    fn summary(results: &Self::Results) -> String;

    /// Where the results will go, unless that would be refused in the end.
    fn output(&self) -> Result<Output<'_>> {
        let (name, flags) = self.invocation();
        let output = Output { folder: flags.out.as_deref(), name, overwrite: flags.overwrite };
        output.check(&self.inputs()?).map(|()| output)
    }

    fn save(&self) -> Result<(Self::Results, PathBuf)> {
        let (output, results) = (self.output()?, self.results()?);
        let mut files = self.files(&results)?;
        files.insert(RESULTS.into(), to_json(&results)?.into());
        Ok((results, output.write(&files)?))
    }

    /// Returns what to print.
    fn command(&self) -> Result<String> {
        let flags = self.invocation().1;
        if flags.dry_run {
            return self.dry_run();
        }
        let shard = match flags.shard {
            None if !flags.no_shard => Shard::from_slurm()?,
            given => given,
        };
        if let Some(shard) = shard {
            self.output()?;
            self.share(shard)?;
            return Ok(format!(
                "Shard {shard} is in the run store. For the results, run the same command without \
                 --shard; within a Slurm array, add --no-shard."
            ));
        }
        let (results, folder) = self.save()?;
        Ok(format!("{}\nReport: {}", Self::summary(&results), folder.join("report.html").display()))
    }
}
