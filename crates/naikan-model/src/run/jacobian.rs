//! `∂o/∂s` by two exact paths: autograd, which is general, and a forward sweep, which is fast.

use std::sync::Once;

use faer::{Mat, MatRef};
use naikan_io::note;
use serde::Serialize;
use tch::Tensor;

use super::Run;
use super::plan::{Plan, Prefix, halving};
use crate::decoder::{Cache, Context};
use crate::hooks::{Action, Sequel};
use crate::tensors::{all_finite, like, to_matrix, to_vec};
use crate::{At, Error, Result, Site};

/// A study takes thousands of Jacobians, and its user needs to be told only once.
static SAID_AUTOGRAD: Once = Once::new();

/// How a Jacobian is computed. Both ways are exact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum JacobianPath {
    /// Every direction is pushed forward at once through each token's folded linear maps, which
    /// gives all object layers in one sweep. From one [`Site::ResidPost`] to later ones, without edits,
    /// and across no mixture of experts.
    Tuned,
    /// Reverse mode, between any two sites and under any edits.
    Autograd,
}

/// Which derivative to take: of the object `o`, a mean over positions, by the subject `s`, at one.
///
/// ```
/// # use naikan_model::*;
/// # let model = Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/llama"), &Placement::default())?;
/// let prompts = [model.prompt("{s} is part of {o}", &[("s", "Osaka"), ("o", "Japan")])?];
/// let derivative = Derivative::of([1, 2].map(Site::ResidPost), At::predicting("o"))
///     .by(Site::ResidPost(0), At::last_of("s"));
/// for jacobians in model.run(&prompts).jacobians(&derivative)? {
///     assert_eq!(jacobians?.len(), 2); // one for each object layer
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Serialize)]
pub struct Derivative {
    pub(super) object_sites: Vec<Site>,
    object_at: At,
    subject: Option<(Site, At)>,
    path: Option<JacobianPath>,
}

impl Derivative {
    /// The objects: each of `sites`, averaged over `at`.
    pub fn of(sites: impl IntoIterator<Item = Site>, at: impl Into<At>) -> Self {
        Self {
            object_sites: sites.into_iter().collect(),
            object_at: at.into(),
            subject: None,
            path: None,
        }
    }

    /// The subject, which is required.
    pub fn by(self, site: Site, at: impl Into<At>) -> Self {
        Self { subject: Some((site, at.into())), ..self }
    }

    /// Insists on one path. By default it is the tuned one wherever that applies.
    pub fn with_path(self, path: JacobianPath) -> Self {
        Self { path: Some(path), ..self }
    }
}

/// One prompt's `J = ∂o/∂s`, and the states at which it was taken. Sites with heads are flattened.
#[derive(Debug, Clone)]
pub struct Jacobian {
    weight: Mat<f64>,
    subject: Vec<f64>,
    object: Vec<f64>,
    path: JacobianPath,
}

impl Jacobian {
    /// `J`, `[object, subject]`.
    pub fn weight(&self) -> MatRef<'_, f64> {
        self.weight.as_ref()
    }

    /// `s`.
    pub fn subject(&self) -> &[f64] {
        &self.subject
    }

    /// `o`.
    pub fn object(&self) -> &[f64] {
        &self.object
    }

    /// `o − J s`.
    pub fn bias(&self) -> Vec<f64> {
        let mut bias = self.object.clone();
        for (column, s) in self.weight.col_iter().zip(&self.subject) {
            bias.iter_mut().zip(column.iter()).for_each(|(b, j)| *b -= j * s);
        }
        bias
    }

    /// The path that computed it.
    pub fn path(&self) -> JacobianPath {
        self.path
    }
}

