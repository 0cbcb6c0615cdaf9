//! The dual-task study.

use std::process::ExitCode;

use clap::Parser;
use naikan_studies::dual_task::{Flags, command};

/// When a model must also add numbers, does it trust what is plausible over what a sentence says?
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    naikan_io::exit_code(command(&Args::parse().flags).and_then(|text| Ok(naikan_io::print(text)?)))
}
