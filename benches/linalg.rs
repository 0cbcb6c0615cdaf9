//! The linear algebra on random matrices, at the paper's rank and number of samples.

use std::cell::{LazyCell, OnceCell};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use naikan_linalg::faer::Mat;
use naikan_linalg::{JacobianMean, Subspace, Svd, overlap};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const RANK: usize = 192;
const SAMPLES: usize = 8;
const OBJECTS: usize = 200;

fn random(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Mat::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0))
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("linalg");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_secs(2));
    for width in [576, 2048, 4096] {
        let id = |name| BenchmarkId::new(name, width);
        // Made on first use, so that a filtered run does not pay for the rest.
        let (matrix, svd) = (LazyCell::new(|| random(width, width, 0)), OnceCell::new());
        let decompose = || Svd::truncated(&*matrix, RANK).unwrap();

        group.bench_function(id("average"), |bencher| {
            let (matrix, state) = (&*matrix, vec![1.0; width]);
            bencher.iter(|| {
                let mut mean = JacobianMean::default();
                (0..SAMPLES).for_each(|_| mean.add(matrix, &state, &state).unwrap());
                mean.finish().unwrap()
            });
        });
        group.bench_function(id("svd"), |bencher| {
            LazyCell::force(&matrix);
            bencher.iter(|| svd.set(decompose()).is_ok());
        });
        group.bench_function(id("pseudo_inverse"), |bencher| {
            let (svd, objects) = (svd.get_or_init(decompose), random(OBJECTS, width, 1));
            bencher.iter(|| svd.pseudo_inverse(RANK).unwrap().apply(&objects).unwrap());
        });
        group.bench_function(id("overlap"), |bencher| {
            let [a, b] =
                [2, 3].map(|seed| Subspace::of_columns(random(width, RANK, seed)).unwrap());
            bencher.iter(|| overlap(&a, &b).unwrap());
        });
    }
    group.finish();
    criterion.final_summary();
}
