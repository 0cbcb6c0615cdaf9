use naikan_logic::Notation::{Nltk, Tptp, Unicode};
use naikan_logic::{FolioRow, Formula, Lambda, MAX_DEPTH, Problem, Term, Verdict};
use serde_json::json;

use crate::random::Generator;
use crate::{assert_fails, formula};

#[test]
fn printing_and_parsing_round_trips() {
    let awkward = [
        ["A", "P", "R", "a", "b", "f"],
        ["True", "all", "x", "x", "y1", "z"],
        ["", "Świątek's", "a b", "mrs.smith.", "\"'\\", "&#x41;"],
        ["#;", "a->b", "∀", "1990", "$true", "(,)"],
    ];
    for (seed, names) in (0..2000).zip(awkward.into_iter().cycle()) {
        let mut generator = Generator { names, ..Generator::new(seed) };
        generator.scope.extend((seed % 3 == 0).then_some("y"));
        let original = generator.formula(4);
        for notation in [Unicode, Nltk, Tptp] {
            let text = notation.print(&original);
            let again = notation.parse(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
            let expected = if notation == Nltk { without_xor(&original) } else { original.clone() };
            assert!(again.same_as(&expected), "{text}\n{again:?}\n{expected:?}");
        }
    }
}

fn without_xor(formula: &Formula) -> Formula {
    match formula.map_parts(without_xor) {
        Formula::Xor(a, b) => !a.iff(*b),
        other => other,
    }
}

#[test]
fn folio_is_read_as_it_is_written() {
    for (text, meaning) in [
        ("A ∨ B ∧ ¬C → D → E ↔ F", "((A ∨ (B ∧ (¬C))) → (D → E)) ↔ F"),
        ("A ∨ B ⊕ C ∨ D", "((A ∨ B) ⊕ C) ∨ D"),
        (" ¬ Plant (gpt-3) ^ Rich(y42.3billion) ⟷ A. ", "(¬Plant(gpt-3) ∧ Rich(y42.3billion)) ↔ A"),
        ("∀x P(x) → Q(x)", "∀x (P(x) → Q(x))"),
        ("∀x∀y P(x, y) → Q(x)", "∀x ∀y (P(x, y) → Q(x))"),
        ("∀x P(x) → ∃x Q(x)", "(∀x P(x)) → (∃x Q(x))"),
        ("∀x P(x) ∧ (∃x Q(x)) → R(x)", "∀x ((P(x) ∧ (∃y Q(y))) → R(x))"),
        ("∀x (P(x) ∧ ∃y R(x, y) → Q(y))", "∀x ((P(x) ∧ (∃z R(x, z))) → Q(y))"),
        ("∃x P(x) ∧ Q(x) → R(x)", "(∃y (P(y) ∧ Q(y))) → R(x)"),
        ("∀w. P(w)", "∀x P(x)"),
        ("∃x (∀x P(x) → Q(x))", "∃x ((∀y P(y)) → Q(x))"),
        ("∀w (f(w) ≠ \"sprints\" → Low(w, <0.5%))", "∀x (¬(f(x) = sprints) → Low(x, <0.5%))"),
    ] {
        assert!(formula(text).same_as(&formula(meaning)), "{text} is {}", formula(text));
    }
    assert!(!formula("∀x ∃y R(x, y)").same_as(&formula("∀y ∃x R(x, y)")));
    assert!(!formula("P(x)").same_as(&formula("P(y)")));
}

#[test]
fn an_error_points_at_its_place() {
    for (notation, text, words) in [
        (Unicode, "¬WorkAtPool(mary))", "closes nothing at column 18: ¬WorkAtPool(mary)▸)"),
        (Unicode, "∀x (P(x), Q(x))", "expected \")\" but found \",\" at column 9"),
        (Unicode, "P(new york)", "found \"york\" at column 7"),
        (Unicode, "P(a) -> -Q(a)", "negation is \"¬\""),
        (Unicode, "∀x P(x+1)", "no arithmetic"),
        (Unicode, "", "expected a formula but found the end"),
        (Unicode, "P(a) & Q", "'&' has no meaning here at column 6"),
        (Nltk, "all x (P(x))", "expected a variable or \".\" but found \"(\""),
        (Tptp, "a &\n b | c", "line 2, column 4"),
        (Tptp, "p(1)", "a name in lower case or in quotes"),
        (Tptp, "p('a)", "this quote is never closed"),
    ] {
        assert_fails(notation.parse(text), words);
    }
}

#[test]
fn deep_and_long_input_is_refused_on_a_small_stack() {
    let check = || {
        let many = |text: &str| text.repeat(20_000);
        for (notation, text) in [
            (Unicode, many("(")),
            (Unicode, many("¬") + "A"),
            (Unicode, many("A → ") + "A"),
            (Unicode, many("A ↔ ") + "A"),
            (Unicode, many("A ⊕ ") + "A"),
            (Unicode, many("∀x ") + "A"),
            (Unicode, many("f(")),
            (Nltk, many("(")),
            (Nltk, many("-") + "A"),
            (Nltk, many("A -> ") + "A"),
            (Nltk, format!("P{}", many("(a)"))),
            (Nltk, format!("\\{}.A", many("x "))),
            (Tptp, many("~") + "a"),
            (Tptp, many("f(")),
            (Tptp, format!("![{}X]: a", many("X, "))),
        ] {
            assert_fails(notation.parse(&text), "depth of nesting passes the limit of 200");
        }
        assert_fails(Unicode.parse(&"A ∧ ".repeat(100_000)), "length in bytes");
        assert_eq!(formula(&(many("A ∧ ") + "A")).parts().len(), 20_001);
        let deepest = (1..MAX_DEPTH).fold(formula("A"), |inner, _| formula("B").iff(inner));
        for notation in [Unicode, Nltk, Tptp] {
            assert_eq!(notation.parse(&notation.print(&deepest)).unwrap(), deepest);
        }
        assert_eq!(
            naikan_logic::Prover::default().verdict(&[], &deepest).unwrap(),
            Verdict::Uncertain
        );
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn substitution_does_not_capture() {
    let term = Term::Apply("f".into(), vec![Term::Var("y".into())]);
    let changed = formula("∀y (R(x, y) ∧ ∃x P(x) ∧ P(z))").substitute("x", &term);
    assert!(changed.same_as(&formula("∀w (R(f(y), w) ∧ (∃x P(x)) ∧ P(z))")), "{changed}");
    let reduced = Nltk.parse(r"(\x.exists y._see(x, y))(y)").unwrap();
    assert!(reduced.same_as(&formula("∃z _see(y, z)")), "{reduced}");
}

#[test]
fn ccg2lambda_events_and_lambdas_are_read() {
    let text = "all x.(_cat(x) -> (TrueP -> exists e z1.(_see(e) & (Subj(e) = x) & Acc(e) != z1)))";
    let expected = "∀x (_cat(x) → (⊤ → ∃e ∃y (_see(e) ∧ Subj(e) = x ∧ Acc(e) ≠ y)))";
    assert!(Nltk.parse(text).unwrap().same_as(&formula(expected)));
    // NLTK's own precedence.
    assert!(Nltk.parse("all x.P(x) -> A -> B").unwrap().same_as(&formula("((∀x P(x)) → A) → B")));

    for (text, why) in [
        (r"\x._dog(x)", "a lambda is left"),
        ("_say(_tom, -_rain)", "is an argument"),
        ("all P.P(_a)", "a variable is a predicate"),
    ] {
        let term: Lambda = text.parse().unwrap();
        assert_eq!(term.to_string().parse::<Lambda>().unwrap(), term);
        assert_fails(term.to_formula(), why);
    }
    assert_fails(Nltk.parse(r"(\x.x(x))(\x.x(x))"), "passes the limit");
    assert_fails(
        Nltk.parse(&format!("{}A{}", r"(\x.(x & x))(".repeat(60), ")".repeat(60))),
        "passes the limit",
    );
}

#[test]
fn problems_are_exchanged() {
    let text = "% a comment\nfof(1, axiom, ![X]: (man(X) => 'Mortal'(X)), file('a', b)).\n\
                cnf(c, hypothesis, man(X) | X != s). /* more */ fof(g, conjecture, 'Mortal'(s)).";
    let problem = Problem::from_tptp(text).unwrap();
    assert_eq!(problem.premises, ["∀x (man(x) → Mortal(x))", "∀x (man(x) ∨ x ≠ s)"].map(formula));
    assert_eq!(Problem::from_tptp(&problem.to_tptp().unwrap()).unwrap(), problem);
    assert_eq!(
        problem.to_smtlib().unwrap().lines().skip(4).collect::<Vec<_>>(),
        [
            "(declare-fun |s/f0| () U)",
            "(assert (forall ((x U)) (=> (|man/p1| x) (|Mortal/p1| x))))",
            "(assert (forall ((x U)) (or (|man/p1| x) (not (= x |s/f0|)))))",
            "(assert (not (|Mortal/p1| |s/f0|)))",
            "(check-sat)",
        ]
    );
    assert_fails(Problem::from_tptp("include('a.ax')."), "expected fof or cnf");
    assert_fails(Problem::from_tptp("fof(a, axiom, p(X))."), "no quantifier binds");
}

#[test]
fn folio_rows_come_in_three_layouts() {
    let row = |value| serde_json::from_value::<FolioRow>(value);
    let listed = row(
        json!({"premises": ["A. ", "", "B."], "premises-FOL": ["A", " ", "B"], "conclusion": "C.", "label": "Unknown", "story_id": 7}),
    );
    let joined = row(
        json!({"premises": "A.\nB.\n", "premises-FOL": "A\nB", "conclusion": "C.", "label": "Uncertain", "story_id": 7}),
    );
    let mut listed = listed.unwrap();
    assert_eq!(listed, joined.unwrap());
    assert_eq!((listed.premises.len(), listed.label), (2, Some(Verdict::Uncertain)));
    assert_fails(listed.problem(), "no \"conclusion-FOL\"");
    listed.conclusion_formula = Some("P(x)".into());
    assert_fails(listed.problem(), "the conclusion: no quantifier binds the variable x");
    assert_fails(row(json!({"label": "maybe"})), "the label \"maybe\" is not");
}

/// The fuzzer's seeds, and what it found. Each must give an error or survive a round trip.
#[test]
fn fuzzed_inputs_are_harmless() {
    for line in include_str!("../fixtures/fuzzed.jsonl").lines() {
        let text: String = serde_json::from_str(line).unwrap();
        crate::fuzzed::unicode(&text);
        crate::fuzzed::nltk(&text);
        crate::fuzzed::tptp(&text);
        crate::fuzzed::english(&text);
    }
}
