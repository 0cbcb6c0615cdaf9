//! The everyday analyses, and what their results share.

pub(crate) mod attention;
pub(crate) mod lens;
pub(crate) mod patch;
pub(crate) mod probe_layers;
pub(crate) mod steer;

use naikan_analysis::{Cautions, sites_named};
use naikan_model::Site;
use naikan_report::Table;
use pyo3::PyClass;
use pyo3::prelude::*;
use serde::Serialize;
use serde_json::Value;

use crate::error::{Result, refuse};
use crate::inputs::{Object, layers};
use crate::model::Model;
use crate::shown::{Columns, Report, columns, plain};

/// What every analysis returns. A notebook shows its report.
#[pyclass(module = "naikan", frozen, subclass)]
pub(crate) struct Analysis {
    /// The page that the command of the same name writes.
    #[pyo3(get)]
    report: Report,
    /// Any reasons to doubt the result. Each was also a `Caution`.
    #[pyo3(get)]
    cautions: Vec<String>,
    fields: Value,
    /// A table may have millions of rows, so it is made on request.
    table: Box<dyn Fn() -> Table + Send + Sync>,
}

#[pymethods]
impl Analysis {
    /// Its tidy table, for `pandas.DataFrame`.
    fn table<'py>(&self, py: Python<'py>) -> Result<Columns<'py>> {
        columns(py, &py.detach(&self.table))
    }

    /// Its fields in the command's `results.json`.
    fn to_dict<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        plain(py, &self.fields)
    }

    fn _repr_html_(&self) -> String {
        self.report._repr_html_()
    }

    fn __repr__(&self) -> String {
        self.report.__repr__()
    }
}

impl Analysis {
    fn new(
        results: &impl Serialize,
        report: naikan_report::Report,
        cautions: &Cautions,
        table: impl Fn() -> Table + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self {
            report: Report(report),
            cautions: cautions.texts().into(),
            fields: serde_json::to_value(results)?,
            table: Box::new(table),
        })
    }

    /// One object with these methods and those of `own`.
    fn with<T: PyClass<BaseType = Self>>(self, py: Python<'_>, own: T) -> Result<Bound<'_, T>> {
        Ok(Bound::new(py, PyClassInitializer::from(self).add_subclass(own))?)
    }
}

/// The sites that the arguments `site` and `layers` ask for.
fn sites(model: &Model, site: &str, chosen: Option<&Object<'_>>) -> Result<Vec<Site>> {
    Ok(sites_named(site, &layers(chosen)?, model.architecture().layers())?)
}

/// The result for the prompt with this index.
fn of_prompt<T>(results: &[T], prompt: usize) -> Result<&T> {
    match results.get(prompt) {
        Some(result) => Ok(result),
        None => refuse(format!("prompt {prompt} requested, and there are {}", results.len())),
    }
}
