//! Runs over the prompts alone: activations, and gradients of a function of them.

use tch::{TchError, Tensor};

use super::Run;
use super::plan::Plan;
use crate::decoder::Cache;
use crate::hooks::{Action, Hook, PassHooks, Piece, Sequel};
use crate::{At, Captures, Error, Result, Site};

impl Run<'_> {
    /// Runs the prompts and returns what was captured.
    pub fn forward(self) -> Result<Captures> {
        let _guard = tch::no_grad_guard();
        let plan = Plan::new(self, Sequel::None)?;
        plan.gather(Hook::captures, |_, hooks, pieces| plan.collect(hooks, pieces))
    }

    /// The gradient of a scalar at each of `targets`, for each prompt.
    ///
    /// `scalar` gets a prompt's index and its captures, `[positions, …]` each, in the order in
    /// which they were asked for. They are in at least f32, on the model's last device. Edits are
    /// part of the function that is differentiated.
    ///
    /// ```
    /// # use naikan_model::*;
    /// # let model = Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/llama"), &Placement::default())?;
    /// # let prompts = [Prompt::from_ids([5, 6, 7])?];
    /// let gradients = model.run(&prompts).capture(Site::Logits, At::Last).gradients(
    ///     &[(Site::Embed, At::All)],
    ///     |_, captured| captured[0].f_log_softmax(-1, None)?.f_select(1, 42),
    /// )?;
    /// assert_eq!(gradients.get(Site::Embed)?.positions().next(), Some(0..3));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gradients(
        self,
        targets: &[(Site, At)],
        scalar: impl Fn(usize, &[Tensor]) -> std::result::Result<Tensor, TchError>,
    ) -> Result<Captures> {
        if targets.is_empty() {
            return Err(Error::request("no site was given to take the gradient at"));
        }
        let tracked = self.hooks.len()..self.hooks.len() + targets.len();
        let run =
            targets.iter().fold(self, |run, (site, at)| run.hook(*site, at.clone(), Action::Track));
        let plan = Plan::new(run, Sequel::None)?;
        let device = plan.run.model.decoder.output_device();
        let finish = |prompts: &[usize], hooks: &PassHooks<'_>, pieces: &mut [Vec<Vec<Piece>>]| {
            let mut scalars = Vec::new();
            for (&prompt, captured) in prompts.iter().zip(plan.in_graph(hooks, prompts.len())?) {
                let moved = captured.iter().map(|tensor| tensor.f_to_device(device));
                let value = scalar(prompt, &moved.collect::<std::result::Result<Vec<_>, _>>()?)?;
                if value.numel() != 1 {
                    return Err(Error::Request(format!("the scalar has shape {:?}", value.size())));
                }
                scalars.push(value.f_reshape([1])?);
            }
            // Prompts do not interact, so one backward pass over the sum serves them all.
            let total = Tensor::f_cat(&scalars, 0)?.f_sum(None)?;
            for (hook, gradient) in
                tracked.clone().zip(plan.backward(&total, hooks, tracked.clone())?)
            {
                for (row, piece) in hooks.export(hook, &gradient, plan.run.model.dtype())? {
                    pieces[row][hook].push(piece);
                }
            }
            Ok(())
        };
        tch::with_grad(|| plan.gather(|hook| matches!(hook.action, Action::Track), finish))
    }
}

impl Plan<'_> {
    /// After each pass `finish` fills in the pieces of the `wanted` hooks.
    fn gather(
        &self,
        wanted: impl Fn(&Hook) -> bool,
        finish: impl Fn(&[usize], &PassHooks<'_>, &mut [Vec<Vec<Piece>>]) -> Result<()>,
    ) -> Result<Captures> {
        let pieces = self.each_pass(|prompts, hooks| {
            let mut pieces = self.no_pieces(prompts.len());
            finish(prompts, hooks, &mut pieces)?;
            Ok(pieces)
        })?;
        Captures::new(self.run.model, &self.run.hooks, wanted, &pieces)
    }

    /// One pass for each batch, from which `finish` makes a result for each of its prompts.
    pub(super) fn each_pass<T>(
        &self,
        mut finish: impl FnMut(&[usize], &PassHooks<'_>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let prefix = self.common_prefix()?;
        let cost = |prompt: usize| prefix.cost(self.ends[prompt] - prefix.length);
        self.in_batches(self.pass_budget(), cost, |prompts| {
            let rows: Vec<_> = prompts.iter().map(|&prompt| self.rest(prompt, &prefix)).collect();
            finish(prompts, &self.pass(&rows, &mut Cache::passing(prefix.cache.as_ref()), &[])?.0)
        })
    }

    pub(super) fn pass_budget(&self) -> usize {
        self.budget(768, 8192)
    }

    /// Each row's captures, in at least f32 and still differentiable, `[row][capture]`.
    pub(super) fn in_graph(&self, hooks: &PassHooks<'_>, rows: usize) -> Result<Vec<Vec<Tensor>>> {
        let mut captured: Vec<Vec<Tensor>> = (0..rows).map(|_| Vec::new()).collect();
        for (index, hook) in self.run.hooks.iter().enumerate() {
            let Some(taken) = hooks.taken(index).filter(|_| hook.captures()) else { continue };
            for (row, piece) in hooks.split(index, &crate::tensors::widened(taken)?)? {
                captured[row].push(piece.values);
            }
        }
        Ok(captured)
    }

    /// The gradient of `scalar` at each of the `tracked` hooks. The graph is kept.
    pub(super) fn backward(
        &self,
        scalar: &Tensor,
        hooks: &PassHooks<'_>,
        tracked: std::ops::Range<usize>,
    ) -> Result<Vec<Tensor>> {
        let unconnected =
            |hook: usize| self.run.hooks[hook].cannot_fire("the result does not depend on it");
        let zero = |hook| {
            hooks.taken(hook).filter(|_| scalar.requires_grad()).ok_or_else(|| unconnected(hook))
        };
        let zeros = tracked.clone().map(zero).collect::<Result<Vec<_>>>()?;
        let gradients = Tensor::f_run_backward(&[scalar], &zeros, true, false)?;
        match tracked.zip(&gradients).find(|(_, gradient)| !gradient.defined()) {
            Some((hook, _)) => Err(unconnected(hook)),
            None => Ok(gradients),
        }
    }
}
