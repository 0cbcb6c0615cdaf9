//! Bad requests get one line that names the cause.

use naikan_model::tch::Tensor;
use naikan_model::{At, Decode, Devices, Dtype, Edit, Model, Placement, Prompt, Site};

use crate::common::*;

#[test]
fn bad_prompts() {
    let model = load("llama");
    let forward = |ids: Vec<u32>| {
        model.run(&[Prompt::from_ids(ids)?]).capture(Site::Logits, At::Last).forward()
    };
    assert_fails(forward(vec![]), "the prompt is empty");
    assert_fails(model.prompt("", &[]), "the prompt is empty");
    assert_fails(
        forward(vec![5; 385]),
        "prompt 0 needs 385 tokens, and the model's context holds 384",
    );
    assert!(forward(vec![5; 384]).is_ok());
    assert_fails(forward(vec![5, 320]), "token id 320, and the vocabulary has 320");
    assert_fails(model.run(&[]).capture(Site::Embed, At::All).forward(), "no prompts");
    assert_fails(model.run(&ragged()[..1]).score_ids(&[vec![vec![999]]]), "token id 999");
    assert_fails(model.run(&ragged()).score_ids(&[vec![vec![5]]]), "4 prompts came with 1 lists");
    assert_fails(load("gpt2").prompt("Hi", &[]), "no tokenizer.json");
}

#[test]
fn hooks_that_could_not_fire() {
    let (model, prompts) = (load("llama"), ragged());
    let zero = |site, at| model.run(&prompts).edit(site, at, Edit::ablate());
    let read = |site, at| zero(site, at).capture(Site::ResidPost(1), At::Index(6)).forward();
    assert_fails(read(Site::MlpOut(99), At::All), "layer 99 requested, the model has 3");
    assert_fails(
        read(Site::Embed, At::Index(8)),
        "position `8` in prompt 0: the prompt has only 8 tokens",
    );
    assert_fails(
        read(Site::Embed, At::last_of("subject")),
        r#"no such span; the prompt has ["s"]"#,
    );
    assert_fails(read(Site::Embed, At::Generated), "generates no reply");
    assert_fails(read(Site::ResidPre(2), At::All), "could not fire");
    assert_fails(read(Site::Embed, At::Index(7)), "could not fire");
    assert_fails(zero(Site::Embed, At::All).forward(), "captures nothing");

    // Token 5 reaches token 6 only through a later block's attention.
    assert_fails(read(Site::MlpOut(1), At::Index(5)), "nothing that the run reads depends on it");
    assert!(read(Site::Value(1), At::Index(5)).is_ok());

    let decode = Decode::greedy(3);
    assert_fails(zero(Site::ResidPost(2), At::Index(5)).generate(&decode), "could not fire");
    let every_layer =
        model.run(&prompts).edit_each((0..3).map(Site::ResidPost), At::Index(5), Edit::ablate());
    assert!(every_layer.generate(&decode).is_ok());
    assert_fails(zero(Site::Logits, At::Index(0)).generate(&decode), "could not fire");
    assert_fails(zero(Site::Embed, At::LastGenerated).generate(&decode), "known only afterwards");
    assert_fails(zero(Site::Embed, At::Generated).generate(&Decode::greedy(1)), "one token");
    let candidates = vec![vec![vec![5]]; 4];
    assert_fails(zero(Site::Embed, At::Generated).score_ids(&candidates), "one token");
    assert_fails(
        model.run(&prompts).capture(Site::Embed, At::All).score_ids(&candidates),
        "only scores",
    );
    assert_fails("resid_psot.1".parse::<Site>(), "`resid_psot.1` is not a site");
    assert_fails("lats".parse::<At>(), "`lats` is not a position");
}

#[test]
fn bad_edits() {
    let (model, prompts) = (load("llama"), ragged());
    let apply = |site, edit| {
        model.run(&prompts).edit(site, At::Last, edit).capture(Site::Logits, At::Last).forward()
    };
    let resid = |edit| apply(Site::ResidPost(0), edit);
    assert_fails(
        resid(Edit::add(&direction(15, 0), 1.0)),
        "resid_post.0: its vectors have shape [15], and the site has [16]",
    );
    assert_fails(
        resid(Edit::add(&faer::Mat::<f64>::zeros(3, 16), 1.0)),
        "vectors for 3 prompts, and the run has 4",
    );
    assert_fails(resid(Edit::add(&vec![f64::NAN; 16], 1.0)), "NaN");
    assert_fails(resid(Edit::scale(f64::INFINITY)), "its strength is inf");
    assert_fails(resid(Edit::project_out(&vec![0.0; 16])), "zero vector");
    assert_fails(resid(Edit::ablate().on_head(0)), "no heads");
    assert_fails(resid(Edit::window(3, None)), "only to attention scores");
    assert_fails(resid(Edit::with(|x, _| x.f_narrow(1, 0, 2))), "it returned [4, 2] for [4, 16]");
    assert_fails(
        resid(Edit::with(|x, _| x.f_div_scalar(0.0))),
        "logits holds NaN or infinity for prompt",
    );
    assert_fails(
        apply(Site::Key(0), Edit::ablate().on_head(2)),
        "head 2 requested, the site has 2",
    );
    assert_fails(apply(Site::Pattern(0), Edit::add(&direction(4, 0), 1.0)), "no fixed width");

    let maps = model
        .run(&prompts)
        .capture(Site::Pattern(0), At::Index(2))
        .capture(Site::Scores(0), At::Last)
        .forward()
        .unwrap();
    for site in [Site::Pattern(0), Site::Scores(0)] {
        assert_fails(
            apply(Site::Pattern(0), Edit::patch(maps.get(site).unwrap())),
            "the same kind of map, from the same positions",
        );
    }

    let spans = model.run(&prompts).capture(Site::ResidPost(0), At::span("s")).forward().unwrap();
    let spans = spans.get(Site::ResidPost(0)).unwrap();
    assert_fails(
        resid(Edit::patch(spans)),
        "the patch has 2 positions for prompt 0, and the edit selects 1",
    );
    assert_fails(spans.matrix(), "it has 2 positions");
    assert_fails(model.logit_lens(&Tensor::from_slice(&[1.0, 2.0])), "width 16, not [2]");
}

#[test]
fn overflow_in_f16_suggests_bf16_and_yields_no_token() {
    let prompts = ragged();
    let generate = |dtype| {
        let huge = Edit::add(&vec![1e5; 16], 1.0);
        load_as("gemma3", dtype)
            .run(&prompts)
            .edit(Site::ResidPost(0), At::Last, huge)
            .generate(&Decode::greedy(2))
    };
    assert_fails(generate(Dtype::F16), "use bf16");
    assert!(generate(Dtype::Bf16).is_ok());
}

#[test]
fn a_missing_device_is_never_replaced_by_the_cpu() {
    let on = |devices: &str| {
        Model::load(&fixture("llama"), &Placement::default().with_devices(devices.parse()?))
    };
    assert_fails(on("cuda:99"), "cannot use cuda:99");
    assert_fails(on("cpu,cuda:99"), "cannot use cuda:99");
    assert_fails(on("cpu,cpu,cpu,cpu"), "only 3 layers");
    assert_fails(on("gpu"), "`gpu` is not a device");
    if cfg!(target_os = "linux") {
        assert_fails(on("mps"), "cannot use mps");
    }
    assert_eq!(on("cpu").unwrap().dtype(), Dtype::F32);
    assert_eq!("cuda, cuda:1".parse::<Devices>().unwrap().to_string(), "cuda:0,cuda:1");
}
