//! Prompts, from texts, templates and conversations.

use std::collections::BTreeMap;
use std::sync::Arc;

use naikan_model::{Checkpoint, Message, Text};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyRange};

use super::{Held, Loaded};
use crate::call::call;
use crate::error::{Result, refuse, wrong_type};
use crate::inputs::{Object, brief, items};

/// Tokens with named spans. `Model.prompt`, `Model.chat` and `Model.read_prompts` make
/// them.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Prompt {
    prompt: naikan_model::Prompt,
    /// Whose tokens they are.
    checkpoint: Arc<Checkpoint>,
}

#[pymethods]
impl Prompt {
    /// Its text, or None if it was made from ids.
    #[getter]
    fn text(&self) -> Option<&str> {
        self.prompt.text()
    }

    /// Its tokens' ids, special ones included.
    #[getter]
    fn ids(&self) -> &[u32] {
        self.prompt.ids()
    }

    /// What each token spells.
    #[getter]
    fn tokens(&self) -> Result<Vec<String>> {
        let tokenizer = self.checkpoint.tokenizer()?;
        self.prompt.ids().iter().map(|&id| Ok(tokenizer.decode(&[id])?)).collect()
    }

    /// The positions of each span's tokens.
    #[getter]
    fn spans<'py>(&self, py: Python<'py>) -> Result<BTreeMap<&str, Bound<'py, PyRange>>> {
        let mut spans = BTreeMap::new();
        for name in self.prompt.span_names() {
            let positions = self.prompt.span(name).unwrap_or_default();
            spans.insert(name, PyRange::new(py, positions.start as isize, positions.end as isize)?);
        }
        Ok(spans)
    }

    fn __repr__(&self) -> String {
        match self.prompt.text() {
            Some(text) => format!("<naikan.Prompt {text:?}>"),
            None => format!("<naikan.Prompt {:?}>", self.prompt.ids()),
        }
    }
}

impl Prompt {
    pub(super) fn new(prompt: naikan_model::Prompt, checkpoint: &Arc<Checkpoint>) -> Self {
        Self { prompt, checkpoint: checkpoint.clone() }
    }

    /// The one that `make` gives. It does not wait for the model's turn.
    pub(super) fn made(
        py: Python<'_>,
        model: &Loaded,
        make: impl FnOnce(&Checkpoint) -> naikan_model::Result<naikan_model::Prompt> + Send + 'static,
    ) -> Result<Self> {
        let checkpoint = model.checkpoint.clone();
        call(py, move || {
            let prompt = make(&checkpoint)?;
            warn_of_two_start_tokens(&prompt, &checkpoint);
            Ok(Self::new(prompt, &checkpoint))
        })
    }
}

/// A call's prompts. Those that are texts are encoded by its worker.
pub(crate) struct Prompts {
    /// The argument's name.
    what: &'static str,
    given: Vec<Given>,
}

enum Given {
    Text(String),
    Encoded(naikan_model::Prompt),
}

impl Prompts {
    pub(crate) fn read(value: &Object<'_>, what: &'static str, model: &Loaded) -> Result<Self> {
        let mut given = Vec::new();
        for (index, item) in items(value, what)?.iter().enumerate() {
            if let Ok(prompt) = item.cast::<Prompt>() {
                let Prompt { prompt, checkpoint } = prompt.get();
                if checkpoint.settings_digest() != model.checkpoint.settings_digest() {
                    return refuse(format!(
                        "{what}[{index}] was made by a model with another tokenizer"
                    ));
                }
                given.push(Given::Encoded(prompt.clone()));
            } else if let Ok(text) = item.extract() {
                given.push(Given::Text(text));
            } else {
                return wrong_type(format!(
                    "{what}[{index}] must be a text or a Prompt, not {}",
                    brief(item)
                ));
            }
        }
        if given.is_empty() {
            return refuse(format!("the list `{what}` is empty"));
        }
        Ok(Self { what, given })
    }

    pub(crate) fn len(&self) -> usize {
        self.given.len()
    }

    /// As a file of them would be encoded.
    pub(crate) fn encode(self, held: &Held<'_>) -> Result<Vec<naikan_model::Prompt>> {
        let checkpoint = &held.loaded.checkpoint;
        self.encode_with(|text| {
            let prompt = checkpoint.encode_within_context(text.into())?;
            warn_of_two_start_tokens(&prompt, checkpoint);
            Ok(prompt)
        })
    }

    /// The first `most` tokens of each, as of the documents of a corpus.
    pub(crate) fn encode_starts(
        self,
        held: &Held<'_>,
        most: usize,
    ) -> Result<Vec<naikan_model::Prompt>> {
        let whole = self.encode_with(|text| held.model.tokenizer()?.encode(text))?;
        whole.iter().map(|prompt| Ok(prompt.first_tokens(most)?)).collect()
    }

