//! The class `Model`. Its methods read their arguments, and the files beside this one do the rest.

mod capture;
mod edit;
mod function;
mod generate;
mod jacobians;
mod loaded;
mod prompt;
mod score;
mod weights;

use std::path::PathBuf;
use std::sync::Arc;

use naikan_model::{Architecture, At, ChatOptions, Decode, Derivative, JacobianPath};
use naikan_model::{Placement, PromptFile, Site};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub(crate) use edit::Edit;
use edit::Edits;
pub(crate) use generate::Reply;
pub(crate) use jacobians::Jacobians;
pub(crate) use loaded::{Held, Loaded};
pub(crate) use prompt::{Prompt, Prompts};
pub(crate) use score::Scores;
pub(crate) use weights::{Affine, Norm, Weights};

use crate::arrays::{Array, Numbers};
use crate::call::call;
use crate::error::{Result, refuse};
use crate::inputs::{Object, Positions, list_of, texts};

/// A language model, from a folder or a hub id with an optional `@revision`.
///
/// `device` is "auto", "cpu", "cuda:N", "mps", or a list such as "cuda:0,cuda:1" to
/// spread the layers over. `dtype` is "f32", "bf16", "f16" or "f64". The default is f32
/// on a CPU, and the checkpoint's own elsewhere. `nf4` holds the blocks' projections in 4
/// bits.
///
/// Wherever prompts are wanted, each is a text or a `Prompt`, and one alone is a list of
/// one. No call changes the model. Calls from several threads take turns.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Model(pub(crate) Arc<Loaded>);

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (name, *, device = "auto", dtype = None, nf4 = false))]
    fn new(
        py: Python<'_>,
        name: PathBuf,
        device: &str,
        dtype: Option<&str>,
        nf4: bool,
    ) -> Result<Self> {
        let placement = Placement::default()
            .with_devices(device.parse()?)
            .with_dtype(dtype.map(str::parse).transpose()?)
            .with_nf4(nf4);
        let loaded = call(py, move || Loaded::load(&name, &placement))?;
        Ok(Self(Arc::new(loaded)))
    }

    /// The folder or hub id that it was loaded from.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// The devices that it is on.
    #[getter]
    fn device(&self) -> &str {
        &self.0.device
    }

    /// The precision that it runs in.
    #[getter]
    fn dtype(&self) -> &str {
        &self.0.dtype
    }

    /// The number of blocks.
    #[getter]
    fn layers(&self) -> usize {
        self.architecture().layers()
    }

    /// The width of the residual stream.
    #[getter]
    fn width(&self) -> usize {
        self.architecture().width()
    }

    /// The number of query heads in a block.
    #[getter]
    fn heads(&self) -> usize {
        self.architecture().heads()
    }

    /// The number of key and value heads in a block.
    #[getter]
    fn kv_heads(&self) -> usize {
        self.architecture().kv_heads()
    }

    /// The width of one head.
    #[getter]
    fn head_dim(&self) -> usize {
        self.architecture().head_dim()
    }

    /// The number of neurons in an MLP.
    #[getter]
    fn mlp_width(&self) -> usize {
        self.architecture().mlp_width()
    }

    /// The number of logits.
    #[getter]
    fn vocabulary(&self) -> usize {
        self.architecture().vocabulary()
    }

    /// The most tokens that a prompt and its reply may hold.
    #[getter]
    fn context(&self) -> usize {
        self.architecture().context()
    }

    /// Every site that can be captured or edited, such as "resid_post.3", in the order of a
    /// pass.
    #[getter]
    fn sites(&self) -> Vec<String> {
        Site::of(self.architecture()).map(|site| site.to_string()).collect()
    }

    /// Its weights, to read.
    #[getter]
    fn weights(&self) -> Weights {
        Weights(self.0.clone())
    }

    /// Fills a template, and makes each value a named span.
    ///
    /// After `model.prompt("{city} is in", city="Osaka")`, the positions "last:city" are the
    /// last token of Osaka. `{{` and `}}` are literal braces.
    #[pyo3(signature = (template, /, **spans))]
    fn prompt(
        &self,
        py: Python<'_>,
        template: &str,
        spans: Option<&Bound<'_, PyDict>>,
    ) -> Result<Prompt> {
        let text = prompt::filled(template, spans)?;
        Prompt::made(py, &self.0, |checkpoint| checkpoint.encode_within_context(text))
    }

    /// A prompt of exactly these tokens.
    fn prompt_of_ids(&self, ids: &Object<'_>) -> Result<Prompt> {
        let tokens: Vec<u32> = list_of(ids, "ids", "a token's id")?;
        Prompt::made(ids.py(), &self.0, |_| naikan_model::Prompt::from_ids(tokens))
    }

    /// A prompt in the model's chat format, ready for the assistant's turn.
    ///
    /// `conversation` is the user's turn, which with `spans` is a template as in `prompt`. Or
    /// it is a list of dicts with "role", "content" and perhaps "spans". `reply` starts the
    /// assistant's turn. `thinking` is the chat template's `enable_thinking`.
    #[pyo3(signature = (conversation, /, *, system = None, reply = "", thinking = None, **spans))]
    fn chat(
        &self,
        conversation: &Object<'_>,
        system: Option<&str>,
        reply: &str,
        thinking: Option<bool>,
        spans: Option<&Bound<'_, PyDict>>,
    ) -> Result<Prompt> {
        prompt::refuse_options_as_spans(conversation, spans)?;
        let messages = prompt::messages(conversation, system, spans)?;
        let options = ChatOptions::default().with_thinking(thinking);
        let reply = reply.to_owned();
        Prompt::made(conversation.py(), &self.0, move |checkpoint| {
            let text = checkpoint.tokenizer()?.chat(&messages, &options)?;
            checkpoint.encode_within_context(text.then(reply))
        })
    }

    /// The prompts of a file, as the commands read it: a prompt a line, a table or JSONL.
    ///
    /// `column` names the column or field that holds them. With `chat`, each is the user's
    /// turn.
    #[pyo3(signature = (path, *, column = None, chat = false))]
    fn read_prompts(
        &self,
        py: Python<'_>,
        path: PathBuf,
        column: Option<String>,
        chat: bool,
    ) -> Result<Vec<Prompt>> {
        let checkpoint = self.0.checkpoint.clone();
        call(py, move || {
            let file = PromptFile::read_column(path, column.as_deref())?.with_chat(chat);
            let prompts = file.encode(&checkpoint)?.into_iter();
            Ok(prompts.map(|prompt| Prompt::new(prompt, &checkpoint)).collect())
        })
    }

    /// The text that these tokens spell, special ones included.
    fn decode(&self, ids: &Object<'_>) -> Result<String> {
        let ids: Vec<u32> = list_of(ids, "ids", "a token's id")?;
        let vocabulary = self.vocabulary();
        if let Some(id) = ids.iter().find(|&&id| id as usize >= vocabulary) {
            return refuse(format!("token {id} requested, the vocabulary has {vocabulary}"));
        }
        Ok(self.0.checkpoint.tokenizer()?.decode(&ids)?)
    }

    /// The activations at each of `sites`, after any `edits`.
    ///
    /// A site is such as "resid_post.3", and "resid_post" alone is that of every block.
    /// `positions` is "last" by default. It may be an index, "all", "span:NAME",
    /// "first:NAME", "last:NAME" or "predicting:NAME".
    ///
    /// At "last", an index, "first:NAME" and "last:NAME" a site gives one array,
    /// `[prompts, width]` or `[prompts, heads, head_dim]`. So does `mean`, which averages
    /// each prompt's positions. Otherwise, and always for "scores" and "pattern", it gives a
    /// list with `[positions, ...]` for each prompt.
    #[pyo3(signature = (prompts, sites, positions = Positions(At::Last), *, edits = None, mean = false))]
    fn capture<'py>(
        &self,
        prompts: &Object<'py>,
        sites: &Object<'py>,
        positions: Positions,
        edits: Option<&Object<'py>>,
        mean: bool,
    ) -> Result<Bound<'py, PyDict>> {
        let request = capture::Request {
            prompts: Prompts::read(prompts, "prompts", &self.0)?,
            sites: self.0.sites(&texts(sites, "sites")?)?,
            at: positions.0,
            edits: Edits::read(edits, &self.0)?,
            mean,
        };
        request.run(prompts.py(), &self.0)
    }

    /// A reply to each prompt, under any `edits`.
    ///
    /// It is greedy unless `temperature` is above 0. A sampled reply depends only on `seed`,
    /// its prompt and which copy of that prompt it answers. It ends as soon as it holds one
    /// of the texts `stop`. The sites `capture` are kept at `positions`, which is "generated"
    /// by default, in each reply's `captures`.
    #[pyo3(signature = (
        prompts, *, max_tokens = 64, edits = None, temperature = 0.0, seed = 0, top_k = None,
        top_p = None, repetition_penalty = 1.0, stop = None, capture = None,
        positions = Positions(At::Generated),
    ))]
    fn generate<'py>(
        &self,
        prompts: &Object<'py>,
        max_tokens: usize,
        edits: Option<&Object<'py>>,
        temperature: f64,
        seed: u64,
        top_k: Option<usize>,
        top_p: Option<f64>,
        repetition_penalty: f64,
        stop: Option<&Object<'py>>,
        capture: Option<&Object<'py>>,
        positions: Positions,
    ) -> Result<Vec<Reply>> {
        let mut decode = Decode::sample(max_tokens, temperature, seed)
            .with_top_k(top_k)
            .with_top_p(top_p)
            .with_repetition_penalty(repetition_penalty);
        if let Some(stop) = stop {
            decode = texts(stop, "stop")?.into_iter().fold(decode, Decode::with_stop);
        }
        let sites = match capture {
            Some(names) => self.0.sites(&texts(names, "capture")?)?,
            None if positions.0 == At::Generated => Vec::new(),
            None => return refuse("positions are those of `capture`, which names no site"),
        };
        let request = generate::Request {
            prompts: Prompts::read(prompts, "prompts", &self.0)?,
            edits: Edits::read(edits, &self.0)?,
            decode,
            sites,
            at: positions.0,
        };
        request.run(prompts.py(), &self.0)
    }

    /// How likely each candidate is to follow each prompt, under any `edits`.
    ///
    /// `candidates` is one list of texts for all prompts, or a list of equally many for each.
    /// A candidate is joined to its prompt as it is, so in English it starts with a space. A
    /// prompt that was made from ids cannot be scored.
    #[pyo3(signature = (prompts, candidates, *, edits = None))]
    fn score<'py>(
        &self,
        prompts: &Object<'py>,
        candidates: &Object<'py>,
        edits: Option<&Object<'py>>,
    ) -> Result<Scores> {
        let py = prompts.py();
        let prompts = Prompts::read(prompts, "prompts", &self.0)?;
        let candidates = score::candidates(candidates, prompts.len())?;
        let request = score::Request { prompts, candidates, edits: Edits::read(edits, &self.0)? };
        request.run(py, &self.0)
    }

    /// The exact derivative of the state at each of the sites `of` by the state at the site
    /// `by`.
    ///
    /// The object's state is its mean over the positions `of_positions`, and the subject's is
    /// that at the one position `by_position`. Both are "last" by default. With `mean`, only
    /// the prompts' mean is kept, which needs the memory of one Jacobian. `autograd` insists
    /// on the slower reference.
    #[pyo3(signature = (
        prompts, *, of, by, of_positions = Positions(At::Last), by_position = Positions(At::Last),
        mean = false, edits = None, autograd = false,
    ))]
    fn jacobians<'py>(
        &self,
        prompts: &Object<'py>,
        of: &Object<'py>,
        by: &str,
        of_positions: Positions,
        by_position: Positions,
        mean: bool,
        edits: Option<&Object<'py>>,
        autograd: bool,
    ) -> Result<Bound<'py, PyDict>> {
        let objects = self.0.sites(&texts(of, "of")?)?;
        let mut derivative =
            Derivative::of(objects.clone(), of_positions.0).by(by.parse()?, by_position.0);
        if autograd {
            derivative = derivative.with_path(JacobianPath::Autograd);
        }
        let request = jacobians::Request {
            prompts: Prompts::read(prompts, "prompts", &self.0)?,
            edits: Edits::read(edits, &self.0)?,
            derivative,
            objects,
            mean,
        };
        request.run(prompts.py(), &self.0)
    }

    /// The logits, `[..., vocabulary]`, that states `[..., width]` would give if they left
    /// the last block.
    fn logit_lens(&self, py: Python<'_>, states: Numbers) -> Result<Array> {
        self.0.work(py, move |held| {
            let logits = held.model.logit_lens(&states.tensor()?)?;
            Ok(Array::of_tensor(&logits)?)
        })
    }

    fn __repr__(&self) -> String {
        let Loaded { name, device, dtype, .. } = &*self.0;
        format!("naikan.Model({name:?}, device={device:?}, dtype={dtype:?})")
    }
}

impl Model {
    pub(crate) fn architecture(&self) -> &Architecture {
        self.0.checkpoint.architecture()
    }
}
