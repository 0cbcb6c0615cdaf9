//! `Model.capture`.

use std::sync::Arc;

use naikan_model::tch::Tensor;
use naikan_model::{Activations, Architecture, At, Site};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::{Edits, Loaded, Prompts};
use crate::arrays::Array;
use crate::error::{Result, refuse};

pub(super) struct Request {
    pub(super) prompts: Prompts,
    pub(super) sites: Vec<Site>,
    pub(super) at: At,
    pub(super) edits: Edits,
    pub(super) mean: bool,
}

/// One site's activations. Which it is follows from the request, and never from the
/// prompts' lengths.
#[derive(IntoPyObject)]
enum Captured {
    RowForEachPrompt(Array),
    ArrayForEachPrompt(Vec<Array>),
}

impl Request {
    pub(super) fn run<'py>(
        self,
        py: Python<'py>,
        model: &Arc<Loaded>,
    ) -> Result<Bound<'py, PyDict>> {
        let Self { prompts, sites, at, edits, mean } = self;
        if mean && let Some(site) = sites.iter().find(|&&site| is_an_attention_map(site)) {
            return refuse(format!("{site} has a column for each key, so it has no mean"));
        }
        let by_site = model.work(py, move |held| {
            let prompts = prompts.encode(held)?;
            let run = edits.run(held, &prompts, "Capturing")?;
            let captures = run.capture_each(sites, at).forward()?;

            let mut by_site = Vec::new();
            for activations in captures.iter() {
                let captured = if mean {
                    Captured::RowForEachPrompt(means(activations, held.model.architecture())?)
                } else {
                    whole(activations)?
                };
                by_site.push((activations.site().to_string(), captured));
            }
            Ok(by_site)
        })?;
        Ok(by_site.into_py_dict(py)?)
    }
}

fn means(activations: &Activations, architecture: &Architecture) -> Result<Array> {
    let means = activations.mean()?;
    let mut shape = vec![means.nrows()];
    shape.extend(activations.site().shape(architecture, 1));
    Ok(Array::of_matrix(means.as_ref()).with_shape(shape))
}

fn whole(activations: &Activations) -> Result<Captured> {
    let tensors = Vec::from_iter(activations.tensors());
    let is_one_token =
        matches!(activations.at(), At::Last | At::Index(_) | At::FirstOf(_) | At::LastOf(_));
    if is_one_token && !is_an_attention_map(activations.site()) {
        return Ok(Captured::RowForEachPrompt(Array::of_tensor(&Tensor::f_cat(&tensors, 0)?)?));
    }
    let arrays = tensors.into_iter().map(|tensor| Ok(Array::of_tensor(tensor)?));
    Ok(Captured::ArrayForEachPrompt(arrays.collect::<Result<_>>()?))
}

pub(super) fn is_an_attention_map(site: Site) -> bool {
    matches!(site, Site::Scores(_) | Site::Pattern(_))
}
