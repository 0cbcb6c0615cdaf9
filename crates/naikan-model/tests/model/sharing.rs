//! Work is shared along a tree of prefixes, within a run and from one run to the next.

use std::collections::BTreeSet;

use naikan_model::tch::Tensor;
use naikan_model::{
    At, Captures, Decode, Derivative, Dtype, Edit, JacobianPath, Model, PrefixCache, Prompt, Run,
    Score, Site,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::*;

/// Prompts in no order, each of which branches off an earlier one at any token. Some are equal, and
/// some are the start of another. The span `s` is the two tokens before the last.
fn forest(count: usize) -> Vec<Prompt> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut rows: Vec<Vec<u32>> = vec![(5..20).collect()];
    while rows.len() < count {
        let mut row = rows[rng.random_range(0..rows.len())].clone();
        row.truncate(rng.random_range(0..=row.len()));
        let length = rng.random_range(row.len().max(3)..=18);
        row.resize_with(length, || rng.random_range(2..320));
        rows.push(row);
    }
    rows.push(rows[3].clone());
    rows.push(rows[0][..7].to_vec());
    let prompt = |ids: Vec<u32>| {
        let before_last = ids.len() - 3..ids.len() - 1;
        Prompt::from_ids(ids)?.with_span("s", before_last)
    };
    rows.into_iter().map(|ids| prompt(ids).unwrap()).collect()
}

fn tokens(prompts: &[Prompt]) -> usize {
    prompts.iter().map(|prompt| prompt.ids().len()).sum()
}

fn last_logits(run: Run<'_>) -> Tensor {
    let captures = run.capture(Site::Logits, At::Last).forward().unwrap();
    tensor(captures.get(Site::Logits).unwrap().matrix().unwrap().as_ref())
}

fn log_probs(scores: Vec<Vec<Score>>) -> Tensor {
    let all = scores.iter().flatten().flat_map(Score::log_probs);
    Tensor::from_slice(&Vec::from_iter(all.copied()))
}

#[track_caller]
fn assert_same_captures(found: &Captures, expected: &Captures, what: &str) {
    for (found, expected) in found.iter().zip(expected.iter()) {
        let site = expected.site();
        assert!(found.positions().eq(expected.positions()), "{what}, {site}");
        for (prompt, (found, expected)) in found.tensors().zip(expected.tensors()).enumerate() {
            assert_close(found, expected, format!("{what}, {site}, prompt {prompt}"));
        }
    }
}

/// In f32 attention is our kernel's, and in f64 libtorch's.
fn each_model(mut check: impl FnMut(&Model, &str)) {
    for family in FAMILIES {
        for dtype in [Dtype::F32, Dtype::F64] {
            check(&load_as(family, dtype), &format!("{family} in {dtype}"));
        }
    }
}

#[test]
fn each_node_of_the_tree_is_run_once_whatever_the_budget() {
    let model = load("llama");
    let prompts = forest(40);
    // A prompt's last token is always run, so prompts that end inside another are left out.
    let is_leaf = |(index, prompt): &(usize, &Prompt)| {
        let mut others = prompts.iter().enumerate().filter(|(other, _)| other != index);
        !others.any(|(_, other)| other.ids().starts_with(prompt.ids()))
    };
    let leaves =
        Vec::from_iter(prompts.iter().enumerate().filter(is_leaf).map(|(_, one)| one.clone()));
    let mut nodes = BTreeSet::new();
    for prompt in &leaves {
        nodes.extend((1..=prompt.ids().len()).map(|length| &prompt.ids()[..length]));
    }
    assert!(nodes.len() < tokens(&leaves) * 2 / 3);

    for budget in [1, 20, 1000] {
        for at in [At::Last, At::All] {
            let counter = PrefixCache::new(&model);
            let run = model.run(&leaves).reuse(&counter).with_token_budget(budget);
            run.capture(Site::ResidPost(1), at).forward().unwrap();
            assert_eq!(tokens(&leaves) - counter.tokens_saved(), nodes.len(), "{budget}");
        }
    }
}

#[test]
fn a_tree_gives_the_captures_of_its_prompts_alone() {
    let prompts = forest(12);
    each_model(|model, name| {
        for with_maps in [false, true] {
            let capture = |run: Run<'_>| {
                let mut run = run
                    .edit(Site::ResidPost(0), At::Index(2), Edit::add(&direction(16, 0), 1.0))
                    .edit(Site::AttnOut(1), At::last_of("s"), Edit::scale(3.0))
                    .capture(Site::Key(1), At::All)
                    .capture(Site::MlpOut(1), At::span("s"))
                    .capture(Site::Logits, At::All);
                if with_maps {
                    run = run.capture(Site::Pattern(1), At::All);
                }
                run.forward().unwrap()
            };
            let alone = capture(model.run(&prompts).with_shared_prefix(false).with_token_budget(1));
            for budget in [1, 25, 1000] {
                let shared = capture(model.run(&prompts).with_token_budget(budget));
                assert_same_captures(&shared, &alone, &format!("{name}, budget {budget}"));
            }
        }
    });
}

