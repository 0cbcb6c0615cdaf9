//! Batching, padding, the shared prefix and the KV cache change no result.

use naikan_model::tch::Tensor;
use naikan_model::{At, Decode, Dtype, Edit, Model, Placement, Prompt, Run, Site};

use crate::common::*;

/// Sets of edits, for a run over the prompts `which` of [`ragged`].
fn edited<'a>(run: Run<'a>, set: usize, which: &[usize]) -> Run<'a> {
    let own = faer::Mat::from_fn(which.len(), 16, |row, column| direction(16, which[row])[column]);
    match set {
        0 => run,
        // These reach into the prefix, and can be shared with it.
        1 => run
            .edit(Site::ResidPost(0), At::Index(2), Edit::add(&direction(16, 0), 2.0))
            .edit(Site::MlpOut(1), At::All, Edit::project_out(&direction(16, 1)))
            .edit(Site::Scores(1), At::All, Edit::window(3, At::Index(0)))
            .edit(Site::Pattern(2), At::All, Edit::scale(0.5).on_head(1)),
        // These differ from prompt to prompt.
        _ => run
            .edit(Site::ResidPre(1), At::Index(3), Edit::add(&own, 1.0))
            .edit_each([0, 1].map(Site::ResidPost), At::last_of("s"), Edit::add_scaled(&own, 0.1))
            .edit(Site::Scores(0), At::All, Edit::window(2, At::span("s")))
            .edit(Site::Value(2), At::All, Edit::with(|x, _| x.f_clamp(-0.5, 0.5))),
    }
}

#[test]
fn a_prompt_gives_the_same_activations_alone_and_in_any_batch() {
    let prompts = ragged();
    for (family, set) in
        FAMILIES.into_iter().flat_map(|family| (0..3).map(move |set| (family, set)))
    {
        let model = load(family);
        let sites = || Site::of(model.architecture()).filter(|site| site.layer() < Some(3));
        let capture = |run: Run<'_>, which: &[usize]| {
            edited(run, set, which).capture_each(sites(), At::Replying).forward().unwrap()
        };
        let alone = [0, 1, 2, 3].map(|i| capture(model.run(&prompts[i..=i]), &[i]));
        for (share, budget) in [(true, 1000), (false, 1000), (true, 12), (false, 1)] {
            let together = capture(
                model.run(&prompts).with_shared_prefix(share).with_token_budget(budget),
                &[0, 1, 2, 3],
            );
            for (site, i) in sites().flat_map(|site| (0..4).map(move |i| (site, i))) {
                let what = format!("{family}, edits {set}, {site}, prompt {i}, {share}, {budget}");
                assert_close(&of_prompt(&together, site, i), &of_prompt(&alone[i], site, 0), what);
            }
        }
    }
}

#[test]
fn large_scores_keep_their_digits_beside_a_shared_prefix_in_half_precision() {
    let model = load_as("llama", Dtype::Bf16);
    let (prompts, about) = (ragged(), model.architecture());
    // One offset on every key makes the scores large and leaves their differences.
    let offset = vec![100.0; about.kv_heads() * about.head_dim()];
    let [shared, apart] = [true, false].map(|share| {
        let run = model.run(&prompts).with_shared_prefix(share).capture(Site::HeadOut(0), At::Last);
        let captures = run.edit(Site::Key(0), At::All, Edit::add(&offset, 1.0)).forward().unwrap();
        captures.get(Site::HeadOut(0)).unwrap().matrix().unwrap()
    });
    let error = (&shared - &apart).norm_max() / apart.norm_max();
    assert!(error < 0.015, "{error}");
}

/// The logits from the prompt's last token on, in one plain pass over the prompt and `sequel`.
fn uncached(model: &Model, set: usize, i: usize, sequel: &[u32]) -> Tensor {
    let ids = ragged()[i].ids().to_vec();
    let whole = [Prompt::from_ids([&ids, sequel].concat()).unwrap().with_span("s", 6..8).unwrap()];
    let captures =
        edited(model.run(&whole), set, &[i]).capture(Site::Logits, At::All).forward().unwrap();
    of_prompt(&captures, Site::Logits, 0).slice(0, ids.len() as i64 - 1, None, 1)
}

