//! naikan's side of `scripts/race`. It does the work that a folder's `job.json` describes, saves
//! the answer there, and prints the seconds.

mod matrices;
mod model;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use naikan_io::{Array, Bundle, Format};
use naikan_linalg::faer::MatRef;
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The seconds that the work took, and its answer.
type Timed = (f64, Bundle);

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|result| (start.elapsed().as_secs_f64(), result))
}

fn answer<'a>(matrices: impl IntoIterator<Item = (String, MatRef<'a, f64>)>) -> Bundle {
    let mut bundle = Bundle::default();
    for (name, matrix) in matrices {
        bundle.insert(&name, Array::matrix(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)]));
    }
    bundle
}

fn run() -> Result<()> {
    let folder =
        std::env::args().nth(1).filter(|word| word != "--bench").ok_or("run scripts/race")?;
    let folder = Path::new(&folder);
    let job: Value = naikan_io::read_json(folder.join("job.json"))?;
    naikan_model::set_threads(serde_json::from_value(job["threads"].clone())?);
    let (seconds, answer) = match job["work"].as_str() {
        Some("svd") => matrices::svd(serde_json::from_value(job)?, folder),
        Some("probe") => matrices::probe(serde_json::from_value(job)?, folder),
        _ => model::run(job, folder),
    }?;
    answer.save(folder.join("naikan.safetensors"), Format::new("race", 1))?;
    Ok(naikan_io::print(seconds)?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run())
}
