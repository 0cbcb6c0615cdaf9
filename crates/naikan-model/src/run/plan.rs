//! What every way of finishing a run shares: its checks, its prefix, its batches and its passes.

use std::cmp::Reverse;
use std::ops::Range;

use naikan_io::warn;
use tch::Tensor;

use super::Run;
use crate::decoder::{Batch, Cache, Extent, Token};
use crate::hooks::{Hook, PassHooks, Piece, Row, Sequel};
use crate::{At, Error, Result, Site};

/// A run whose hooks are known to fit the model and the prompts.
pub(super) struct Plan<'a> {
    pub(super) run: Run<'a>,
    /// The positions of each hook in each prompt, `[prompt][hook]`.
    pub(super) ranges: Vec<Vec<Range<usize>>>,
    /// How many of each prompt's tokens need to be run.
    pub(super) ends: Vec<usize>,
    extent: Extent,
}

/// The first tokens of several prompts, run once.
pub(super) struct Prefix {
    pub(super) length: usize,
    pub(super) cache: Option<Cache<'static>>,
}

impl Prefix {
    pub(super) const NONE: Self = Self { length: 0, cache: None };

    /// What a row with this many tokens after the prefix counts for in a budget. In attention
    /// each row has scores for the prefix, which are much smaller than a token's activations.
    pub(super) fn cost(&self, tokens: usize) -> usize {
        tokens + self.length / 16
    }
}

impl<'a> Plan<'a> {
    pub(super) fn new(run: Run<'a>, sequel: Sequel) -> Result<Self> {
        let (architecture, prompts, hooks) = (run.model.architecture(), run.prompts, &run.hooks);
        if prompts.is_empty() {
            return Err(Error::request("the run has no prompts"));
        } else if run.start > 0 && sequel != Sequel::None {
            return Err(Error::request("a run that skips blocks cannot generate or score"));
        }
        hooks.iter().try_for_each(|hook| hook.site.check(architecture))?;
        let skipped = |hook: &&Hook| run.start > 0 && hook.site < Site::ResidPre(run.start);
        if let Some(hook) = hooks.iter().find(skipped) {
            return Err(hook.cannot_fire(format!("the run starts at block {}", run.start)));
        }
        let mut ranges = Vec::new();
        for (index, prompt) in prompts.iter().enumerate() {
            run.check_tokens(
                index,
                prompt.ids(),
                prompt.ids().len() + usize::from(sequel == Sequel::Reply),
            )?;
            let resolve = |hook: &Hook| hook.at.resolve(prompts, index, sequel);
            ranges.push(hooks.iter().map(resolve).collect::<Result<Vec<_>>>()?);
        }

        let captures = || (0..hooks.len()).filter(|&hook| hooks[hook].captures());
        let (last, ends) = if sequel == Sequel::None {
            let last = captures().map(|hook| hooks[hook].site).max();
            let returned = || (0..hooks.len()).filter(|&hook| hooks[hook].edit().is_none());
            let end = |ranges: &Vec<Range<usize>>| returned().map(|hook| ranges[hook].end).max();
            let last = last.ok_or_else(|| Error::request("the run captures nothing"))?;
            (last, ranges.iter().filter_map(end).collect())
        } else {
            (Site::Logits, prompts.iter().map(|prompt| prompt.ids().len()).collect())
        };
        let plan = Self { extent: Extent { start: run.start, last }, run, ranges, ends };
        (0..plan.run.hooks.len()).try_for_each(|hook| plan.check_hook(hook, sequel))?;
        Ok(plan)
    }

    /// In research an edit that quietly does nothing looks like a null result.
    fn check_hook(&self, index: usize, sequel: Sequel) -> Result<()> {
        let (run, hook) = (&self.run, &self.run.hooks[index]);
        if hook.captures() {
            return Ok(());
        } else if hook.at == At::LastGenerated {
            return Err(hook.cannot_fire("which token is last is known only afterwards"));
        }
        let own: Vec<_> = self.ranges.iter().map(|ranges| ranges[index].clone()).collect();
        if let Some(edit) = hook.edit() {
            let problem = edit.check(hook.site, run.model.architecture(), &own);
            problem.map_err(|problem| Error::Edit { site: hook.site, problem })?;
            (0..own.len()).try_for_each(|prompt| edit.kept(run.prompts, prompt).map(drop))?;
        }
        // An edit at every layer includes the last, where no later token can see it any more.
        let alike = |other: &usize| {
            let other = &run.hooks[*other];
            !other.captures() && other.at == hook.at && other.site.is_like(hook.site)
        };
        let layers = run.model.architecture().layers();
        let has_effect = |hook: usize| {
            self.is_read(hook, run.hooks[hook].site.seen_by_later_tokens(layers), sequel)
        };
        let is_run =
            self.is_read(index, (hook.site < Site::FinalNorm).then_some(hook.site), sequel);
        (is_run && (0..run.hooks.len()).filter(alike).any(has_effect))
            .then_some(())
            .ok_or_else(|| hook.cannot_fire("nothing that the run reads depends on it"))
    }

