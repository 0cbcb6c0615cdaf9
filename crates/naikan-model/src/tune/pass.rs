//! Examples packed for one pass of training.

use super::Example;
use crate::Model;
use crate::decoder::{Batch, Path, Token};

pub(super) struct Pass {
    pub(super) batch: Batch,
    /// Each packed token that predicts a token of an answer, with that token's id.
    pub(super) targets: Vec<(usize, u32)>,
}

impl Pass {
    /// What all the prompts begin with, such as a system message, is run once. The gradients of all
    /// examples flow back through it, so their sum is the same.
    pub(super) fn new(model: &Model, examples: &[&Example]) -> Self {
        let mut batch = Batch::default();
        let shared = shared_tokens(model, examples);
        let mut beginning = Path::default();
        if shared > 0 {
            beginning = batch.push(&beginning, fed_tokens(model, examples[0]).take(shared));
        }

        let mut targets = Vec::new();
        for example in examples {
            let first_packed = batch.len();
            batch.push(&beginning, fed_tokens(model, example).skip(shared));
            for position in example.prompt..example.ids.len() {
                let predicting = first_packed + (position - 1 - shared);
                targets.push((predicting, example.ids[position]));
            }
        }
        Self { batch, targets }
    }
}

/// All but the last token, which predicts nothing.
fn fed_tokens(model: &Model, example: &Example) -> impl Iterator<Item = Token> {
    let in_long_sequence = model.architecture().is_long(example.ids.len());
    let fed = &example.ids[..example.ids.len() - 1];
    fed.iter().enumerate().map(move |(position, &id)| Token { id, position, in_long_sequence })
}

/// The length of the prompts' common beginning. It leaves each prompt its last token.
fn shared_tokens(model: &Model, examples: &[&Example]) -> usize {
    let [first, _, ..] = examples else { return 0 };
    let is_long = |example: &Example| model.architecture().is_long(example.ids.len());
    // Longrope turns the same tokens otherwise in a long sequence.
    if examples.iter().any(|example| is_long(example) != is_long(first)) {
        return 0;
    }
    let shared_with_first = |example: &&Example| {
        let before_last = &example.ids[..example.prompt - 1];
        before_last.iter().zip(&first.ids).take_while(|(own, firsts)| own == firsts).count()
    };
    examples.iter().map(shared_with_first).min().unwrap_or(0)
}
