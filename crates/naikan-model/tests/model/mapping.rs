//! Weights that stay as they are stored give the results of a copy in f32.

use std::cell::RefCell;
use std::fs;
use std::time::{Duration, SystemTime};

use naikan_model::tch::{Device, Kind, Tensor};
use naikan_model::{
    At, Decode, Derivative, Devices, Dtype, Edit, Example, Lora, Model, Placement, Prompt, Site,
    Training,
};

use crate::common::*;

/// llama3 is in several files, which [`Copy::weights`] does not rewrite.
fn families() -> impl Iterator<Item = &'static str> {
    FAMILIES.into_iter().filter(|&family| family != "llama3")
}

/// A family's weights, rounded to `precision` and stored as `stored`.
fn rounded(family: &str, precision: Kind, stored: Kind) -> Copy {
    Copy::of(family).weights(|tensors| {
        for (_, tensor) in tensors {
            *tensor = tensor.to_kind(precision).to_kind(stored);
        }
    })
}

fn on_cpu(copy: &Copy, dtype: Dtype) -> Model {
    let placement = Placement::default().with_devices(Devices::cpu()).with_dtype(dtype);
    Model::load(copy.path().to_str().unwrap(), &placement).unwrap()
}

/// A result of each way in which weights are read.
fn results(model: &mut Model, family: &str) -> Vec<Tensor> {
    let prompts = [Reference::of(family).prompt()];
    let mut results = vec![reference_logits(model, family)];

    let run = model.run(&prompts).capture(Site::Logits, At::Replying);
    results.push(of_prompt(&run.generate(&Decode::greedy(3)).unwrap().captures, Site::Logits, 0));

    let run = model.run(&prompts).capture(Site::Logits, At::Last);
    let gradients = run.gradients(&[(Site::Embed, At::All)], |_, logits| logits[0].f_select(1, 9));
    results.push(of_prompt(&gradients.unwrap(), Site::Embed, 0));

    let derivative = Derivative::of([Site::ResidPost(2)], At::span("o"))
        .by(Site::ResidPost(0), At::last_of("s"));
    let jacobians = model.run(&prompts).jacobians(&derivative).unwrap().next().unwrap().unwrap();
    results.push(tensor(jacobians[0].weight()));

    let start = model.new_adapter(&Lora::new(2, 4.0), 0).unwrap();
    let examples = [Example::new(&prompts[0], &[8, 9]).unwrap()];
    let trained = Training::new(3, 1e-3).with_batch(1, 1).run(model, &start, &examples).unwrap();
    results.push(Tensor::from_slice(&trained.losses));
    results
}

#[test]
fn half_precision_weights_give_what_libtorch_gives_from_them_in_f64() {
    for family in families() {
        for precision in [Kind::BFloat16, Kind::Half] {
            let copy = rounded(family, precision, precision);
            let found = results(&mut on_cpu(&copy, Dtype::F32), family);
            let expected = results(&mut on_cpu(&copy, Dtype::F64), family);
            for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
                assert_close(found, expected, format!("{family}, {precision:?}, result {index}"));
            }
        }
    }
}

#[test]
fn the_users_own_code_can_differentiate_through_mapped_weights() {
    let copy = rounded("llama", Kind::BFloat16, Kind::BFloat16);
    let model = on_cpu(&copy, Dtype::F32);
    let prompts = [Prompt::from_ids([5, 6, 7]).unwrap()];
    let site = Site::ResidMid(0);
    let offset = Tensor::zeros([16], (Kind::Float, Device::Cpu)).set_requires_grad(true);
    let added = offset.shallow_clone();
    let run = model.run(&prompts).edit(site, At::Last, Edit::with(move |x, _| x.f_add(&added)));

    let own = RefCell::new(Vec::new());
    let scalar = |_, logits: &[Tensor]| {
        let logit = logits[0].f_select(1, 9)?;
        own.replace(Tensor::f_run_backward(&[&logit], &[&offset], true, false)?);
        Ok(logit)
    };
    run.capture(Site::Logits, At::Last).gradients(&[(site, At::Last)], scalar).unwrap();

    let plain = model.run(&prompts).capture(Site::Logits, At::Last);
    let expected = plain.gradients(&[(site, At::Last)], |_, logits| logits[0].f_select(1, 9));
    assert_close(&own.borrow()[0], &of_prompt(&expected.unwrap(), site, 0), "gradient");
}

#[test]
fn the_stored_type_changes_no_bit_of_the_logits() {
    for family in families() {
        let [narrow, wide] = [Kind::BFloat16, Kind::Float].map(|stored| {
            let copy = rounded(family, Kind::BFloat16, stored);
            reference_logits(&on_cpu(&copy, Dtype::F32), family)
        });
        assert_eq!(error(&narrow, &wide), 0.0, "{family}");
    }
}

#[test]
fn weights_that_are_not_aligned_in_their_file_are_read_all_the_same() {
    let copy = Copy::of("llama");
    let path = copy.path().join("model.safetensors");
    let bytes = fs::read(&path).unwrap();
    let header_length = u64::from_le_bytes(bytes[..8].try_into().unwrap());
    let (header, data) = bytes[8..].split_at(header_length as usize);
    fs::write(path, [&(header_length + 1).to_le_bytes(), header, b" ", data].concat()).unwrap();
    assert_same_model(copy, "llama");
}

#[test]
fn a_model_whose_file_is_written_to_refuses_to_run() {
    let prompts = [Prompt::from_ids([5, 6, 7]).unwrap()];
    let rewrite = |file: &fs::File| file.set_modified(SystemTime::now() + Duration::from_secs(1));
    let truncate = |file: &fs::File| file.set_len(100);
    for change in [rewrite, truncate] {
        let copy = Copy::of("llama");
        let model = on_cpu(&copy, Dtype::F32);
        let path = copy.path().join("model.safetensors");
        change(&fs::File::options().write(true).open(path).unwrap()).unwrap();
        let message = "model.safetensors: it was changed while the model was using it";
        assert_fails(model.run(&prompts).capture(Site::Logits, At::Last).forward(), message);
        assert_fails(model.run(&prompts).generate(&Decode::greedy(2)), message);
    }
}

#[test]
#[cfg(unix)]
fn a_model_outlives_a_file_that_is_deleted_or_replaced() {
    let copy = Copy::of("llama");
    let model = on_cpu(&copy, Dtype::F32);
    let other = copy.path().join("new.safetensors");
    fs::copy(fixture("mistral/model.safetensors"), &other).unwrap();
    fs::rename(other, copy.path().join("model.safetensors")).unwrap();
    drop(copy);
    let expected = Reference::of("llama").get("logits");
    assert_close(&reference_logits(&model, "llama"), &expected, "logits");
}
