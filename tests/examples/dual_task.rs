use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::common::{Desk, files};

/// Short enough for the tiny model's context.
const TEMPLATE: &str =
    r#"{{ role("system") }}{{ task }}{{ role("user") }}{{ sentence }} {{ question }}"#;

#[test]
fn a_local_run_is_stored_and_compared() {
    let desk = Desk::new();
    desk.write("t.jinja", TEMPLATE);
    let line = "dual_task --model TINY --template t.jinja --items 8 --sums 1x3 --max-tokens 4 --windows 2,1000";
    let (out, err) = desk.run(&format!("{line} --out a"));
    assert!(out.contains("The model does not qualify"), "{out}");
    assert!(err.contains("Gate: the model did not show that it can do the sums 1x3"), "{err}");
    assert!(
        out.contains("Not testable: ") && out.contains("“The dual task lowers accuracy”"),
        "{out}"
    );
    assert_eq!(desk.read("a/trials.csv").lines().count(), 1 + 5 * 8);

    let trials: Vec<Value> = desk
        .read("a/replies.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let shift = |block: usize| {
        (0..8)
            .map(|at| {
                (trials[at]["log_odds"].as_f64().unwrap()
                    - trials[8 * block + at]["log_odds"].as_f64().unwrap())
                .abs()
            })
            .fold(0.0, f64::max)
    };
    assert_eq!((&trials[24]["window"], &trials[32]["window"]), (&json!(2), &json!(1000)));
    assert!(shift(3) > 1e-3 && shift(4) < 1e-3, "{} {}", shift(3), shift(4));
    assert!(trials[16]["reply"]["text"].as_str().unwrap().starts_with("(x1,"));

    desk.write("t.jinja", format!("{TEMPLATE}  \r\n\r\n"));
    let (_, err) = desk.run(&format!("{line} --out b"));
    assert!(err.contains(" 0 computed"), "{err}");
    assert_eq!(desk.read("a/results.json"), desk.read("b/results.json"));
    assert!(desk.run("compare a b").0.contains("dual 1x3"));

    let (out, _) = desk.run(&format!("{line} --ignore-gate --out c"));
    let findings = desk.json("c/results.json")["findings"].as_array().unwrap().clone();
    assert!(out.contains("The gate was ignored"), "{out}");
    assert_eq!(findings.iter().filter(|finding| finding["estimate"].is_number()).count(), 14);
}

#[test]
fn a_server_is_asked_once_and_its_key_is_kept_out_of_every_file() {
    const KEY: &str = "sk-never-to-be-written";
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let (endpoint, count) =
        (format!("http://{}/v1", server.server_addr()), Arc::new(AtomicUsize::new(0)));
    let counter = count.clone();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let key = request
                .headers()
                .iter()
                .find(|header| header.field.equiv("authorization"))
                .unwrap()
                .value
                .to_string();
            let (status, text) = match counter.fetch_add(1, SeqCst) {
                5 => (500, format!("failed for {key}")),
                at => (200, json!({"model": "m-1", "choices": [{"message": {"content": format!("{key} [{}]", ["Yes", "No", "Yes"][at % 3])}, "finish_reason": "stop"}]}).to_string()),
            };
            request
                .respond(tiny_http::Response::from_string(text).with_status_code(status))
                .unwrap();
        }
    });
    let desk = Desk::new();
    let run = |more: &str| {
        let output = desk
            .command(&format!("dual_task --endpoint {endpoint} --model m --sums 1x2 {more}"))
            .env("OPENAI_API_KEY", KEY)
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && !text.contains(KEY), "{text}");
        text
    };
    let totals = |text: String| {
        text.lines()
            .find(|line| line.trim().starts_with("all"))
            .unwrap()
            .split_whitespace()
            .skip(1)
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(totals(run("--dry-run")), "96 0");
    assert!(run("--out a").contains("which answered as m-1"));
    assert!(run("--out b").contains("Replies: 0 new, 96 from the store"));
    assert_eq!((totals(run("--dry-run")), count.load(SeqCst)), ("0 96".into(), 97));
    for path in files(&desk.path("")) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(KEY), "{path:?}");
    }
    desk.fails(&format!("dual_task --endpoint {endpoint} --forced-choice"), "need a local model");
    desk.fails("dual_task --pairs", "need GELP");
}