impl<'a> Run<'a> {
    /// For each prompt in turn, a Jacobian for each object site. They are computed as the iterator
    /// is advanced, so a running mean needs memory for only one prompt's.
    pub fn jacobians(
        self,
        derivative: &Derivative,
    ) -> Result<impl Iterator<Item = Result<Vec<Jacobian>>> + use<'a>> {
        let (plan, path) = self.differential(derivative)?;
        let sites = derivative.object_sites.clone();
        let prefix = (path == JacobianPath::Tuned).then(|| plan.common_prefix()).transpose()?;
        Ok((0..plan.run.prompts.len()).map(move |prompt| {
            let (states, weights) = match &prefix {
                Some(prefix) => plan.sweep(prompt, &sites, prefix, None)?,
                None => tch::with_grad(|| plan.differentiate(prompt, None))?,
            };
            let jacobian = |((weight, object), &site): ((&Tensor, &Tensor), &Site)| {
                if !all_finite(weight)? {
                    return Err(Error::NotFinite { site, prompt, dtype: plan.run.model.dtype() });
                }
                let (subject, object) =
                    (to_vec(&states[0])?, to_vec(&object.f_mean_dim(0, false, None)?)?);
                Ok(Jacobian { weight: to_matrix(weight)?, subject, object, path })
            };
            let jacobians = weights.iter().zip(&states[1..]).zip(&sites).map(jacobian).collect();
            (plan.run.on_progress)(1);
            jacobians
        }))
    }

    /// Checks a derivative, chooses its path, and adds the hooks which that needs.
    pub(super) fn differential(self, derivative: &Derivative) -> Result<(Plan<'a>, JacobianPath)> {
        self.refuse_captures("Jacobians")?;
        let Derivative { object_sites: sites, object_at, subject, path } = derivative.clone();
        let (Some((from, subject_at)), Some(&last)) = (subject, sites.iter().max()) else {
            return Err(Error::request(
                "a derivative needs a subject and at least one object site",
            ));
        };
        sites.iter().chain([&from]).try_for_each(|site| site.check(self.model.architecture()))?;
        if let Some(site) = sites.iter().find(|&&site| site <= from) {
            return Err(Error::Request(format!(
                "the object, {site}, must come after the subject, {from}"
            )));
        }
        let residual = sites.iter().chain([&from]).all(|site| matches!(site, Site::ResidPost(_)));
        let tunable = residual && self.hooks.is_empty();
        if path == Some(JacobianPath::Tuned) && !tunable {
            return Err(Error::request(
                "the tuned path runs between resid_post sites, without edits",
            ));
        }
        let inputs = from.layer().unwrap_or(0)..last.layer().unwrap_or(0);
        let blocks = &self.model.architecture().blocks;
        let crosses_experts = inputs.clone().any(|layer| blocks[layer + 1].mixture.is_some());
        if tunable && crosses_experts {
            let limit = "the tuned path cannot cross a mixture of experts";
            match path {
                Some(JacobianPath::Tuned) => return Err(Error::request(limit)),
                Some(JacobianPath::Autograd) => {}
                None => SAID_AUTOGRAD.call_once(|| {
                    note(format_args!("Jacobians are taken by autograd, since {limit}"));
                }),
            }
        }
        let tuned = tunable && !crosses_experts && path != Some(JacobianPath::Autograd);

        // The hooks after the caller's edits: the subject, the objects, and what the path needs.
        let first = self.hooks.len();
        let run = self.capture(from, &subject_at).capture_each(sites.iter().copied(), &object_at);
        let run = match tuned {
            true => run.capture_each(inputs.map(Site::ResidPost), &subject_at),
            false => run.hook(from, subject_at.clone(), Action::Track),
        };
        let mut plan = Plan::new(run, Sequel::None)?;
        for (prompt, ranges) in plan.ranges.iter_mut().enumerate() {
            let (subject, objects) = (ranges[first].clone(), ranges[first + 1].clone());
            let error =
                |problem: String| Error::Position { at: subject_at.clone(), prompt, problem };
            if subject.len() != 1 {
                return Err(error(format!(
                    "a subject is one token, and this is {}",
                    subject.len()
                )));
            } else if objects.end <= subject.start {
                return Err(error(
                    "the subject comes after the object, so it cannot affect it".into(),
                ));
            } else if tuned {
                ranges[1 + sites.len()..].fill(subject.start..objects.end);
            }
        }
        Ok((plan, if tuned { JacobianPath::Tuned } else { JacobianPath::Autograd }))
    }
}

