//! Several runs of a study side by side.

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use naikan_kit::CompareFlags;
use naikan_studies::compare;

/// Sets several runs of one study side by side in one report.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: CompareFlags,
}

fn run(flags: CompareFlags) -> Result<(), Box<dyn Error>> {
    let (tables, folder) = compare(&flags.runs, flags.out.as_deref(), flags.overwrite)?;
    Ok(naikan_io::print(format!("{tables}\nReport: {}", folder.join("report.html").display()))?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse().flags))
}
