//! From a table of prompts to a probe, and from a probe to steered replies.

use naikan_model::{At, Decode, Edit, Model, Placement, Site};
use naikan_probe::{Concepts, Probe, Regression};
use serde_json::{Value, json};

use crate::common::*;

const OTHER_MODEL: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/crates/naikan-model/tests/fixtures/mistral");

/// A desk with the table `items.csv` and its activations, `states`.
fn captured() -> Desk {
    let desk = Desk::new();
    let row = |number: usize| {
        let (city, label) = [("Lima", "west"), ("Osaka", "east")][number % 2];
        let latitude = [-12.0, 34.0][number % 2] + number as f64 / 1000.0;
        format!("\"Day {number}, {city}\",{label},{latitude},{},{}\n", number % 3, number / 2)
    };
    let rows = String::from_iter((0..96).map(row));
    desk.write("items.csv", format!("sentence,label,latitude,kind,group\n{rows}"));
    desk.run(
        "capture --model TINY --prompts items.csv --column sentence --sites resid_post.1 --out states",
    );
    desk
}

#[test]
fn measurements_get_a_regression_with_a_control() {
    let desk = captured();
    let line = "probe --features states --labels items.csv --label latitude";
    let (out, err) = desk.run(&format!("{line} --json --out ridge"));
    assert!(err.contains("ridge regression"), "{err}");
    let report: Value = serde_json::from_str(&out).unwrap();
    assert!(report["test_r2"].as_f64().unwrap() > 0.9, "{report}");
    assert!(report["shuffled_control_test_r2"].as_f64().unwrap() < 0.3, "{report}");

    let saved = Regression::load(desk.path("ridge")).unwrap();
    assert_eq!(json!(saved.weights()), report["coef"]);
    assert_eq!(saved.origin().unwrap().site, "resid_post.1");
    desk.fails(&format!("{line} --c 1"), "a regression takes --alpha");
}

#[test]
fn a_probe_steers_its_own_model_at_its_own_site_by_a_share_of_the_norm() {
    let desk = captured();
    desk.run("probe --features states --labels items.csv --c 1 --out probe");
    desk.write("p.txt", "Lima is");
    let line = "generate --prompts p.txt --max-tokens 8 --steer probe";
    let reply = |flags: &str| {
        let (out, err) = desk.run(&format!("{line} {flags}"));
        (serde_json::from_str::<Value>(&out).unwrap()["ids"].clone(), err)
    };

    let model = Model::load(TINY, &Placement::default()).unwrap();
    let prompts = [model.prompt("Lima is", &[]).unwrap()];
    let probe = Probe::load(desk.path("probe")).unwrap();
    let unit = probe.weights() / probe.weights().norm_l2();
    let run = model.run(&prompts).edit(Site::ResidPost(1), At::All, Edit::add_scaled(&unit, 0.8));
    let expected = run.generate(&Decode::greedy(8)).unwrap();
    let (steered, _) = reply("--model TINY --relative --strength 0.8");
    assert_eq!(steered, json!(expected.replies[0].ids()));
    assert_ne!(steered, reply("--model TINY --relative --strength 0").0);

    assert!(reply("--model TINY").1.contains("try --relative"));
    assert!(reply("--model TINY --site resid_post.0").1.contains("is from resid_post.1"));
    desk.fails(&format!("{line} --model {OTHER_MODEL}"), "it is from the model");
    reply(&format!("--model {OTHER_MODEL} --transfer"));

    desk.run("probe --features states --labels items.csv --label kind --c 1 --out probe");
    desk.fails(&format!("{line} --model TINY"), "3 classes has no one direction");
}

#[test]
fn a_file_of_concepts_is_not_taken_for_a_vector_to_steer_with() {
    let desk = Desk::new();
    desk.write("p.txt", "Lima is");
    let states = naikan_probe::faer::Mat::<f64>::identity(2, 16);
    let concepts = Concepts::input_average(&states, &["owl", "koi"]).unwrap();
    concepts.save(desk.path("concepts")).unwrap();
    let line = "generate --model TINY --prompts p.txt --steer concepts --site resid_post.1";
    desk.fails(line, "it holds concepts");
}
