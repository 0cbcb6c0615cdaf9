use naikan_logic::{FolioRow, Formula, Outcome, Prover, Verdict};

use crate::random::Generator;
use crate::semantics::{RandomWorld, is_true};
use crate::{assert_fails, formula};

fn verdict(premises: &[&str], conclusion: &str) -> Verdict {
    let premises: Vec<_> = premises.iter().map(|text| formula(text)).collect();
    Prover::default().verdict(&premises, &formula(conclusion)).unwrap()
}

const ENDLESS: [&str; 3] =
    ["∀x ∃y L(x, y)", "∀x ¬L(x, x)", "∀x ∀y ∀z (L(x, y) ∧ L(y, z) → L(x, z))"];

#[test]
fn known_problems_get_their_verdicts() {
    use Verdict::{Contradictory, False, True, Uncertain};
    let cases: [(&[&str], _, _); 13] = [
        (&["∀x (P(x) → ¬Q(x))", "P(a)"], "Q(a)", False),
        (&["∃x H(x)"], "∀x H(x)", Uncertain),
        (&["∃x H(x)"], "H(\"x\")", Uncertain),
        (&["∀x P(x)"], "∃x P(x)", True),
        (&["A ⊕ B", "A"], "B", False),
        (&["P(a)", "∀x ¬P(x)"], "B", Contradictory),
        (&["P(a)", "¬P(b)"], "a = b", False),
        (&["P(a)"], "a = b", Uncertain),
        (&["f(f(f(a))) = a", "f(f(f(f(f(a))))) = a"], "f(a) = a", True),
        (&["∀x ∃y R(x, y)"], "∃y ∀x R(x, y)", Uncertain),
        (&["∃y ∀x R(x, y)"], "∀x ∃y R(x, y)", True),
        (&["P(a)", "∀x (P(x) → P(s(x)))"], "P(s(s(s(s(s(s(a)))))))", True),
        (&["P(a, a)"], "P(a)", Uncertain),
    ];
    for (premises, conclusion, expected) in cases {
        assert_eq!(verdict(premises, conclusion), expected, "{premises:?} {conclusion}");
    }
}

#[test]
fn a_limit_is_never_uncertainty() {
    // These premises have only infinite models.
    let premises = ENDLESS.map(formula);
    let prover = Prover::default().with_steps(50_000);
    assert_eq!(prover.verdict(&premises, &formula("A")).unwrap(), Verdict::Undecided);
    assert_eq!(prover.entails(&premises, &formula("A")).unwrap(), Outcome::Unknown);
    assert_eq!(
        prover.entails(&premises, &formula("∀x ∀y ¬(L(x, y) ∧ L(y, x))")).unwrap(),
        Outcome::Proved
    );
    assert_eq!(
        prover.with_steps(3).verdict(&[formula("A ∨ B")], &formula("C")).unwrap(),
        Verdict::Undecided
    );

    // Thirteen pigeons in twelve holes take the SAT solver too long.
    let sits = |pigeon, hole| formula(&format!("S(p{pigeon}, h{hole})"));
    let mut pigeons: Vec<_> = (0..13).map(|p| Formula::or((0..12).map(|h| sits(p, h)))).collect();
    for (hole, a) in (0..12).flat_map(|hole| (0..13).map(move |a| (hole, a))) {
        pigeons.extend((0..a).map(|b| !Formula::and([sits(a, hole), sits(b, hole)])));
    }
    assert_eq!(prover.verdict(&pigeons, &formula("A")).unwrap(), Verdict::Undecided);
}

#[test]
fn open_formulas_are_refused() {
    assert_fails(
        Prover::default().entails(&[formula("P(x)")], &formula("P(a)")),
        "binds the variable x",
    );
}

#[test]
fn countermodels_refute_and_proofs_hold_in_every_world() {
    let (mut proved, mut refuted) = (0, 0);
    for seed in 0..3000 {
        let mut generator = Generator::new(seed);
        let (premises, conclusion) =
            ([generator.formula(3), generator.formula(3)], generator.formula(3));
        let claim = Formula::and(premises.clone()).implies(conclusion.clone());
        match Prover::default().entails(&premises, &conclusion).unwrap() {
            Outcome::Proved => {
                proved += 1;
                assert!((0..60).all(|seed| is_true(&claim, &RandomWorld(seed))), "{claim}");
            }
            Outcome::Refuted(model) => {
                refuted += 1;
                assert!(!is_true(&claim, &model), "{claim} holds in {model}");
            }
            _ => {}
        }
    }
    assert!(proved > 300 && refuted > 300 && proved + refuted > 2990, "{proved} and {refuted}");
}

/// The fixture is made by `scripts/check_prover.py`.
#[test]
fn verdicts_equal_those_of_e() {
    let mut seen = std::collections::HashSet::new();
    for line in include_str!("../fixtures/eprover.jsonl").lines() {
        let row: FolioRow = serde_json::from_str(line).unwrap();
        let problem = row.problem().unwrap();
        let found = Prover::default().verdict(&problem.premises, &problem.conclusion).unwrap();
        assert_eq!(found.to_string(), row.other["e"], "{line}");
        seen.insert(found);
    }
    assert_eq!(seen.len(), 4);
}

/// Pelletier's numbers 53, 54, 63, 64, 66, 67 and 69, which grounding alone does not decide, are theorems.
/// His 68 is none as it was printed, since it has a finite countermodel.
#[test]
fn problems_with_deep_terms_or_a_bounded_domain_are_decided() {
    for line in include_str!("../fixtures/pelletier.jsonl").lines() {
        let row: FolioRow = serde_json::from_str(line).unwrap();
        let problem = row.problem().unwrap();
        let found = Prover::default().verdict(&problem.premises, &problem.conclusion).unwrap();
        assert_eq!(Some(found), row.label, "{line}");
    }
}

#[test]
fn a_bounded_domain_is_searched_up_to_its_last_size() {
    let at_most_three = "∃x ∃y ∃z ∀w (w = x ∨ w = y ∨ w = z)";
    let has_no_fixed_point = "∀x ¬(f(x) = x)";
    let premises = [at_most_three, has_no_fixed_point];
    // Only a cycle of three elements refutes the first.
    assert_eq!(verdict(&premises, "∃x (f(f(x)) = x)"), Verdict::Uncertain);
    assert_eq!(verdict(&premises, "∃x (f(f(x)) = x ∨ f(f(f(x))) = x)"), Verdict::True);
}
