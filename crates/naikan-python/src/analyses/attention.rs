//! Attention patterns.

use std::sync::Arc;

use naikan_analysis::Cautions;
use naikan_analysis::attention::{Command, Head, Patterns, Results};
use naikan_kit::Study;
use pyo3::prelude::*;

use super::{Analysis, of_prompt};
use crate::arrays::Array;
use crate::error::Result;
use crate::inputs::{Object, list_of};
use crate::model::{Model, Prompts};
use crate::shown::Figure;

/// Finds where attention heads look in each prompt.
///
/// Each of `heads` is a text. "9.6" is head 6 of layer 9, and "12" is every head of layer
/// 12.
#[pyfunction]
pub(crate) fn attention<'py>(
    py: Python<'py>,
    model: &Model,
    prompts: &Object<'py>,
    heads: &Object<'py>,
) -> Result<Bound<'py, Attention>> {
    let prompts = Prompts::read(prompts, "prompts", &model.0)?;
    // As a number, head 9.10 would be head 9.1.
    let names = list_of(heads, "heads", "a text such as \"9.6\"")?;
    let heads = Head::named(&names, model.architecture())?;
    let results = model.0.work(py, move |held| {
        let patterns = Patterns::of(held.host(), &prompts.encode(held)?, &heads)?;
        Ok(Arc::new(Results::new(heads, patterns)))
    })?;
    let tabled = results.clone();
    let table = move || Patterns::table(&tabled.patterns);
    let shared = Analysis::new(&*results, Command::report(&results), &Cautions::default(), table)?;
    shared.with(py, Attention(results))
}

/// What `attention` found. Its table has a row for each prompt, head, query and key that
/// the query sees.
#[pyclass(module = "naikan", frozen, extends = Analysis)]
pub(crate) struct Attention(Arc<Results>);

#[pymethods]
impl Attention {
    /// The heads, such as "9.6".
    #[getter]
    fn heads(&self) -> Vec<String> {
        self.0.heads.iter().map(Head::to_string).collect()
    }

    /// One prompt's patterns, `[heads, queries, keys]`.
    #[pyo3(signature = (prompt = 0))]
    fn weights(&self, prompt: usize) -> Result<Array> {
        let Patterns { tokens, heads, .. } = of_prompt(&self.0.patterns, prompt)?;
        let mut values = Vec::new();
        for seen in heads.iter().flat_map(|head| &head.weights) {
            values.extend(seen);
            values.extend(std::iter::repeat_n(0.0, tokens.len() - seen.len()));
        }
        Ok(Array::new(vec![heads.len(), tokens.len(), tokens.len()], values))
    }

    /// One prompt's patterns, with a panel for each head.
    #[pyo3(signature = (prompt = 0))]
    fn figure(&self, prompt: usize) -> Result<Figure> {
        let patterns = of_prompt(&self.0.patterns, prompt)?;
        Ok(patterns.figure("attention", &format!("Prompt {prompt}")).into())
    }
}
