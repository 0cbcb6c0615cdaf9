//! The hierarchy study in full.

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use naikan_studies::hierarchy::{self, Flags, Scope};

/// The whole study of linear hierarchical concepts: four domains or your own tree, the rank sweep,
/// transfer, subspace overlap and the layer map.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    Ok(naikan_io::print(hierarchy::command(&args.flags, Scope::Whole)?)?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
