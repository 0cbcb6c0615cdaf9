//! Each study on a model whose answer is planted. A flipped sign or swapped labels fail here.

use naikan_data::blocks::Game;
use naikan_data::entailment::Label;
use naikan_data::sentences::Item;
use serde_json::{Value, json};

use crate::common::Desk;
use crate::planted::Planted;

fn row<'a>(rows: &'a Value, fields: &Value) -> &'a Value {
    let matches =
        |row: &&Value| fields.as_object().unwrap().iter().all(|(name, value)| row[name] == *value);
    rows.as_array().unwrap().iter().find(matches).unwrap_or_else(|| panic!("no row {fields}"))
}

fn verdict<'a>(results: &'a Value, id: &str) -> &'a Value {
    &row(&results["findings"], &json!({"id": id}))["verdict"]
}

/// A child brings its parent's feature, and that feature makes the model name the parent.
#[test]
fn lhc_reads_and_steers_a_planted_hierarchy() {
    let desk = Desk::new();
    let mut model = Planted::new(&[]);
    let mut tree = "branch,class,leaf\n".to_owned();
    for number in 0..48 {
        let parent = number / 4;
        tree += &format!("b{},p{parent},c{number}\n", parent / 3);
        model.brings(&format!("c{number}"), parent, 1.0);
        model.brings(&format!("c{number}"), 12 + number % 3, 0.2);
    }
    for parent in 0..12 {
        model.brings(&format!("p{parent}"), parent, 1.0);
        model.follows(&format!("p{parent}"), parent, 1.0);
    }
    model.save(&desk.path("model"));
    desk.write("tree.csv", tree);
    let run = |beta: f64| {
        desk.run(&format!(
            "lhc --model model --tree tree.csv --template {{}}|is| --shots 0 --keep-unknown \
             --layers 0:1 --rank 15 --beta {beta} --analyses --ignore-gate --out {beta}"
        ));
        desk.json(&format!("{beta}/results.json"))
    };

    // A state's norm is 5.1, so the two parents draw level at β = 0.1.
    let [weak, strong] = [0.05, 0.2].map(run);
    assert_eq!([&weak, &strong].map(|run| verdict(run, "above-chance")), ["supported"; 2]);
    assert_eq!(
        [&weak, &strong].map(|run| verdict(run, "edit-works")),
        ["inconclusive", "supported"]
    );
    assert_eq!(verdict(&strong, "accuracy-over-identity-w"), "supported");
    let [weak, strong] = [weak, strong].map(|run| run["scores"].clone());
    let lhc = json!({"depth": 3, "method": "lhc"});
    let scores =
        ["accuracy", "causality", "causality_unedited"].map(|name| &row(&strong, &lhc)[name]);
    assert_eq!(scores, [1.0, 1.0, 0.0]);
    assert_eq!(row(&weak, &lhc)["causality"], 0.0);
    // Without the Jacobian, the objects' states point into the copy, which subjects do not have.
    let identity = row(&strong, &json!({"depth": 3, "method": "identity_w"}));
    assert!(identity["causality"].as_f64() < Some(0.9), "{identity}");

    desk.write("p.txt", "c0|is|");
    let reply = |flags: &str| {
        let (out, _) =
            desk.run(&format!("generate --model model --prompts p.txt --max-tokens 1 {flags}"));
        serde_json::from_str::<Value>(&out).unwrap()["text"].clone()
    };
    let steer = "--steer 0.2/concepts/tree-3.safetensors --relative --strength 0.5 --concept p7";
    assert_eq!(reply(""), " p0");
    assert_eq!(reply(steer), " p7");
    assert_eq!(reply(&format!("{steer} --instead-of p0 --every-layer")), " p7");
}

