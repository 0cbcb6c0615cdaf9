//! The four studies.

mod options;

use std::path::PathBuf;

use naikan_kit::{Findings, Runner, Study, StudyFlags};
use naikan_studies::hierarchy::Scope;
use naikan_studies::{ambiguity, dual_task, equivalence, hierarchy};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use serde_json::Value;

use crate::call::call;
use crate::error::{Result, refuse};
use crate::inputs::Object;
use crate::shown::{Columns, Report, plain};
use options::Options;

/// Runs the study "lhc_geo", "lhc", "ambiguity", "equivalence" or "dual_task", and saves
/// its results.
///
/// The options are the flags of the command of that name, with `_` for `-`, as in
/// `preset="laptop"`, `model="Qwen/Qwen3-4B"` or `strengths=[-1, 1]`. `study_options`
/// lists them. The work goes through the run store, so a run that was stopped goes on
/// where it was.
#[pyfunction]
#[pyo3(signature = (name, /, **options))]
pub(crate) fn run_study(
    py: Python<'_>,
    name: &str,
    options: Option<&Bound<'_, PyDict>>,
) -> Result<StudyRun> {
    let chosen = Chosen::named(name, &Options::read(options)?)?;
    call(py, move || match &chosen {
        Chosen::Hierarchy(flags, scope) => {
            run(&hierarchy::Study::new(flags, *scope)?, &flags.study, |found| &found.findings)
        }
        Chosen::Ambiguity(flags) => {
            run(&ambiguity::Study::new(flags)?, &flags.study, |found| &found.findings)
        }
        Chosen::Equivalence(flags) => {
            run(&equivalence::Study::new(flags)?, &flags.study, |found| &found.findings)
        }
        Chosen::DualTask(flags) => {
            run(&dual_task::Study::new(flags)?, &flags.study, |found| &found.findings)
        }
    })
}

/// The settings and the work ahead for `run_study` with the same arguments. It loads no
/// weights.
#[pyfunction]
#[pyo3(signature = (name, /, **options))]
pub(crate) fn plan_study(
    py: Python<'_>,
    name: &str,
    options: Option<&Bound<'_, PyDict>>,
) -> Result<String> {
    let chosen = Chosen::named(name, &Options::read(options)?)?;
    call(py, move || {
        Ok(match &chosen {
            Chosen::Hierarchy(flags, scope) => hierarchy::Study::new(flags, *scope)?.plan()?,
            Chosen::Ambiguity(flags) => ambiguity::Study::new(flags)?.plan()?,
            Chosen::Equivalence(flags) => equivalence::Study::new(flags)?.plan()?,
            Chosen::DualTask(flags) => dual_task::Study::new(flags)?.plan()?,
        })
    })
}

/// What each option of a study means.
#[pyfunction]
pub(crate) fn study_options<'py>(py: Python<'py>, name: &str) -> Result<Bound<'py, PyDict>> {
    let described = match Chosen::named(name, &Options::read(None)?)? {
        Chosen::Hierarchy(..) => options::described::<hierarchy::Flags>(),
        Chosen::Ambiguity(_) => options::described::<ambiguity::Flags>(),
        Chosen::Equivalence(_) => options::described::<equivalence::Flags>(),
        Chosen::DualTask(_) => options::described::<dual_task::Flags>(),
    };
    Ok(described.into_py_dict(py)?)
}

/// A study with its flags.
enum Chosen {
    Hierarchy(Box<hierarchy::Flags>, Scope),
    Ambiguity(Box<ambiguity::Flags>),
    Equivalence(Box<equivalence::Flags>),
    DualTask(Box<dual_task::Flags>),
}

impl Chosen {
    fn named(name: &str, options: &Options) -> Result<Self> {
        Ok(match name {
            "lhc_geo" => Self::Hierarchy(options.flags()?, Scope::Places),
            "lhc" => Self::Hierarchy(options.flags()?, Scope::Whole),
            "ambiguity" => Self::Ambiguity(options.flags()?),
            "equivalence" => Self::Equivalence(options.flags()?),
            "dual_task" => Self::DualTask(options.flags()?),
            _ => {
                return refuse(format!(
                    "`{name}` is not a study; use lhc_geo, lhc, ambiguity, equivalence, dual_task"
                ));
            }
        })
    }
}

fn run<S: Study>(
    study: &S,
    flags: &StudyFlags,
    findings: fn(&S::Results) -> &Findings,
) -> Result<StudyRun> {
    let (results, folder) = Runner::new(study, flags).run_and_save()?;
    Ok(StudyRun {
        findings: findings(&results).clone(),
        results: naikan_io::read_json(folder.join("results.json"))?,
        report: Report(S::report(&results)),
        summary: S::summary(&results),
        folder: std::path::absolute(&folder).unwrap_or(folder),
    })
}

/// A study that has run. A notebook shows its report.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct StudyRun {
    findings: Findings,
    results: Value,
    summary: String,
    /// Its tables and figures.
    #[pyo3(get)]
    report: Report,
    /// The folder with `results.json`, `report.html` and the study's other files.
    #[pyo3(get)]
    folder: PathBuf,
}

#[pymethods]
impl StudyRun {
    /// A table for `pandas.DataFrame`, with a row for each claim.
    ///
    /// "verdict" is "supported", "contradicted", "inconclusive" or "not testable". "estimate"
    /// is that of the claim's "contrast", with its 95% interval from "low" to "high".
    #[getter]
    fn findings<'py>(&self, py: Python<'py>) -> Result<Columns<'py>> {
        let table = PyDict::new(py);
        let rows = || self.findings.iter();
        table.set_item("id", Vec::from_iter(rows().map(|row| &row.id)))?;
        table.set_item("claim", Vec::from_iter(rows().map(|row| &row.claim)))?;
        table.set_item("verdict", Vec::from_iter(rows().map(|row| row.verdict.to_string())))?;
        table.set_item("contrast", Vec::from_iter(rows().map(|row| &row.contrast)))?;
        table.set_item("estimate", Vec::from_iter(rows().map(|row| row.estimate)))?;
        table.set_item("low", Vec::from_iter(rows().map(|row| Some(row.interval?.low))))?;
        table.set_item("high", Vec::from_iter(rows().map(|row| Some(row.interval?.high))))?;
        table.set_item("n", Vec::from_iter(rows().map(|row| row.n)))?;
        table.set_item("reason", Vec::from_iter(rows().map(|row| &row.reason)))?;
        Ok(table)
    }

    /// All of `results.json`.
    fn to_dict<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        plain(py, &self.results)
    }

    fn _repr_html_(&self) -> String {
        self.report._repr_html_()
    }

    fn __repr__(&self) -> &str {
        self.summary.trim()
    }
}
