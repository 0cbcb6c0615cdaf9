//! Both paths against PyTorch's autograd, each other, and finite differences.

use naikan_model::JacobianPath::Tuned;
use naikan_model::tch::Tensor;
use naikan_model::{At, Derivative, Dtype, Edit, Jacobian, Model, Prompt, Run, Site};

use crate::common::*;

fn from_subject(from: Site, to: impl IntoIterator<Item = Site>) -> Derivative {
    Derivative::of(to, At::predicting("o")).by(from, At::last_of("s"))
}

fn all(run: Run<'_>, derivative: &Derivative) -> Vec<Vec<Jacobian>> {
    run.jacobians(derivative).unwrap().map(Result::unwrap).collect()
}

#[test]
fn both_paths_match_pytorch_at_every_object_layer_with_and_without_a_cached_prefix() {
    for family in FAMILIES {
        let (model, mut reference) = (load(family), Reference::of(family));
        let layers = 1..model.architecture().layers();
        // Twice, so that the second finds the prefix as the first left it.
        let prompts = [reference.prompt(), reference.prompt()];
        let mut worst = 0f64;
        for (path, share) in paths_of(family).iter().flat_map(|&path| [(path, true), (path, false)])
        {
            let derivative = from_subject(Site::ResidPost(0), layers.clone().map(Site::ResidPost))
                .with_path(path);
            for jacobians in all(model.run(&prompts).with_shared_prefix(share), &derivative) {
                for (layer, jacobian) in layers.clone().zip(jacobians) {
                    let (weight, expected) =
                        (tensor(jacobian.weight()), reference.get(&format!("jacobian.{layer}")));
                    assert_close(
                        &weight,
                        &expected,
                        format!("{family}, layer {layer}, {path:?}, {share}"),
                    );
                    worst = worst.max(error(&weight, &expected));

                    let s = reference.get("resid_post.0").get(14);
                    let o = reference
                        .get(&format!("resid_post.{layer}"))
                        .slice(0, 19, 22, 1)
                        .mean_dim(0, false, None);
                    assert_close(
                        &Tensor::from_slice(&jacobian.bias()),
                        &(o - expected.mv(&s)),
                        "the bias",
                    );
                    assert_eq!(jacobian.path(), path);
                }
            }
        }
        println!("{family} Jacobian: {worst:.1e}");
    }
}

/// Central differences through the forward pass, in f64.
fn finite_differences(
    model: &Model,
    prompt: &Prompt,
    from: (Site, &At),
    to: (Site, &At),
    edit: Option<Edit>,
) -> Tensor {
    const STEP: f64 = 1e-5;
    let prompts = vec![prompt.clone(); 16];
    let [up, down] = [STEP, -STEP].map(|step| {
        let nudge = Edit::add(&faer::Mat::<f64>::identity(16, 16), step);
        let run = model.run(&prompts).edit_each(
            edit.iter().map(|_| Site::MlpAct(1)),
            At::All,
            edit.clone().unwrap_or(Edit::ablate()),
        );
        let captures = run.edit(from.0, from.1, nudge).capture(to.0, to.1).forward().unwrap();
        tensor(captures.get(to.0).unwrap().mean().unwrap().transpose())
    });
    (up - down) / (2.0 * STEP)
}

#[test]
fn the_default_path_equals_finite_differences_in_f64() {
    // Apart, the subject first, the subject among the object's positions, and some before it.
    let spans = [(13..15, 20..23), (0..1, 3..5), (5..7, 7..10), (4..6, 4..8)];
    let (from, to) = (Site::ResidPost(0), Site::ResidPost(2));
    for family in FAMILIES {
        let (model, ids) = (load_as(family, Dtype::F64), Reference::of(family).ids("ids"));
        let in_f32 = load(family);
        let mut worst = 0f64;
        for ((s, o), share) in spans.iter().flat_map(|spans| [(spans, true), (spans, false)]) {
            let prompt = Prompt::from_ids(ids.clone())
                .unwrap()
                .with_span("s", s.clone())
                .unwrap()
                .with_span("o", o.clone())
                .unwrap();
            let expected = finite_differences(
                &model,
                &prompt,
                (from, &At::last_of("s")),
                (to, &At::predicting("o")),
                None,
            );
            let rounded = all(in_f32.run(std::slice::from_ref(&prompt)), &from_subject(from, [to]));
            assert_close(
                &tensor(rounded[0][0].weight()),
                &expected,
                format!("{family} {s:?} in f32"),
            );
            let found = all(
                model.run(&[prompt.clone(), prompt]).with_shared_prefix(share),
                &from_subject(from, [to]),
            );
            assert_eq!(found[1][0].path(), paths_of(family)[0]);
            worst = worst.max(error(&tensor(found[1][0].weight()), &expected));
            assert!(worst < 1e-7, "{family} {s:?} {o:?}: {worst:e}");
        }
        println!("{family} finite differences: {worst:.1e}");
    }
}

