//! The class `Edit`. The model crate's edits belong to one thread, so this describes one, and a
//! call's worker builds it.

use std::sync::Arc;

use naikan_io::Progress;

use naikan_model::{At, Prompt, Run, Site, Vectors};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};

use super::capture::is_an_attention_map;
use super::function::Function;
use super::{Held, Loaded};
use crate::arrays::Numbers;
use crate::error::{Result, refuse, wrong_type};
use crate::inputs::{Object, Positions, brief, items, texts};

/// A change to the activation `x` of some tokens. A call takes one or a list of them as
/// `edits`.
///
/// `site` is a site or a list of sites, and "resid_post" alone is that of every block.
/// `positions` is "all" by default, which includes generated tokens. Besides those of
/// `Model.capture` there are "prompt", "generated", "replying", "reply:TEXT" and
/// "from-reply:TEXT". With `head`, `x` is that head's part.
///
/// `vectors` is one vector for all prompts, or has a row for each.
#[pyclass(module = "naikan", frozen)]
#[derive(Clone)]
pub(crate) struct Edit {
    sites: Vec<String>,
    at: At,
    head: Option<usize>,
    change: Arc<Change>,
}

enum Change {
    Add { vectors: Numbers, strength: f64, by_norm: bool },
    Replace(Numbers),
    Patch(Vec<Numbers>),
    ProjectOut(Numbers),
    Scale(f64),
    Window { size: usize, keep: Option<At> },
    Function(Arc<Function>),
}

