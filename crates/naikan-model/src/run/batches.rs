//! Cutting a run's sequences into batches that fit its budget of tokens.

use std::ops::Range;

use naikan_io::warn;

use super::pass::Leave;
use super::plan::Plan;
use super::tree::Sequence;
use crate::{Error, Result};

impl Plan<'_> {
    /// A CPU is fastest with batches that stay in its caches; a GPU needs more to be busy.
    pub(super) fn budget(&self, cpu: usize, gpu: usize) -> usize {
        self.run.token_budget.unwrap_or(if self.run.model.devices().has_cpu() { cpu } else { gpu })
    }

    /// The tokens of one pass. An attention map that a hook watches grows with their square.
    pub(super) fn pass_budget(&self) -> usize {
        if self.watches_maps() { self.budget(256, 1024) } else { self.budget(768, 8192) }
    }

    /// Gives `work` the sequences of one pass at a time, and what that pass must leave for the next.
    /// `costs` has the tokens that each adds to a pass.
    pub(super) fn in_passes<T>(
        &self,
        sequences: &[Sequence],
        costs: &[usize],
        mut work: impl FnMut(Range<usize>, Leave<'_>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut pass = |chosen: Range<usize>| {
            let next = sequences.get(chosen.end);
            work(chosen, Leave::For(next))
        };
        let cost = |chosen: Range<usize>| costs[chosen].iter().sum();
        in_batches(sequences.len(), self.pass_budget(), cost, |chosen| match pass(chosen.clone()) {
            // Attention spreads a NaN to a row's neighbours, so each is run alone to see whose it is.
            Err(Error::NotFinite { .. }) if chosen.len() > 1 => {
                self.trail.take();
                let alone = chosen.map(|index| pass(index..index + 1));
                Ok(alone.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
            }
            result => result,
        })
    }
}

/// Gives `work` consecutive ranges of `0..count` whose `cost` fits the budget, or one item if that
/// does not. A cost is at least 1 for each item, and grows with its range.
pub(super) fn in_batches<T>(
    count: usize,
    mut budget: usize,
    cost: impl Fn(Range<usize>) -> usize,
    mut work: impl FnMut(Range<usize>) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let mut results = Vec::new();
    let mut start = 0;
    while start < count {
        let sizes = Vec::from_iter(1..=budget.min(count - start));
        let planned = sizes.partition_point(|size| cost(start..start + size) <= budget).max(1);
        let (done, size) = halving(planned, |size| work(start..start + size))?;
        if size < planned {
            budget = cost(start..start + size);
        }
        results.extend(done);
        start += size;
    }
    Ok(results)
}

/// Does `work` on `size` rows, or on half as many each time that memory runs out.
pub(super) fn halving<T>(
    mut size: usize,
    mut work: impl FnMut(usize) -> Result<T>,
) -> Result<(T, usize)> {
    loop {
        match work(size) {
            Err(Error::OutOfMemory(_)) if size > 1 => {
                warn(format!("out of memory with a batch of {size}; trying {}", size / 2));
                size /= 2;
            }
            result => return Ok((result?, size)),
        }
    }
}
