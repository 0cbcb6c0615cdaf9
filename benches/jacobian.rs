//! One Jacobian by each path, on random Llama-shaped models.

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use naikan_model::{Architecture, At, Derivative, JacobianPath, Model, Placement, Prompt, Site};

/// Width, MLP width, heads, key-value heads; then the blocks to cross and the tokens from the
/// subject on. The shapes are SmolLM2-135M's, Llama-3.2-1B's, and Llama-3-8B's with a narrow MLP.
/// Time grows in step with blocks, tokens and MLP width, so the wide models have less of each.
const CASES: [[usize; 6]; 3] =
    [[576, 1536, 9, 3, 9, 4], [2048, 8192, 32, 8, 1, 1], [4096, 4096, 32, 8, 1, 1]];

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("jacobian");
    group.sample_size(10).sampling_mode(SamplingMode::Flat).warm_up_time(Duration::from_millis(1));
    for [width, mlp, heads, kv_heads, blocks, tokens] in CASES {
        let config = serde_json::json!({
            "model_type": "llama", "vocab_size": 64, "hidden_size": width, "intermediate_size": mlp,
            "num_attention_heads": heads, "num_key_value_heads": kv_heads, "num_hidden_layers": blocks + 1,
        });
        let architecture = Architecture::from_json(&config.to_string()).unwrap();
        let model = std::cell::LazyCell::new(|| {
            Model::random(&architecture, &Placement::default()).unwrap()
        });
        let prompts = [Prompt::from_ids(Vec::from_iter(0..41)).unwrap()];
        for (name, path) in [("tuned", JacobianPath::Tuned), ("autograd", JacobianPath::Autograd)] {
            let derivative = Derivative::of([Site::ResidPost(blocks)], At::Last)
                .by(Site::ResidPost(0), At::Index(41 - tokens))
                .with_path(path);
            group.bench_function(BenchmarkId::new(name, width), |bencher| {
                let model = &*model;
                bencher.iter(|| {
                    black_box(
                        model
                            .run(&prompts)
                            .jacobians(&derivative)
                            .unwrap()
                            .next()
                            .unwrap()
                            .unwrap(),
                    )
                });
            });
        }
    }
    group.finish();
    criterion.final_summary();
}
