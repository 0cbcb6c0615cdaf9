//! The Jacobian by autograd, between any two sites and under any edits.

use tch::Tensor;

use super::batches::halving;
use super::pass::{Leave, Pass};
use super::plan::Plan;
use super::tree::Sequence;
use crate::Result;
use crate::decoder::Path;
use crate::hooks::PassHooks;
use crate::tensors::like;

impl Plan<'_> {
    /// The prompt fills every row of a batch, and each backward pass takes a different coordinate of
    /// the object from each row. With `readings`, it takes the object's product with each of their
    /// rows instead, and so gives `readings · J`. Returns what [`sweep`](Self::sweep) does.
    pub(super) fn differentiate(
        &self,
        prompt: usize,
        readings: Option<&Tensor>,
    ) -> Result<(Vec<Tensor>, Vec<Tensor>)> {
        let sequence = self.sequence(prompt, self.is_long(prompt))?;
        let prefix = self.run_prefix(&sequence)?;
        let ids = &self.run.prompts[prompt].ids()[prefix.len()..sequence.end];
        let width = self.run.model.architecture().width();
        let most_rows = readings.map_or(width, |all| all.size()[0] as usize);
        let work = |rows: usize| {
            let mut pass = Pass::new(self);
            for _ in 0..rows {
                pass.add_row(&sequence, &prefix, ids);
            }
            let hooks = pass.run(Leave::For(None))?.hooks;
            let mut states = self.in_graph(&hooks, rows)?;
            let mut weights = Vec::new();
            for object in 1..states[0].len() {
                let mean =
                    |row: &Vec<Tensor>| row[object].f_flatten(1, -1)?.f_mean_dim(0, false, None);
                let means: std::result::Result<Vec<_>, _> = states.iter().map(mean).collect();
                let mut objects = Tensor::f_stack(&means?, 0)?;
                if let Some(readings) = readings {
                    objects = objects.f_mm(&like(readings, &objects)?.f_tr()?)?;
                }
                weights.push(self.by_subject(&objects, &hooks)?);
            }
            Ok((states.swap_remove(0), weights))
        };
        let budget = self.pass_budget();
        let planned = (budget.get() / ids.len()).clamp(1, most_rows);
        let (result, rows) = halving(planned, work)?;
        if rows < planned {
            budget.ceiling.lower_to(rows * ids.len());
        }
        self.run.model.decoder.check_files()?;
        Ok(result)
    }

    /// The tokens that come before the subject and the objects, which all rows share.
    fn run_prefix(&self, sequence: &Sequence) -> Result<Path> {
        let _guard = tch::no_grad_guard();
        let prefix = Sequence { end: sequence.sharable, ..sequence.clone() };
        let mut pass = Pass::new(self);
        let past = pass.past(&prefix);
        if past.len() == prefix.end {
            return Ok(past);
        }
        pass.add(&prefix);
        let path = pass.run(Leave::All)?.paths.remove(0);
        self.shorten_trail(Some(&prefix))?;
        Ok(path)
    }

    /// The gradient of each column of `objects`, `[rows, coordinates]`, whose rows are all the same.
    fn by_subject(&self, objects: &Tensor, hooks: &PassHooks<'_>) -> Result<Tensor> {
        let subject = self.run.hooks.len() - 1;
        let (rows, coordinates) = objects.size2()?;
        let mut parts = Vec::new();
        for start in (0..coordinates).step_by(rows as usize) {
            naikan_io::check_interrupt()?;
            let chosen = objects.f_diagonal(start, 0, 1)?;
            let gradient = hooks.gradients(&chosen.f_sum(None)?, subject..subject + 1)?.remove(0);
            parts.push(gradient.f_narrow(0, 0, chosen.size()[0])?);
        }
        Ok(Tensor::f_cat(&parts, 0)?)
    }
}
