//! Every family against transformers. `--nocapture` prints the errors.

use naikan_model::tch::{Kind, Tensor};
use naikan_model::{At, Decode, Dtype, Edit, Prompt, Site};

use crate::common::*;

/// The worst error over every site that the reference has.
fn worst_error(family: &str, dtype: Dtype) -> (f64, Site) {
    let (model, mut reference) = (load_as(family, dtype), Reference::of(family));
    let sites: Vec<Site> =
        reference.0.names().iter().filter_map(|name| name.parse().ok()).collect();
    // transformers has no tensor for these two, and the others fix them.
    let is_checked =
        |site: &Site| sites.contains(site) || matches!(site, Site::Scores(_) | Site::AttnOut(_));
    let mut in_three_layers = Site::of(model.architecture()).filter(|site| site.layer() < Some(3));
    assert_eq!(in_three_layers.find(|site| !is_checked(site)), None, "{family}");
    let captures =
        model.run(&[reference.prompt()]).capture_each(sites.clone(), At::All).forward().unwrap();
    let errors = sites.into_iter().map(|site| {
        (error(&of_prompt(&captures, site, 0), &reference.get(&site.to_string())), site)
    });
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

#[test]
fn every_site_matches_in_f32() {
    for family in FAMILIES {
        let (error, site) = worst_error(family, Dtype::F32);
        println!("{family} f32: {error:.1e} at {site}");
        assert!(error < 1e-4, "{family}: {error:e} at {site}");
    }
}

#[test]
fn fused_attention_matches_too() {
    // With no hook on an attention map, a pass takes the fused kernel.
    for family in FAMILIES {
        let mut reference = Reference::of(family);
        let captures =
            load(family).run(&[reference.prompt()]).capture(Site::Logits, At::All).forward();
        assert_close(
            &of_prompt(&captures.unwrap(), Site::Logits, 0),
            &reference.get("logits"),
            family,
        );
    }
}

#[test]
fn half_precision_stays_near() {
    for family in FAMILIES {
        for (dtype, limit) in [(Dtype::Bf16, 0.1), (Dtype::F16, 0.015)] {
            let mut reference = Reference::of(family);
            let model = load_as(family, dtype);
            let captures =
                model.run(&[reference.prompt()]).capture(Site::Logits, At::All).forward();
            let (found, expected) =
                (of_prompt(&captures.unwrap(), Site::Logits, 0), reference.get("logits"));
            let error = ((found - &expected).norm() / expected.norm()).double_value(&[]);
            println!("{family} {dtype}: {error:.1e} in the logits' norm");
            assert!(error < limit, "{family} in {dtype}: {error:e}");
        }
    }
}

#[test]
fn rope_tells_late_positions_apart_in_bf16() {
    let prompts = [Prompt::from_ids([7; 300]).unwrap()];
    let [exact, half] = [Dtype::F32, Dtype::Bf16].map(|dtype| {
        let captures =
            load_as("llama", dtype).run(&prompts).capture(Site::Key(0), At::All).forward();
        of_prompt(&captures.unwrap(), Site::Key(0), 0)
    });
    assert!(error(&exact.get(257), &exact.get(256)) > 0.2);
    assert!(error(&half, &exact) < 0.03);
}

#[test]
fn greedy_tokens_match() {
    for family in FAMILIES {
        let mut reference = Reference::of(family);
        let generation =
            load(family).run(&[reference.prompt()]).generate(&Decode::greedy(10)).unwrap();
        let mut expected = reference.ids("greedy");
        expected.retain(|&id| id != 1);
        assert_eq!(generation.replies[0].ids(), expected, "{family}");
    }
}

#[test]
fn gradients_match_also_when_the_caller_has_turned_them_off() {
    let _guard = naikan_model::tch::no_grad_guard();
    for family in FAMILIES {
        let (model, mut reference) = (load(family), Reference::of(family));
        // Beside a shorter prompt, so that the backward pass goes through padding.
        let prompts = [ragged().remove(0), reference.prompt()];
        let gradients = model.run(&prompts).capture(Site::Logits, At::Last).gradients(
            &[(Site::MlpOut(0), At::All), (Site::Pattern(0), At::All)],
            |_, captured| captured[0].f_log_softmax(-1, None)?.f_select(1, 42),
        );
        let found = of_prompt(&gradients.unwrap(), Site::MlpOut(0), 1);
        assert_close(&found, &reference.get("gradient.mlp_out.0"), family);
    }
}

#[test]
fn sites_relate_as_documented_in_every_family() {
    for family in FAMILIES {
        let (model, prompts) = (load(family), ragged());
        let layers = model.architecture().layers();
        let sites = Vec::from_iter(Site::of(model.architecture()));
        let captures = model.run(&prompts).capture_each(sites.clone(), At::All).forward().unwrap();
        let at = |site| of_prompt(&captures, site, 3);
        for l in 0..layers {
            let after_attention = at(Site::ResidPre(l)) + at(Site::AttnOut(l));
            if family != "gpt_neox" {
                assert_close(&after_attention, &at(Site::ResidMid(l)), family);
            }
            assert_close(&(after_attention + at(Site::MlpOut(l))), &at(Site::ResidPost(l)), family);
            assert_close(&at(Site::Scores(l)).softmax(-1, None), &at(Site::Pattern(l)), family);
        }
        for site in sites {
            let shape: Vec<usize> =
                at(site).size()[1..].iter().map(|&size| size as usize).collect();
            assert_eq!(shape, site.shape(model.architecture(), 11), "{family} {site}");
            assert_eq!(site.to_string().parse::<Site>().unwrap(), site);
        }

        let last = at(Site::ResidPost(layers - 1));
        assert!(error(&last, &at(Site::FinalNorm)) > 0.1, "the last layer is not normalised");
        assert_close(&model.logit_lens(&last).unwrap(), &at(Site::Logits), family);
        let lens = |scale: f64| model.logit_lens(&(at(Site::ResidPost(0)) * scale)).unwrap();
        assert_close(&lens(1e3), &lens(1e4), family);
    }
}

#[test]
fn a_window_counts_the_query_itself() {
    let seen = |pattern: Tensor| {
        pattern.gt(0.0).sum_dim_intlist(-1, false, Kind::Int64).max().int64_value(&[])
    };
    let (model, prompts) = (load("mistral"), ragged());
    let run = || model.run(&prompts).capture(Site::Pattern(1), At::All);
    assert_eq!(seen(of_prompt(&run().forward().unwrap(), Site::Pattern(1), 2)), 4);
    let generation = run().generate(&Decode::greedy(6)).unwrap();
    assert_eq!(seen(of_prompt(&generation.captures, Site::Pattern(1), 2)), 4);

    // The window edit is the same thing as a configured window.
    let unlimited =
        Copy::of("mistral").set("config.json", serde_json::json!({"sliding_window": null}));
    let mut reference = Reference::of("mistral");
    let captures = (unlimited.load().unwrap().run(&[reference.prompt()]))
        .edit_each((0..3).map(Site::Scores), At::All, Edit::window(4, None))
        .capture(Site::Logits, At::All)
        .forward();
    assert_close(
        &of_prompt(&captures.unwrap(), Site::Logits, 0),
        &reference.get("logits"),
        "window",
    );
}

#[test]
fn a_site_that_a_family_lacks_is_an_error_that_says_why() {
    for (family, site, words) in [
        ("gpt_neox", Site::ResidMid(1), "this gpt_neox model has no resid_mid.1: its attention"),
        ("mixtral", Site::MlpAct(0), "mixture of experts, which has router and mlp_out"),
        ("qwen3_moe", Site::Router(0), "that block is no mixture of experts"),
        ("llama", Site::Router(2), "this llama model has no router.2"),
    ] {
        let model = load(family);
        let prompts = ragged();
        assert_fails(model.run(&prompts).capture(site, At::Last).forward(), words);
        let edited = model.run(&prompts).edit(site, At::Last, Edit::ablate());
        assert_fails(edited.capture(Site::Logits, At::Last).forward(), words);
    }
}
