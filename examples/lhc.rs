//! The hierarchy study in full.

use std::process::ExitCode;

use clap::Parser;
use naikan_studies::hierarchy::{Flags, Scope, command};

/// The whole study of linear hierarchical concepts: four domains or your own tree, the rank sweep,
/// transfer, subspace overlap and the layer map.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    let text = command(&Args::parse().flags, Scope::Whole);
    naikan_io::exit_code(text.and_then(|text| Ok(naikan_io::print(text)?)))
}
