//! Several runs of a study side by side.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use naikan_studies::compare;

/// Sets several runs of one study side by side in one report.
#[derive(Parser)]
struct Args {
    /// The runs' folders
    #[arg(required = true, value_name = "RUN_DIR")]
    runs: Vec<PathBuf>,
    /// The folder for the report [default: the next free runs/compare-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier report in --out
    #[arg(long)]
    overwrite: bool,
}

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let (tables, folder) = compare(&args.runs, args.out.as_deref(), args.overwrite)?;
    Ok(naikan_io::print(format!("{tables}\nReport: {}", folder.join("report.html").display()))?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
