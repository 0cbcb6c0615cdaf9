//! The tuned Jacobian: directions are pushed forward together, block by block.

use std::ops::Range;

use tch::Tensor;

use super::batches::{Budget, in_batches};
use super::pass::{Leave, Pass};
use super::plan::Plan;
use super::tree::Sequence;
use crate::decoder::{Context, LinearBlock, Path};
use crate::device::HOST_BYTES;
use crate::tensors::{copy, like};
use crate::{Model, Result, Site};

/// One prompt after its forward pass: all that the blocks' derivatives depend on.
pub(super) struct Point {
    sequence: Sequence,
    path: Path,
    /// What each hook captured, `[tokens, width]`.
    pub(super) states: Vec<Tensor>,
}

impl Point {
    /// The derivative of block `layer`, whose input for the prompt's last tokens is `input`.
    pub(super) fn linearise<'m>(
        &self,
        model: &'m Model,
        layer: usize,
        input: &Tensor,
    ) -> Result<LinearBlock<'m>> {
        let block = &model.decoder.blocks[layer];
        let x = input.f_to_kind(model.dtype().kind())?.f_to_device(block.device)?;
        let context = Context::on(&self.path, layer, self.sequence.end, self.sequence.is_long)?;
        block.linearise(&x, &context)
    }
}

impl Plan<'_> {
    /// Runs one prompt and keeps all its keys and values, until [`leave`](Self::leave).
    pub(super) fn visit(&self, prompt: usize) -> Result<Point> {
        let sequence = self.sequence(prompt, self.is_long(prompt))?;
        let mut pass = Pass::new(self);
        pass.add(&sequence);
        let mut outcome = pass.run(Leave::All)?;
        let states = self.in_graph(&outcome.hooks, 1)?.remove(0);
        Ok(Point { sequence, path: outcome.paths.remove(0), states })
    }

    /// Keeps only what the next prompt may share, and returns the captures.
    pub(super) fn leave(&self, point: Point) -> Result<Vec<Tensor>> {
        self.run.model.decoder.check_files()?;
        self.shorten_trail(Some(&point.sequence))?;
        Ok(point.states)
    }

    /// Returns the captures and for each of `sites` its Jacobian, times the columns of `directions`
    /// if there are any. The hooks are those of [`differential`](super::Run::differential).
    pub(super) fn sweep(
        &self,
        prompt: usize,
        sites: &[Site],
        directions: Option<&Tensor>,
    ) -> Result<(Vec<Tensor>, Vec<Tensor>)> {
        let _guard = tch::no_grad_guard();
        let model = self.run.model;
        let point = self.visit(prompt)?;
        // Of each block that is crossed, from the subject on.
        let inputs = &point.states[1 + sites.len()..];

        let width = model.architecture().width() as i64;
        let directions = match directions {
            Some(directions) => like(directions, &inputs[0])?,
            None => Tensor::f_eye(width, (inputs[0].kind(), inputs[0].device()))?,
        };
        let bytes_of_each = self.bytes_for_a_direction(&inputs[0]);
        let cost = |slice: Range<usize>| slice.len() * bytes_of_each;
        let push_slice = |slice: Range<usize>| {
            let own = directions.f_narrow(1, slice.start as i64, slice.len() as i64)?;
            Ok(vec![self.push(&point, inputs, sites, &own)?])
        };
        let count = directions.size()[1] as usize;
        let mut slices = in_batches(count, self.sweep_budget(), cost, push_slice)?;

        let weights = match slices.len() {
            1 => slices.remove(0),
            _ => (0..sites.len()).map(|site| joined(&slices, site)).collect::<Result<_>>()?,
        };
        Ok((self.leave(point)?, weights))
    }

    pub(super) fn sweep_budget(&self) -> Budget<'_> {
        let wanted = self.memory_budget().unwrap_or_else(|| *HOST_BYTES / 2);
        Budget { wanted, ceiling: &self.run.model.room.sweep }
    }

    /// What a block holds for each direction, if its input is like `input`.
    fn bytes_for_a_direction(&self, input: &Tensor) -> usize {
        let architecture = self.run.model.architecture();
        let tokens = input.size()[0] as usize;
        let stream = tokens * architecture.width();
        let values = tokens * architecture.kv_heads() * architecture.head_dim();
        let scores = tokens * tokens * architecture.heads();
        let within_one_token = 8 * architecture.width() + 5 * architecture.mlp_width();
        (stream + values + scores + within_one_token) * input.kind().elt_size_in_bytes()
    }

    /// For each of `sites`, its Jacobian times `directions`.
    fn push(
        &self,
        point: &Point,
        inputs: &[Tensor],
        sites: &[Site],
        directions: &Tensor,
    ) -> Result<Vec<Tensor>> {
        let model = self.run.model;
        let sequence = &point.sequence;

        // Tokens are counted from the subject. Objects before it add nothing to the sum.
        let subject = self.ranges[sequence.prompt][0].start;
        let objects = &self.ranges[sequence.prompt][1];
        let first_object = objects.start.saturating_sub(subject);
        let reached_objects = objects.end - subject - first_object;

        let mut tangents = vec![copy(directions)?];
        let mut weights: Vec<Tensor> = sites.iter().map(|_| Tensor::new()).collect();
        let first_layer = self.run.hooks[0].site.layer().unwrap_or(0) + 1;
        for (layer, input) in (first_layer..).zip(inputs) {
            naikan_io::check_interrupt()?;
            for tangent in &mut tangents {
                *tangent = tangent.f_to_device(model.decoder.blocks[layer].device)?;
            }
            let is_last = layer + 1 == first_layer + inputs.len();
            let first_wanted = if is_last { first_object } else { 0 };
            tangents = point.linearise(model, layer, input)?.push(tangents, first_wanted as i64)?;

            for (weight, site) in weights.iter_mut().zip(sites) {
                if site.layer() == Some(layer) {
                    let mut sum = tangents[0].f_zeros_like()?;
                    for tangent in &tangents[tangents.len() - reached_objects..] {
                        sum = sum.f_add_(tangent)?;
                    }
                    *weight = sum.f_div_scalar(objects.len() as f64)?;
                }
            }
        }
        Ok(weights)
    }
}

/// One site's columns from all `slices`, side by side.
fn joined(slices: &[Vec<Tensor>], site: usize) -> Result<Tensor> {
    let parts = Vec::from_iter(slices.iter().map(|slice| &slice[site]));
    Ok(Tensor::f_cat(&parts, 1)?)
}
