//! Probes by layer.

use std::sync::Arc;

use naikan_analysis::probes::{self as analysis, Examples, Fitted, Probing, Targets, Task};
use naikan_model::At;
use naikan_probe::Labels;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::{Analysis, sites};
use crate::arrays::Array;
use crate::error::Result;
use crate::inputs::{self, LabelNames, Object, Positions, choice};
use crate::model::{Model, Prompts};
use crate::probes::{Probe, Regression};
use crate::shown::{Columns, Estimate, Figure, columns, plain};

/// Finds the layers in which a label can be read linearly from a prompt's state.
///
/// The rows are split 60:20:20 by `seed`, unless `parts` gives each "train", "validation"
/// or "test". The rows of one of the `groups` stay together. The penalty and the best
/// layer are chosen on the validation rows, and every score is on the test rows, beside
/// shuffled labels and probes on the text alone.
///
/// `task` is "classification" or "regression". By default texts and categoricals are
/// classes. Numbers are measurements if they have fractions and over 10 values, or are
/// whole and have over 20 values with fewer than 5 rows to each.
///
/// The state is that of `site` at `positions`, which is "last" by
/// default. Several positions give their mean.
#[pyfunction]
#[pyo3(signature = (
    model, prompts, labels, *, groups = None, parts = None, task = None, site = "resid_post",
    layers = None, positions = Positions(At::Last), seed = 0,
))]
pub(crate) fn probe_layers<'py>(
    py: Python<'py>,
    model: &Model,
    prompts: &Object<'py>,
    labels: &Object<'py>,
    groups: Option<&Object<'py>>,
    parts: Option<&Object<'py>>,
    task: Option<&str>,
    site: &str,
    layers: Option<&Object<'py>>,
    positions: Positions,
    seed: u64,
) -> Result<Bound<'py, Curve>> {
    let prompts = Prompts::read(prompts, "prompts", &model.0)?;
    let (labels, names) = LabelNames::read(labels, "labels")?;
    let task = match task {
        Some(name) => Some(choice(name, "a task")?),
        None if names.are_classes => Some(Task::Classification),
        None => None,
    };
    let groups = inputs::groups(groups)?;
    let parts = parts.map(inputs::parts).transpose()?;
    let probing = Probing::new(sites(model, site, layers)?).with_positions(positions.0);

    let curve = model.0.work(py, move |held| {
        let targets = Targets::of(&Labels::new(labels), task)?;
        let mut examples =
            Examples::split(prompts.encode(held)?, targets, groups.as_deref(), seed)?;
        if let Some(parts) = parts {
            examples = examples.with_parts(parts)?;
        }
        Ok(Arc::new(probing.run(held.named_host()?, &examples)?))
    })?;
    let probe = match curve.probe.clone() {
        Some(Fitted::Classifier(probe)) => {
            Probe::new(probe, names.clone_ref(py)).into_py_any(py)?
        }
        Some(Fitted::Regression(regression)) => Regression::new(regression).into_py_any(py)?,
        _ => py.None(),
    };
    let tabled = curve.clone();
    let shared = Analysis::new(&*curve, curve.report(), &curve.cautions, move || tabled.table())?;
    shared.with(py, Curve { curve, names, probe })
}

/// What `probe_layers` found. A score is an accuracy or an R² on the test rows.
///
/// Its table has a row for each layer's probe and for its control, and one for each
/// baseline.
#[pyclass(module = "naikan", frozen, extends = Analysis)]
pub(crate) struct Curve {
    curve: Arc<analysis::Curve>,
    names: LabelNames,
    /// The best layer's probe, fitted on the training and validation rows.
    #[pyo3(get)]
    probe: Py<PyAny>,
}

#[pymethods]
impl Curve {
    /// It is "classification", scored by accuracy, or "regression", scored by R².
    #[getter]
    fn task<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        plain(py, &self.curve.task)
    }

    /// The layers that were probed.
    #[getter]
    fn layers(&self) -> Vec<usize> {
        self.curve.layers.iter().map(|layer| layer.layer).collect()
    }

    /// Each one's score.
    #[getter]
    fn scores(&self) -> Array {
        Array::of_vector(Vec::from_iter(self.curve.layers.iter().map(|layer| layer.score.value)))
    }

    /// The layer that the validation rows chose. The highest of the test scores would flatter
    /// the probe.
    #[getter]
    fn best_layer(&self) -> usize {
        self.curve.best.layer
    }

    /// That layer's score.
    #[getter]
    fn best_score(&self) -> Estimate {
        self.curve.best.score.into()
    }

    /// That score less the score of a probe on the words or the tokens alone.
    #[getter]
    fn lead_over_text(&self) -> Option<Estimate> {
        self.curve.lead_over_text.map(Into::into)
    }

    /// The score by layer, with the control and the baselines.
    fn figure(&self) -> Figure {
        self.curve.figure().into()
    }

    /// A table with each row's part, and for a test row what the best layer's probe read.
    fn table_of_items<'py>(&self, py: Python<'py>) -> Result<Columns<'py>> {
        let table = columns(py, &self.curve.table_of_items())?;
        for name in ["label", "predicted"] {
            let cells: Vec<Object<'py>> = table.as_any().get_item(name)?.extract()?;
            let labels = cells.into_iter().map(|cell| self.names.original(cell));
            table.set_item(name, labels.collect::<PyResult<Vec<_>>>()?)?;
        }
        Ok(table)
    }
}
