//! Activations for a file of prompts, streamed to a safetensors file.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use naikan_io::{Progress, print};
use naikan_model::{At, Dump, Site};
use naikan_studies::{ModelFlags, PromptFlags};

/// Writes one f32 tensor for each site, named as the site, with a row for each prompt.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    prompts: PromptFlags,
    /// Such as resid_post.3,logits; a name without a layer means every layer
    #[arg(long, required = true, value_delimiter = ',')]
    sites: Vec<String>,
    /// last, all, a number, last:SPAN, span:SPAN, …; several tokens give a row each, and `index`
    #[arg(long, default_value = "last", value_delimiter = ',')]
    positions: Vec<At>,
    /// Keep only the mean over each prompt's positions
    #[arg(long)]
    mean: bool,
    /// The safetensors file to write; it replaces earlier activations and nothing else
    #[arg(long)]
    out: PathBuf,
    #[command(flatten)]
    model: ModelFlags,
}

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    // A misspelt site, or a bad place for the output, is refused before the model is loaded.
    Dump::FORMAT.check_output(&args.out, &[&args.prompts.prompts])?;
    args.sites.iter().try_for_each(|name| Site::named(name, 0).map(drop))?;
    let (prompts, checkpoint) = args.prompts.open(&args.model)?;
    let model = checkpoint.load(&args.model.placement())?;

    let progress = Progress::new("Capturing", prompts.len());
    let mut run = model.run(&prompts).on_progress(move |done| progress.advance(done));
    for name in &args.sites {
        for at in &args.positions {
            run = run.capture_each(Site::named(name, model.architecture().layers())?, at);
        }
    }
    let dump = (Dump::new(&args.out).with_mean(args.mean))
        .with_note("model", args.model.name())
        .with_note("revision", &checkpoint.revision()?)
        .with_note("chat", &args.prompts.chat.to_string())
        .with_note("dtype", &model.dtype().to_string());
    for (name, shape) in run.dump(&dump)? {
        print(format!("{name} {shape:?}"))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
