//! The Jacobian of an object's state by its subject's, for one prompt.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use naikan_io::{Dtype, Format, TensorWriter};
use naikan_model::{At, Derivative, JacobianPath, Site, Text};
use naikan_probe::Layers;
use naikan_studies::ModelFlags;

const FORMAT: Format = Format::new("Jacobian", 1);

/// Writes `weight`, [object, subject], and `bias`, so that object ≈ weight · subject + bias.
#[derive(Parser)]
struct Args {
    /// The prompt, with {} where the subject goes
    #[arg(long, default_value = "{} is part of")]
    template: String,
    /// Its state is read at its last token
    #[arg(long)]
    subject: String,
    /// It follows the prompt after a space; its state is the mean over the tokens that predict it
    #[arg(long)]
    object: String,
    /// The blocks, from 0, whose outputs are the two states
    #[arg(long, value_name = "SUBJECT:OBJECT")]
    layers: Layers,
    /// The safetensors file to write; it replaces an earlier Jacobian and nothing else
    #[arg(long)]
    out: PathBuf,
    /// Use autograd, the slower reference
    #[arg(long)]
    autograd: bool,
    /// Print the time as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
}

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    FORMAT.check_output(&args.out, &[])?;
    let text = Text::fill(&args.template, &[("subject", &args.subject)])?;
    let model = args.model.load()?;

    let start = Instant::now();
    let prompts = [model.tokenizer()?.encode(text.then(" ").then_value("object", &args.object))?];
    let mut derivative =
        Derivative::of([Site::ResidPost(args.layers.object)], At::predicting("object"))
            .by(Site::ResidPost(args.layers.subject), At::last_of("subject"));
    if args.autograd {
        derivative = derivative.with_path(JacobianPath::Autograd);
    }
    let jacobian =
        model.run(&prompts).jacobians(&derivative)?.next().ok_or("no result")??.remove(0);

    let (weight, width) = (jacobian.weight(), model.architecture().width());
    let shapes = [("weight".into(), vec![width, width]), ("bias".into(), vec![width])];
    let mut file = TensorWriter::create(&args.out, Dtype::F32, &shapes, &FORMAT.notes())?;
    file.append("weight", weight.row_iter().flat_map(|row| row.iter().copied()))?;
    file.append("bias", jacobian.bias())?;
    file.finish()?;

    let seconds = start.elapsed().as_secs_f64();
    Ok(naikan_io::print(match args.json {
        true => serde_json::json!({ "seconds": seconds }).to_string(),
        false => format!("Wrote {} ({width}×{width}) in {seconds:.2} s", args.out.display()),
    })?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