#[test]
fn a_tree_gives_the_replies_and_scores_of_its_prompts_alone() {
    let prompts = forest(12);
    let candidates = vec![vec![vec![30, 31, 32], vec![40], vec![30, 50]]; prompts.len()];
    each_model(|model, name| {
        let alone = || model.run(&prompts).with_shared_prefix(false).with_token_budget(1);
        let generate = |run: Run<'_>| {
            run.capture(Site::ResidPost(2), At::All).generate(&Decode::greedy(6)).unwrap()
        };
        let expected = generate(alone());
        let expected_scores = log_probs(alone().score_ids(&candidates).unwrap());
        for budget in [60, 1000] {
            let shared = || model.run(&prompts).with_token_budget(budget);
            let found = generate(shared());
            assert_eq!(found.replies, expected.replies, "{name}");
            assert_same_captures(&found.captures, &expected.captures, name);
            assert_close(
                &log_probs(shared().score_ids(&candidates).unwrap()),
                &expected_scores,
                name,
            );
        }
    });
}

#[test]
fn a_tree_gives_the_gradients_and_jacobians_of_its_prompts_alone() {
    let prompts = forest(5);
    each_model(|model, name| {
        let alone = || model.run(&prompts).with_shared_prefix(false).with_token_budget(1);
        let gradients = |run: Run<'_>| {
            let targets = [(Site::ResidPost(0), At::span("s")), (Site::Value(1), At::Last)];
            let run = run.capture(Site::Logits, At::Last);
            run.gradients(&targets, |_, captured| captured[0].f_select(1, 42)).unwrap()
        };
        assert_same_captures(&gradients(model.run(&prompts)), &gradients(alone()), name);

        let derivative =
            Derivative::of([Site::ResidPost(2)], At::Last).by(Site::ResidPost(0), At::last_of("s"));
        for derivative in [derivative.clone(), derivative.with_path(JacobianPath::Autograd)] {
            let shared = model.run(&prompts).jacobians(&derivative).unwrap();
            for (found, expected) in shared.zip(alone().jacobians(&derivative).unwrap()) {
                let found = tensor(found.unwrap()[0].weight());
                assert_close(&found, &tensor(expected.unwrap()[0].weight()), name);
            }
        }
    });
}

#[test]
fn a_nan_is_blamed_on_its_own_prompt() {
    let model = load("llama");
    let prompts = ragged();
    let huge_for_one = faer::Mat::from_fn(4, 8, |prompt, _| if prompt == 2 { 1e300 } else { 0.0 });
    let run = model.run(&prompts).edit(Site::Value(0), At::Last, Edit::add(&huge_for_one, 1.0));
    assert_fails(run.capture(Site::Logits, At::Last).forward(), "for prompt 2");
}

#[test]
fn scoring_goes_on_from_where_generation_stopped() {
    let prompts = ragged();
    let candidates = vec![vec![vec![30, 31], vec![40]]; prompts.len()];
    each_model(|model, name| {
        let steered = |run| Run::edit(run, Site::MlpOut(1), At::All, Edit::scale(2.0));
        let cache = PrefixCache::new(model);
        let run = steered(model.run(&prompts).keep_in(&cache));
        let replies = run.generate(&Decode::greedy(5)).unwrap().replies;
        let join = |(prompt, reply): (&Prompt, &naikan_model::Reply)| {
            Prompt::from_ids([prompt.ids(), reply.ids()].concat()).unwrap()
        };
        let whole = Vec::from_iter(prompts.iter().zip(&replies).map(join));

        let before = cache.tokens_saved();
        let steered = |run| Run::edit(run, Site::MlpOut(1), At::All, Edit::scale(2.0));
        let found = steered(model.run(&whole).reuse(&cache)).score_ids(&candidates).unwrap();
        let expected = steered(model.run(&whole)).score_ids(&candidates).unwrap();
        assert_close(&log_probs(found), &log_probs(expected), name);
        // Longrope turns a sequence anew when it becomes long.
        if !name.starts_with("phi3_long") {
            assert_eq!(cache.tokens_saved() - before, tokens(&whole) - whole.len(), "{name}");
        }
    });
}

