//! The hierarchy study on places.

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use naikan_studies::hierarchy::{self, Flags, Scope};

/// Linear hierarchical concepts in places: is a city's country linearly readable from its state,
/// and does the model use that direction?
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    Ok(naikan_io::print(hierarchy::command(&args.flags, Scope::Places)?)?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
