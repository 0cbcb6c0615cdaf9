//! The work that needs no model.

use std::path::Path;

use naikan_linalg::Svd;
use naikan_linalg::faer::{Mat, MatRef};
use naikan_probe::Learner;
use serde::Deserialize;

use crate::{Result, Timed, answer, timed};

fn input(folder: &Path) -> Result<Mat<f64>> {
    let array = naikan_io::read_array(folder.join("input.npy"), None)?;
    Ok(MatRef::from_row_major_slice(array.values(), array.shape()[0], array.shape()[1]).to_owned())
}

#[derive(Deserialize)]
pub(crate) struct SvdJob {
    rank: usize,
    tolerance: f64,
}

pub(crate) fn svd(job: SvdJob, folder: &Path) -> Result<Timed> {
    let matrix = input(folder)?;
    let (seconds, svd) = timed(|| Ok(Svd::truncated_within(&matrix, job.rank, job.tolerance)?))?;
    Ok((seconds, answer([("u".into(), svd.u()), ("v".into(), svd.v())])))
}

#[derive(Deserialize)]
pub(crate) struct ProbeJob {
    labels: Vec<String>,
    cs: Vec<f64>,
}

pub(crate) fn probe(job: ProbeJob, folder: &Path) -> Result<Timed> {
    let (features, learner) = (input(folder)?, Learner::logistic().with_balance(true));
    let (seconds, probes) = timed(|| Ok(learner.path(&features, &job.labels, &job.cs)?))?;
    let width = features.ncols();
    let entry = |i: usize, j| {
        if j < width { probes[i].weights()[(0, j)] } else { probes[i].intercepts()[0] }
    };
    Ok((
        seconds,
        answer([("coefficients".into(), Mat::from_fn(probes.len(), width + 1, entry).as_ref())]),
    ))
}
