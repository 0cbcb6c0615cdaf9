//! What must hold for any text. The fuzzer and the tests both call these.

use naikan_logic::{Error, Lambda, Notation, Paraphraser, Problem};

fn round_trip(notation: Notation, text: &str) {
    let Ok(formula) = notation.parse(text) else { return };
    let printed = notation.print(&formula);
    match notation.parse(&printed) {
        Ok(again) => assert!(again.same_as(&formula), "{text:?} was printed as {printed:?}"),
        Err(Error::Limit { .. }) => {}
        Err(error) => panic!("{text:?} was printed as {printed:?}: {error}"),
    }
}

pub(crate) fn unicode(text: &str) {
    round_trip(Notation::Unicode, text);
}

pub(crate) fn nltk(text: &str) {
    round_trip(Notation::Nltk, text);
    if let Ok(term) = text.parse::<Lambda>() {
        match term.to_string().parse::<Lambda>() {
            Ok(again) => assert_eq!(again, term, "{text:?}"),
            Err(error) => assert!(matches!(error, Error::Limit { .. }), "{text:?}: {error}"),
        }
    }
}

pub(crate) fn tptp(text: &str) {
    round_trip(Notation::Tptp, text);
    if let Ok(problem) = Problem::from_tptp(text) {
        problem.to_tptp().unwrap();
    }
}

pub(crate) fn english(text: &str) {
    for result in Paraphraser::default().paraphrase(&[text]).unwrap() {
        if let Ok(statement) = result.reading {
            let formula = statement.formula();
            assert!(
                Notation::Unicode.parse(&formula.to_string()).unwrap().same_as(formula),
                "{text:?}"
            );
        }
    }
}
