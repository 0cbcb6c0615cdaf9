//! The work on a model. Loading is not timed, and tokenising is.

use std::path::Path;

use naikan_linalg::JacobianMean;
use naikan_linalg::faer::Mat;
use naikan_model::{
    Adapter, At, Decode, Derivative, Devices, Edit, Example, Model, Placement, Prompt, Site,
    Sketch, Text, Trained, Training,
};
use naikan_probe::{Concepts, Layers, RelationalEmbedding};
use serde::Deserialize;
use serde_json::Value;

use crate::{Result, Timed, answer, timed};

#[derive(Deserialize)]
#[serde(tag = "work", rename_all = "snake_case")]
enum Job {
    Jacobian {
        relation: Relation,
        objects: Vec<usize>,
    },
    Sketch {
        relation: Relation,
        object: usize,
        rank: usize,
    },
    Concepts {
        relation: Relation,
        object: usize,
        samples: usize,
        rank: usize,
        beta: f64,
        targets: Vec<String>,
    },
    Capture {
        texts: Vec<String>,
    },
    Generate {
        texts: Vec<String>,
        layer: usize,
        vector: Vec<f64>,
        tokens: usize,
    },
    /// Greedy replies, with the log-probability of each token.
    Complete {
        prompts: Vec<Vec<u32>>,
        tokens: usize,
    },
    /// The last `answer` tokens of an example are its answer.
    Train {
        examples: Vec<Vec<u32>>,
        answer: usize,
        batch: usize,
        rate: f64,
    },
}

#[derive(Deserialize)]
struct Relation {
    template: String,
    /// Subjects with their objects.
    pairs: Vec<(String, String)>,
    layer: usize,
}

impl Relation {
    fn prompts(&self, model: &Model, answered: bool) -> Result<Vec<Prompt>> {
        let prompt = |(subject, object): &(String, String)| {
            let text = Text::fill(&self.template, &[("s", subject)])?;
            Ok(model.tokenizer()?.encode(if answered {
                text.then(" ").then_span("o", object)
            } else {
                text
            })?)
        };
        self.pairs.iter().map(prompt).collect()
    }

    fn derivative(&self, objects: &[usize]) -> Derivative {
        Derivative::of(objects.iter().copied().map(Site::ResidPost), At::predicting("o"))
            .by(Site::ResidPost(self.layer), At::last_of("s"))
    }
}

fn encode(model: &Model, texts: &[String]) -> Result<Vec<Prompt>> {
    texts.iter().map(|text| Ok(model.tokenizer()?.encode(text.as_str())?)).collect()
}

pub(crate) fn run(job: Value, folder: &Path, side: &str) -> Result<Timed> {
    let name = job["model"].as_str().ok_or("the job names no model")?;
    let mut model = Model::load(name, &Placement::default().with_devices(Devices::cpu()))?;
    if job["warm"] == true {
        model.run(&[Prompt::from_ids([5, 6, 7])?]).capture(Site::Logits, At::Last).forward()?;
    }
    let job = serde_json::from_value(job)?;
    let (seconds, matrices) = timed(|| work(&mut model, job, folder, side))?;
    Ok((seconds, answer(matrices.iter().map(|(name, matrix)| (name.clone(), matrix.as_ref())))))
}

fn complete(model: &Model, ids: Vec<Vec<u32>>, tokens: usize) -> Result<Vec<(String, Mat<f64>)>> {
    let prompts =
        ids.into_iter().map(Prompt::from_ids).collect::<naikan_model::Result<Vec<_>>>()?;
    // Capturing feeds a reply's last token too, whose logits give one token more.
    let run = model.run(&prompts).capture(Site::Logits, At::Replying);
    let captures = match tokens {
        1 => run.forward()?,
        _ => run.generate(&Decode::greedy(tokens - 1))?.captures,
    };
    let mut ids = Mat::zeros(prompts.len(), tokens);
    let mut log_probs = Mat::zeros(prompts.len(), tokens);
    for (prompt, logits) in captures.get(Site::Logits)?.tensors().enumerate() {
        if logits.size()[0] < tokens as i64 {
            return Err("a reply ended early, so it is not the work that was to be timed".into());
        }
        let (highest, chosen) = logits.f_log_softmax(1, None)?.f_max_dim(1, false)?;
        for token in 0..tokens {
            ids[(prompt, token)] = chosen.f_double_value(&[token as i64])?;
            log_probs[(prompt, token)] = highest.f_double_value(&[token as i64])?;
        }
    }
    Ok(vec![("ids".into(), ids), ("log_probs".into(), log_probs)])
}

