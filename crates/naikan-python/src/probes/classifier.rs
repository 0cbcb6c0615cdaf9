//! The class `Probe`.

use std::path::PathBuf;

use naikan_io::warn;
use naikan_probe::{Learner, Search, Selection};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::arrays::{Array, Numbers};
use crate::call::call;
use crate::error::{Result, refuse};
use crate::inputs::{self, LabelNames, Object, list_of};
use crate::shown::plain;

const NOT_CONVERGED: &str = "a fit did not converge; standardise the features or lower C";

/// A fitted linear classifier. Its weights apply to features as they were given.
///
/// Features are `[rows, width]`, and labels are texts or numbers.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Probe {
    probe: naikan_probe::Probe,
    names: LabelNames,
    /// Null unless it came from a search.
    selection: Value,
}

#[pymethods]
impl Probe {
    /// Fits all rows with one penalty.
    ///
    /// `method` is "logistic" or "svm", which are scikit-learn's `LogisticRegression` and
    /// `LinearSVC` with its `C`, or "mean-difference". `balanced` gives each class the same
    /// weight in all.
    #[staticmethod]
    #[pyo3(signature = (
        features, labels, *, method = "logistic", c = 1.0, balanced = false, standardise = false,
    ))]
    fn fit(
        features: Numbers,
        labels: &Object<'_>,
        method: &str,
        c: f64,
        balanced: bool,
        standardise: bool,
    ) -> Result<Self> {
        let learner = learner(method, balanced, standardise)?.with_c(c);
        let (texts, names) = LabelNames::read(labels, "labels")?;
        let probe = call(labels.py(), move || {
            let probe = learner.fit(&features.matrix("the features")?, &texts)?;
            if !probe.converged() {
                warn(NOT_CONVERGED);
            }
            Ok(probe)
        })?;
        Ok(Self::new(probe, names))
    }

    /// Fits the training rows, chooses C on the validation rows, refits on both, and scores
    /// the test rows.
    ///
    /// `parts` is as `split` gives it. The default `cs` are the powers of ten from 0.0001 to
    /// 1.
    #[staticmethod]
    #[pyo3(signature = (
        features, labels, parts, *, method = "logistic", cs = None, balanced = false, standardise = true,
    ))]
    fn search(
        features: Numbers,
        labels: &Object<'_>,
        parts: &Object<'_>,
        method: &str,
        cs: Option<&Object<'_>>,
        balanced: bool,
        standardise: bool,
    ) -> Result<Self> {
        let mut search = Search::new(learner(method, balanced, standardise)?);
        if let Some(cs) = cs {
            search = search.with_cs(&list_of(cs, "cs", "a number")?);
        }
        let (texts, names) = LabelNames::read(labels, "labels")?;
        let parts = inputs::parts(parts)?;
        let found = call(labels.py(), move || {
            let found = search.validate(&features.matrix("the features")?, &texts, &parts)?;
            if !found.converged {
                warn(NOT_CONVERGED);
            }
            Ok(found)
        })?;
        Ok(Self { selection: described(&found), probe: found.probe, names })
    }

    /// Reads what `save` or a command wrote.
    ///
    /// Its classes are whole numbers or booleans if all are spelt so, and otherwise texts.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        let probe = naikan_probe::Probe::load(path)?;
        let names = LabelNames::in_a_file(py, probe.classes())?;
        Ok(Self::new(probe, names))
    }

    /// Writes it to a safetensors file.
    fn save(&self, path: PathBuf) -> Result<()> {
        Ok(self.probe.save(path)?)
    }

    /// The labels, sorted.
    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.names.restore(py, self.probe.classes())
    }

    /// `[classes, width]`. With two classes there is one row, and a positive score means the
    /// second.
    #[getter]
    fn weights(&self) -> Array {
        Array::of_matrix(self.probe.weights())
    }

    /// One for each row of weights.
    #[getter]
    fn intercepts(&self) -> Array {
        Array::of_vector(self.probe.intercepts())
    }

    /// Whether the solver reached the optimum.
    #[getter]
    fn converged(&self) -> bool {
        self.probe.converged()
    }

    /// From `search`: the chosen "c", each that was "tried", "validation_macro_f1" and
    /// "test_macro_f1".
    #[getter]
    fn selection<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        plain(py, &self.selection)
    }

    /// Each row's class.
    fn predict<'py>(&self, py: Python<'py>, features: Numbers) -> Result<Object<'py>> {
        let classes = py.detach(|| -> Result<_> {
            Ok(self.probe.predict(&features.matrix("the features")?)?)
        })?;
        self.names.restore(py, &classes)
    }

    /// `features @ weights.T + intercepts`.
    fn scores(&self, py: Python<'_>, features: Numbers) -> Result<Array> {
        py.detach(|| {
            let scores = self.probe.scores(&features.matrix("the features")?)?;
            Ok(Array::of_matrix(scores.as_ref()))
        })
    }

    /// `[rows, classes]`. Only logistic regression has them.
    fn probabilities(&self, py: Python<'_>, features: Numbers) -> Result<Array> {
        py.detach(|| {
            let probabilities = self.probe.probabilities(&features.matrix("the features")?)?;
            Ok(Array::of_matrix(probabilities.as_ref()))
        })
    }

    /// The unit vector along which one class's score rises fastest: a direction to steer in.
    fn direction(&self, label: &Object<'_>) -> Result<Array> {
        Ok(Array::of_vector(self.probe.direction(&LabelNames::text_of(label)?)?))
    }

    fn __repr__(&self) -> String {
        let classes = self.probe.classes().len();
        format!(
            "<naikan.Probe of {classes} classes in {} dimensions>",
            self.probe.weights().ncols()
        )
    }
}

impl Probe {
    pub(crate) fn new(probe: naikan_probe::Probe, names: LabelNames) -> Self {
        Self { probe, names, selection: Value::Null }
    }

    pub(super) fn with_its_names(&self) -> (&naikan_probe::Probe, &LabelNames) {
        (&self.probe, &self.names)
    }
}

fn learner(method: &str, balanced: bool, standardise: bool) -> Result<Learner> {
    let learner = match method {
        "logistic" => Learner::logistic(),
        "svm" => Learner::svm(),
        "mean-difference" => Learner::mean_difference(),
        _ => {
            return refuse(format!(
                "`{method}` is not a method; use logistic, svm, mean-difference"
            ));
        }
    };
    Ok(learner.with_balance(balanced).with_standardising(standardise))
}

fn described(found: &Selection) -> Value {
    json!({
        "c": found.c,
        "tried": found.tried,
        "validation_macro_f1": found.validation_f1,
        "test_macro_f1": found.test.as_ref().map(|test| test.macro_f1),
    })
}
