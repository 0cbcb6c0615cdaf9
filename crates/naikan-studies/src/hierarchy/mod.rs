//! Linear hierarchical concepts: is a child's parent linearly readable from the child's state, and
//! does the model use that direction? `docs/hierarchy.md` gives the method.

mod analyses;
mod compare;
mod cross_fit;
mod data;
mod evaluate;
mod items;
mod prompts;
mod report;
mod results;
mod settings;
mod tuning;
mod work;

use std::path::PathBuf;

pub(crate) use compare::compare;
use naikan_data::Domain;
use naikan_io::{Progress, sha256};
pub use naikan_probe::Layers;
use naikan_report::Table;
pub use results::{
    Choice, DataInfo, DomainInfo, Funnel, ItemRow, Method, Overlap, RelationInfo, Results, Score,
    ScoreRow, Step, Transfer, Trial,
};
use serde_json::{Value, json};
pub use settings::{Analysis, Flags, Scope, Settings};

use crate::lab::Lab;
use crate::output::to_json;
use crate::procedure::{Files, Procedure, as_files};
use crate::{Result, Shard, StudyFlags};
use items::Candidates;
use settings::Grid;

/// The study with its settings resolved and its data read. No model has been touched yet.
#[derive(Debug)]
pub struct Study {
    settings: Settings,
    domains: Vec<Domain>,
    flags: StudyFlags,
    scope: Scope,
}

/// What every stage of a run needs.
struct Context<'a> {
    lab: Lab,
    settings: &'a Settings,
    grid: Grid,
}

impl Study {
    /// Applies the flags to their preset, and reads the data.
    pub fn new(flags: &Flags, scope: Scope) -> Result<Self> {
        let (settings, domains) = (Settings::new(flags, scope)?, data::domains(flags, scope)?);
        Ok(Self { settings, domains, flags: flags.study.clone(), scope })
    }

    fn candidates(&self) -> Result<Vec<Candidates<'_>>> {
        let relations = self
            .domains
            .iter()
            .flat_map(|domain| domain.relations().iter().map(move |r| (domain, r)));
        relations
            .map(|(domain, relation)| Candidates::new(domain, relation, &self.settings))
            .collect()
    }

    /// The settings and the work ahead, for a dry run.
    pub fn plan(&self) -> Result<String> {
        let columns = ["Domain", "Depth", "Triples", "Prompts to filter", "Jacobians"];
        let mut table = Table::new("plan", "Work ahead, besides steering", &columns);
        for candidates in self.candidates()? {
            let jacobians = self.settings.samples * self.settings.seeds;
            let counts = [
                candidates.relation.depth(),
                candidates.relation.triples().len(),
                candidates.count(),
                jacobians,
            ];
            table.push([candidates.domain.name().into()].into_iter().chain(counts.map(Into::into)));
        }
        let sweeps = usize::from(self.settings.layers.is_none())
            + self.settings.seeds * usize::from(self.settings.analyses.contains(&Analysis::Layers));
        let note = format!(
            "Choosing layers and the layer map add {} Jacobian sweeps, and keep up to {} matrices of width² numbers in the store.",
            4 * sweeps * self.settings.samples,
            16 * sweeps
        );
        Ok(format!("{}\n{table}{note}", to_json(&self.settings)?))
    }

    fn data(&self) -> Result<DataInfo> {
        let describe = |domain: &Domain| DomainInfo {
            name: domain.name().into(),
            source: domain.source().into(),
            template: domain.template().into(),
            test_branches: domain.test_branches().iter().cloned().collect(),
        };
        Ok(DataInfo {
            sha256: sha256(to_json(&self.domains)?),
            domains: self.domains.iter().map(describe).collect(),
        })
    }

    /// Runs it. Model work comes from the run store where that has it.
    pub fn run(&self) -> Result<Results> {
        self.walk(None)
    }

    /// A shard's results have only its own measurements.
    fn walk(&self, shard: Option<Shard>) -> Result<Results> {
        let candidates = self.candidates()?;
        let lab = Lab::open(&self.settings.model, &self.flags, shard)?;
        let context =
            Context { grid: Grid::new(&self.settings, &lab.info)?, lab, settings: &self.settings };

        let progress = Progress::new(
            "Finding what the model knows",
            candidates.iter().map(Candidates::count).sum(),
        );
        let relations =
            context.lab.share.all(&candidates, |one| one.prepare(&context, &progress))?;
        drop(progress);

        let mut results =
            Results::new(self.scope, self.settings.clone(), context.lab.info.clone(), self.data()?);
        let tuned = tuning::tune(&context, &relations, &mut results.trials)?;
        results.relations =
            relations.iter().map(|relation| relation.info(tuned.is_some())).collect();
        if let Some(tuned) = tuned {
            analyses::run(&context, &relations, &tuned, &mut results)?;
            results.choices = tuned.choices;
        }
        context.lab.note_work();
        Ok(results)
    }

    /// Puts one share of the model work into the run store, where a later run finds it.
    pub fn run_shard(&self, shard: Shard) -> Result<()> {
        self.share(shard)
    }

    /// [Runs](Self::run) it, and writes `results.json`, the tables, the figures and the report to
    /// the folder that it returns.
    pub fn run_and_save(&self) -> Result<(Results, PathBuf)> {
        self.save()
    }
}

impl Procedure for Study {
    type Results = Results;

    fn invocation(&self) -> (&str, &StudyFlags) {
        (self.scope.command(), &self.flags)
    }

    fn inputs(&self) -> Result<Value> {
        Ok(json!({"settings": self.settings, "data": self.data()?}))
    }

    fn dry_run(&self) -> Result<String> {
        self.plan()
    }

    fn results(&self) -> Result<Results> {
        self.run()
    }

    fn share(&self, shard: Shard) -> Result<()> {
        self.walk(Some(shard)).map(drop)
    }

    fn files(&self, results: &Results) -> Result<Files> {
        let mut texts = report::report(results).files();
        texts.insert("items.csv".into(), report::items(results).to_csv());
        Ok(as_files(texts))
    }

    fn summary(results: &Results) -> String {
        report::summary(results)
    }
}

/// All of a study's command: a check of the user's tree, a dry run, a shard or a whole run.
/// Returns what to print.
pub fn command(flags: &Flags, scope: Scope) -> Result<String> {
    if let (true, Some(path)) = (flags.check, &flags.tree) {
        return Ok(
            json!({"nodes_per_depth": naikan_data::Hierarchy::read(path)?.nodes_per_depth()})
                .to_string(),
        );
    }
    Study::new(flags, scope)?.command()
}