#[test]
fn generating_with_the_cache_equals_one_pass_over_prompt_and_reply() {
    let prompts = ragged();
    for (family, set) in
        FAMILIES.into_iter().flat_map(|family| (0..3).map(move |set| (family, set)))
    {
        let model = load(family);
        for share in [true, false] {
            let run = edited(model.run(&prompts).with_shared_prefix(share), set, &[0, 1, 2, 3]);
            let generation =
                run.capture(Site::Logits, At::Replying).generate(&Decode::greedy(10)).unwrap();
            for (i, reply) in generation.replies.iter().enumerate() {
                let expected = uncached(&model, set, i, reply.ids());
                assert_close(
                    &of_prompt(&generation.captures, Site::Logits, i),
                    &expected,
                    format!("{family} {set} {i}"),
                );
                let greedy = Vec::<i64>::try_from(expected.argmax(1, false)).unwrap();
                assert!(reply.ids().iter().zip(greedy).all(|(&id, best)| i64::from(id) == best));
            }
        }
    }
}

#[test]
fn candidates_that_share_a_pass_score_as_they_do_alone() {
    let candidates = [vec![30, 31, 32, 33, 34, 35], vec![30], vec![90, 91], vec![30, 31, 99]];
    let lists: Vec<Vec<Vec<u32>>> = (0..4).map(|i| candidates[i..].to_vec()).collect();
    let prompts = ragged();
    for (family, set) in
        FAMILIES.into_iter().flat_map(|family| (0..3).map(move |set| (family, set)))
    {
        let model = load(family);
        let scores = edited(model.run(&prompts), set, &[0, 1, 2, 3]).score_ids(&lists).unwrap();
        for (i, score) in
            scores.iter().enumerate().flat_map(|(i, scores)| scores.iter().map(move |s| (i, s)))
        {
            let log_probs = uncached(&model, set, i, score.ids()).log_softmax(1, None);
            let expected: Vec<f64> = (0..)
                .zip(score.ids())
                .map(|(n, &id)| log_probs.double_value(&[n, id.into()]))
                .collect();
            assert_close(
                &Tensor::from_slice(score.log_probs()),
                &Tensor::from_slice(&expected),
                family,
            );
            assert!(score.total() <= score.least());
        }
    }
}

#[test]
fn a_run_can_start_from_another_runs_residuals() {
    let (model, prompts) = (load("gemma2"), ragged());
    let edit = Edit::add(&direction(16, 0), 3.0);
    let first = (model.run(&prompts).edit(Site::ResidMid(0), At::All, edit))
        .capture(Site::ResidPost(1), At::All)
        .capture(Site::Logits, At::Last)
        .forward()
        .unwrap();
    let resumed = || model.run(&prompts).start_at(first.get(Site::ResidPost(1)).unwrap()).unwrap();
    assert_fails(model.run(&prompts).start_at(first.get(Site::Logits).unwrap()), "not logits");
    let second = resumed().capture(Site::Logits, At::Last).forward().unwrap();
    assert_close(
        &of_prompt(&second, Site::Logits, 1),
        &of_prompt(&first, Site::Logits, 1),
        "resumed",
    );
    assert_fails(
        resumed().capture(Site::MlpOut(1), At::Last).forward(),
        "the run starts at block 2",
    );
    assert_fails(resumed().generate(&Decode::greedy(2)), "skips blocks");
}

#[test]
fn layers_spread_over_a_list_of_devices_give_the_same_logits() {
    let (mut reference, one) = (Reference::of("gemma3"), load("gemma3").devices().to_string());
    let devices = format!("{one},cpu,{one}").parse().unwrap();
    let model = Model::load(
        &fixture("gemma3"),
        &Placement::default().with_devices(devices).with_dtype(Dtype::F32),
    );
    let captures =
        model.unwrap().run(&[reference.prompt()]).capture(Site::Logits, At::All).forward();
    assert_close(
        &of_prompt(&captures.unwrap(), Site::Logits, 0),
        &reference.get("logits"),
        "spread",
    );
}