    /// Whether the run reads anything after a hook, if later tokens feel it from the site `felt` on.
    fn is_read(&self, index: usize, felt: Option<Site>, sequel: Sequel) -> bool {
        let hooks = &self.run.hooks;
        let architecture = self.run.model.architecture();
        self.ranges.iter().zip(&self.ends).any(|(ranges, &end)| {
            let own = &ranges[index];
            let reaches = |site: Site, read: &Range<usize>| {
                let from = if own.end > read.start { Some(hooks[index].site) } else { felt };
                own.start < read.end && from.is_some_and(|from| from.feeds(site, architecture))
            };
            let mut captures = hooks.iter().zip(ranges).filter(|(hook, _)| hook.captures());
            let predicts = own.is_empty() || reaches(Site::Logits, &(end - 1..usize::MAX));
            (sequel != Sequel::None && predicts)
                || captures.any(|(hook, read)| reaches(hook.site, read))
        })
    }

    /// The prefix of all the prompts; none if there is only one.
    pub(super) fn common_prefix(&self) -> Result<Prefix> {
        match self.run.prompts.len() {
            1 => Ok(Prefix::NONE),
            count => self.prefix(&Vec::from_iter(0..count)),
        }
    }

    /// Runs the tokens that these prompts share, up to the first that a hook reads or treats
    /// differently in one of them.
    pub(super) fn prefix(&self, prompts: &[usize]) -> Result<Prefix> {
        let (all, first) = (self.run.prompts, prompts[0]);
        let turn_alike = prompts.iter().all(|&prompt| self.is_long(prompt) == self.is_long(first));
        let mut length = if self.run.share_prefix && turn_alike { usize::MAX } else { 0 };
        let first_difference = |a: &Range<usize>, b: &Range<usize>| match a.start == b.start {
            true if a.end == b.end => usize::MAX,
            true => a.end.min(b.end),
            false => a.start.min(b.start),
        };
        for &prompt in prompts {
            let same = all[first].ids().iter().zip(all[prompt].ids()).take_while(|(a, b)| a == b);
            length = length.min(same.count()).min(self.ends[prompt] - 1);
            for (index, hook) in self.run.hooks.iter().enumerate() {
                let range = &self.ranges[prompt][index];
                length = length.min(match hook.edit().filter(|edit| edit.is_uniform()) {
                    Some(edit) => first_difference(range, &self.ranges[first][index])
                        .min(first_difference(&edit.kept(all, prompt)?, &edit.kept(all, first)?)),
                    None => range.start,
                });
            }
        }
        if length == 0 {
            return Ok(Prefix::NONE);
        }
        let mut cache = Cache::keeping(None, length);
        let _guard = tch::no_grad_guard();
        self.pass(&[self.row(first, 0..length)], &mut cache, &[])?;
        Ok(Prefix { length, cache: Some(cache) })
    }

    /// The tokens of a prompt that remain after the prefix.
    pub(super) fn rest(&self, prompt: usize, prefix: &Prefix) -> Row {
        self.row(prompt, prefix.length..self.ends[prompt])
    }

    /// Whether a prompt is long to longrope. Its tokens that no hook needs count too.
    pub(super) fn is_long(&self, prompt: usize) -> bool {
        self.run.model.architecture().is_long(self.run.prompts[prompt].ids().len())
    }

    fn row(&self, prompt: usize, positions: Range<usize>) -> Row {
        let ids = self.run.prompts[prompt].ids();
        let in_long_sequence = self.is_long(prompt);
        let tokens = positions.map(|position| Token {
            id: ids[position],
            position,
            branch: 0,
            in_long_sequence,
        });
        Row { prompt, tokens: tokens.collect(), ranges: self.ranges[prompt].clone() }
    }

