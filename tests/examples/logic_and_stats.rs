use serde_json::{Value, json};

use crate::common::Desk;

#[test]
fn glmm_reads_tables_as_r_pandas_and_spreadsheets_save_them() {
    let (desk, clean) =
        (Desk::new(), include_str!("../../crates/naikan-stats/tests/fixtures/trials.csv"));
    let numbered = |corner: &str| -> String {
        let start = |at: usize| if at == 0 { corner.to_owned() } else { format!("\"{at}\",") };
        clean.lines().enumerate().map(|(at, line)| format!("{}{line}\n", start(at))).collect()
    };
    let european =
        format!("\u{feff}{}", clean.replace(',', ";").replace('.', ",").replace('\n', "\r\n"));
    let outputs = [clean.to_owned(), numbered(","), format!("\"task\"{}", &numbered("")[4..]), european].map(|text| {
        desk.write("t.csv", text);
        desk.run("glmm t.csv --formula correct~task*plausibility+age+(1|item) --reference plausibility=plausible --odds-ratios plausibility|task --json").0
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]));
    let fit: Value = serde_json::from_str(&outputs[0]).unwrap();
    assert_eq!(
        (&fit["fixed"][3]["term"], &fit["odds_ratios"][0]["contrast"]),
        (&json!("plausibilityimplausible"), &json!("plausible / implausible in dual"))
    );
    assert!(
        desk.run("glmm t.csv --formula flat~task+(1|subject) --against flat~1+(1|subject)")
            .0
            .contains("Df = 2")
    );
    desk.fails("glmm t.csv --formula right~task", "no header has a column `right`");
    desk.write("t.csv", clean.replacen("\ndual,", "\ndual, hard,", 1));
    desk.fails("glmm t.csv --formula correct~task", "has more cells than the header");
    desk.write("t.csv", "My trials\n\ncorrect,x\n1,0\n0,1\n1,.\n");
    desk.fails("glmm t.csv --formula correct~x", "row 6 has \".\"");
}

#[test]
fn glmm_fits_a_linear_model_and_takes_a_named_success() {
    let desk = Desk::new();
    desk.write("t.csv", include_str!("../../crates/naikan-stats/tests/fixtures/readings.csv"));
    let reference = include_str!("../../crates/naikan-stats/tests/fixtures/slopes.json");
    let expected = &serde_json::from_str::<Value>(reference).unwrap()["tests"];
    let [full, smaller] =
        ["full", "smaller"].map(|name| expected[name].as_str().unwrap().replace(' ', ""));
    let line = format!(
        "glmm t.csv --family gaussian --formula {full} --against {smaller} --differences cond"
    );
    let (out, err) = desk.run(&format!("{line} --json"));
    let fit: Value = serde_json::from_str(&out).unwrap();
    assert!(fit["method"] == "REML" && err.contains("maximum likelihood for the test"), "{err}");
    for (found, expected) in [
        (&fit["likelihood_ratio"]["chi_squared"], &expected["chi_squared"]),
        (&fit["differences"][0]["high"], &expected["difference"][0]["upper.CL"]),
    ] {
        assert!((found.as_f64().unwrap() - expected.as_f64().unwrap()).abs() < 1e-3, "{found}");
    }
    assert!(desk.run(&format!("{line} --ml")).0.starts_with("Linear mixed model fit by maximum"));
    desk.fails(&format!("{line} --odds-ratios cond"), "no odds ratios");

    let (out, _) = desk.run("glmm t.csv --formula cond~x+(1|item) --success easy");
    assert!(
        out.contains("Success: \"easy\", against \"hard\". R would choose the opposite"),
        "{out}"
    );
}

#[test]
fn logic_proves_and_paraphrases() {
    let desk = Desk::new();
    let row = |conclusion: &str| json!({"premises-FOL": ["∀x (P(x) → Q(x))", "P(a)"], "conclusion-FOL": conclusion});
    desk.write("p.jsonl", format!("{}\n\n{}\n", row("Q(a))"), row("¬Q(a)")));
    let (out, err) = desk.run("logic prove p.jsonl");
    let verdicts: Vec<_> = out
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["verdict"].clone())
        .collect();
    assert!(
        verdicts == ["Malformed", "False"] && err.contains("line 1: the conclusion"),
        "{out}{err}"
    );

    desk.write("s.txt", "All owls are birds.\r\n\r\nMost owls hoot.\r\n");
    let lines: Vec<Value> = desk
        .run("logic paraphrase s.txt --rules paper")
        .0
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        lines[0]["paraphrases"],
        json!([{"text": "If something is an owl, it is a bird.", "rule": "donkey"}])
    );
    assert!(lines[1]["formula"].is_null() && lines[1]["declined"].is_string());
    desk.fails("logic paraphrase s.txt --rules rule-9", "no rule \"rule-9\"");
}

#[test]
fn logic_proves_from_english_and_names_what_it_declines() {
    let desk = Desk::new();
    let rows = [
        json!({"premises": ["Kim is calm.", "Calm people are kind."], "conclusion": "Kim is kind."}),
        json!({"premises": ["Kim is calm.", "Most calm people are kind."], "conclusion": "Kim is calm."}),
        json!({"premises": ["Kim is calm."]}),
        json!({"premises": ["Kim is calm."], "conclusion": "Kim is calm.", "premises-FOL": ["P(a)"]}),
    ];
    desk.write("p.jsonl", rows.map(|row| format!("{row}\n")).concat());
    let lines = |flags: &str| -> Vec<Value> {
        let (out, _) = desk.run(&format!("logic prove p.jsonl {flags}"));
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let found = lines("");
    let verdicts = Vec::from_iter(found.iter().map(|line| line["verdict"].clone()));
    assert_eq!(verdicts, ["True", "Declined", "Malformed", "Malformed"]);
    assert_eq!(found[0]["conclusion-FOL"], "Kind(kim)");
    assert_eq!(found[1]["declined"], json!(["Most calm people are kind."]));
    assert_eq!(lines("--english")[3]["verdict"], "True");
}
