//! What each edit does, and that none is ever ignored.

use std::cell::RefCell;
use std::rc::Rc;

use naikan_model::tch::{TchError, Tensor};
use naikan_model::{At, Decode, Derivative, Edit, Model, Run, Site};

use crate::common::*;

#[test]
fn zeroing_any_site_changes_the_output_of_every_entry_point() {
    type Finish = fn(Run<'_>) -> Tensor;
    let entry_points: [(&str, Finish); 5] = [
        ("forward", |run| {
            of_prompt(&run.capture(Site::Logits, At::Last).forward().unwrap(), Site::Logits, 0)
        }),
        ("score", |run| {
            Tensor::from_slice(run.score_ids(&[vec![vec![5, 6]]]).unwrap()[0][0].log_probs())
        }),
        ("generate", |run| {
            let generation = run.capture(Site::Logits, At::Replying).generate(&Decode::greedy(1));
            of_prompt(&generation.unwrap().captures, Site::Logits, 0).get(0)
        }),
        ("gradients", |run| {
            let gradients = run
                .capture(Site::Logits, At::Last)
                .gradients(&[(Site::Embed, At::Last)], |_, x| x[0].f_logsumexp(1, false));
            of_prompt(&gradients.unwrap(), Site::Embed, 0)
        }),
        ("jacobians", |run| {
            let derivative = Derivative::of([Site::Logits], At::Last).by(Site::Embed, At::Last);
            tensor(run.jacobians(&derivative).unwrap().next().unwrap().unwrap()[0].weight())
        }),
    ];
    let prompts = &ragged()[..1];
    for family in ["llama", "gemma2", "qwen3", "gpt2", "gpt_neox", "olmo2", "qwen3_moe"] {
        let model = load(family);
        for (name, finish) in entry_points {
            let plain = finish(model.run(prompts));
            for site in Site::of(model.architecture()).filter(|site| site.layer() < Some(3)) {
                let zeroed = finish(model.run(prompts).edit(site, At::All, Edit::scale(0.0)));
                assert!(error(&zeroed, &plain) > 1e-4, "{family}: {name} ignored {site}");
            }
        }
    }
}

/// The activations of prompt 1's span at `site`, before and after an edit there.
fn before_and_after(model: &Model, site: Site, edit: Edit) -> (Tensor, Tensor) {
    let prompts = ragged();
    // The capture comes first, and must see the edit all the same.
    let run = || model.run(&prompts).capture(site, At::All);
    let before = of_prompt(&run().forward().unwrap(), site, 1);
    let after = of_prompt(&run().edit(site, At::span("s"), edit).forward().unwrap(), site, 1);
    assert_close(&after.slice(0, 0, 6, 1), &before.slice(0, 0, 6, 1), "before the span");
    assert_close(&after.slice(0, 8, None, 1), &before.slice(0, 8, None, 1), "after the span");
    (before.slice(0, 6, 8, 1), after.slice(0, 6, 8, 1))
}

#[test]
fn each_edit_follows_its_formula() {
    let (model, values) = (load("llama"), direction(16, 0));
    let v = Tensor::from_slice(&values).to_kind(naikan_model::tch::Kind::Float);
    let check = |edit: Edit, formula: &dyn Fn(Tensor) -> Tensor| {
        let (before, after) = before_and_after(&model, Site::ResidMid(1), edit);
        assert_close(&after, &formula(before), "the edit");
    };
    check(Edit::add(&values, -2.0), &|x| x - &v * 2.0);
    check(Edit::add_scaled(&v, 0.5), &|x| x.norm_scalaropt_dim(2, 1, true) * &v * 0.5 + x);
    check(Edit::replace(&values), &|x| v.expand_as(&x));
    check(Edit::project_out(&values), &|x| &x - x.mv(&v).outer(&v) / v.dot(&v));
    check(Edit::scale(3.0), &|x| x * 3.0);
    check(Edit::ablate(), &|x| x.zeros_like());
    check(Edit::with(|x, _| x.f_relu()), &|x| x.relu());
}

#[test]
fn an_edit_on_one_head_leaves_the_others() {
    let (model, whole) = (load("llama"), direction(16, 0));
    for vector in [&whole[8..12], &whole[..]] {
        let (before, after) =
            before_and_after(&model, Site::HeadOut(1), Edit::replace(vector).on_head(2));
        before.select(1, 2).copy_(&Tensor::from_slice(&whole[8..12]));
        assert_close(&after, &before, "head 2");
    }
}

#[test]
fn patching_all_that_a_block_passes_on_reproduces_the_other_run() {
    let model = load("qwen3");
    let prompt = |ids: &[u32]| naikan_model::Prompt::from_ids(ids).unwrap();
    let clean = [prompt(&[5, 6, 7]), prompt(&[5, 8, 9, 10, 11])];
    let corrupt = [prompt(&[5, 60, 70]), prompt(&[5, 80, 90, 100, 110])];
    let source = model.run(&clean).capture_each(Site::all(3), At::All).forward().unwrap();
    let cases = [
        (vec![Site::ResidPost(1)], Site::Logits),
        (vec![Site::Query(1), Site::Key(1), Site::Value(1)], Site::AttnOut(1)),
        (vec![Site::Scores(1), Site::Value(1)], Site::AttnOut(1)),
        (vec![Site::Pattern(1), Site::Value(1)], Site::AttnOut(1)),
    ];
    for (sites, read) in cases {
        let mut run = model.run(&corrupt).capture(read, At::All);
        for &site in &sites {
            run = run.edit(site, At::All, Edit::patch(source.get(site).unwrap()));
        }
        let patched = run.forward().unwrap();
        for i in 0..2 {
            assert_close(&of_prompt(&patched, read, i), &of_prompt(&source, read, i), sites[0]);
        }
    }
}

#[test]
fn a_closure_is_told_its_tokens_and_does_not_outlive_a_failed_run() {
    let (model, prompts) = (load("llama"), ragged());
    let logits = |run: Run<'_>| {
        run.capture(Site::Logits, At::Last).forward().map(|c| of_prompt(&c, Site::Logits, 0))
    };
    let plain = logits(model.run(&prompts)).unwrap();
    let seen = Rc::new(RefCell::new(Vec::new()));
    let log = seen.clone();
    let failing = Edit::with(move |_, places| {
        log.borrow_mut().extend(places.iter().map(|place| (place.prompt, place.position)));
        Err(TchError::Convert("on purpose".into()))
    });
    assert_fails(
        logits(model.run(&prompts).edit(Site::MlpAct(0), At::Last, failing)),
        "the edit on mlp_act.0",
    );
    seen.borrow_mut().sort_unstable();
    assert_eq!(*seen.borrow(), [(0, 7), (1, 14), (2, 8), (3, 10)]);
    assert_eq!(logits(model.run(&prompts)).unwrap(), plain);
}

