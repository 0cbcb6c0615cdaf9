//! The hierarchy study on places.

use std::process::ExitCode;

use clap::Parser;
use naikan_studies::hierarchy::{Flags, Scope, command};

/// Linear hierarchical concepts in places: is a city's country linearly readable from its state,
/// and does the model use that direction?
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    let text = command(&Args::parse().flags, Scope::Places);
    naikan_io::exit_code(text.and_then(|text| Ok(naikan_io::print(text)?)))
}
