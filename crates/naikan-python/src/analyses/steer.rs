//! Steering.

use std::path::PathBuf;
use std::sync::Arc;

use naikan_analysis::steer::{self as analysis, Contrast, Steering};
use naikan_kit::count_flag;
use naikan_model::{At, Site};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::{Analysis, sites};
use crate::arrays::Array;
use crate::error::{Result, refuse};
use crate::inputs::{Object, Positions, list_of};
use crate::model::{Edit, Model, Prompts};
use crate::shown::{Estimate, Figure};

/// Makes a steering vector from two sets of texts, and tries it at each layer and
/// strength.
///
/// A layer's vector is the mean state of half of the `positive` texts less that of the
/// `negative` ones, read at `positions`, which is "last" by default. Two lists of one
/// length are taken for pairs. Its effect is how much it favours held-out positive texts
/// over negative ones. Its cost is the factor by which it raises the perplexity of the
/// model's own replies to `prompts`, which are sampled at `temperature`.
///
/// The chosen setting has the largest validation effect at a cost of at most `max_cost`.
/// The default `strengths` are -1, 0.5, 1 and 2. So many `random` vectors of the same
/// length are tried beside each.
#[pyfunction]
#[pyo3(signature = (
    model, positive, negative, prompts, *, layers = None, strengths = None,
    positions = Positions(At::Last), random = 3, max_tokens = 16, temperature = 1.0, max_cost = 1.2,
    seed = 0,
))]
pub(crate) fn steer<'py>(
    py: Python<'py>,
    model: &Model,
    positive: &Object<'py>,
    negative: &Object<'py>,
    prompts: &Object<'py>,
    layers: Option<&Object<'py>>,
    strengths: Option<&Object<'py>>,
    positions: Positions,
    random: usize,
    max_tokens: usize,
    temperature: f64,
    max_cost: f64,
    seed: u64,
) -> Result<Bound<'py, Sweep>> {
    let positive = Prompts::read(positive, "positive", &model.0)?;
    let negative = Prompts::read(negative, "negative", &model.0)?;
    let prompts = Prompts::read(prompts, "prompts", &model.0)?;
    let layers = sites(model, "resid_post", layers)?.into_iter().filter_map(Site::layer);
    let mut steering = Steering::new(layers)
        .with_positions(positions.0)
        .with_random_vectors(count_flag("random", Some(random), 0, 0)?)
        .with_reply_tokens(count_flag("max-tokens", Some(max_tokens), 1, 1)?)
        .with_temperature(temperature)
        .with_max_cost(max_cost)
        .with_seed(seed);
    if let Some(strengths) = strengths {
        steering = steering.with_strengths(&list_of(strengths, "strengths", "a number")?);
    }

    let sweep = model.0.work(py, move |held| {
        let contrast = Contrast::split(positive.encode(held)?, negative.encode(held)?, seed)?;
        Ok(Arc::new(steering.run(held.named_host()?, &contrast, &prompts.encode(held)?)?))
    })?;
    let tabled = sweep.clone();
    let shared = Analysis::new(&*sweep, sweep.report(), &sweep.cautions, move || tabled.table())?;
    shared.with(py, Sweep(sweep))
}

/// What `steer` found. Its table has a row for each layer, strength and vector, on the
/// test texts.
///
/// If no setting within the limit on cost has a positive effect, none is chosen, and its
/// fields are None.
#[pyclass(module = "naikan", frozen, extends = Analysis)]
pub(crate) struct Sweep(Arc<analysis::Sweep>);

#[pymethods]
impl Sweep {
    /// The chosen layer.
    #[getter]
    fn layer(&self) -> Option<usize> {
        Some(self.0.chosen.as_ref()?.layer)
    }

    /// The chosen strength.
    #[getter]
    fn strength(&self) -> Option<f64> {
        Some(self.0.chosen.as_ref()?.strength)
    }

    /// The chosen setting's effect on the test texts, in nats for each token.
    #[getter]
    fn effect(&self) -> Option<Estimate> {
        Some(self.0.chosen.as_ref()?.test.effect.into())
    }

    /// The factor by which the chosen setting raises the perplexity of the test replies.
    #[getter]
    fn cost(&self) -> Option<Estimate> {
        Some(self.0.chosen.as_ref()?.test.cost.into())
    }

    /// Each site's vector at strength 1.
    #[getter]
    fn vectors<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let vectors = self.0.vectors.iter();
        let arrays = vectors.map(|(site, vector)| (site.to_string(), Array::of_vector(&**vector)));
        Ok(arrays.into_py_dict(py)?)
    }

    /// The chosen setting, for the `edits` of `Model.generate`.
    fn edit(&self) -> Result<Edit> {
        match self.0.chosen_vector() {
            Some((site, vector)) => Ok(Edit::steering(site, vector)),
            None => refuse("no setting was chosen; `Edit.add` takes any of this sweep's `vectors`"),
        }
    }

    /// Writes the chosen vector, times its strength, to a safetensors file.
    fn save(&self, path: PathBuf) -> Result<()> {
        Ok(self.0.save_chosen(path)?)
    }

    /// The effect and the logarithm of the cost, by layer and strength.
    fn figure(&self) -> Figure {
        self.0.figure().into()
    }

    /// For each strength, the effect and the cost by layer beside the random vectors'.
    fn figure_with_controls(&self) -> Figure {
        self.0.figure_with_controls().into()
    }
}