#[test]
fn running_out_of_memory_halves_the_batch() {
    let (model, prompts) = (load("llama"), ragged());
    let sizes = Rc::new(RefCell::new(Vec::new()));
    let fitting = |most: usize| {
        let log = sizes.clone();
        let edit = Edit::with(move |x, places| {
            log.borrow_mut().push(places.len());
            if places.len() > most {
                return Err(TchError::Torch(
                    "CUDA out of memory. Tried to allocate 2 GiB\nframe #0".into(),
                ));
            }
            Ok(x.shallow_clone())
        });
        model.run(&prompts).edit(Site::ResidPost(1), At::Last, edit)
    };
    let decode = Decode::sample(5, 1.0, 0);
    let replies = fitting(1).generate(&decode).unwrap().replies;
    assert_eq!(sizes.take()[..4], [4, 2, 1, 1]);
    assert_eq!(replies, fitting(4).generate(&decode).unwrap().replies);
    assert_fails(
        fitting(0).capture(Site::Logits, At::Last).forward(),
        "out of memory; try a smaller dtype",
    );
}

#[test]
fn a_run_keeps_no_graph_on_any_thread() {
    let keeps_graph = std::thread::spawn(|| {
        let leaf = Tensor::from_slice(&direction(16, 0)).set_requires_grad(true);
        let edit = Edit::with(move |x, _| x.f_add(&leaf.f_to_device(x.device())?));
        let watch = Edit::with(|x, _| {
            if x.requires_grad() {
                Err(TchError::Convert("graph".into()))
            } else {
                Ok(x.shallow_clone())
            }
        });
        let (model, prompts) = (load("llama"), ragged());
        let run = model.run(&prompts).edit(Site::Embed, At::All, edit).edit(
            Site::FinalNorm,
            At::All,
            watch,
        );
        run.capture(Site::Logits, At::Last).forward().is_err()
    });
    assert!(!keeps_graph.join().unwrap());
}
