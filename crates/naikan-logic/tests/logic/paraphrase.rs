use std::collections::HashMap;

use naikan_logic::{Paraphraser, Result, Rules, Statement, Writer};

use crate::{assert_fails, formula};

fn texts(paraphraser: &Paraphraser, sentence: &str) -> Vec<String> {
    let result = paraphraser.paraphrase(&[sentence]).unwrap().remove(0);
    result.paraphrases.iter().map(|p| format!("{}: {}", p.rules.join(", "), p.text)).collect()
}

#[test]
fn paraphrases_agree_in_number_article_and_pronoun() {
    let paraphraser = Paraphraser::default();
    for (sentence, expected) in [
        ("All unstable things are kinetic.", "donkey: If something is unstable, it is kinetic."),
        ("All heirs are honest men.", "donkey: If someone is an heir, they are an honest man."),
        (
            "All nurses wash their hands.",
            "no-exception: There are no nurses who do not wash their hands.",
        ),
        ("All cats lick their fur.", "donkey: If something is a cat, it licks its fur."),
        ("Every child studies.", "donkey: If someone is a child, they study."),
        (
            "All owls are birds.",
            "contraposition, donkey: If something is not a bird, it is not an owl.",
        ),
        ("No milk is blue.", "rule-2, donkey: If something is milk, it is not blue."),
        ("No geese are mice.", "commutation: No mice are geese."),
        ("Bo was a poet and actor.", "commutation: Bo was an actor and a poet."),
        ("Not all wolves howl.", "rule-1: Some wolves do not howl."),
        ("If someone flies, they are cool.", "donkey-reversed: Everyone who flies is cool."),
        ("If Ann won, she sang.", "contraposition: If Ann did not sing, then she did not win."),
        ("Bo is neither rich nor an owl.", "de-morgan: Bo is not rich and is not an owl."),
        (
            "If a farmer owns a donkey, he feeds it.",
            "donkey-reversed: Every farmer who owns a donkey feeds the donkey.",
        ),
    ] {
        let found = texts(&paraphraser, sentence);
        assert!(found.iter().any(|text| text == expected), "{found:#?}");
    }
}

#[test]
fn negation_is_not_put_where_it_would_change_the_sense() {
    for sentence in [
        "All pilots must sleep.",
        "All cats sometimes bite.",
        "All cats have whiskers and sharp claws.",
        "All monks know several songs.",
    ] {
        let found = texts(&Paraphraser::default(), sentence);
        assert!(
            !found.is_empty() && found.iter().all(|text| !text.contains(" not ")),
            "{found:#?}"
        );
    }
    assert_eq!(texts(&Paraphraser::default(), "Rex is a dog."), [""; 0]);
}

#[test]
fn the_papers_rules_can_be_used_alone() {
    let paraphraser = Paraphraser::default().with_rewriter(Rules::named(&["paper"]).unwrap());
    assert_eq!(
        texts(&paraphraser, "All owls are birds."),
        ["donkey: If something is an owl, it is a bird."]
    );
    assert_eq!(texts(&paraphraser, "Bo is rich or tall."), [""; 0]);
}

#[test]
fn gold_formulas_can_stand_in_for_the_parser() {
    let sentence = "Show me a dog and I'll show you a barker!";
    let gold = HashMap::from([(sentence.to_owned(), formula("∀x (Dog(x) → Bark(x))"))]);
    let paraphraser = Paraphraser::default().with_reader(gold);
    assert_eq!(texts(&paraphraser, sentence)[0], "donkey: If something is a dog, it barks.");
    assert_fails(
        paraphraser.paraphrase(&["Other."]).unwrap().remove(0).reading,
        "no formula was given",
    );
}

struct Scripted(&'static [&'static str]);

impl Writer for Scripted {
    fn write(&self, statements: &[&Statement]) -> Result<Vec<Option<String>>> {
        Ok(self.0.iter().take(statements.len()).map(|text| Some((*text).into())).collect())
    }
}

#[test]
fn the_check_rejects_a_writers_mistakes() {
    let script =
        &["Every owl is a bird.", "All birds are owls.", "Owls, birds!", "Only birds are owls."];
    let rules = || Rules::named(&["donkey", "contraposition"]).unwrap();
    let paraphraser = Paraphraser::default().with_rewriter(rules()).with_writer(Scripted(script));
    assert_eq!(
        texts(&paraphraser, "All owls are birds."),
        ["contraposition, donkey: Only birds are owls."]
    );

    let all =
        paraphraser.with_unchecked(true).paraphrase(&["All owls are birds."]).unwrap().remove(0);
    assert_eq!(all.paraphrases.iter().map(|p| p.checked).collect::<Vec<_>>(), [false, false, true]);

    let short = Paraphraser::default().with_rewriter(rules()).with_writer(Scripted(&script[..2]));
    assert_fails(short.paraphrase(&["All owls are birds."]), "2 answers came back for 4 inputs");
}