fn work(model: &mut Model, job: Job, folder: &Path, side: &str) -> Result<Vec<(String, Mat<f64>)>> {
    let layers = (0..model.architecture().layers()).map(Site::ResidPost);
    Ok(match job {
        Job::Jacobian { relation, objects } => {
            let prompts = relation.prompts(model, true)?;
            let jacobians = model
                .run(&prompts)
                .jacobians(&relation.derivative(&objects))?
                .next()
                .ok_or("no result")??;
            objects
                .iter()
                .zip(jacobians)
                .map(|(layer, one)| (layer.to_string(), one.weight().to_owned()))
                .collect()
        }
        Job::Sketch { relation, object, rank } => {
            let (prompts, sketch) = (relation.prompts(model, true)?, Sketch::new(rank));
            let svd = model
                .run(&prompts)
                .approximate_mean_jacobian(&relation.derivative(&[object]), sketch)?
                .svd;
            vec![("u".into(), svd.u().to_owned()), ("v".into(), svd.v().to_owned())]
        }
        Job::Concepts { relation, object, samples, rank, beta, targets } => {
            let (answered, mut mean) = (relation.prompts(model, true)?, JacobianMean::default());
            for jacobians in
                model.run(&answered[..samples]).jacobians(&relation.derivative(&[object]))?
            {
                let jacobian = jacobians?.remove(0);
                mean.add(jacobian.weight(), jacobian.subject(), jacobian.object())?;
            }
            let embedding =
                RelationalEmbedding::from_mean(mean, Layers::new(relation.layer, object))?;
            let states = model
                .run(&answered)
                .capture(Site::ResidPost(object), At::predicting("o"))
                .forward()?;
            let truths: Vec<_> = relation.pairs.iter().map(|pair| &pair.1).collect();
            let concepts = Concepts::relational(
                &embedding,
                rank,
                states.get(Site::ResidPost(object))?.mean()?,
                &truths,
            )?;

            let swaps =
                truths.iter().zip(&targets).map(|(truth, target)| concepts.swap(truth, target));
            let swaps = swaps.collect::<naikan_probe::Result<Vec<_>>>()?;
            let edit = Edit::add_scaled(
                &Mat::from_fn(swaps.len(), swaps[0].len(), |i, j| swaps[i][j]),
                beta,
            );
            let answers: Vec<_> = truths
                .iter()
                .zip(&targets)
                .map(|(truth, target)| [format!(" {truth}"), format!(" {target}")])
                .collect();
            let scores = model
                .run(&relation.prompts(model, false)?)
                .edit_each(layers, At::last_of("s"), edit)
                .score(&answers)?;
            let first = Mat::from_fn(scores.len(), 2, |i, j| scores[i][j].log_probs()[0]);
            vec![("concepts".into(), concepts.vectors().to_owned()), ("log_probs".into(), first)]
        }
        Job::Capture { texts } => {
            let captures =
                model.run(&encode(model, &texts)?).capture_each(layers, At::Last).forward()?;
            captures
                .iter()
                .enumerate()
                .map(|(layer, states)| Ok((layer.to_string(), states.matrix()?)))
                .collect::<Result<_>>()?
        }
        Job::Generate { texts, layer, vector, tokens } => {
            let prompts = encode(model, &texts)?;
            let steered =
                model.run(&prompts).edit(Site::ResidPost(layer), At::All, Edit::add(&vector, 1.0));
            let replies = steered.generate(&Decode::greedy(tokens))?.replies;
            vec![(
                "ids".into(),
                Mat::from_fn(replies.len(), tokens, |i, j| {
                    replies[i].ids().get(j).map_or(-1.0, |&id| id.into())
                }),
            )]
        }
        Job::Complete { prompts, tokens } => complete(model, prompts, tokens)?,
        Job::Train { examples: all, answer, batch, rate } => {
            let example = |ids: &Vec<u32>| {
                let (prompt, answer) = ids.split_at(ids.len() - answer);
                Example::new(&Prompt::from_ids(prompt)?, answer)
            };
            let examples = all.iter().map(example).collect::<naikan_model::Result<Vec<_>>>()?;
            let training =
                Training::new(all.len() / batch, rate).with_batch(batch, 1).with_shuffle(None);
            let Trained { adapter, losses, .. } =
                training.run(model, &Adapter::load(folder.join("start"))?, &examples)?;
            adapter.save(folder.join(side))?;
            let captures = model
                .run(&[Prompt::from_ids(&all[0][..])?])
                .capture(Site::Logits, At::Last)
                .forward()?;
            vec![
                ("losses".into(), Mat::from_fn(1, losses.len(), |_, j| losses[j])),
                ("logits".into(), captures.get(Site::Logits)?.matrix()?),
            ]
        }
    })
}