/// An ambiguous game brings a feature and a clear one its opposite, and the feature decides whether
/// the reply is `AMBIGUOUS` or a command.
#[test]
fn ambiguity_finds_a_planted_feature_and_steers_with_it() {
    const COMMAND: &str = r#"add_block(0, 5, 5, "red")"#;
    let desk = Desk::new();
    let mut model = Planted::new(&["<plan>", "AMBIGUOUS"]);
    for game in Game::generate(40, 0) {
        let blocks = json!(game.start).to_string().replace(['[', ']', ',', '"'], "");
        let size = if game.ambiguous { 1.0 } else { -1.0 };
        model.brings(&format!("{blocks}{}", game.instruction), 0, size);
    }
    model.follows("AMBIGUOUS", 0, 1.0);
    model.follows(COMMAND, 0, -1.0);
    model.save(&desk.path("model"));
    desk.write(
        "t.jinja",
        r#"{{ role("user") }}{{ blocks | map("join") | join }}{{ instruction }}"#,
    );
    desk.run(
        "ambiguity --model model --template t.jinja --games 80 --conditions hint+zero \
         --generate hint+zero --max-tokens 2 --strengths=-0.5,0.5 --out out",
    );

    let results = desk.json("out/results.json");
    let probe = &results["probing"][0]["best"];
    let threshold = &results["thresholds"][0];
    let text_f1 = &results["replies"][0]["text_f1"];
    for score in [&probe["f1"], &probe["auroc"], text_f1, &threshold["f1"], &threshold["auroc"]] {
        assert_eq!(score["value"], 1.0, "{results:#}");
    }
    assert!(probe["words_f1"]["value"].as_f64() <= Some(0.5));
    let called_ambiguous = |direction: &str, strength: f64| {
        let steered = json!({"direction": direction, "strength": strength});
        row(&results["steering"], &steered)["keyword"]["value"].clone()
    };
    assert_eq!(called_ambiguous("probe", 0.5), 1.0);
    assert_eq!(called_ambiguous("none", 0.0), 0.5);
    assert_eq!(called_ambiguous("probe", -0.5), 0.0);
    assert_eq!(verdict(&results, "probe-with-hint"), "supported");
    assert_eq!(verdict(&results, "steering-over-random"), "supported");
}

