//! The Jacobians of the Jacobian lens: from every layer and position, in one backward sweep.

use std::ops::Range;

use faer::Mat;
use tch::Tensor;

use super::batches::in_batches;
use super::plan::Plan;
use super::sweep::Point;
use super::{JacobianPath, Run};
use crate::hooks::Sequel;
use crate::tensors::{all_finite, copy, to_matrix};
use crate::transfer::fetch;
use crate::{At, Error, Result, Site};

/// Autograd takes this many rows of the Jacobians from one run.
const ROWS_OF_A_RUN: usize = 64;

impl<'a> Run<'a> {
    /// For each prompt in turn, the matrix `[width, width]` that a Jacobian lens averages, for each
    /// layer `l` below `target`. With `h` for `resid_post` and `P` for the positions `at`, it is
    ///
    /// `J_l = 1/|P| · Σ_{p ∈ P} Σ_{p' ∈ P} ∂h_target[p'] / ∂h_l[p]`.
    ///
    /// The tuned path pulls every coordinate of the target back at once through each token's folded
    /// linear maps. It is the default unless a mixture of experts lies on the way. The run may have
    /// no hooks.
    ///
    /// ```
    /// # use naikan_model::*;
    /// # let model = Model::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/llama"), &Placement::default())?;
    /// let prompts = [Prompt::from_ids([5, 6, 7, 8, 9])?.with_span("middle", 1..4)?];
    /// for by_layer in model.run(&prompts).lens_jacobians(2, At::span("middle"), None)? {
    ///     assert_eq!(by_layer?.len(), 2); // from layers 0 and 1
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn lens_jacobians(
        self,
        target: usize,
        at: At,
        path: Option<JacobianPath>,
    ) -> Result<impl Iterator<Item = Result<Vec<Mat<f64>>>> + use<'a>> {
        let site = Site::ResidPost(target);
        site.check(self.model.architecture())?;
        if target == 0 {
            return Err(Error::request(
                "a lens needs a layer below its target, and that is layer 0",
            ));
        } else if !self.hooks.is_empty() {
            return Err(Error::request(
                "the Jacobians of a lens are taken without edits or captures",
            ));
        }
        self.warn_of_bf16();
        let is_tuned = self.is_tuned_across(1..target + 1, path)?;
        let run = self.capture_each((0..=target).map(Site::ResidPost), &at);
        let mut plan = Plan::new(run, Sequel::None)?;
        plan.exports_captures = false;

        Ok((0..plan.run.prompts.len()).map(move |prompt| {
            let by_layer = match is_tuned {
                true => plan.sweep_back(prompt)?,
                false => plan.lens_by_autograd(prompt, target, &at)?,
            };
            let mut matrices = Vec::new();
            for jacobian in by_layer {
                if !all_finite(&jacobian)? {
                    return Err(Error::NotFinite { site, prompt, dtype: plan.run.model.dtype() });
                }
                matrices.push(to_matrix(&jacobian)?);
            }
            (plan.run.on_progress)(1);
            Ok(matrices)
        }))
    }
}

impl Plan<'_> {
    /// The hooks capture each layer up to the target. Tokens before theirs get no cotangent, since
    /// a cotangent only ever moves to earlier tokens.
    fn sweep_back(&self, prompt: usize) -> Result<Vec<Tensor>> {
        let _guard = tch::no_grad_guard();
        let model = self.run.model;
        let point = self.visit(prompt)?;
        let inputs = &point.states[..point.states.len() - 1];

        // The stream, its copy in a parallel block, and one token's work in the MLP.
        let width = model.architecture().width();
        let entries = 2 * inputs[0].numel() + 4 * width + 2 * model.architecture().mlp_width();
        let cost = |rows: Range<usize>| rows.len() * entries * inputs[0].kind().elt_size_in_bytes();
        let pull_rows = |rows: Range<usize>| Ok(vec![self.pull(&point, inputs, rows)?]);
        let slices = in_batches(width, self.sweep_budget(), cost, pull_rows)?;

        self.leave(point)?;
        stacked(&slices)
    }

    /// Those rows of each layer's Jacobian, on the host. `inputs` has each layer's states but the target's.
    fn pull(&self, point: &Point, inputs: &[Tensor], rows: Range<usize>) -> Result<Vec<Tensor>> {
        let model = self.run.model;
        let (tokens, width) = inputs[0].size2()?;
        let device = model.decoder.blocks[inputs.len()].device;
        let identity = Tensor::f_eye(width, (inputs[0].kind(), device))?;
        let coordinates = identity.f_narrow(0, rows.start as i64, rows.len() as i64)?;
        let mut cotangents = copy(&coordinates.f_expand([tokens, -1, -1], false)?)?;

        let mut by_layer = Vec::new();
        for (source, input) in inputs.iter().enumerate().rev() {
            naikan_io::check_interrupt()?;
            let layer = source + 1;
            cotangents = cotangents.f_to_device(model.decoder.blocks[layer].device)?;
            point.linearise(model, layer, input)?.pull(&mut cotangents)?;
            by_layer.push(fetch(&cotangents.f_mean_dim(0, false, None)?)?);
        }
        by_layer.reverse();
        Ok(by_layer)
    }

    /// Each copy of the prompt gives the gradient of another coordinate of the target.
    fn lens_by_autograd(&self, prompt: usize, target: usize, at: &At) -> Result<Vec<Tensor>> {
        let model = self.run.model;
        let width = model.architecture().width();
        let sources = Vec::from_iter((0..target).map(|layer| (Site::ResidPost(layer), at.clone())));
        let mut slices = Vec::new();
        for first in (0..width).step_by(ROWS_OF_A_RUN) {
            let copies = vec![self.run.prompts[prompt].clone(); ROWS_OF_A_RUN.min(width - first)];
            let coordinate = |copy: usize, captured: &[Tensor]| {
                captured[0].f_select(1, (first + copy) as i64)?.f_sum(None)
            };
            let run = Run { token_budget: self.run.token_budget, ..model.run(&copies) };
            let gradients =
                run.capture(Site::ResidPost(target), at).gradients(&sources, coordinate)?;

            let mut by_layer = Vec::new();
            for by_copy in gradients.iter() {
                let all = Tensor::f_stack(&Vec::from_iter(by_copy.tensors()), 0)?;
                by_layer.push(all.f_mean_dim(1, false, None)?);
            }
            slices.push(by_layer);
        }
        stacked(&slices)
    }
}

/// Each layer's rows from all `slices`, one under another.
fn stacked(slices: &[Vec<Tensor>]) -> Result<Vec<Tensor>> {
    let of_layer = |layer: usize| {
        let parts = Vec::from_iter(slices.iter().map(|slice| &slice[layer]));
        Ok(Tensor::f_cat(&parts, 0)?)
    };
    (0..slices[0].len()).map(of_layer).collect()
}
