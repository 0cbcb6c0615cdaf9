use std::path::PathBuf;

use naikan_io::{Key, Progress, Store, note, sha256};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::adamw::AdamW;
use super::gradient::Gradient;
use super::resume::CheckpointFile;
use super::{Adapter, memory};
use crate::decoder::Weight;
use crate::tensors::{all_finite, to_vec};
use crate::{Error, Model, Prompt, Result};

/// A prompt, and the answer on which the loss is taken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Example {
    /// The prompt's tokens, and then the answer's.
    pub(super) ids: Vec<u32>,
    /// How many are the prompt's.
    pub(super) prompt: usize,
}

impl Example {
    /// [`Tokenizer::continuation`](crate::Tokenizer::continuation) gives an answer's tokens. Add an
    /// end token if the model should learn to stop.
    pub fn new(prompt: &Prompt, answer: &[u32]) -> Result<Self> {
        if answer.is_empty() {
            return Err(Error::request("an example's answer is empty"));
        }
        Ok(Self { ids: [prompt.ids(), answer].concat(), prompt: prompt.ids().len() })
    }
}

/// How the learning rate falls after the warm-up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Decay {
    /// It does not.
    None,
    /// In a line, to zero.
    Linear,
    /// Along half a cosine, to zero.
    Cosine,
}

/// The settings of LoRA training by AdamW. The defaults are those of transformers' `Trainer`.
///
/// ```
/// use naikan_model::{Example, Lora, Model, Placement, Prompt, Training};
///
/// let mut model = Model::load("tests/fixtures/llama", &Placement::default())?;
/// let examples = [Example::new(&Prompt::from_ids([5, 6, 7])?, &[8])?];
/// let start = model.new_adapter(&Lora::new(4, 8.0), 0)?;
/// let losses = Training::new(20, 1e-2).run(&mut model, &start, &examples)?.losses;
/// assert!(losses[19] < losses[0]);
/// # Ok::<(), naikan_model::Error>(())
/// ```
#[derive(Debug, Clone, Serialize)]
pub struct Training {
    steps: usize,
    rate: f64,
    batch: usize,
    accumulation: usize,
    warm_up: usize,
    decay: Decay,
    weight_decay: f64,
    clip: Option<f64>,
    seed: Option<u64>,
    #[serde(skip)]
    recompute: bool,
    #[serde(skip)]
    checkpoint: Option<CheckpointFile>,
}

/// The outcome of [`Training::run`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Trained {
    /// After the last step.
    pub adapter: Adapter,
    /// Of each step.
    pub losses: Vec<f64>,
}

impl Training {
    /// This many steps, at this highest learning rate.
    pub fn new(steps: usize, rate: f64) -> Self {
        Self {
            steps,
            rate,
            batch: 8,
            accumulation: 1,
            warm_up: 0,
            decay: Decay::Linear,
            weight_decay: 0.0,
            clip: Some(1.0),
            seed: Some(0),
            recompute: false,
            checkpoint: None,
        }
    }

    /// A step takes `accumulation` passes of `size` examples, and its loss is the mean over all
    /// their answers' tokens. The defaults are 8 and 1.
    pub fn with_batch(self, size: usize, accumulation: usize) -> Self {
        Self { batch: size, accumulation, ..self }
    }

    /// The rate rises from zero for `warm_up` steps and then falls. By default it only falls, linearly.
    pub fn with_schedule(self, warm_up: usize, decay: Decay) -> Self {
        Self { warm_up, decay, ..self }
    }