#[pymethods]
impl Edit {
    /// `x + strength * v`. With `by_norm` it is `x + strength * |x| * v`.
    #[staticmethod]
    #[pyo3(signature = (
        site, vectors, strength = 1.0, *, positions = Positions(At::All), head = None, by_norm = false,
    ))]
    fn add(
        site: &Object<'_>,
        vectors: Numbers,
        strength: f64,
        positions: Positions,
        head: Option<usize>,
        by_norm: bool,
    ) -> Result<Self> {
        Self::new(site, positions, head, Change::Add { vectors, strength, by_norm })
    }

    /// `v`. With a mean activation this is mean ablation.
    #[staticmethod]
    #[pyo3(signature = (site, vectors, *, positions = Positions(At::All), head = None))]
    fn replace(
        site: &Object<'_>,
        vectors: Numbers,
        positions: Positions,
        head: Option<usize>,
    ) -> Result<Self> {
        Self::new(site, positions, head, Change::Replace(vectors))
    }

    /// Another call's activations at one site, position by position.
    ///
    /// `activations` is what `Model.capture` gave for the site. That call had as many
    /// prompts, or one.
    #[staticmethod]
    #[pyo3(signature = (site, activations, *, positions, head = None))]
    fn patch(
        site: &str,
        activations: &Object<'_>,
        positions: Positions,
        head: Option<usize>,
    ) -> Result<Self> {
        let site: Site = site.parse()?;
        if activations.is_instance_of::<PyDict>() {
            return wrong_type(format!(
                "a patch takes one site's activations: `captured[\"{site}\"]`"
            ));
        }
        let mut by_prompt = Vec::new();
        for one in activations.try_iter()? {
            by_prompt.push(one?.extract()?);
        }
        let change = Arc::new(Change::Patch(by_prompt));
        Ok(Self { sites: vec![site.to_string()], at: positions.0, head, change })
    }

    /// `x` less its component along `v`.
    ///
    /// That is one direction for each prompt. To remove a subspace, give a list with an edit
    /// for each vector of an orthonormal basis.
    #[staticmethod]
    #[pyo3(signature = (site, vectors, *, positions = Positions(At::All), head = None))]
    fn project_out(
        site: &Object<'_>,
        vectors: Numbers,
        positions: Positions,
        head: Option<usize>,
    ) -> Result<Self> {
        Self::new(site, positions, head, Change::ProjectOut(vectors))
    }

    /// `factor * x`.
    #[staticmethod]
    #[pyo3(signature = (site, factor, *, positions = Positions(At::All), head = None))]
    fn scale(
        site: &Object<'_>,
        factor: f64,
        positions: Positions,
        head: Option<usize>,
    ) -> Result<Self> {
        Self::new(site, positions, head, Change::Scale(factor))
    }

    /// Zero.
    #[staticmethod]
    #[pyo3(signature = (site, *, positions = Positions(At::All), head = None))]
    fn ablate(site: &Object<'_>, positions: Positions, head: Option<usize>) -> Result<Self> {
        Self::new(site, positions, head, Change::Scale(0.0))
    }

    /// At a site "scores": each query sees only its last `size` keys, and those at the
    /// positions `keep`.
    #[staticmethod]
    #[pyo3(signature = (site, size, *, keep = None, positions = Positions(At::All), head = None))]
    fn window(
        site: &Object<'_>,
        size: usize,
        keep: Option<Positions>,
        positions: Positions,
        head: Option<usize>,
    ) -> Result<Self> {
        Self::new(site, positions, head, Change::Window { size, keep: keep.map(|keep| keep.0) })
    }

    /// `function(x)`, which takes an array `[tokens, ...]` and returns one of the same shape.
    ///
    /// It is called for each batch and each generated token, with the tokens of many prompts,
    /// so it should treat each row on its own. With `places` it is
    /// `function(x, prompts, positions)`, where two arrays give each row's prompt and its
    /// position in that prompt.
    ///
    /// At "scores" and "pattern" it is called for one position at a time, and the last axis
    /// has the keys up to that position.
    #[staticmethod]
    #[pyo3(signature = (site, function, *, positions = Positions(At::All), head = None, places = false))]
    fn function(
        site: &Object<'_>,
        function: Object<'_>,
        positions: Positions,
        head: Option<usize>,
        places: bool,
    ) -> Result<Self> {
        if !function.is_callable() {
            return wrong_type(format!("a function is needed, not {}", brief(&function)));
        }
        let function = Function { callable: function.unbind(), takes_places: places };
        Self::new(site, positions, head, Change::Function(Arc::new(function)))
    }

    /// Lets Python free an object that holds an edit made of its own method. While a call
    /// shares the function, that call keeps it alive.
    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        match &*self.change {
            Change::Function(function)
                if Arc::strong_count(&self.change) == 1 && Arc::strong_count(function) == 1 =>
            {
                visit.call(&function.callable)
            }
            _ => Ok(()),
        }
    }

    fn __repr__(&self) -> String {
        let kind = match *self.change {
            Change::Add { .. } => "add",
            Change::Replace(_) => "replace",
            Change::Patch(_) => "patch",
            Change::ProjectOut(_) => "project_out",
            Change::Scale(_) => "scale",
            Change::Window { .. } => "window",
            Change::Function(_) => "function",
        };
        format!("<naikan.Edit.{kind} at {}, positions {}>", self.sites.join(", "), self.at)
    }
}

impl Edit {
    fn new(site: &Object<'_>, at: Positions, head: Option<usize>, change: Change) -> Result<Self> {
        Ok(Self { sites: texts(site, "site")?, at: at.0, head, change: Arc::new(change) })
    }

    /// Adds `vector` at every position of `site`.
    pub(crate) fn steering(site: Site, vector: Vec<f64>) -> Self {
        let change =
            Change::Add { vectors: Numbers::of_vector(vector), strength: 1.0, by_norm: false };
        Self { sites: vec![site.to_string()], at: At::All, head: None, change: Arc::new(change) }
    }

