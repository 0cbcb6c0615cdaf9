//! Captures to a file, and vectors from one.

use naikan_io::TensorReader;
use naikan_model::tch::Tensor;
use naikan_model::{At, Dump, Edit, Site, Vectors};

use crate::common::*;

#[test]
fn a_dump_holds_what_forward_returns_in_the_prompts_order() {
    let (model, prompts, folder) = (load("llama"), ragged(), tempfile::tempdir().unwrap());
    let path = folder.path().join("dump.safetensors");
    let (site, map) = (Site::HeadOut(1), Site::Pattern(2));
    let run =
        || model.run(&prompts).with_token_budget(12).capture(site, At::Last).capture(site, At::All);
    let expected = run().capture(map, At::Last).forward().unwrap();
    let (last, all) =
        (expected.get_at(site, &At::Last).unwrap(), expected.get_at(site, &At::All).unwrap());

    run().capture(map, At::Last).dump(&Dump::new(&path)).unwrap();
    let mut file = Reference(TensorReader::open(&path).unwrap());
    assert_eq!(file.get("head_out.1@last").size(), [4, 16]);
    assert_close(&file.get("head_out.1@last"), &tensor(last.matrix().unwrap().as_ref()), "last");
    assert_close(
        &file.get("head_out.1@all"),
        &Tensor::cat(&Vec::from_iter(all.tensors()), 0),
        "all",
    );
    assert_eq!(file.ids("index@all")[12..20], [0, 6, 0, 7, 1, 0, 1, 1]);
    let maps = file.get("pattern.2@last");
    assert_eq!(maps.size(), [4, 4, 15]);
    assert_close(
        &maps.get(0),
        &of_prompt(&expected, map, 0).constant_pad_nd([0, 7]),
        "a padded map",
    );

    run().dump(&Dump::new(&path).with_mean(true)).unwrap();
    let means = Reference(TensorReader::open(&path).unwrap()).get("head_out.1@all");
    assert_close(&means, &tensor(all.mean().unwrap().as_ref()), "means");
}

#[test]
fn a_dump_can_steer_and_a_failed_one_leaves_the_old_file() {
    let (model, prompts, folder) = (load("llama"), ragged(), tempfile::tempdir().unwrap());
    let (path, site) = (folder.path().join("dump.safetensors"), Site::ResidPost(2));
    let source = model
        .run(&prompts[..1])
        .capture(site, At::Last)
        .capture(Site::Logits, At::Last)
        .forward()
        .unwrap();
    model.run(&prompts[..1]).capture(site, At::Last).dump(&Dump::new(&path)).unwrap();
    let broken = model.run(&prompts).edit(site, At::Last, Edit::with(|x, _| x.f_div_scalar(0.0)));
    assert_fails(broken.capture(site, At::Last).dump(&Dump::new(&path)), "NaN or infinity");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);

    let (named, vectors) = Vectors::read(&path, None).unwrap().remove(0);
    let steered = model.run(&prompts).edit(named, At::Last, Edit::replace(vectors));
    let steered = steered.capture(Site::Logits, At::Last).forward().unwrap();
    assert_close(
        &of_prompt(&steered, Site::Logits, 3),
        &of_prompt(&source, Site::Logits, 0),
        "steered",
    );
    assert_eq!(Vectors::read(&path, Some(Site::Embed)).unwrap()[0].0, Site::Embed);
}
