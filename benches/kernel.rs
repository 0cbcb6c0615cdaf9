//! `x Wᵀ` by naikan-kernel from weights in bf16 and f32, beside libtorch's product in f32.

use std::num::NonZeroUsize;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use naikan_kernel::half::bf16;
use naikan_kernel::{AnyMatrix, Kernel, Matrix, MatrixMut};
use naikan_model::tch::{self, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The outputs and inputs of an MLP's first projection in SmolLM2-135M and SmolLM2-1.7B.
const WEIGHTS: [(usize, usize); 2] = [(1536, 576), (8192, 2048)];
/// One reply, a batch of them, and a batch of prompts.
const TOKENS: [usize; 3] = [1, 16, 512];

fn random(count: usize) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn main() {
    let threads = NonZeroUsize::new(tch::get_num_threads() as usize).unwrap();
    let mut criterion = Criterion::default().configure_from_args();
    for (outputs, inputs) in WEIGHTS {
        let mut group = criterion.benchmark_group(format!("product/{inputs}"));
        group.sample_size(10);
        group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_secs(1));

        let wide = random(outputs * inputs);
        let narrow = Vec::from_iter(wide.iter().map(|&entry| bf16::from_f32(entry)));
        let weights: [(&str, AnyMatrix<'_>); 2] = [
            ("bf16", Matrix::new(&narrow, outputs, inputs).unwrap().into()),
            ("f32", Matrix::new(&wide, outputs, inputs).unwrap().into()),
        ];
        for tokens in TOKENS {
            // So criterion's "Gelem/s" are GFLOP/s.
            group.throughput(Throughput::Elements((2 * tokens * outputs * inputs) as u64));
            let x = random(tokens * inputs);
            let mut y = vec![0.0; tokens * outputs];

            for kernel in Kernel::available().map(|kernel| kernel.with_threads(threads)) {
                for (stored, weight) in weights {
                    let id = BenchmarkId::new(format!("{}, {stored}", kernel.name()), tokens);
                    group.bench_function(id, |bencher| {
                        bencher.iter(|| {
                            let x = Matrix::new(&x, tokens, inputs).unwrap();
                            let y = MatrixMut::new(&mut y, tokens, outputs).unwrap();
                            kernel.linear(x, weight, y).unwrap();
                        });
                    });
                }
            }
            group.bench_function(BenchmarkId::new("libtorch, f32", tokens), |bencher| {
                let x = Tensor::from_slice(&x).view([-1, inputs as i64]);
                let weight = Tensor::from_slice(&wide).view([-1, inputs as i64]);
                bencher.iter(|| x.linear::<Tensor>(&weight, None));
            });
        }
        group.finish();
    }
    criterion.final_summary();
}
