//! A run whose hooks have been checked, which every way of finishing starts from.

use std::cell::RefCell;
use std::ops::Range;

use super::Run;
use super::tree::Trail;
use crate::decoder::{Extent, Path};
use crate::hooks::{Action, Hook, Sequel};
use crate::{At, Error, Result, Site};

/// A run whose hooks are known to fit the model and the prompts.
pub(super) struct Plan<'a> {
    pub(super) run: Run<'a>,
    /// The positions of each hook in each prompt, `[prompt][hook]`.
    pub(super) ranges: Vec<Vec<Range<usize>>>,
    /// How many of each prompt's tokens need to be run.
    pub(super) ends: Vec<usize>,
    pub(super) extent: Extent,
    /// Whether captures go to the caller as plain numbers. Only then can prompts share them.
    pub(super) exports_captures: bool,
    /// What stands for each hook in a history.
    pub(super) edit_numbers: Vec<u64>,
    /// Each prompt in the run's cache, if the first block takes its input from there.
    pub(super) unedited: Option<Vec<Path>>,
    pub(super) trail: RefCell<Option<Trail>>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(run: Run<'a>, sequel: Sequel) -> Result<Self> {
        let (architecture, prompts, hooks) = (run.model.architecture(), run.prompts, &run.hooks);
        if prompts.is_empty() {
            return Err(Error::request("the run has no prompts"));
        } else if run.start > 0 && sequel != Sequel::None {
            return Err(Error::request("a run that skips blocks cannot generate or score"));
        }
        run.check_cache()?;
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
        let mut plan = Self {
            extent: Extent { start: run.start, last },
            exports_captures: !hooks.iter().any(|hook| matches!(hook.action, Action::Track)),
            edit_numbers: Vec::new(),
            unedited: None,
            trail: RefCell::new(None),
            run,
            ranges,
            ends,
        };
        (0..plan.run.hooks.len()).try_for_each(|hook| plan.check_hook(hook, sequel))?;
        plan.edit_numbers = plan.run.edit_numbers()?;
        plan.skip_cached_blocks(sequel);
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

    /// Whether a prompt is long to longrope. Its tokens that no hook needs count too.
    pub(super) fn is_long(&self, prompt: usize) -> bool {
        self.run.model.architecture().is_long(self.run.prompts[prompt].ids().len())
    }

    /// The blocks that it runs.
    pub(super) fn blocks(&self) -> Range<usize> {
        self.extent.blocks(self.run.model.architecture().layers())
    }

    /// Whether a hook is on attention scores or patterns.
    pub(super) fn watches_maps(&self) -> bool {
        self.run.hooks.iter().any(|hook| hook.site.hidden().is_some())
    }

    /// Whether libtorch computes some of its attention. That needs copies of the keys: those of a
    /// pass in one table, and those of replies [side by side](crate::decoder::ReplyCache).
    pub(super) fn attends_by_libtorch(&self) -> bool {
        self.watches_maps() || !self.run.model.decoder.attends_by_kernel()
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
