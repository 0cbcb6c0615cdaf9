use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::Run;
use super::plan::{Plan, Prefix};
use crate::decoder::{Cache, Token};
use crate::hooks::{Sequel, check_numbers};
use crate::tensors::{indices, to_vec, widened};
use crate::{Error, Result, Site};

/// How likely a continuation is, token by token, with its own earlier tokens fed in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Score {
    ids: Vec<u32>,
    log_probs: Vec<f64>,
}

impl Score {
    /// The continuation's tokens.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The natural logarithm of each token's probability.
    pub fn log_probs(&self) -> &[f64] {
        &self.log_probs
    }

    /// The log-probability of the whole continuation.
    pub fn total(&self) -> f64 {
        self.log_probs.iter().sum()
    }

    /// The log-probability of its least probable token.
    pub fn least(&self) -> f64 {
        self.log_probs.iter().copied().fold(f64::INFINITY, f64::min)
    }
}

impl Run<'_> {
    /// Scores each prompt's candidates, `[prompt][candidate]`, all in that prompt's one pass.
    ///
    /// A candidate is joined to its prompt as it is, so in English it starts with a space.
    pub fn score<S: AsRef<str>>(self, candidates: &[impl AsRef<[S]>]) -> Result<Vec<Vec<Score>>> {
        self.check_candidates(candidates.len())?;
        let tokenizer = self.model.tokenizer()?;
        let mut ids = Vec::new();
        for (prompt, texts) in self.prompts.iter().zip(candidates) {
            let encode = |text: &S| tokenizer.continuation(prompt, text.as_ref());
            ids.push(texts.as_ref().iter().map(encode).collect::<Result<_>>()?);
        }
        self.score_ids(&ids)
    }

    /// [`score`](Self::score) for candidates that are already tokens.
    pub fn score_ids(self, candidates: &[Vec<Vec<u32>>]) -> Result<Vec<Vec<Score>>> {
        self.check_candidates(candidates.len())?;
        self.refuse_captures("scores")?;
        for (index, (prompt, candidates)) in self.prompts.iter().zip(candidates).enumerate() {
            if candidates.is_empty() || candidates.iter().any(Vec::is_empty) {
                return Err(Error::Request(format!(
                    "prompt {index} has no candidate, or an empty one"
                )));
            }
            for ids in candidates {
                self.check_tokens(index, ids, prompt.ids().len() + ids.len())?;
            }
        }
        if candidates.iter().flatten().all(|ids| ids.len() == 1) {
            self.refuse_generated_edits("every candidate is one token, which the prompt predicts")?;
        }
        let _guard = tch::no_grad_guard();
        let plan = Plan::new(self, Sequel::Continuations)?;
        let outgrows_prompt = |prompt: usize| {
            let mut own = candidates[prompt].iter();
            own.any(|ids| plan.is_long_with(prompt, ids) != plan.is_long(prompt))
        };
        let prefix = match (0..candidates.len()).any(outgrows_prompt) {
            true => Prefix::NONE,
            false => plan.common_prefix()?,
        };
        let cost = |prompt: usize| {
            let fed: usize = candidates[prompt].iter().map(|ids| ids.len() - 1).sum();
            prefix.cost(plan.ends[prompt] - prefix.length + fed)
        };
        plan.in_batches(plan.pass_budget(), cost, |prompts| {
            plan.score(prompts, candidates, &prefix)
        })
    }

    fn check_candidates(&self, lists: usize) -> Result<()> {
        let prompts = self.prompts.len();
        let problem = format!("{prompts} prompts came with {lists} lists of candidates");
        (lists == prompts).then_some(()).ok_or(Error::Request(problem))
    }
}

impl Plan<'_> {
    /// Whether a prompt is long to longrope with the tokens of a candidate that are fed.
    fn is_long_with(&self, prompt: usize, candidate: &[u32]) -> bool {
        self.run.model.architecture().is_long(self.ends[prompt] + candidate.len() - 1)
    }

    fn score(
        &self,
        prompts: &[usize],
        candidates: &[Vec<Vec<u32>>],
        prefix: &Prefix,
    ) -> Result<Vec<Vec<Score>>> {
        let (mut rows, mut read, mut owners, mut packed) = (Vec::new(), Vec::new(), Vec::new(), 0);
        // For each candidate token: the row of the logits that predict it, and its id.
        let mut wanted = Vec::new();
        // A prompt's candidates share its row, as long as longrope turns it alike for them.
        let mut groups = Vec::new();
        for &prompt in prompts {
            let is_long = |ids: &[u32]| self.is_long_with(prompt, ids);
            for group in candidates[prompt].chunk_by(|a, b| is_long(a) == is_long(b)) {
                groups.push((prompt, group));
            }
        }
        for (prompt, group) in groups {
            let in_long_sequence = self.is_long_with(prompt, &group[0]);
            let mut row = self.rest(prompt, prefix);
            for token in &mut row.tokens {
                token.in_long_sequence = in_long_sequence;
            }
            let after_prompt = read.len();
            read.push(packed + row.tokens.len() - 1);
            for (branch, ids) in (1..).zip(group) {
                wanted.push((after_prompt, ids[0]));
                for (position, pair) in (self.ends[prompt]..).zip(ids.windows(2)) {
                    wanted.push((read.len(), pair[1]));
                    read.push(packed + row.tokens.len());
                    row.tokens.push(Token { id: pair[0], position, branch, in_long_sequence });
                }
            }
            owners.resize(read.len(), prompt);
            packed += row.tokens.len();
            rows.push(row);
        }
        let (_, logits) = self.pass(&rows, &mut Cache::passing(prefix.cache.as_ref()), &read)?;
        let logits: Tensor = widened(&logits.unwrap_or_default())?;
        check_numbers(&logits, Site::Logits, self.run.model.dtype(), |row| owners[row])?;

        let vocabulary = self.run.model.architecture().vocabulary();
        let cells = indices(
            wanted.iter().map(|&(row, id)| row * vocabulary + id as usize),
            logits.device(),
        )?;
        let mut log_probs = to_vec(&logits.f_log_softmax(1, None)?.f_take(&cells)?)?.into_iter();
        let mut score = |ids: &Vec<u32>| Score {
            ids: ids.clone(),
            log_probs: log_probs.by_ref().take(ids.len()).collect(),
        };
        Ok(prompts
            .iter()
            .map(|&prompt| candidates[prompt].iter().map(&mut score).collect())
            .collect())
    }
}
