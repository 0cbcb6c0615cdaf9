//! The three things that the study asks of the model. Each batch is one entry of the run store.

use faer::{Mat, MatRef};
use naikan_io::{Array, Bundle, Key, Progress};
use naikan_linalg::JacobianMean;
use naikan_model::{At, Derivative, Edit, Prompt, Site};
use naikan_probe::{Layers, RelationalEmbedding};

use super::Context;
use super::items::Item;
use super::prompts::{CHILD, PARENT};
use crate::Result;
use crate::flags::sorted;

const BATCH: usize = 128;

fn array(matrix: MatRef<'_, f64>) -> Array {
    Array::matrix(matrix.nrows(), matrix.ncols(), |row, column| matrix[(row, column)])
}

/// Fills in each item's states and drops those that the model does not know, unless they are to
/// be kept. Also returns how many it knows.
///
/// It knows a triple when greedy decoding gives the parent and then stops. With the parent fed in,
/// that takes one pass: each token must be the likeliest, and the likeliest after them must end
/// the answer, or "Nigeria" would count for "Niger".
pub(super) fn observe(
    context: &Context<'_>,
    mut items: Vec<Item>,
    progress: &Progress,
) -> Result<(Vec<Item>, usize)> {
    let (checkpoint, grid) = (&context.lab.checkpoint, &context.grid);
    let subject_layers = sorted(grid.captured.iter().map(|layers| layers.subject));
    let object_layers = sorted(grid.captured.iter().map(|layers| layers.object));
    let (subject, object, after) =
        (At::last_of(CHILD), At::predicting(PARENT), At::last_of(PARENT));
    let mut known = Vec::new();
    context.lab.share.all(items.chunks_mut(BATCH), |batch| -> Result<()> {
        let prompts: Vec<Prompt> = batch.iter().map(|item| item.answered.clone()).collect();
        let key =
            Key::new("hierarchy-states", 1).with("layers", &(&subject_layers, &object_layers));
        let bundle = context.lab.cached(key, &prompts, |model| {
            let captures = (model.run(&prompts))
                .capture_each(subject_layers.iter().copied().map(Site::ResidPost), &subject)
                .capture_each(object_layers.iter().copied().map(Site::ResidPost), &object)
                .capture(Site::Logits, &object)
                .capture(Site::Logits, &after)
                .forward()?;
            let mut bundle = Bundle::default();
            for states in captures.iter() {
                let name = format!("{} {}", states.site(), states.at());
                match states.site() {
                    Site::Logits => bundle.insert_note(&name, &states.argmax()?)?,
                    _ => bundle.insert(&name, array(states.mean()?.as_ref())),
                }
            }
            Ok(bundle)
        })?;

        let greedy = |at: &At| bundle.note::<Vec<Vec<u32>>>(&format!("logits {at}"));
        for (row, ((item, answer), next)) in
            batch.iter_mut().zip(greedy(&object)?).zip(greedy(&after)?).enumerate()
        {
            let ends = checkpoint.end_tokens().contains(&next[0])
                || checkpoint.tokenizer()?.decode(&next)?.starts_with(['\n', '.', ',', ';', '。']);
            known.push(ends && item.answered.ids().ends_with(&answer));
            for (states, layers, at) in [
                (&mut item.subjects, &subject_layers, &subject),
                (&mut item.objects, &object_layers, &object),
            ] {
                for &layer in layers
                    .iter()
                    .filter(|_| known[known.len() - 1] || context.settings.keep_unknown)
                {
                    let all = bundle.array(&format!("resid_post.{layer} {at}"), 2)?;
                    states.insert(
                        layer,
                        all.values()[row * all.shape()[1]..][..all.shape()[1]].to_vec(),
                    );
                }
            }
        }
        progress.advance(batch.len());
        Ok(())
    })?;
    items.retain(|item| !item.subjects.is_empty());
    Ok((items, known.iter().filter(|&&known| known).count()))
}

/// Sorted pairs of layers by their subject layer. One sweep gives all its object layers.
pub(super) fn sweeps(pairs: &[Layers]) -> impl Iterator<Item = &[Layers]> {
    pairs.chunk_by(|a, b| a.subject == b.subject)
}

