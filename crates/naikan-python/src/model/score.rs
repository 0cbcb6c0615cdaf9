//! `Model.score`.

use std::sync::Arc;

use naikan_model::Score;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::{Edits, Loaded, Prompts};
use crate::arrays::Array;
use crate::error::{Result, refuse, wrong_type};
use crate::inputs::{Object, items, texts};

/// How likely some continuations are. Logarithms are natural.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Scores(Vec<Vec<Score>>);

#[pymethods]
impl Scores {
    /// The log-probability of each whole continuation, `[prompts, candidates]`.
    #[getter]
    fn totals(&self) -> Array {
        Array::of_rows(&self.each(Score::total))
    }

    /// The log-probability of each token: for each prompt, an array for each candidate.
    #[getter]
    fn log_probs(&self) -> Vec<Vec<Array>> {
        self.each(|score| Array::of_vector(score.log_probs()))
    }

    /// Those tokens' ids.
    #[getter]
    fn ids(&self) -> Vec<Vec<Vec<u32>>> {
        self.each(|score| score.ids().into())
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Ok(format!("<naikan.Scores with totals\n{}>", self.totals().into_pyobject(py)?))
    }
}

impl Scores {
    fn each<T>(&self, value: impl Fn(&Score) -> T) -> Vec<Vec<T>> {
        self.0.iter().map(|scores| scores.iter().map(&value).collect()).collect()
    }
}

pub(super) struct Request {
    pub(super) prompts: Prompts,
    pub(super) candidates: Vec<Vec<String>>,
    pub(super) edits: Edits,
}

impl Request {
    pub(super) fn run(self, py: Python<'_>, model: &Arc<Loaded>) -> Result<Scores> {
        let Self { prompts, candidates, edits } = self;
        model.work(py, move |held| {
            let prompts = prompts.encode(held)?;
            Ok(Scores(edits.run(held, &prompts, "Scoring")?.score(&candidates)?))
        })
    }
}

/// A list for each of so many `prompts`.
pub(super) fn candidates(value: &Object<'_>, prompts: usize) -> Result<Vec<Vec<String>>> {
    let is_a_matrix = value.getattr("ndim").is_ok_and(|axes| axes.eq(2).unwrap_or(false));
    let rows = if is_a_matrix {
        let matrix = value.py().import("numpy")?.call_method1("asarray", (value,))?;
        matrix.call_method0("tolist")?.extract()?
    } else {
        items(value, "candidates")?
    };
    let is_a_list = |row: &Object<'_>| !row.is_instance_of::<PyString>() && row.try_iter().is_ok();
    if !rows.iter().any(is_a_list) {
        let shared = texts(&rows.into_pyobject(value.py())?, "candidates")?;
        return Ok(vec![shared; prompts]);
    }

    let mut lists = Vec::new();
    for (prompt, row) in rows.iter().enumerate() {
        if !is_a_list(row) {
            return wrong_type(format!("candidates[{prompt}] must be a list, as the others are"));
        }
        let list = texts(row, &format!("candidates[{prompt}]"))?;
        let expected = lists.first().map_or(list.len(), Vec::len);
        if list.len() != expected {
            return refuse(format!(
                "prompt 0 has {expected} candidates and prompt {prompt} has {}; each needs equally many",
                list.len()
            ));
        }
        lists.push(list);
    }
    Ok(lists)
}
