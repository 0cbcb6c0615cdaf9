//! The tuned Jacobian: every direction is pushed forward at once, block by block.

use tch::Tensor;

use super::pass::{Leave, Pass};
use super::plan::Plan;
use crate::decoder::{Context, Part};
use crate::tensors::{copy, like};
use crate::{Result, Site};

impl Plan<'_> {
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
        let sequence = self.sequence(prompt, self.is_long(prompt))?;
        let mut pass = Pass::new(self);
        pass.add(&sequence);
        let outcome = pass.run(Leave::All)?;
        let states = self.in_graph(&outcome.hooks, 1)?.remove(0);
        let inputs = &states[1 + sites.len()..];

        // Tokens are counted from the subject. Objects before it add nothing to the sum.
        let subject = self.ranges[prompt][0].start;
        let objects = &self.ranges[prompt][1];
        let first_object = objects.start.saturating_sub(subject);
        let reached_objects = objects.end - subject - first_object;

        let width = model.architecture().width() as i64;
        let mut tangents = vec![match directions {
            Some(directions) => copy(&like(directions, &inputs[0])?)?,
            None => Tensor::f_eye(width, (inputs[0].kind(), inputs[0].device()))?,
        }];
        let mut weights: Vec<Tensor> = sites.iter().map(|_| Tensor::new()).collect();
        let first_layer = self.run.hooks[0].site.layer().unwrap_or(0) + 1;
        for (layer, input) in (first_layer..).zip(inputs) {
            let block = &model.decoder.blocks[layer];
            let x = input.f_to_kind(model.dtype().kind())?.f_to_device(block.device)?;
            for tangent in &mut tangents {
                *tangent = tangent.f_to_device(block.device)?;
            }
            let read = |part| -> Result<Tensor> {
                Ok(outcome.paths[0].read(layer, part, 0..sequence.end)?.f_unsqueeze(0)?)
            };
            let context = Context {
                keys: read(Part::Keys)?,
                values: read(Part::Values)?,
                is_long: sequence.is_long,
            };
            let is_last = layer + 1 == first_layer + inputs.len();
            let first_wanted = if is_last { first_object } else { 0 };
            tangents = block.push(&x, &context, tangents, first_wanted as i64)?;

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
        model.decoder.check_files()?;
        self.shorten_trail(Some(&sequence))?;
        Ok((states, weights))
    }
}