impl Plan<'_> {
    /// The tuned path. Returns the captures and for each of `sites` its Jacobian, times the
    /// columns of `directions` if there are any.
    pub(super) fn sweep(
        &self,
        prompt: usize,
        sites: &[Site],
        prefix: &Prefix,
        directions: Option<&Tensor>,
    ) -> Result<(Vec<Tensor>, Vec<Tensor>)> {
        let _guard = tch::no_grad_guard();
        let row = self.rest(prompt, prefix);
        let (subject, objects) = (row.ranges[0].start, row.ranges[1].clone());
        let mut cache = Cache::keeping(prefix.cache.as_ref(), row.tokens.len());
        let (hooks, _) = self.pass(&[row], &mut cache, &[])?;
        let states = self.in_graph(&hooks, 1)?.remove(0);
        let inputs = &states[1 + sites.len()..];

        // Tokens are counted from the subject. Objects before it add nothing to the sum.
        let every = Vec::from_iter(0..objects.end - subject);
        let read = &every[objects.start.saturating_sub(subject)..];
        let model = self.run.model;
        let width = model.architecture().width() as i64;
        let mut tangents = vec![match directions {
            Some(directions) => like(directions, &inputs[0])?,
            None => Tensor::f_eye(width, (inputs[0].kind(), inputs[0].device()))?,
        }];
        let mut weights: Vec<Tensor> = sites.iter().map(|_| Tensor::new()).collect();
        let first = self.run.hooks[0].site.layer().unwrap_or(0) + 1;
        for (layer, input) in (first..).zip(inputs) {
            let block = &model.decoder.blocks[layer];
            let x = input.f_to_kind(model.dtype().kind())?.f_to_device(block.device)?;
            for tangent in &mut tangents {
                *tangent = tangent.f_to_device(block.device)?;
            }
            let wanted = if layer + 1 == first + inputs.len() { read } else { &every };
            let [keys, values] = cache.layer(layer)?.joined()?;
            let context = Context { keys, values, is_long: self.is_long(prompt) };
            tangents = block.push(&x, &context, &tangents, wanted)?;
            for (weight, _) in
                weights.iter_mut().zip(sites).filter(|(_, site)| site.layer() == Some(layer))
            {
                let at_objects = &tangents[tangents.len() - read.len()..];
                let sum = at_objects
                    .iter()
                    .try_fold(tangents[0].f_zeros_like()?, |mut sum, t| sum.f_add_(t))?;
                *weight = sum.f_div_scalar(objects.len() as f64)?;
            }
        }
        Ok((states, weights))
    }

    /// The autograd path. The prompt fills every row of a batch, and each backward pass takes a
    /// different coordinate of the object from each row. With `readings`, it takes the object's
    /// product with each of their rows instead, and so gives `readings · J`.
    pub(super) fn differentiate(
        &self,
        prompt: usize,
        readings: Option<&Tensor>,
    ) -> Result<(Vec<Tensor>, Vec<Tensor>)> {
        let prefix = self.prefix(&[prompt])?;
        let row = self.rest(prompt, &prefix);
        let tracked = self.run.hooks.len() - 1;
        let most =
            readings.map_or(self.run.model.architecture().width(), |all| all.size()[0] as usize);
        let rows = (self.pass_budget() / row.tokens.len()).clamp(1, most);
        let work = |rows: usize| {
            let mut cache = Cache::passing(prefix.cache.as_ref());
            let (hooks, _) = self.pass(&vec![row.clone(); rows], &mut cache, &[])?;
            let mut states = self.in_graph(&hooks, rows)?;
            let mut weights = Vec::new();
            for object in 1..states[0].len() {
                let means = states
                    .iter()
                    .map(|row| row[object].f_flatten(1, -1)?.f_mean_dim(0, false, None));
                let means =
                    Tensor::f_stack(&means.collect::<std::result::Result<Vec<_>, _>>()?, 0)?;
                let means = match readings {
                    Some(readings) => means.f_mm(&like(readings, &means)?.f_tr()?)?,
                    None => means,
                };
                let mut parts = Vec::new();
                for start in (0..means.size()[1]).step_by(rows) {
                    let chosen = means.f_diagonal(start, 0, 1)?;
                    let gradient = self
                        .backward(&chosen.f_sum(None)?, &hooks, tracked..tracked + 1)?
                        .remove(0);
                    parts.push(gradient.f_narrow(0, 0, chosen.size()[0])?);
                }
                weights.push(Tensor::f_cat(&parts, 0)?);
            }
            Ok((states.swap_remove(0), weights))
        };
        Ok(halving(rows, work)?.0)
    }
}