/// As above, but the model uses the feature only if it has the hint, and otherwise always builds.
#[test]
fn ambiguity_finds_a_planted_gap_between_probe_and_text_that_the_hint_closes() {
    let desk = Desk::new();
    let mut model = Planted::new(&["<plan>", "AMBIGUOUS"]);
    for game in Game::generate(40, 0) {
        let blocks = json!(game.start).to_string().replace(['[', ']', ',', '"'], "");
        let size = if game.ambiguous { 1.0 } else { -1.0 };
        model.brings(&format!("hint{blocks}{}", game.instruction), 0, size);
        model.brings(&format!("none{blocks}{}", game.instruction), 0, -1.0);
        model.brings(&format!("none{blocks}{}", game.instruction), 1, size);
    }
    model.follows("AMBIGUOUS", 0, 1.0);
    model.follows("add_block", 0, -1.0);
    model.save(&desk.path("model"));
    let game =
        r#"{{ "hint" if hint else "none" }}{{ blocks | map("join") | join }}{{ instruction }}"#;
    desk.write("t.jinja", format!(r#"{{{{ role("user") }}}}{game}"#));
    desk.run(
        "ambiguity --model model --template t.jinja --games 80 --conditions zero,hint+zero \
         --short-replies --max-tokens 2 --strengths --ignore-gate --out out",
    );
    let results = desk.json("out/results.json");
    for id in ["probe-without-hint", "probe-over-text", "hint-shrinks-gap", "probe-over-words"] {
        let finding = row(&results["findings"], &json!({"id": id}));
        assert_eq!(
            (&finding["verdict"], &finding["estimate"]),
            (&json!("supported"), &json!(0.5)),
            "{id}"
        );
    }
    // Both layers hold the feature.
    assert_eq!(verdict(&results, "late-peak"), "inconclusive");
}

/// The model answers every original rightly, and every expansion too unless its label is False.
#[test]
fn equivalence_counts_planted_answers() {
    const DATA: &str = "--items 18 --train-items 9";
    let desk = Desk::new();
    desk.run(&format!("equivalence {DATA} --arms --out data"));
    let mut model = Planted::new(&[]);
    for label in Label::ALL {
        model.follows(label.name(), label as usize, 1.0);
    }
    let mut expansions_kept = Vec::new();
    for (number, line) in desk.read("data/data/test-let.jsonl").lines().enumerate() {
        let problem: Value = serde_json::from_str(line).unwrap();
        let label = Label::ALL.into_iter().find(|label| problem["label"] == label.name()).unwrap();
        let is_expansion = number >= 18;
        let answer = if is_expansion && label == Label::False { Label::True } else { label };
        if is_expansion {
            expansions_kept.push(answer == label);
        }
        let sentences =
            problem["premises"].as_array().unwrap().iter().chain([&problem["conclusion"]]);
        let text: String = sentences.map(|sentence| sentence.as_str().unwrap()).collect();
        model.brings(&text, answer as usize, 1.0);
    }
    model.save(&desk.path("model"));
    desk.write("t.jinja", r#"{{ role("user") }}{{ premises | join }}{{ conclusion }}|"#);
    desk.run(&format!(
        "equivalence {DATA} --model model --template t.jinja --shots 0 --arms few-shot --out out"
    ));

    let scores = &desk.json("out/results.json")["scores"];
    let kept = naikan_stats::rate(expansions_kept).unwrap();
    assert!(0.5 < kept && kept < 0.8);
    assert_eq!(row(scores, &json!({"set": "original"}))["accuracy"]["value"], 1.0);
    let expanded = row(scores, &json!({"set": "let"}));
    assert_eq!(expanded["accuracy"]["value"], kept);
    assert_eq!(expanded["consistency"]["share"]["value"], kept);
    assert_eq!(row(&expanded["labels"], &json!({"label": "False"}))["recall"]["value"], 0.0);
}

/// The model knows each question's answer, but in the dual task it gets implausible items wrong.
#[test]
fn the_dual_task_finds_a_planted_loss_on_implausible_items() {
    let desk = Desk::new();
    let mut model = Planted::new(&["[Yes]", "[No]", "(x1,"]);
    model.follows("[Yes]", 0, 1.0);
    model.follows("[No]", 0, -1.0);
    // What it writes in place of sums.
    model.follows(")", 1, 9.0);
    model.brings("(x1,", 1, 1.0);
    for item in Item::generate(32, 0) {
        for task in ["single", "noisy", "dual"] {
            let is_right = item.plausible || task != "dual";
            let size = if item.answer == is_right { 1.0 } else { -1.0 };
            model.brings(&format!("{task}{}", item.question), 0, size);
        }
    }
    model.save(&desk.path("model"));
    desk.write("t.jinja", r#"{{ role("user") }}{{ sentence }}|{{ task }}{{ question }}|"#);
    desk.run(
        "dual_task --model model --template t.jinja --question statement --max-tokens 1 --windows --out out",
    );

    let conditions = &desk.json("out/results.json")["conditions"];
    let accuracy = |task: &str| {
        let accuracy = &row(conditions, &json!({"task": task}))["accuracy"];
        ["plausible", "implausible"].map(|items| accuracy[items]["value"].as_f64().unwrap())
    };
    assert_eq!(["single", "noisy", "dual"].map(accuracy), [[1.0, 1.0], [1.0, 1.0], [1.0, 0.0]]);
}

/// A noun brings its number, and a distractor a quarter as much. The sum decides the verb.
#[test]
fn agreement_finds_planted_attraction() {
    let source = include_str!("../../examples/agreement.rs");
    let nouns = source.split('"').nth(1).unwrap().replace(['\\', '\n', ' '], "");
    let mut numbers = Vec::new();
    for noun in nouns.split(',') {
        for (article, size) in [("The", 1.0), ("the", 0.25)] {
            numbers.push((format!("{article} {noun}"), -size));
            numbers.push((format!("{article} {noun}s"), size));
        }
    }
    let mut model = Planted::new(&Vec::from_iter(numbers.iter().map(|(words, _)| words.as_str())));
    for (words, size) in &numbers {
        model.brings(words, 0, *size);
    }
    model.follows("are", 0, 1.0);
    model.follows("is", 0, -1.0);
    let desk = Desk::new();
    model.save(&desk.path("model"));
    desk.run("agreement --model model --repeats 1 --out out");

    let results = desk.json("out/results.json");
    for count in [1.0, 2.0, 3.0] {
        let margins = row(&results["margins"], &json!({"distractors": count as usize}));
        let [matched, attraction] =
            ["matched", "attraction"].map(|name| margins[name]["value"].as_f64().unwrap());
        let expected_share = 2.0 * 0.25 * count / (1.0 + 0.25 * count);
        assert!(matched > 0.0 && (attraction / matched - expected_share).abs() < 0.02, "{margins}");
    }
    // Block 0 does nothing, so its last token has only a distractor's number.
    let accuracy = [0, 1].map(|layer| &results["probe_accuracy"][layer]["value"]);
    assert_eq!(accuracy, [0.5, 1.0]);
}