    fn encode_with(
        self,
        encode: impl Fn(String) -> naikan_model::Result<naikan_model::Prompt>,
    ) -> Result<Vec<naikan_model::Prompt>> {
        let mut prompts = Vec::new();
        for (index, given) in self.given.into_iter().enumerate() {
            naikan_io::check_interrupt()?;
            let prompt = match given {
                Given::Encoded(prompt) => Ok(prompt),
                Given::Text(text) => encode(text),
            };
            prompts.push(prompt.or_else(|why| refuse(format!("{}[{index}]: {why}", self.what)))?);
        }
        Ok(naikan_model::Prompt::number_copies(prompts))
    }
}

/// A text from another library's chat template spells the start token, and the tokenizer
/// adds its own.
fn warn_of_two_start_tokens(prompt: &naikan_model::Prompt, checkpoint: &Checkpoint) {
    let (Some(text), &[first, second, ..]) = (prompt.text(), prompt.ids()) else { return };
    if first != second {
        return;
    }
    let Ok(start) = checkpoint.tokenizer().and_then(|tokenizer| tokenizer.decode(&[first])) else {
        return;
    };
    if text.strip_prefix(&start).is_some_and(|rest| !rest.starts_with(&start)) {
        naikan_io::warn(format_args!(
            "a prompt starts with {start} twice, since the tokenizer adds one; leave it out of the \
             text, or use `Model.chat`"
        ));
    }
}

/// [`Text::fill`] from a dict.
pub(super) fn filled(template: &str, spans: Option<&Bound<'_, PyDict>>) -> Result<Text> {
    let mut fields: Vec<(String, String)> = Vec::new();
    for (name, value) in spans.into_iter().flatten() {
        let Ok(text) = value.extract() else {
            return wrong_type(format!("the span `{name}` must be a text, not {}", brief(&value)));
        };
        fields.push((name.extract()?, text));
    }
    let fields = Vec::from_iter(fields.iter().map(|(name, text)| (name.as_str(), text.as_str())));
    Ok(Text::fill(template, &fields)?)
}

/// As in a file of prompts, a turn is a template only if it has spans.
fn content(text: &str, spans: Option<&Bound<'_, PyDict>>) -> Result<Text> {
    if spans.is_some() { filled(text, spans) } else { Ok(text.into()) }
}

/// `Model.chat` takes its options and its spans alike, as keywords.
pub(super) fn refuse_options_as_spans(
    conversation: &Object<'_>,
    spans: Option<&Bound<'_, PyDict>>,
) -> Result<()> {
    if spans.is_some_and(|spans| spans.contains("enable_thinking").unwrap_or(false)) {
        return wrong_type("`enable_thinking` is called `thinking` here");
    }
    let Ok(text) = conversation.extract::<String>() else { return Ok(()) };
    match ["{system}", "{reply}", "{thinking}"].iter().find(|field| text.contains(*field)) {
        Some(field) => refuse(format!(
            "{field} cannot be filled, since `chat` has an option of that name; rename it, or give a \
             list of turns"
        )),
        None => Ok(()),
    }
}

/// The turns that `Model.chat` was given.
pub(super) fn messages(
    conversation: &Object<'_>,
    system: Option<&str>,
    spans: Option<&Bound<'_, PyDict>>,
) -> Result<Vec<Message>> {
    let mut messages = Vec::from_iter(system.map(Message::system));
    if let Ok(text) = conversation.extract::<String>() {
        messages.push(Message::user(content(&text, spans)?));
        return Ok(messages);
    }
    if let Some(spans) = spans {
        return wrong_type(format!(
            "{} is no argument of `chat`; in a list of turns, each has its own \"spans\"",
            spans.keys()
        ));
    }
    for turn in items(conversation, "the conversation")? {
        messages.push(message(&turn)?);
    }
    Ok(messages)
}

fn message(turn: &Object<'_>) -> Result<Message> {
    let malformed = || {
        wrong_type(format!(
            "a turn is a dict with the texts \"role\" and \"content\", and perhaps a dict \"spans\", \
             not {}. `chat` makes one prompt",
            brief(turn)
        ))
    };
    let Ok(mut fields) = turn.extract::<BTreeMap<String, Object<'_>>>() else { return malformed() };
    let mut text = |name: &str| fields.remove(name)?.extract::<String>().ok();
    let (Some(role), Some(words)) = (text("role"), text("content")) else { return malformed() };
    let spans = fields.remove("spans").map(Bound::cast_into::<PyDict>).transpose();
    match spans {
        Ok(spans) if fields.is_empty() => {
            Ok(Message::new(&role, content(&words, spans.as_ref())?)?)
        }
        _ => malformed(),
    }
}