#[test]
fn a_cache_is_reused_only_up_to_the_first_edit_that_differs() {
    let model = load("llama");
    let prompts = [Prompt::from_ids(Vec::from_iter(5..17)).unwrap()];
    let add = |seed, strength| Edit::add(&direction(16, seed), strength);
    let site = Site::ResidPost(0);
    let cache = PrefixCache::new(&model);
    let _ = last_logits(model.run(&prompts).edit(site, At::Index(6), add(0, 1.0)).keep_in(&cache));

    let others = [
        (site, At::Index(6), add(0, 1.0), 11),
        (site, At::Index(6), add(0, 2.0), 6),
        (site, At::Index(6), add(1, 1.0), 6),
        (Site::ResidPost(1), At::Index(6), add(0, 1.0), 6),
        (site, At::Index(4), add(0, 1.0), 4),
        (site, At::Index(9), add(0, 1.0), 6),
        (site, At::All, add(0, 1.0), 0),
        (site, At::Index(3), Edit::with(|x, _| x.f_neg()), 3),
    ];
    for (case, (site, at, edit, reused)) in others.into_iter().enumerate() {
        let run = || model.run(&prompts).edit(site, &at, edit.clone());
        let before = cache.tokens_saved();
        assert_close(&last_logits(run().reuse(&cache)), &last_logits(run()), case);
        assert_eq!(cache.tokens_saved() - before, reused, "case {case}");
    }
}

#[test]
fn one_patch_at_other_positions_is_another_edit() {
    let model = load("llama");
    let prompt = Prompt::from_ids(Vec::from_iter(5..17)).unwrap();
    let prompts = [prompt.with_span("a", 0..3).unwrap().with_span("b", 1..4).unwrap()];
    let site = Site::ResidPost(0);
    let states = model.run(&prompts).capture(site, At::span("b")).forward().unwrap();
    let patch = Edit::patch(states.get(site).unwrap());
    let patched = |[first, second]: [&str; 2]| {
        let run = model.run(&prompts).edit(site, At::span(first), patch.clone());
        run.edit(site, At::span(second), patch.clone())
    };
    let cache = PrefixCache::new(&model);
    let _ = last_logits(patched(["a", "b"]).keep_in(&cache));
    let found = last_logits(patched(["b", "a"]).reuse(&cache));
    assert_close(&found, &last_logits(patched(["b", "a"])), "logits");
}

#[test]
fn prompts_that_share_a_token_each_get_a_capture_of_their_own() {
    let model = load("llama");
    let prompts = ragged();
    let site = Site::ResidPost(0);
    let captures =
        model.run(&prompts).capture(site, At::Prompt).capture(Site::Key(0), At::Index(0));
    let captures = captures.forward().unwrap();
    let _ = of_prompt(&captures, Site::Key(0), 0).zero_();
    for prompt in 1..4 {
        assert!(of_prompt(&captures, Site::Key(0), prompt).abs().max().double_value(&[]) > 0.0);
    }
}

#[test]
fn a_run_that_stopped_early_is_not_reused_by_a_deeper_one() {
    let model = load("llama");
    let prompts = [Prompt::from_ids(Vec::from_iter(5..17)).unwrap()];
    let cache = PrefixCache::new(&model);
    model.run(&prompts).keep_in(&cache).capture(Site::ResidPost(0), At::Last).forward().unwrap();
    let found = last_logits(model.run(&prompts).reuse(&cache));
    assert_close(&found, &last_logits(model.run(&prompts)), "logits");
    assert_eq!(cache.tokens_saved(), 0);
}

#[test]
fn patching_from_a_cache_equals_patching_from_the_start() {
    let corrupted = ragged();
    let shift =
        |prompt: &Prompt| Prompt::from_ids(Vec::from_iter(prompt.ids().iter().map(|id| id + 9)));
    let clean = Vec::from_iter(corrupted.iter().map(|prompt| shift(prompt).unwrap()));
    each_model(|model, name| {
        let cache = PrefixCache::for_patching(model);
        let _ = last_logits(model.run(&corrupted).keep_in(&cache));
        let sites =
            [Site::Embed, Site::ResidPre(1), Site::Key(1), Site::ResidPost(1), Site::Value(2)];
        for (site, position) in sites.into_iter().zip([3, 0, 7, 5, 6]) {
            let at = At::Index(position);
            let states = model.run(&clean).capture(site, &at).forward().unwrap();
            let patched =
                || model.run(&corrupted).edit(site, &at, Edit::patch(states.get(site).unwrap()));
            let before = cache.tokens_saved();
            let found = last_logits(patched().reuse(&cache));
            assert_close(&found, &last_logits(patched()), format!("{name}, {site}"));
            assert_eq!(cache.tokens_saved() - before, 4 * position, "{name}, {site}");
        }
    });
}

#[test]
fn a_cache_that_a_run_cannot_use_is_refused() {
    let [model, other] = ["llama", "llama"].map(load);
    let prompts = ragged();
    let cache = PrefixCache::new(&other);
    assert_fails(model.run(&prompts).reuse(&cache).generate(&Decode::greedy(2)), "another model");

    let site = Site::ResidPost(0);
    let states = other.run(&prompts).capture(site, At::All).forward().unwrap();
    let resumed = other.run(&prompts).start_at(states.get(site).unwrap()).unwrap();
    assert_fails(resumed.reuse(&cache).capture(Site::Logits, At::Last).forward(), "`start_at`");

    let unshared = other.run(&prompts).with_shared_prefix(false).reuse(&cache);
    assert_fails(unshared.generate(&Decode::greedy(2)), "`with_shared_prefix(false)`");
}