    /// Sets the weight decay. The default is 0.
    pub fn with_weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay, ..self }
    }

    /// Sets the largest norm of a step's gradient. The default is 1.
    pub fn with_clip(self, norm: impl Into<Option<f64>>) -> Self {
        Self { clip: norm.into(), ..self }
    }

    /// The examples are gone through again and again, shuffled each time by this seed, or with
    /// `None` in their own order.
    pub fn with_shuffle(self, seed: impl Into<Option<u64>>) -> Self {
        Self { seed: seed.into(), ..self }
    }

    /// Activation checkpointing: keeps one block's activations at a time, for a second forward
    /// pass. A model in NF4 always does, or autograd would keep every decoded weight.
    pub fn with_recomputation(self, recompute: bool) -> Self {
        Self { recompute, ..self }
    }

    /// Saves to this file every so many steps and at the end, and goes on from it if it exists.
    ///
    /// A checkpoint that is damaged or cut off is passed over with a warning, and training starts
    /// again. One from another run, or a file of another kind, is an error and is left as it is.
    pub fn with_checkpoint(self, path: impl Into<PathBuf>, every: usize) -> Self {
        let file = CheckpointFile { path: path.into(), every, in_store: false };
        Self { checkpoint: Some(file), ..self }
    }

    /// [`with_checkpoint`](Self::with_checkpoint) at the store's [path](Store::unfinished) for
    /// `key`. Whatever is there and does not fit this run counts as damaged.
    pub fn with_checkpoint_in(self, store: &Store, key: &Key, every: usize) -> Result<Self> {
        let file = CheckpointFile { path: store.unfinished(key)?, every, in_store: true };
        Ok(Self { checkpoint: Some(file), ..self })
    }

    /// Trains from `start`, and leaves the adapter on the model. After an error the model has none.
    pub fn run(&self, model: &mut Model, start: &Adapter, examples: &[Example]) -> Result<Trained> {
        let trained = self.check(model, examples).and_then(|()| {
            model.set_adapter(start)?;
            let losses = self.train(model, start, examples)?;
            Ok(Trained { adapter: model.current(start)?, losses })
        });
        model.set_adapter(trained.as_ref().ok().map(|trained| &trained.adapter))?;
        trained
    }

    fn check(&self, model: &Model, examples: &[Example]) -> Result<()> {
        let counts = [
            self.steps,
            self.batch,
            self.accumulation,
            self.checkpoint.as_ref().map_or(1, |file| file.every),
        ];
        let positive = |value: f64| value > 0.0 && value.is_finite();
        let problem = if examples.is_empty() {
            "there are no examples"
        } else if counts.iter().any(|count| !(1..=1 << 24).contains(count))
            || self.batch * self.accumulation > 1 << 24
        {
            "the steps, the batch and the steps between checkpoints must be from 1 to 16 million"
        } else if !positive(self.rate)
            || !self.clip.is_none_or(positive)
            || !(self.weight_decay == 0.0 || positive(self.weight_decay))
        {
            "the learning rate and the clip must be positive, and the weight decay not negative"
        } else if self.warm_up >= self.steps {
            "the warm-up must be shorter than the run"
        } else {
            let check = |(at, example): (usize, &Example)| {
                model.run(&[]).check_tokens(at, &example.ids, example.ids.len())
            };
            examples.iter().enumerate().try_for_each(check)?;
            let shortest = examples.iter().map(|example| example.ids.len() - 1).min().unwrap_or(0);
            return memory::check_pass(model, self.batch, shortest, self.recomputes(model));
        };
        Err(Error::request(problem))
    }

    fn recomputes(&self, model: &Model) -> bool {
        self.recompute || matches!(model.decoder.blocks[0].attention.qkv.weight, Weight::Nf4(_))
    }

    fn rate_at(&self, step: usize) -> f64 {
        let done = (step as f64 - self.warm_up as f64) / (self.steps - self.warm_up) as f64;
        self.rate
            * match self.decay {
                _ if step < self.warm_up => step as f64 / self.warm_up as f64,
                Decay::None => 1.0,
                Decay::Linear => 1.0 - done,
                Decay::Cosine => (1.0 + (std::f64::consts::PI * done).cos()) / 2.0,
            }
    }

    /// The examples in the order in which they are used, without end.
    fn order<'a>(&self, examples: &'a [Example]) -> impl Iterator<Item = &'a Example> {
        let mut rng = self.seed.map(ChaCha8Rng::seed_from_u64);
        let epoch = move || {
            let mut order: Vec<_> = examples.iter().collect();
            rng.iter_mut().for_each(|rng| order.shuffle(rng));
            order
        };
        std::iter::repeat_with(epoch).flatten()
    }

    /// What a checkpoint must share with the run that goes on from it.
    fn identity(&self, model: &Model, start: &Adapter, examples: &[Example]) -> Result<String> {
        let mut samples = Vec::new();
        for linear in model.decoder.blocks.iter().flat_map(|block| block.linears()) {
            samples.extend(to_vec(&linear.storage()[0].f_get(0)?)?);
            for built_in in linear.parts.iter().flat_map(|part| &part.built_in) {
                samples.extend(to_vec(&built_in.up.f_get(0)?)?);
            }
        }
        Ok(sha256(
            serde_json::json!([self, start.digest(), examples, samples, model.dtype().to_string()])
                .to_string(),
        ))
    }

    fn train(&self, model: &Model, start: &Adapter, examples: &[Example]) -> Result<Vec<f64>> {
        let factors = model.decoder.factors();
        let (mut state, run) = (AdamW::new(&factors)?, self.identity(model, start, examples)?);
        factors.iter().try_for_each(|factor| factor.f_set_requires_grad(true).map(drop))?;
        if let Some(file) = &self.checkpoint {
            file.restore(&mut state, &run)?;
        }
        let first = state.losses.len();
        if first > 0 {
            note(format_args!("Going on from step {first} of {}", self.steps));
        }
        let per_step = self.batch * self.accumulation;
        let mut order = self.order(examples).skip(first * per_step);
        let progress = Progress::new("Training", self.steps.saturating_sub(first));
        let diverged = |step: usize| CheckpointFile::diverged(self.checkpoint.as_ref(), step);
        for step in first..self.steps {
            naikan_io::check_interrupt()?;
            let chosen: Vec<_> = order.by_ref().take(per_step).collect();
            let Gradient { loss, norm, by_factor } =
                Gradient::of(model, &chosen, self.batch, self.recomputes(model))?;
            if !(loss + norm).is_finite() {
                return Err(diverged(step + 1));
            }
            // Only now is it known that the last step left the adapter sound.
            if let Some(file) = &self.checkpoint
                && step > first
                && step % file.every == 0
            {
                file.save(&state, &run)?;
            }
            let tokens =
                chosen.iter().map(|example| example.ids.len() - example.prompt).sum::<usize>()
                    as f64;
            let clipped = self.clip.map_or(1.0, |clip| (clip / (norm / tokens + 1e-6)).min(1.0));
            state.step(
                loss / tokens,
                &by_factor,
                clipped / tokens,
                self.rate_at(step),
                self.weight_decay,
            )?;
            progress.set_label(&format!("Training, loss {:.4}", loss / tokens));
            progress.advance(1);
        }
        for factor in factors {
            all_finite(factor)?.then_some(()).ok_or_else(|| diverged(self.steps))?;
        }
        if let Some(file) = &self.checkpoint
            && first < self.steps
        {
            file.save(&state, &run)?;
        }
        Ok(state.losses)
    }
}
