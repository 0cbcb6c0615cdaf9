//! The instruction-ambiguity study.

use std::process::ExitCode;

use clap::Parser;
use naikan_studies::ambiguity::{Flags, command};

/// Does a model represent that a building instruction is ambiguous, even when its reply does not
/// say so?
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    naikan_io::exit_code(command(&Args::parse().flags).and_then(|text| Ok(naikan_io::print(text)?)))
}
