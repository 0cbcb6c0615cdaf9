//! The class `Regression`.

use std::path::PathBuf;

use naikan_probe::{Ridge, RidgeSearch};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::arrays::{Array, Numbers};
use crate::call::call;
use crate::error::Result;
use crate::inputs::{self, Object, list_of};
use crate::shown::plain;

/// A fitted ridge regression. Its weights apply to features, `[rows, width]`, as they
/// were given.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Regression {
    regression: naikan_probe::Regression,
    /// Null unless it came from a search.
    selection: Value,
}

#[pymethods]
impl Regression {
    /// Fits all rows, as scikit-learn's `Ridge` does with its `alpha`.
    #[staticmethod]
    #[pyo3(signature = (features, values, *, alpha = 1.0, standardise = false))]
    fn fit(
        py: Python<'_>,
        features: Numbers,
        values: Numbers,
        alpha: f64,
        standardise: bool,
    ) -> Result<Self> {
        let ridge = Ridge::new(alpha).with_standardising(standardise);
        let values = values.vector("the values")?;
        call(py, move || Ok(Self::new(ridge.fit(&features.matrix("the features")?, &values)?)))
    }

    /// Fits the training rows, chooses alpha on the validation rows, refits on both, and
    /// scores the test rows.
    ///
    /// `parts` is as `split` gives it.
    #[staticmethod]
    #[pyo3(signature = (features, values, parts, *, alphas = None, standardise = true))]
    fn search(
        py: Python<'_>,
        features: Numbers,
        values: Numbers,
        parts: &Object<'_>,
        alphas: Option<&Object<'_>>,
        standardise: bool,
    ) -> Result<Self> {
        let mut search = RidgeSearch::default().with_standardising(standardise);
        if let Some(alphas) = alphas {
            search = search.with_alphas(&list_of(alphas, "alphas", "a number")?);
        }
        let values = values.vector("the values")?;
        let parts = inputs::parts(parts)?;
        let found = call(py, move || {
            Ok(search.validate(&features.matrix("the features")?, &values, &parts)?)
        })?;
        let selection = json!({
            "alpha": found.alpha,
            "tried": found.tried,
            "validation_r2": found.validation_r2,
            "test_r2": found.test_r2,
        });
        Ok(Self { regression: found.regression, selection })
    }

    /// Reads what `save` or a command wrote.
    #[staticmethod]
    fn load(path: PathBuf) -> Result<Self> {
        Ok(Self::new(naikan_probe::Regression::load(path)?))
    }

    /// Writes it to a safetensors file.
    fn save(&self, path: PathBuf) -> Result<()> {
        Ok(self.regression.save(path)?)
    }

    /// `[width]`. The prediction rises along them.
    #[getter]
    fn weights(&self) -> Array {
        Array::of_vector(self.regression.weights())
    }

    /// The prediction where every feature is zero.
    #[getter]
    fn intercept(&self) -> f64 {
        self.regression.intercept()
    }

    /// From `search`: the chosen "alpha", each that was "tried", "validation_r2" and
    /// "test_r2".
    #[getter]
    fn selection<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        plain(py, &self.selection)
    }

    /// `features @ weights + intercept`.
    fn predict(&self, py: Python<'_>, features: Numbers) -> Result<Array> {
        py.detach(|| {
            Ok(Array::of_vector(self.regression.predict(&features.matrix("the features")?)?))
        })
    }

    fn __repr__(&self) -> String {
        format!("<naikan.Regression in {} dimensions>", self.regression.weights().len())
    }
}

impl Regression {
    pub(crate) fn new(regression: naikan_probe::Regression) -> Self {
        Self { regression, selection: Value::Null }
    }
}
