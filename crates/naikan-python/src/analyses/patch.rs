//! Patching.

use std::sync::Arc;

use naikan_analysis::patch::{self as analysis, Method, Pair, Patching};
use naikan_model::{Prompt, Tokenizer};
use pyo3::prelude::*;

use super::{Analysis, sites};
use crate::arrays::Array;
use crate::error::{Result, refuse};
use crate::inputs::{self, Object, Positions, choice, texts};
use crate::model::{Model, Prompts};
use crate::shown::{Columns, Estimate, Figure, columns};

/// Finds where a model carries the difference between clean and corrupted prompts.
///
/// The metric is logit(answer) - logit(foil) at the last token. Clean activations go into
/// the corrupted run, and an effect is (patched - corrupted) / (clean - corrupted).
/// `answer` and `foil` are each one token, so in English they start with a space. Each is
/// one text for all pairs, or has one for each.
///
/// `site` is swept in `layers`, which are all by default. `method` is "exact", "gradient"
/// for attribution patching, or "direct" for direct logit attribution. `by` is "head" at
/// a site with heads, and otherwise "position". A head is patched at `positions`, or at
/// all. An interval leaves out whole `groups`. `fold_value_biases` gives direct shares as
/// TransformerLens does.
///
/// The two prompts of a pair have equally many tokens. To sweep pairs of different
/// lengths by position, make them with `Model.prompt`, whose spans align them.
#[pyfunction]
#[pyo3(signature = (
    model, clean, corrupted, answer, foil, *, site = "resid_pre", layers = None, method = "exact",
    by = None, positions = None, groups = None, fold_value_biases = false,
))]
pub(crate) fn patch<'py>(
    py: Python<'py>,
    model: &Model,
    clean: &Object<'py>,
    corrupted: &Object<'py>,
    answer: &Object<'py>,
    foil: &Object<'py>,
    site: &str,
    layers: Option<&Object<'py>>,
    method: &str,
    by: Option<&str>,
    positions: Option<Positions>,
    groups: Option<&Object<'py>>,
    fold_value_biases: bool,
) -> Result<Bound<'py, Effects>> {
    let clean = Prompts::read(clean, "clean", &model.0)?;
    let corrupted = Prompts::read(corrupted, "corrupted", &model.0)?;
    if clean.len() != corrupted.len() {
        return refuse(format!(
            "{} clean prompts came with {} corrupted ones",
            clean.len(),
            corrupted.len()
        ));
    }
    let answers = one_for_each(answer, "answer", clean.len())?;
    let foils = one_for_each(foil, "foil", clean.len())?;
    let patching = Patching::new(sites(model, site, layers)?)
        .with_method(choice(method, "a method")?)
        .with_axis(by.map(|name| choice(name, "what a sweep goes by")).transpose()?)
        .with_positions(positions.map(|positions| positions.0))
        .with_groups(inputs::groups(groups)?)
        .with_folded_value_biases(fold_value_biases);

    let effects = model.0.work(py, move |held| {
        let prompts = clean.encode(held)?.into_iter().zip(corrupted.encode(held)?);
        let pairs = pairs(held.model.tokenizer()?, prompts, &answers, &foils)?;
        Ok(Arc::new(patching.run(held.host(), &pairs)?))
    })?;
    let tabled = effects.clone();
    let shared =
        Analysis::new(&*effects, effects.report(), &effects.cautions, move || tabled.table())?;
    shared.with(py, Effects(effects))
}

fn one_for_each(value: &Object<'_>, what: &str, pairs: usize) -> Result<Vec<String>> {
    if let Ok(text) = value.extract() {
        return Ok(vec![text; pairs]);
    }
    let list = texts(value, what)?;
    if list.len() != pairs {
        return refuse(format!("{pairs} pairs came with a list `{what}` of {}", list.len()));
    }
    Ok(list)
}

fn pairs(
    tokenizer: &Tokenizer,
    prompts: impl Iterator<Item = (Prompt, Prompt)>,
    answers: &[String],
    foils: &[String],
) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    for (index, (clean, corrupted)) in prompts.enumerate() {
        let pair = Pair::of_prompts(tokenizer, clean, corrupted, &answers[index], &foils[index]);
        pairs.push(pair.or_else(|why| refuse(format!("pair {index}: {why}")))?);
    }
    Ok(pairs)
}

/// What `patch` found. Its table has a row for each layer and column, with the effect's
/// 95% interval.
#[pyclass(module = "naikan", frozen, extends = Analysis)]
pub(crate) struct Effects(Arc<analysis::Effects>);

#[pymethods]
impl Effects {
    /// The effects, `[layers, columns]`. From the direct method they are shares, in logits.
    #[getter]
    fn values(&self) -> Array {
        Array::of_rows(&self.0.values())
    }

    /// The layer of each row.
    #[getter]
    fn layers(&self) -> &[usize] {
        &self.0.layers
    }

    /// Each column's head, or its token in the first clean prompt. A span's name is in
    /// brackets.
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.0.columns.iter().map(|column| column.label.as_str()).collect()
    }

    /// The mean metric after the clean prompts.
    #[getter]
    fn clean(&self) -> Estimate {
        self.0.clean.into()
    }

    /// The mean metric after the corrupted prompts.
    #[getter]
    fn corrupted(&self) -> Estimate {
        self.0.corrupted.into()
    }

    /// The map, with the first layer at the bottom.
    fn figure(&self) -> Figure {
        self.0.figure().into()
    }

    /// A table with a row for each pair, layer and column, in logits.
    fn table_by_pair<'py>(&self, py: Python<'py>) -> Result<Columns<'py>> {
        columns(py, &self.0.table_by_pair())
    }

    /// From the direct method: a table of every part's share. They sum to the clean metric.
    fn table_of_shares<'py>(&self, py: Python<'py>) -> Result<Columns<'py>> {
        if self.0.method != Method::Direct {
            return refuse("only the direct method has shares");
        }
        columns(py, &self.0.table_of_shares())
    }
}
