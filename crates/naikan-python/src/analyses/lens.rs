//! The logit lens and the Jacobian lens.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use naikan_analysis::lens::{self as analysis, Command, Guess, Lens, Reading, Results};
use naikan_kit::Study;
use naikan_model::At;
use pyo3::prelude::*;

use super::{Analysis, of_prompt};
use crate::arrays::Array;
use crate::call::call;
use crate::error::{Result, refuse};
use crate::inputs::{Object, Positions};
use crate::model::{Model, Prompts};
use crate::shown::Figure;

/// Reads the `top` likeliest next tokens from every layer, at `positions`, which are
/// "all" by default.
///
/// It is the logit lens, unless `jacobians` is given.
#[pyfunction]
#[pyo3(signature = (model, prompts, *, top = 5, positions = Positions(At::All), jacobians = None))]
pub(crate) fn lens<'py>(
    py: Python<'py>,
    model: &Model,
    prompts: &Object<'py>,
    top: usize,
    positions: Positions,
    jacobians: Option<&JacobianLens>,
) -> Result<Bound<'py, Readings>> {
    let prompts = Prompts::read(prompts, "prompts", &model.0)?;
    let jacobians = jacobians.cloned();
    let mut results = model.0.work(py, move |held| {
        let fitted = jacobians.as_ref().map(JacobianLens::fitted);
        let (lens, host) = match &fitted {
            Some(fitted) => (Lens::jacobian(fitted), held.named_host()?),
            None => (Lens::logit(), held.host()),
        };
        let lens = lens.with_top(top).with_positions(positions.0);
        Ok(Results::new(lens.read(host, &prompts.encode(held)?)?, fitted.as_deref()))
    })?;
    let report = Command::report(&results);
    // They are not among the fields that are serialised.
    let readings = Arc::new(std::mem::take(&mut results.readings));
    let tabled = readings.clone();
    let table = move || Reading::table(&tabled);
    let shared = Analysis::new(&results, report, &results.cautions, table)?;
    shared.with(py, Readings(readings))
}

/// What `lens` read. Its table has a row for each prompt, layer, position and rank.
#[pyclass(module = "naikan", frozen, extends = Analysis)]
pub(crate) struct Readings(Arc<Vec<Reading>>);

#[pymethods]
impl Readings {
    /// One prompt's likeliest tokens, as lists `[layer][position][rank]`.
    #[pyo3(signature = (prompt = 0))]
    fn tokens(&self, prompt: usize) -> Result<Vec<Vec<Vec<String>>>> {
        let texts =
            |guesses: &Vec<Guess>| guesses.iter().map(|one| one.token.text.clone()).collect();
        let layers = of_prompt(&self.0, prompt)?.guesses.iter();
        Ok(layers.map(|positions| positions.iter().map(texts).collect()).collect())
    }

    /// Those tokens' probabilities, `[layers, positions, ranks]`.
    #[pyo3(signature = (prompt = 0))]
    fn probabilities(&self, prompt: usize) -> Result<Array> {
        let Reading { guesses, tokens, .. } = of_prompt(&self.0, prompt)?;
        let values = Vec::from_iter(guesses.iter().flatten().flatten().map(|one| one.probability));
        let ranks = values.len() / (guesses.len() * tokens.len()).max(1);
        Ok(Array::new(vec![guesses.len(), tokens.len(), ranks], values))
    }

    /// One prompt's likeliest token at each layer, for its last 24 positions.
    #[pyo3(signature = (prompt = 0))]
    fn figure(&self, prompt: usize) -> Result<Figure> {
        Ok(of_prompt(&self.0, prompt)?.figure("lens", &format!("Prompt {prompt}")).into())
    }
}

/// For each layer but the last, a mean Jacobian that carries a state into the last
/// layer's terms.
#[pyclass(module = "naikan", frozen)]
#[derive(Clone)]
pub(crate) struct JacobianLens(Arc<Mutex<analysis::JacobianLens>>);

#[pymethods]
impl JacobianLens {
    /// Fits it on the first `max_tokens` tokens of each text, less the first `skip_first` and
    /// the last.
    ///
    /// Published lenses use a hundred to a thousand texts.
    #[staticmethod]
    #[pyo3(signature = (model, texts, *, max_tokens = 128, skip_first = 16))]
    fn fit(
        model: &Model,
        texts: &Object<'_>,
        max_tokens: usize,
        skip_first: usize,
    ) -> Result<Self> {
        if max_tokens < 2 {
            return refuse(format!("max_tokens must be at least 2, not {max_tokens}"));
        }
        let corpus = Prompts::read(texts, "texts", &model.0)?;
        let most = max_tokens.min(model.architecture().context());
        model.0.work(texts.py(), move |held| {
            let corpus = corpus.encode_starts(held, most)?;
            Ok(analysis::JacobianLens::fit(held.named_host()?, &corpus, skip_first)?.into())
        })
    }

    /// Reads what `save` or the command `lens` wrote. Only the model that it was fitted on
    /// can use it.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        call(py, || Ok(analysis::JacobianLens::load(path)?.into()))
    }

    /// Writes it to a safetensors file.
    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        let lens = self.clone();
        call(py, move || Ok(lens.fitted().save(path)?))
    }

    /// One layer's matrix, `[width, width]`, whose rows are the last layer's coordinates.
    fn matrix(&self, py: Python<'_>, layer: usize) -> Result<Array> {
        let lens = self.clone();
        call(py, move || Ok(Array::of_tensor(&lens.fitted().matrix(layer)?)?))
    }
}

impl JacobianLens {
    /// Only a worker may wait for it.
    fn fitted(&self) -> MutexGuard<'_, analysis::JacobianLens> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<analysis::JacobianLens> for JacobianLens {
    fn from(lens: analysis::JacobianLens) -> Self {
        Self(Arc::new(Mutex::new(lens)))
    }
}
