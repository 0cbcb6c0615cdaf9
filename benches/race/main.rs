//! naikan's side of `scripts/race`. It does the work that a folder's `job.json` describes, saves
//! the answer there under the name that it is given, and prints the seconds.

mod matrices;
mod model;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use naikan_data::blocks::Game;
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

/// Writes IGLU's games to the folder, for the race to make its prompts from.
fn export_iglu(files: Option<&str>, folder: &Path) -> Result<Timed> {
    let download = |set| naikan_kit::locate(Path::new(set), &[set]);
    let paths = match files {
        Some(files) => vec![files.into()],
        None => vec![download("iglu")?, download("iglu-states")?],
    };
    naikan_io::write_json(folder.join("games.json"), &Game::read_iglu(&paths)?)?;
    Ok((0.0, Bundle::default()))
}

fn run() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [folder, side] = &arguments[..] else { return Err("run scripts/race".into()) };
    let folder = Path::new(folder);
    let job: Value = naikan_io::read_json(folder.join("job.json"))?;
    naikan_model::set_threads(serde_json::from_value(job["threads"].clone())?);
    let (seconds, answer) = match job["work"].as_str() {
        Some("iglu") => export_iglu(job["iglu"].as_str(), folder),
        Some("svd") => matrices::svd(serde_json::from_value(job)?, folder),
        Some("probe") => matrices::probe(serde_json::from_value(job)?, folder),
        _ => model::run(job, folder, side),
    }?;
    answer.save(folder.join(format!("{side}.safetensors")), Format::new("race", 1))?;
    Ok(naikan_io::print(seconds)?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run())
}