    /// One pass. Returns its hooks, and the logits of the packed tokens `read`.
    pub(super) fn pass(
        &self,
        rows: &[Row],
        cache: &mut Cache<'_>,
        read: &[usize],
    ) -> Result<(PassHooks<'_>, Option<Tensor>)> {
        let batch = Batch { rows: rows.iter().map(|row| row.tokens.clone()).collect() };
        let mut hooks = PassHooks::new(&self.run.hooks, self.run.prompts, rows);
        let logits = self.run.model.decoder.pass(&batch, cache, &mut hooks, self.extent, read)?;
        Ok((hooks, logits))
    }

    /// An empty place for each row's pieces, `[row][hook]`.
    pub(super) fn no_pieces(&self, rows: usize) -> Vec<Vec<Vec<Piece>>> {
        (0..rows).map(|_| self.run.hooks.iter().map(|_| Vec::new()).collect()).collect()
    }

    /// Adds what a pass captured to `pieces`.
    pub(super) fn collect(
        &self,
        hooks: &PassHooks<'_>,
        pieces: &mut [Vec<Vec<Piece>>],
    ) -> Result<()> {
        for (index, hook) in self.run.hooks.iter().enumerate() {
            let Some(taken) = hooks.taken(index).filter(|_| hook.captures()) else { continue };
            for (row, piece) in hooks.export(index, taken, self.run.model.dtype())? {
                if hook.at == At::LastGenerated {
                    pieces[row][index].clear();
                }
                pieces[row][index].push(piece);
            }
        }
        Ok(())
    }

    /// A CPU is fastest with batches that stay in its caches; a GPU needs more to be busy.
    pub(super) fn budget(&self, cpu: usize, gpu: usize) -> usize {
        self.run.token_budget.unwrap_or(if self.run.model.devices().has_cpu() { cpu } else { gpu })
    }

    /// Gives `work` batches of prompts of like `cost`, and returns its results in the prompts'
    /// order. The longest go first, so that a lack of memory shows at once.
    pub(super) fn in_batches<T>(
        &self,
        mut budget: usize,
        cost: impl Fn(usize) -> usize,
        mut work: impl FnMut(&[usize]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut order = Vec::from_iter(0..self.run.prompts.len());
        order.sort_by_key(|&prompt| Reverse(cost(prompt)));
        let (mut rest, mut done) = (order.as_slice(), Vec::new());
        while let Some(&longest) = rest.first() {
            let planned = (budget / cost(longest)).clamp(1, rest.len());
            let (results, size) = halving(planned, |size| work(&rest[..size]))?;
            if size < planned {
                budget = size * cost(longest);
            }
            done.extend(rest.iter().zip(results));
            rest = &rest[size..];
            (self.run.on_progress)(size);
        }
        done.sort_by_key(|(prompt, _)| **prompt);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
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

impl Run<'_> {
    /// Checks that `ids` exist and that `tokens` fit the context.
    pub(crate) fn check_tokens(&self, prompt: usize, ids: &[u32], tokens: usize) -> Result<()> {
        let architecture = self.model.architecture();
        let (context, vocabulary) = (architecture.context(), architecture.vocabulary());
        match ids.iter().find(|&&id| id as usize >= vocabulary) {
            Some(&id) => Err(Error::TokenId { prompt, id, vocabulary }),
            None if tokens > context => Err(Error::TooLong { prompt, tokens, context }),
            None => Ok(()),
        }
    }

    pub(super) fn refuse_captures(&self, result: &str) -> Result<()> {
        let reason =
            format!("this run returns only {result}; capture with `forward` or `generate`");
        self.hooks
            .iter()
            .find(|hook| hook.captures())
            .map_or(Ok(()), |hook| Err(hook.cannot_fire(reason)))
    }

    /// Refuses edits on generated tokens alone when none will be fed to the model and read.
    pub(super) fn refuse_generated_edits(&self, reason: &str) -> Result<()> {
        let generated =
            |at: &At| matches!(at, At::Generated | At::ReplyText(_) | At::FromReplyText(_));
        let idle = self.hooks.iter().find(|hook| hook.edit().is_some() && generated(&hook.at));
        idle.map_or(Ok(()), |hook| Err(hook.cannot_fire(reason)))
    }
}
