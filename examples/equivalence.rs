//! The logical-equivalence study.

use std::process::ExitCode;

use clap::Parser;
use naikan_studies::equivalence::{Flags, command};

/// Does fine-tuning on logically equivalent paraphrases make a model answer equivalent problems alike?
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    naikan_io::exit_code(command(&Args::parse().flags).and_then(|text| Ok(naikan_io::print(text)?)))
}