    fn built(&self, site: Site, prompts: usize, held: &Held<'_>) -> Result<naikan_model::Edit> {
        use naikan_model::Edit as Built;

        let shape = site.shape(held.model.architecture(), 1);
        let vectors = |numbers: &Numbers| self.vectors(numbers, &shape, prompts);
        let edit = match &*self.change {
            Change::Add { vectors: given, strength, by_norm: false } => {
                Built::add(vectors(given)?, *strength)
            }
            Change::Add { vectors: given, strength, by_norm: true } => {
                Built::add_scaled(vectors(given)?, *strength)
            }
            Change::Replace(given) => Built::replace(vectors(given)?),
            Change::Patch(by_prompt) => Built::replace(patch(by_prompt, site, shape.len())?),
            Change::ProjectOut(given) => Built::project_out(vectors(given)?),
            Change::Scale(factor) => Built::scale(*factor),
            Change::Window { size, keep } => Built::window(*size, keep.clone()),
            Change::Function(function) => {
                let function = function.clone();
                let caller = held.caller.clone();
                if is_an_attention_map(site) {
                    Built::with(move |map, places| function.apply_to_map(&caller, map, places))
                } else {
                    Built::with(move |x, places| function.apply(&caller, x, places))
                }
            }
        };
        Ok(match self.head {
            Some(head) => edit.on_head(head),
            None => edit,
        })
    }

    fn vectors(&self, given: &Numbers, site_shape: &[usize], prompts: usize) -> Result<Vectors> {
        let has_a_row_for_each_head = site_shape.len() == 2 && given.shape == site_shape;
        if !has_a_row_for_each_head {
            return Ok(Vectors::from(&given.tensor()?));
        }
        let could_be_one_heads_for_each_prompt = self.head.is_some() && prompts == site_shape[0];
        if could_be_one_heads_for_each_prompt && prompts > 1 {
            return refuse(format!(
                "vectors of shape {site_shape:?} could have a row for each head or for each prompt; \
                 give them the shape [1, heads, head_dim] or [prompts, 1, head_dim]"
            ));
        }
        Ok(Vectors::from(&given.tensor()?.f_unsqueeze(0)?))
    }
}

/// `axes` is the number that one token's activation has.
fn patch(by_prompt: &[Numbers], site: Site, axes: usize) -> Result<Vectors> {
    let mut tensors = Vec::new();
    for one in by_prompt {
        if one.shape.len() == axes {
            tensors.push(one.tensor()?.f_unsqueeze(0)?);
        } else if one.shape.len() == axes + 1 {
            tensors.push(one.tensor()?);
        } else {
            return refuse(format!(
                "a patch at {site} has an array for each prompt, as `capture` gives them, and one of \
                 these has the shape {:?}",
                one.shape
            ));
        }
    }
    if tensors.is_empty() {
        return refuse(format!("the patch at {site} is empty"));
    }
    Ok(Vectors::by_position(site, &tensors))
}

/// A call's edits, each with the sites that it has in the model.
pub(super) struct Edits(Vec<(Edit, Vec<Site>)>);

impl Edits {
    pub(super) fn read(value: Option<&Object<'_>>, model: &Loaded) -> Result<Self> {
        let mut edits = Vec::new();
        let Some(value) = value else { return Ok(Self(edits)) };
        for (index, item) in items(value, "edits")?.iter().enumerate() {
            let Ok(edit) = item.cast::<Edit>() else {
                return wrong_type(format!("edits[{index}] must be an Edit, not {}", brief(item)));
            };
            edits.push((edit.get().clone(), model.sites(&edit.get().sites)?));
        }
        Ok(Self(edits))
    }

    pub(super) fn has_a_function(&self) -> bool {
        self.0.iter().any(|(edit, _)| matches!(*edit.change, Change::Function(_)))
    }

    /// From a count for each edit of the run, one for each of these. That is the same at all
    /// its sites.
    pub(super) fn counts(&self, by_site: &[usize]) -> Vec<usize> {
        let mut counts = Vec::new();
        let mut first = 0;
        for (_, sites) in &self.0 {
            counts.push(by_site[first]);
            first += sites.len();
        }
        counts
    }

    /// A run of `prompts` under these edits. Its progress bar has `label`.
    pub(super) fn run<'a>(
        &self,
        held: &Held<'a>,
        prompts: &'a [Prompt],
        label: &str,
    ) -> Result<Run<'a>> {
        let progress = Progress::new(label, prompts.len());
        let mut run = held.model.run(prompts).on_progress(move |done| progress.advance(done));
        for (edit, sites) in &self.0 {
            for &site in sites {
                run = run.edit(site, &edit.at, edit.built(site, prompts.len(), held)?);
            }
        }
        Ok(run)
    }
}
