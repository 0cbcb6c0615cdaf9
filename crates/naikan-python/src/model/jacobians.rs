//! `Model.jacobians`.

use std::sync::Arc;

use naikan_linalg::JacobianMean;
use naikan_model::{Derivative, Jacobian, Site};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Edits, Loaded, Prompts};
use crate::arrays::{Array, append_rows};
use crate::error::{Result, refuse};

/// The derivative `J` of an object's state `o` by a subject's state `s`. Heads lie side
/// by side.
#[pyclass(module = "naikan", frozen, get_all)]
pub(crate) struct Jacobians {
    /// `J`, `[prompts, object, subject]`, or its mean, `[object, subject]`.
    weight: Py<PyAny>,
    /// `o - J s`, `[prompts, object]`, or its mean, `[object]`.
    bias: Py<PyAny>,
    /// `s`, `[prompts, subject]`.
    subjects: Py<PyAny>,
    /// `o`, `[prompts, object]`.
    objects: Py<PyAny>,
}

#[pymethods]
impl Jacobians {
    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Ok(format!("<naikan.Jacobians with weight {}>", self.weight.getattr(py, "shape")?))
    }
}

pub(super) struct Request {
    pub(super) prompts: Prompts,
    pub(super) edits: Edits,
    pub(super) derivative: Derivative,
    pub(super) objects: Vec<Site>,
    pub(super) mean: bool,
}

impl Request {
    pub(super) fn run<'py>(
        self,
        py: Python<'py>,
        model: &Arc<Loaded>,
    ) -> Result<Bound<'py, PyDict>> {
        let Self { prompts, edits, derivative, objects, mean } = self;
        if edits.has_a_function() {
            return refuse("no derivative can be taken through an edit that is a Python function");
        }
        let mut gathered = Vec::from_iter(objects.iter().map(|_| Gathered::new(mean)));
        let gathered = model.work(py, move |held| {
            let prompts = prompts.encode(held)?;
            for by_site in edits.run(held, &prompts, "Jacobians")?.jacobians(&derivative)? {
                for (all, jacobian) in gathered.iter_mut().zip(by_site?) {
                    all.add(&jacobian)?;
                }
            }
            Ok(gathered)
        })?;

        let by_site = PyDict::new(py);
        for (site, all) in objects.iter().zip(gathered) {
            by_site.set_item(site.to_string(), all.finish(py)?)?;
        }
        Ok(by_site)
    }
}

/// One site's Jacobians so far.
struct Gathered {
    kept: Kept,
    subjects: Vec<Vec<f64>>,
    objects: Vec<Vec<f64>>,
}

enum Kept {
    Each { weights: Vec<f64>, biases: Vec<Vec<f64>> },
    Mean(JacobianMean),
}

impl Gathered {
    fn new(mean: bool) -> Self {
        let kept = if mean {
            Kept::Mean(JacobianMean::default())
        } else {
            Kept::Each { weights: Vec::new(), biases: Vec::new() }
        };
        Self { kept, subjects: Vec::new(), objects: Vec::new() }
    }

    fn add(&mut self, jacobian: &Jacobian) -> Result<()> {
        match &mut self.kept {
            Kept::Each { weights, biases } => {
                append_rows(weights, jacobian.weight());
                biases.push(jacobian.bias());
            }
            Kept::Mean(mean) => {
                mean.add(jacobian.weight(), jacobian.subject(), jacobian.object())?;
            }
        }
        self.subjects.push(jacobian.subject().into());
        self.objects.push(jacobian.object().into());
        Ok(())
    }

    fn finish(self, py: Python<'_>) -> Result<Jacobians> {
        let Self { kept, subjects, objects } = self;
        let (weight, bias) = match kept {
            Kept::Each { weights, biases } => {
                let shape = vec![subjects.len(), objects[0].len(), subjects[0].len()];
                (Array::new(shape, weights), Array::of_rows(&biases))
            }
            Kept::Mean(mean) => {
                let (weight, bias) = mean.finish()?;
                (Array::of_matrix(weight.as_ref()), Array::of_vector(bias))
            }
        };
        Ok(Jacobians {
            weight: weight.into_py_any(py)?,
            bias: bias.into_py_any(py)?,
            subjects: Array::of_rows(&subjects).into_py_any(py)?,
            objects: Array::of_rows(&objects).into_py_any(py)?,
        })
    }
}
