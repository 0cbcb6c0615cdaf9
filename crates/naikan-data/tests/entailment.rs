//! FOLIO's and MALLS's layouts on made-up files, the generator, and expansion.

use std::collections::HashSet;
use std::path::PathBuf;

use naikan_data::entailment::{Folio, Label, Pairs, Paraphrases, Problem};
use naikan_logic::{English, Paraphraser, Prover};
use serde_json::{Value, json};
use tempfile::TempDir;

fn file(name: &str, content: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    naikan_io::write_atomic(&path, content).unwrap();
    (folder, path)
}

fn read(rows: &[Value]) -> naikan_data::Result<Vec<Problem>> {
    Problem::read(
        &file("rows.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>()).1,
    )
}

fn with_premises(count: usize, paraphrases: usize) -> (Problem, Paraphrases) {
    let premises: Vec<_> = (0..count).map(|at| format!("P{at}.")).collect();
    let mut all = Paraphrases::default();
    for (premise, at) in
        premises.iter().flat_map(|premise| (0..paraphrases).map(move |at| (premise, at)))
    {
        assert!(all.insert(premise, &format!("{premise}{at}"), &format!("rule {at}")));
    }
    (
        read(&[json!({"premises": premises, "conclusion": "C.", "label": "False"})])
            .unwrap()
            .remove(0),
        all,
    )
}

#[test]
fn all_three_layouts_give_the_same_problem() {
    let problems = read(&[
        json!({"story_id": 4, "example_id": 9, "premises": [" A. ", "B.", ""], "conclusion": "C.", "label": "Unknown"}),
        json!({"premises": ["A.", "B."], "conclusion": "C.", "conclusion-FOL": "C(a)", "label": "Uncertain"}),
        json!({"premises": "A.\nB.\n", "premises-FOL": "A(a)\nB(a)", "conclusion": "C. ", "label": "Uncertain"}),
        json!({"premises": ["A."], "conclusion": "C.", "label": true}),
    ])
    .unwrap();
    for problem in &problems[..3] {
        assert_eq!(
            (problem.premises.join(" "), &*problem.conclusion, problem.label),
            ("A. B.".into(), "C.", Label::Uncertain)
        );
    }
    let names: Vec<_> =
        problems.iter().map(|problem| format!("{} {}", problem.id, problem.story)).collect();
    assert_eq!(
        names,
        ["9 4", "row-2 story-of-row-2", "row-3 story-of-row-2", "row-4 story-of-row-4"]
    );
}

#[test]
fn a_row_that_cannot_be_used_is_named() {
    let good = json!({"example_id": 1, "premises": ["A."], "conclusion": "C.", "label": "True"});
    for (row, words) in [
        (good.clone(), "line 2: the example_id 1 comes twice"),
        (json!({"premises": ["A."], "conclusion": "C."}), r#"line 2: it has no "label""#),
        (
            json!({"facts": ["A."], "conclusion": "C.", "label": "True"}),
            r#"line 2: it needs "premises""#,
        ),
        (
            json!({"premises": ["A."], "conclusion": "C.", "label": "Maybe"}),
            r#"line 2: the label "Maybe""#,
        ),
    ] {
        let error = read(&[good.clone(), row]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let (folder, path) = file("data/v0.0/folio-train.jsonl", good.to_string());
    assert!(Folio::read(&folder).unwrap_err().to_string().contains("*validation.jsonl"));
    std::fs::copy(&path, path.with_file_name("folio_v2_validation.jsonl")).unwrap();
    assert_eq!(Folio::read(&folder).unwrap().validation.len(), 1);
}

#[test]
fn a_malformed_pair_is_counted() {
    let rows = json!([{"NL": "All owls fly.", "FOL": "∀x (Owl(x) → Fly(x))"}, {"NL": "Odd.", "FOL": "Odd(a))"}]);
    let pairs = Pairs::read(&file("malls.json", rows.to_string()).1).unwrap();
    assert_eq!((pairs.usable.len(), &*pairs.usable[0].sentence), (1, "All owls fly."));
    assert!(matches!(&pairs.skipped[..], [one] if one.starts_with("item 2: ")));
}

#[test]
fn generated_problems_and_their_expansions_say_what_their_labels_claim() {
    let problems = Problem::generate(90, 1).unwrap();
    assert_eq!(problems[..31], Problem::generate(31, 1).unwrap());
    assert_ne!(problems[..3], Problem::generate(3, 2).unwrap());
    assert!(problems.chunks(3).all(|story| story.iter().map(|one| one.label).eq(Label::ALL)));
    let paraphrases = Paraphrases::of_premises(&problems, &Paraphraser::default()).unwrap();
    let formula = |text: &String| English.parse(text).unwrap().formula().clone();
    for problem in &problems {
        let expansions = paraphrases.expansions(problem).sample(3, 0);
        assert!(!expansions.is_empty());
        for one in expansions.iter().chain([problem]) {
            let premises: Vec<_> = one.premises.iter().map(formula).collect();
            let verdict = Prover::default().verdict(&premises, &formula(&one.conclusion)).unwrap();
            assert_eq!(Label::of(verdict), Some(one.label), "{one:?}");
        }
    }
}

#[test]
fn chains_have_their_number_of_rules_and_a_conclusion_does_not_give_its_label_away() {
    for rules in 1..=4 {
        let problems = Problem::generate_chains(900, rules, 1).unwrap();
        assert_eq!(problems[..31], Problem::generate_chains(31, rules, 1).unwrap());
        assert!(problems.iter().all(|problem| problem.premises.len() == rules + 1));
        for label in Label::ALL {
            let is_denial = |one: &&Problem| one.label == label && one.conclusion.contains(" not ");
            let denials = problems.iter().filter(is_denial).count();
            assert!((120..=180).contains(&denials), "{denials} of 300 under {label}");
        }
        for problem in &problems[..30] {
            let read = English.problem(&problem.premises, &problem.conclusion).unwrap();
            let verdict = read.verdict(Prover::default()).unwrap();
            assert_eq!(Label::of(verdict), Some(problem.label), "{problem:?}");
        }
    }
    for (count, rules) in [(3, 0), (3, 5), (5000, 1)] {
        assert!(Problem::generate_chains(count, rules, 0).is_err());
    }
}

#[test]
fn every_combination_comes_once_and_survives_a_file() {
    let (problem, paraphrases) = with_premises(3, 2);
    let all: Vec<_> = paraphrases.expansions(&problem).iter().collect();
    let distinct: HashSet<_> = all.iter().chain([&problem]).map(|one| &one.premises).collect();
    assert_eq!((all.len(), distinct.len(), paraphrases.expansions(&problem).count()), (26, 27, 26));
    assert_eq!(all[3].premises, ["P0.0", "P1.0", "P2."]);
    let origin = all[4].origin.as_ref().unwrap();
    assert_eq!(json!([origin.id, origin.rules]), json!(["row-1", ["rule 1", "rule 0", null]]));
    assert_eq!(
        Problem::read(&file("all.jsonl", all.iter().map(Problem::to_jsonl).collect::<String>()).1)
            .unwrap(),
        all
    );
}

#[test]
fn a_cap_draws_evenly_even_from_more_than_can_be_counted() {
    let (problem, paraphrases) = with_premises(80, 1);
    let expansions = paraphrases.expansions(&problem);
    assert_eq!((expansions.count(), expansions.iter().take(2).count()), (u64::MAX, 2));
    assert_eq!(expansions.sample(5, 1), expansions.sample(5, 1));
    assert_ne!(expansions.sample(5, 1), expansions.sample(5, 2));

    let (problem, paraphrases) = with_premises(2, 1);
    let drawn: Vec<_> =
        (0..600).flat_map(|seed| paraphrases.expansions(&problem).sample(2, seed)).collect();
    assert!(drawn.len() == 1200 && drawn.chunks(2).all(|pair| pair[0] != pair[1]));
    for one in paraphrases.expansions(&problem).iter() {
        assert!((360..440).contains(&drawn.iter().filter(|other| **other == one).count()));
    }
}

#[test]
fn paraphrases_are_read_from_a_table_or_from_jsonl() {
    let table = "\u{feff}Sentence;Paraphrase;Rule\r\nA  b.;C.;mine\r\nA b.;;struck out\r\nD.;E.;\r\nD.;D.;\r\n";
    let lines = [
        json!({"sentence": "D.", "paraphrases": [{"text": "E."}]}),
        json!({"sentence": "A b.", "formula": null, "paraphrases": [{"text": "C.", "rule": "mine"}]}),
    ];
    let read = |content: &str| Paraphrases::read(&file("any", content).1);
    assert_eq!(read(table).unwrap(), read(&format!("{}\n{}", lines[0], lines[1])).unwrap());
    assert_eq!(
        read(table).unwrap().iter().map(|pair| &pair.1.rule).collect::<Vec<_>>(),
        ["mine", "unnamed"]
    );
    for header in ["sentence,paraphrase", "sentence,paraphrase,rule,side"] {
        let error = read(&format!("{header}\nA.,If so, then B.")).unwrap_err().to_string();
        assert!(error.contains("row 2") && error.contains("quotes"), "{error}");
    }
    assert!(
        read("sentence,new\nA.,B.").unwrap_err().to_string().contains("no column `paraphrase`")
    );
}

#[test]
fn a_reply_gives_a_label_only_if_it_is_plain_which() {
    for (reply, label) in [
        ("**True.** It is not false.", Some(Label::True)),
        ("The answer is: unknown", Some(Label::Uncertain)),
        ("Answer: FALSE", Some(Label::False)),
        ("Answer: Uncertain. The facts do not say whether it is true.", Some(Label::Uncertain)),
        ("That isn't true.", None),
        ("True or false? Who knows.", None),
        ("It may be true, or false.", None),
        ("Untrue", None),
    ] {
        assert_eq!(Label::in_reply(reply), label, "{reply}");
    }
}
