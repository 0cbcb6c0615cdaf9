//! All the problems that a run may draw from, read or generated.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use naikan_data::PublicSet;
use naikan_data::entailment::{Folio, Problem};
use naikan_io::sha256;
use naikan_kit::{Error, Result, locate};

use super::problems::{jsonl, premises};
use super::settings::Settings;

pub(super) const GENERATED: &str = "generated and labelled by naikan's prover, not FOLIO";

/// Of the JSONL of FOLIO v0.0's problems, so that no other data is credited to its authors.
const FOLIO_DIGEST: &str = "6bb9b0ed3c08e5091bb040bc61d1d98e7900530b915c50c46ade765fc6f63b37";

pub(super) struct Source {
    pub(super) name: String,
    pub(super) folder: Option<PathBuf>,
    pub(super) train: Vec<Problem>,
    pub(super) test: Vec<Problem>,
    /// Further stories that were generated for the gate.
    pub(super) spare: Vec<Problem>,
}

impl Source {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let folder = locate(path, &["folio"])?;
        let Folio { train, validation, .. } = Folio::read(&folder)?;
        let name = if sha256(jsonl(train.iter().chain(&validation))) == FOLIO_DIGEST {
            format!("FOLIO v0.0, by {}", PublicSet::named("folio")?.credit)
        } else {
            "the user's files in FOLIO's format".into()
        };
        Ok(Self { name, folder: Some(folder), train, test: validation, spare: Vec::new() })
    }

    /// Stories with this many rules, or else mixed ones.
    pub(super) fn generate(settings: &Settings, rules: Option<usize>) -> Result<Self> {
        // Stories have three problems, and none may be in two parts.
        let tested = settings.items.next_multiple_of(3);
        let trained = settings.train_items.next_multiple_of(3);
        let count = tested + trained + settings.gate_items;
        let mut test = match rules {
            Some(rules) => {
                Problem::generate_chains(count, rules, settings.seed).map_err(|error| {
                    Error::Setting(format!(
                        "--difficulty {rules} with these --items and --train-items: {error}"
                    ))
                })?
            }
            None => Problem::generate(count, settings.seed)?,
        };
        let spare = test.split_off(tested + trained);
        let mut train = test.split_off(tested);
        train.truncate(settings.train_items);
        Ok(Self { name: GENERATED.into(), folder: None, train, test, spare })
    }

    /// No story may be on both sides, and no problem may be an expansion already.
    pub(super) fn check(&self) -> Result<()> {
        let trained: HashSet<_> = self.train.iter().map(|problem| premises([problem])).collect();
        let is_trained = |problem: &&Problem| trained.contains(&premises([*problem]));
        if let Some(Problem { id, .. }) = self.test.iter().find(is_trained) {
            return Err(Error::Setting(format!(
                "the test problem {id} has the premises of a training problem; split the data by story"
            )));
        }
        let mut all = self.train.iter().chain(&self.test);
        if let Some(Problem { id, .. }) = all.find(|problem| problem.origin.is_some()) {
            return Err(Error::Setting(format!(
                "the problem {id} is an expansion; --data takes the originals"
            )));
        }
        Ok(())
    }
}