#[test]
fn autograd_runs_between_any_sites_whatever_its_chunk_size() {
    // Mixtral has no `mlp_act`.
    for family in FAMILIES.into_iter().filter(|family| *family != "mixtral") {
        let (model, mut reference) = (load(family), Reference::of(family));
        let (prompts, expected) =
            ([reference.prompt()], reference.get("jacobian.mlp_act.0.to.head_out.2"));
        // Eight tokens follow the prefix, so these are chunks of 1, 3 and 16 rows.
        for budget in [8, 24, 1000] {
            let found = all(
                model.run(&prompts).with_token_budget(budget),
                &from_subject(Site::MlpAct(0), [Site::HeadOut(2)]),
            );
            assert_close(&tensor(found[0][0].weight()), &expected, family);
        }
    }
}

#[test]
fn under_edits_autograd_differentiates_the_edited_model() {
    let (model, prompts) = (load_as("llama", Dtype::F64), [Reference::of("llama").prompt()]);
    let (from, edit) = (Site::ResidPost(0), Edit::add_scaled(&direction(24, 0), 0.3));
    let run = || model.run(&prompts).edit(Site::MlpAct(1), At::All, edit.clone());
    for to in [Site::ResidPost(2), Site::Pattern(2)] {
        let expected = finite_differences(
            &model,
            &prompts[0],
            (from, &At::last_of("s")),
            (to, &At::predicting("o")),
            Some(edit.clone()),
        );
        let found = all(run(), &from_subject(from, [to]));
        assert!(error(&tensor(found[0][0].weight()), &expected) < 1e-7);
    }
    assert_fails(
        run().jacobians(&from_subject(from, [Site::ResidPost(2)]).with_path(Tuned)),
        "without edits",
    );
}

#[test]
fn the_error_in_bf16_is_bounded() {
    for family in FAMILIES {
        let mut reference = Reference::of(family);
        let derivative = from_subject(Site::ResidPost(0), [Site::ResidPost(2)]);
        let found = all(load_as(family, Dtype::Bf16).run(&[reference.prompt()]), &derivative);
        let expected = reference.get("jacobian.2");
        let error =
            ((tensor(found[0][0].weight()) - &expected).norm() / expected.norm()).double_value(&[]);
        println!("{family} bf16 Jacobian: {error:.1e} in norm");
        assert!(error < 0.35, "{family}: {error}");
    }
}

#[test]
fn a_derivative_that_must_be_zero_or_has_no_single_subject_is_refused() {
    let (model, prompts) = (load("llama"), [Reference::of("llama").prompt()]);
    let refused = |from, at, to, words| {
        let derivative = Derivative::of([Site::ResidPost(to)], At::predicting("o"))
            .by(Site::ResidPost(from), at);
        assert_fails(model.run(&prompts).jacobians(&derivative), words);
    };
    refused(1, At::last_of("s"), 1, "must come after the subject");
    refused(0, At::last_of("s"), 3, "layer 3 requested");
    refused(0, At::span("s"), 2, "a subject is one token");
    refused(0, At::Last, 2, "comes after the object");
}

#[test]
fn a_sketch_of_every_direction_gives_the_mean_jacobian_and_a_narrow_one_its_part_of_it() {
    for family in FAMILIES.into_iter().filter(|family| !MIXTURES.contains(family)) {
        let model = load(family);
        let prompts = [[5, 6, 7, 8, 9], [5, 16, 17, 8, 19]].map(|ids| {
            Prompt::from_ids(ids)
                .unwrap()
                .with_span("s", 1..2)
                .unwrap()
                .with_span("o", 3..5)
                .unwrap()
        });
        let derivative = from_subject(Site::ResidPost(0), [Site::ResidPost(2)]);
        let mut mean = naikan_linalg::JacobianMean::default();
        for exact in all(model.run(&prompts), &derivative).concat() {
            mean.add(exact.weight(), exact.subject(), exact.object()).unwrap();
        }
        let (weight, bias) = mean.finish().unwrap();
        for rank in [weight.ncols(), 3] {
            let sketch = naikan_model::Sketch::new(rank).with_spare(0).with_power_steps(0);
            let found = model
                .run(&prompts)
                .with_token_budget(40)
                .approximate_mean_jacobian(&derivative, sketch)
                .unwrap();
            let part = &weight * found.svd.v() * found.svd.v().transpose();
            assert_close(&tensor(found.svd.to_dense().as_ref()), &tensor(part.as_ref()), family);
            assert_close(&Tensor::from_slice(&found.bias), &Tensor::from_slice(&bias), family);
        }
        // Only sound products with the transpose lead to the leading direction.
        let sketch = naikan_model::Sketch::new(1).with_spare(7).with_power_steps(12);
        let found = model.run(&prompts).approximate_mean_jacobian(&derivative, sketch).unwrap();
        let exact = naikan_linalg::Svd::new(&weight).unwrap();
        assert!((found.svd.values()[0] / exact.values()[0] - 1.0).abs() < 1e-4, "{family}");
    }
}

#[test]
fn a_mixture_of_experts_refuses_the_tuned_path_and_the_sketch() {
    let model = load("mixtral");
    let prompts = [Reference::of("mixtral").prompt()];
    let derivative = from_subject(Site::ResidPost(0), [Site::ResidPost(2)]);
    let sketch = naikan_model::Sketch::new(2);
    let sketched = model.run(&prompts).approximate_mean_jacobian(&derivative, sketch);
    assert_fails(sketched, "mixture of experts");
    let tuned = model.run(&prompts).jacobians(&derivative.with_path(Tuned));
    assert_fails(tuned, "cannot cross a mixture of experts");
}
