//! Which triples the model knows. The same pass gives their states.
//!
//! It knows a triple when greedy decoding gives the parent and then stops. With the parent fed in,
//! that takes one pass: each token must be the likeliest, and the likeliest after them must end
//! the answer, or "Nigeria" would count for "Niger".

use std::collections::BTreeMap;

use naikan_io::Progress;
use naikan_kit::{Matrix, Result, StoredModel};
use naikan_model::{At, Captures, Model, Prompt, Site};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::item::Item;
use super::prompts::{BATCH, CHILD, PARENT};
use crate::lists::sorted;

/// The items that passed, with their states.
#[derive(Default)]
pub(super) struct Filtered {
    pub(super) items: Vec<Item>,
    /// How many the model knows. More may have passed, if unknown triples are kept.
    pub(super) known: usize,
}

pub(super) fn filter(
    context: &Context<'_>,
    items: &[Item],
    progress: &Progress,
) -> Result<Filtered> {
    let batches = context.lab.complete(items.chunks(BATCH), |batch| {
        filter_batch(context, batch).inspect(|_| progress.advance(batch.len()))
    })?;
    let mut all = Filtered::default();
    for batch in batches {
        all.items.extend(batch.items);
        all.known += batch.known;
    }
    Ok(all)
}

fn filter_batch(context: &Context<'_>, batch: &[Item]) -> Result<Filtered> {
    let layers = &context.grid.captured;
    let request = Request {
        prompts: batch.iter().map(|item| item.answered.clone()).collect(),
        subject_layers: sorted(layers.iter().map(|layers| layers.subject)),
        object_layers: sorted(layers.iter().map(|layers| layers.object)),
        subject: At::last_of(CHILD),
        object: At::predicting(PARENT),
        end: At::last_of(PARENT),
    };
    let observed = context.model.compute("hierarchy-observations", 1, &request, observe)?;

    let mut filtered = Filtered::default();
    for (row, item) in batch.iter().enumerate() {
        let is_known = item.answered.ids().ends_with(&observed.answers[row])
            && ends_an_answer(&context.model, observed.next_tokens[row])?;
        filtered.known += usize::from(is_known);
        if is_known || context.settings.keep_unknown {
            let subjects = row_by_layer(&observed.subjects, row);
            let objects = row_by_layer(&observed.objects, row);
            filtered.items.push(Item { subjects, objects, ..item.clone() });
        }
    }
    Ok(filtered)
}

#[derive(Serialize)]
struct Request {
    prompts: Vec<Prompt>,
    subject_layers: Vec<usize>,
    object_layers: Vec<usize>,
    subject: At,
    object: At,
    end: At,
}

/// A row for each prompt. It is stored in place of the logits, which are far larger.
#[derive(Serialize, Deserialize)]
struct Observed {
    subjects: BTreeMap<usize, Matrix>,
    objects: BTreeMap<usize, Matrix>,
    /// The likeliest token in the place of each of the parent's.
    answers: Vec<Vec<u32>>,
    /// The likeliest token after the parent.
    next_tokens: Vec<u32>,
}

fn observe(model: &Model, request: &Request) -> Result<Observed> {
    let Request { prompts, subject_layers, object_layers, subject, object, end } = request;
    let captures = model
        .run(prompts)
        .capture_each(subject_layers.iter().copied().map(Site::ResidPost), subject)
        .capture_each(object_layers.iter().copied().map(Site::ResidPost), object)
        .capture(Site::Logits, object)
        .capture(Site::Logits, end)
        .forward()?;
    Ok(Observed {
        subjects: mean_states(&captures, subject_layers, subject)?,
        objects: mean_states(&captures, object_layers, object)?,
        answers: captures.get_at(Site::Logits, object)?.argmax()?,
        next_tokens: captures.get_at(Site::Logits, end)?.argmax()?.concat(),
    })
}

fn mean_states(captures: &Captures, layers: &[usize], at: &At) -> Result<BTreeMap<usize, Matrix>> {
    let mut states = BTreeMap::new();
    for &layer in layers {
        states.insert(layer, captures.get_at(Site::ResidPost(layer), at)?.mean()?.into());
    }
    Ok(states)
}

fn row_by_layer(states: &BTreeMap<usize, Matrix>, row: usize) -> BTreeMap<usize, Vec<f64>> {
    let row_of = |matrix: &Matrix| matrix.row(row).iter().copied().collect();
    states.iter().map(|(&layer, matrix)| (layer, row_of(matrix))).collect()
}

fn ends_an_answer(model: &StoredModel, token: u32) -> Result<bool> {
    if model.checkpoint().end_tokens().contains(&token) {
        return Ok(true);
    }
    Ok(model.tokenizer()?.decode(&[token])?.starts_with(['\n', '.', ',', ';', '。']))
}
