use naikan_logic::{Donkey, Formula, Rule, rewrite};

use crate::random::Generator;
use crate::semantics::{RandomWorld, is_true};
use crate::{assert_fails, formula};

fn results(rule: &str, text: &str) -> Vec<String> {
    let results = rewrite(&formula(text), &[Rule::named(rule).unwrap()], 1).unwrap();
    results.iter().map(|result| result.formula.to_string()).collect()
}

#[test]
fn every_rule_keeps_the_truth_value() {
    for rule in Rule::built_in() {
        let mut uses = 0;
        for seed in 0..200_000 {
            let mut generator = Generator::new(seed);
            generator.scope.push("x");
            let original = generator.formula(4);
            for result in rewrite(&original, std::slice::from_ref(&rule), 1).unwrap() {
                uses += 1;
                let changed = result.formula;
                assert_eq!(
                    changed.free_variables(),
                    original.free_variables(),
                    "{rule:?}: {original}"
                );
                for world in (0..12).map(|at| RandomWorld(seed as usize + at)) {
                    assert_eq!(
                        is_true(&changed, &world),
                        is_true(&original, &world),
                        "{rule:?}: {original} to {changed}"
                    );
                }
            }
            if uses >= 300 {
                break;
            }
        }
        assert!(uses >= 300, "{rule:?} applied {uses} times");
    }
}

#[test]
fn the_papers_rules_apply_anywhere_under_their_side_conditions() {
    let cases: [(_, _, &[&str]); 9] = [
        ("rule-1", "¬∀y P(y) ∧ ¬∀y Q(y)", &["∃y ¬P(y) ∧ ¬∀y Q(y)", "¬∀y P(y) ∧ ∃y ¬Q(y)"]),
        ("rule-1-reversed", "∃y ¬P(y)", &["¬∀y P(y)"]),
        ("rule-2", "¬∃y P(y)", &["∀y ¬P(y)"]),
        ("rule-2-reversed", "∀y ¬P(y)", &["¬∃y P(y)"]),
        ("rule-3", "(∀y P(y)) → Q(y)", &["∃x (P(x) → Q(y))"]),
        ("rule-3-reversed", "∃z (P(z) → Q(z))", &[]),
        ("rule-4", "(∃y P(y)) → A", &["∀y (P(y) → A)"]),
        ("rule-4-reversed", "∀z (P(z) → A)", &["∃z P(z) → A"]),
        ("rule-4-reversed", "∀z (P(z) → Q(z))", &[]),
    ];
    for (rule, text, expected) in cases {
        assert_eq!(results(rule, text), expected, "{rule}");
    }
    assert_fails(Rule::named("rule-5"), "the rules are rule-1, ");
}

#[test]
fn the_donkey_form_means_the_universal() {
    let universal = formula("∀z (P(z) → Q(z))");
    assert_eq!(Donkey::of(&universal).unwrap().meaning(), &universal);
    for text in ["∀z (P(z) → A)", "∀z (A → Q(z))", "P(a) → Q(a)", "∃z (P(z) → Q(z))"]
    {
        assert_eq!(Donkey::of(&formula(text)), None, "{text}");
    }
}

#[test]
fn a_result_lists_its_rules_in_order() {
    let rules = ["rule-2", "de-morgan"].map(|name| Rule::named(name).unwrap());
    let last = rewrite(&formula("¬∃x (P(x) ∧ Q(x))"), &rules, 5).unwrap().pop().unwrap();
    assert_eq!(last.formula.to_string(), "∀x (¬P(x) ∨ ¬Q(x))");
    assert_eq!(last.rules, ["rule-2", "de-morgan"]);
}

#[test]
fn a_users_entailment_is_not_taken_for_an_equivalence() {
    let resolve = Rule::new("resolve", |found| {
        (*found == formula("(A → B) ∧ (¬A → C)")).then(|| formula("B ∨ C"))
    });
    let result = rewrite(&formula("¬((A → B) ∧ (¬A → C))"), &[resolve], 1);
    assert_fails(
        result,
        "\"resolve\" turns (A → B) ∧ (¬A → C) into B ∨ C, which is not equivalent: they differ in {",
    );

    let escape = Rule::new("escape", |found| match found {
        Formula::All(_, body) => Some((**body).clone()),
        _ => None,
    });
    assert_fails(rewrite(&formula("∀x P(x)"), &[escape], 1), "not equivalent");
}
