use naikan_logic::{English, Error, Notation, Prover, Verdict};

use crate::assert_fails;

/// The premises are one text, and each ends in a full stop.
fn verdict(premises: &str, conclusion: &str) -> Verdict {
    let premises = Vec::from_iter(premises.split_inclusive('.'));
    English.problem(&premises, conclusion).unwrap().verdict(Prover::default()).unwrap()
}

#[test]
fn someone_people_and_things_range_over_everything() {
    let theory = "The lynx is cold. The lynx is round. Omar is cold. Cold, round things are kind. \
                  If someone is kind then they are not big. All kind people are young.";
    assert_eq!(verdict(theory, "The lynx is young."), Verdict::True);
    assert_eq!(verdict(theory, "The lynx is big."), Verdict::False);
    assert_eq!(verdict(theory, "Omar is kind."), Verdict::Uncertain);
}

#[test]
fn a_description_names_one_thing_as_subject_and_as_object() {
    let theory = "The lynx sees the bald eagle. If something sees the bald eagle then the bald eagle \
                  chases it. If something sees the bald eagle and the lynx is not red then it is big. \
                  The lynx is not red.";
    assert_eq!(verdict(theory, "The bald eagle chases the lynx."), Verdict::True);
    assert_eq!(verdict(theory, "The lynx is big."), Verdict::True);
    assert_eq!(verdict(theory, "The lynx chases the bald eagle."), Verdict::Uncertain);
}

#[test]
fn people_are_part_of_the_domain_where_a_sentence_says_who_is_one() {
    let theory = "All people are mortal. Bo is a person. Ann is a nurse. Rex is a robot. No robot is a person.";
    assert_eq!(verdict(theory, "Bo is mortal."), Verdict::True);
    assert_eq!(verdict(theory, "Ann is mortal."), Verdict::True);
    assert_eq!(verdict(theory, "Rex is mortal."), Verdict::Uncertain);
}

#[test]
fn every_declined_sentence_is_named() {
    let premises = ["Bo is an owl.", "Most owls hoot.", "All owls fly."];
    let Err(Error::Unread(unread)) = English.problem(&premises, "Does Bo fly?") else { panic!() };
    assert_eq!(Vec::from_iter(unread.0.iter().map(|one| one.premise)), [Some(2), None]);
    assert!(
        unread.to_string().starts_with("premise 2, \"Most owls hoot.\", is outside"),
        "{unread}"
    );
}

#[test]
fn names_that_differ_in_normalisation_or_apostrophe_are_one() {
    let pairs =
        [("jos\u{e9}", "jose\u{301}"), ("o'neil", "o\u{2019}neil"), ("o'neil", "o\u{2bc}neil")];
    for (one, other) in pairs {
        for (notation, frame) in [
            (Notation::Unicode, "P({})"),
            (Notation::Unicode, "P(\"{}\")"),
            (Notation::Nltk, "P({})"),
        ] {
            let [first, second] =
                [one, other].map(|name| notation.parse(&frame.replace("{}", name)).unwrap());
            assert_eq!(first, second);
        }
        let [premise, conclusion] =
            [one, other].map(|name| format!("{}{} sings.", name[..1].to_uppercase(), &name[1..]));
        assert_eq!(verdict(&premise, &conclusion), Verdict::True);
    }
    assert_eq!(verdict("Jos\u{e9} sings.", "Jose sings."), Verdict::Uncertain);
}

#[test]
fn uncertain_is_not_given_where_a_predicate_could_hide_the_proof() {
    for (premise, conclusion) in [
        ("Bo never smokes.", "Bo smokes."),
        ("Kaa has no legs.", "Kaa has legs."),
        ("Rex is a big dog.", "Rex is a dog."),
    ] {
        let verdict = English.problem(&[premise], conclusion).unwrap().verdict(Prover::default());
        assert_fails(verdict, "does not say how");
    }
    assert_eq!(verdict("Rex is a big dog. All big dogs are dogs.", "Rex is a dog."), Verdict::True);
}

#[test]
fn a_number_keeps_its_sign() {
    assert_eq!(
        verdict("The lake is at -5 degrees.", "The lake is at 5 degrees."),
        Verdict::Uncertain
    );
    assert_eq!(verdict("Bo has 3-5 cats.", "Bo has 35 cats."), Verdict::Uncertain);
}
