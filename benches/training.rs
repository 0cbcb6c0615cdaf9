//! naikan's side of scripts/race_training.py, which gives it a model and a folder.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use naikan_model::{Adapter, At, Example, Model, Placement, Prompt, Site, Training};
use serde::Deserialize;

#[derive(Deserialize)]
struct Job {
    examples: Vec<Vec<u32>>,
    /// How many of an example's last tokens are its answer.
    answer: usize,
    batch: usize,
    rate: f64,
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let [model, folder] = &arguments[..] else { return Err("run scripts/race_training.py".into()) };
    let folder = Path::new(folder);
    let job: Job = naikan_io::read_json(folder.join("job.json"))?;
    let example = |ids: &Vec<u32>| {
        let (prompt, answer) = ids.split_at(ids.len() - job.answer);
        Example::new(&Prompt::from_ids(prompt)?, answer)
    };
    let examples = job.examples.iter().map(example).collect::<Result<Vec<_>, _>>()?;
    let training = Training::new(examples.len() / job.batch, job.rate)
        .with_batch(job.batch, 1)
        .with_shuffle(None);
    let (mut model, start) =
        (Model::load(model, &Placement::default())?, Adapter::read(folder.join("start"))?);

    let clock = Instant::now();
    let (adapter, losses) = training.run(&mut model, &start, &examples)?;
    let seconds = clock.elapsed().as_secs_f64();

    adapter.save(folder.join("trained"))?;
    let prompts = [Prompt::from_ids(&job.examples[0][..])?];
    let captures = model.run(&prompts).capture(Site::Logits, At::Last).forward()?;
    let logits = captures.get(Site::Logits)?.values()?.concat();
    Ok(naikan_io::print(
        serde_json::json!({"seconds": seconds, "losses": losses, "logits": logits}),
    )?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run())
}
