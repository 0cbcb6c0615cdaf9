//! A run of the model as plain data, which is its own key.

use naikan_linalg::JacobianMean;
use naikan_model::{
    At, Captures, Decode, Derivative, Edit, Generation, Model, Prompt, Run, Score, Site,
};
use serde::{Deserialize, Serialize};

use super::StoredModel;
use crate::{Matrix, Result};

/// [`Run`] for a [`StoredModel`]. Each way of finishing it makes one entry of the run store, whose
/// key holds the prompts, sites, positions, edits and all else that it was given.
///
/// ```
/// use naikan_kit::model::{At, Edit, Site};
/// use naikan_kit::{Lab, StudyFlags};
///
/// # let folder = tempfile::tempdir().unwrap();
/// let mut flags = StudyFlags::default();
/// # flags.store = Some(folder.path().into());
/// let model = Lab::new(&flags).model()?;
/// let prompts = [model.encode("The capital of France is")?];
/// let score = |factor: f64| {
///     let run = model.run(&prompts).edit(Site::MlpOut(0), At::All, Edit::scale(factor));
///     run.score(&[[" Paris"]]).map(|scores| scores[0][0].total())
/// };
/// assert!(score(1.0)? > score(0.0)?);
/// # Ok::<(), naikan_kit::Error>(())
/// ```
#[must_use = "a run does nothing until it is finished"]
pub struct StoredRun<'a> {
    model: &'a StoredModel,
    request: Request<'a>,
}

/// The mean of several prompts' Jacobians, so that `o ≈ weight · s + bias`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MeanJacobian {
    /// The mean of `J`, `[object, subject]`.
    pub weight: Matrix,
    /// The mean of `o − J s`.
    pub bias: Vec<f64>,
}

#[derive(Serialize)]
struct Request<'a> {
    prompts: &'a [Prompt],
    hooks: Vec<Hook>,
}

#[derive(Serialize)]
enum Hook {
    Capture { sites: Vec<Site>, at: At },
    Edit { sites: Vec<Site>, at: At, edit: Edit },
}

impl Request<'_> {
    fn on<'a>(&'a self, model: &'a Model) -> Run<'a> {
        self.hooks.iter().fold(model.run(self.prompts), |run, hook| match hook {
            Hook::Capture { sites, at } => run.capture_each(sites.clone(), at),
            Hook::Edit { sites, at, edit } => run.edit_each(sites.clone(), at, edit.clone()),
        })
    }
}

impl StoredModel {
    /// Starts describing a run over `prompts`, which are one batch. [`Lab::map`](crate::Lab::map)
    /// cuts many into batches.
    pub fn run<'a>(&'a self, prompts: &'a [Prompt]) -> StoredRun<'a> {
        StoredRun { model: self, request: Request { prompts, hooks: Vec::new() } }
    }
}

impl StoredRun<'_> {
    /// Keeps the activations at these positions, as [`Run::capture`] does.
    pub fn capture(self, site: Site, at: impl Into<At>) -> Self {
        self.capture_each([site], at)
    }

    /// [`capture`](Self::capture) at each of several sites.
    pub fn capture_each(
        mut self,
        sites: impl IntoIterator<Item = Site>,
        at: impl Into<At>,
    ) -> Self {
        self.request.hooks.push(Hook::Capture { sites: Vec::from_iter(sites), at: at.into() });
        self
    }

    /// Changes the activations at these positions, as [`Run::edit`] does. An edit that is your own
    /// code must come from [`Edit::named`].
    pub fn edit(self, site: Site, at: impl Into<At>, edit: Edit) -> Self {
        self.edit_each([site], at, edit)
    }

    /// [`edit`](Self::edit) at each of several sites.
    pub fn edit_each(
        mut self,
        sites: impl IntoIterator<Item = Site>,
        at: impl Into<At>,
        edit: Edit,
    ) -> Self {
        self.request.hooks.push(Hook::Edit { sites: Vec::from_iter(sites), at: at.into(), edit });
        self
    }

    /// Runs the prompts and returns what was captured.
    pub fn forward(self) -> Result<Captures> {
        self.model.compute("captures", 1, &self.request, |model, request| {
            Ok(request.on(model).forward()?)
        })
    }

    /// Scores each prompt's candidates, `[prompt][candidate]`, as [`Run::score`] does.
    pub fn score<S: AsRef<str>>(self, candidates: &[impl AsRef<[S]>]) -> Result<Vec<Vec<Score>>> {
        let candidates: Vec<Vec<&str>> =
            candidates.iter().map(|texts| texts.as_ref().iter().map(S::as_ref).collect()).collect();
        self.model.compute(
            "scores",
            1,
            &(self.request, candidates),
            |model, (request, candidates)| Ok(request.on(model).score(candidates)?),
        )
    }

    /// [`score`](Self::score) for candidates that are already tokens.
    pub fn score_ids(self, candidates: &[Vec<Vec<u32>>]) -> Result<Vec<Vec<Score>>> {
        let input = (self.request, candidates);
        self.model.compute("token-scores", 1, &input, |model, (request, candidates)| {
            Ok(request.on(model).score_ids(candidates)?)
        })
    }

    /// Generates a reply to each prompt, as [`Run::generate`] does.
    pub fn generate(self, decode: &Decode) -> Result<Generation> {
        self.model.compute("generations", 1, &(self.request, decode), |model, (request, decode)| {
            Ok(request.on(model).generate(decode)?)
        })
    }

    /// For each of the derivative's object sites, the mean of the prompts' [Jacobians](Run::jacobians).
    pub fn mean_jacobians(self, derivative: &Derivative) -> Result<Vec<MeanJacobian>> {
        let input = (self.request, derivative);
        self.model.compute("jacobians", 1, &input, |model, (request, derivative)| {
            mean_jacobians(request.on(model), derivative)
        })
    }
}

fn mean_jacobians(run: Run<'_>, derivative: &Derivative) -> Result<Vec<MeanJacobian>> {
    let mut means = Vec::new();
    for jacobians in run.jacobians(derivative)? {
        let jacobians = jacobians?;
        means.resize_with(jacobians.len(), JacobianMean::default);
        for (mean, jacobian) in means.iter_mut().zip(jacobians) {
            mean.add(jacobian.weight(), jacobian.subject(), jacobian.object())?;
        }
    }
    let finish = |mean: JacobianMean| {
        let (weight, bias) = mean.finish()?;
        Ok(MeanJacobian { weight: weight.into(), bias })
    };
    means.into_iter().map(finish).collect()
}
