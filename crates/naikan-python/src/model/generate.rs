//! `Model.generate`.

use std::sync::Arc;

use naikan_model::{At, Decode, Generation, Site, Stop};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::{Edits, Loaded, Prompts};
use crate::arrays::Array;
use crate::error::Result;

/// What the model wrote after one prompt. `str(reply)` is its text.
#[pyclass(module = "naikan", frozen, get_all)]
pub(crate) struct Reply {
    /// The text before the end token or the stop text.
    text: String,
    /// Its tokens, with those of a stop text but without an end token.
    ids: Vec<u32>,
    /// Why it ended: "end_of_turn", "text", "max_tokens" or "context".
    stop: &'static str,
    /// For each edit, at how many positions it applied. It is 0 if the edit waited for a text
    /// in vain.
    edited: Vec<usize>,
    /// An array `[positions, ...]` for each site that was captured.
    captures: Py<PyDict>,
}

#[pymethods]
impl Reply {
    fn __str__(&self) -> &str {
        &self.text
    }

    fn __repr__(&self) -> String {
        format!("<naikan.Reply {:?}, stop {}>", self.text, self.stop)
    }
}

pub(super) struct Request {
    pub(super) prompts: Prompts,
    pub(super) edits: Edits,
    pub(super) decode: Decode,
    pub(super) sites: Vec<Site>,
    pub(super) at: At,
}

/// A reply on its way to Python.
struct Written {
    reply: naikan_model::Reply,
    edited: Vec<usize>,
    captures: Vec<(String, Array)>,
}

impl Request {
    pub(super) fn run(self, py: Python<'_>, model: &Arc<Loaded>) -> Result<Vec<Reply>> {
        let Self { prompts, edits, decode, sites, at } = self;
        let written = model.work(py, move |held| {
            let prompts = prompts.encode(held)?;
            let run = edits.run(held, &prompts, "Generating")?;
            by_prompt(run.capture_each(sites, at).generate(&decode)?, &edits)
        })?;

        let mut replies = Vec::new();
        for Written { reply, edited, captures } in written {
            replies.push(Reply {
                text: reply.text().into(),
                ids: reply.ids().into(),
                stop: name_of(reply.stop()),
                edited,
                captures: captures.into_py_dict(py)?.unbind(),
            });
        }
        Ok(replies)
    }
}

fn by_prompt(generation: Generation, edits: &Edits) -> Result<Vec<Written>> {
    let mut written = Vec::new();
    for reply in generation.replies {
        let edited = edits.counts(reply.edited());
        written.push(Written { reply, edited, captures: Vec::new() });
    }
    for activations in generation.captures.iter() {
        for (one, tensor) in written.iter_mut().zip(activations.tensors()) {
            one.captures.push((activations.site().to_string(), Array::of_tensor(tensor)?));
        }
    }
    Ok(written)
}

fn name_of(stop: &Stop) -> &'static str {
    match stop {
        Stop::EndOfTurn => "end_of_turn",
        Stop::Text(_) => "text",
        Stop::MaxTokens => "max_tokens",
        Stop::Context => "context",
        _ => "other",
    }
}