/// The mean Jacobian over `samples` for each pair of one sweep.
pub(super) fn sweep(
    context: &Context<'_>,
    samples: &[&Item],
    sweep: &[Layers],
) -> Result<Vec<RelationalEmbedding>> {
    let prompts: Vec<Prompt> = samples.iter().map(|item| item.answered.clone()).collect();
    let key = Key::new("hierarchy-jacobians", 1).with("layers", sweep);
    let bundle = context.lab.cached(key, &prompts, |model| {
        let derivative = Derivative::of(
            sweep.iter().map(|pair| Site::ResidPost(pair.object)),
            At::predicting(PARENT),
        )
        .by(Site::ResidPost(sweep[0].subject), At::last_of(CHILD));
        let mut means = vec![JacobianMean::default(); sweep.len()];
        for jacobians in model.run(&prompts).jacobians(&derivative)? {
            for (mean, jacobian) in means.iter_mut().zip(jacobians?) {
                mean.add(jacobian.weight(), jacobian.subject(), jacobian.object())?;
            }
        }
        let mut bundle = Bundle::default();
        for (pair, mean) in sweep.iter().zip(means) {
            let (weight, bias) = mean.finish()?;
            bundle.insert(&format!("weight {pair}"), array(weight.as_ref()));
            bundle.insert(&format!("bias {pair}"), Array::vector(bias));
        }
        Ok(bundle)
    })?;
    let embedding = |&pair: &Layers| {
        let weight = bundle.array(&format!("weight {pair}"), 2)?;
        let bias = bundle.array(&format!("bias {pair}"), 1)?;
        let weight =
            MatRef::from_row_major_slice(weight.values(), weight.shape()[0], weight.shape()[1]);
        Ok(RelationalEmbedding::new(weight, bias.values().to_vec(), pair)?)
    };
    sweep.iter().map(embedding).collect()
}

/// The mean Jacobian over `samples` for each of `pairs`, which is sorted.
pub(super) fn embeddings(
    context: &Context<'_>,
    samples: &[&Item],
    pairs: &[Layers],
    progress: &Progress,
) -> Result<Vec<RelationalEmbedding>> {
    let swept = context.lab.share.all(sweeps(pairs), |pairs| {
        sweep(context, samples, pairs).inspect(|_| progress.advance(pairs.len()))
    })?;
    let embeddings = Vec::from_iter(swept.into_iter().flatten());
    // Every one is decomposed sooner or later, and one SVD at a time leaves cores idle.
    let (values, rank) = (context.lab.info.width.pow(2), context.grid.top_rank);
    naikan_probe::sweep(&embeddings, values, |embedding| embedding.svd(rank).map(drop))?;
    Ok(embeddings)
}

/// One causal test: after `asked`, is `target` likelier than `truth`?
pub(super) struct Swap<'a> {
    pub(super) asked: &'a Prompt,
    /// The two answers' text, with the gap before them.
    pub(super) truth: String,
    pub(super) target: String,
    /// `v_target − v_truth`; empty for no edit.
    pub(super) direction: Vec<f64>,
}

/// Whether each swap succeeds when `β‖h‖ · direction` is added to the child's last token at every
/// layer. An answer of several tokens scores its least probable one.
pub(super) fn steer(
    context: &Context<'_>,
    swaps: &[Swap<'_>],
    beta: Option<f64>,
) -> Result<Vec<bool>> {
    let successes = context.lab.share.all(swaps.chunks(BATCH), |batch| -> Result<Vec<bool>> {
        let prompts: Vec<Prompt> = batch.iter().map(|swap| swap.asked.clone()).collect();
        let answers: Vec<[&String; 2]> =
            batch.iter().map(|swap| [&swap.truth, &swap.target]).collect();
        let directions: Vec<&Vec<f64>> = batch.iter().map(|swap| &swap.direction).collect();
        let key = Key::new("hierarchy-steering", 1).with("answers", &answers).with("beta", &beta);
        let bundle =
            context.lab.cached(key.with("directions", &directions), &prompts, |model| {
                let mut run = model.run(&prompts);
                if let Some(beta) = beta {
                    let vectors = Mat::from_fn(batch.len(), directions[0].len(), |row, column| {
                        directions[row][column]
                    });
                    let layers = (0..model.architecture().layers()).map(Site::ResidPost);
                    run =
                        run.edit_each(layers, At::last_of(CHILD), Edit::add_scaled(&vectors, beta));
                }
                let scores = run.score(&answers)?;
                let mut bundle = Bundle::default();
                bundle.insert(
                    "least",
                    Array::matrix(batch.len(), 2, |row, answer| scores[row][answer].least()),
                );
                Ok(bundle)
            })?;
        Ok(bundle.array("least", 2)?.values().chunks(2).map(|least| least[1] > least[0]).collect())
    })?;
    Ok(successes.concat())
}
