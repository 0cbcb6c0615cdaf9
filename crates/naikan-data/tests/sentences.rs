//! GELP, generated items, sums, and the readers of replies.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_data::sentences::{
    Construction, Interleaved, Item, Sums, read_answer, read_stimuli, read_sum, read_wide_sum,
};

/// The paper's examples (3) and (4).
#[test]
fn interleaving_gives_the_papers_example() {
    let sentence = "The cocktail blended the bartender and the intruder cited the patent after the neurologist baffled the hippie.";
    let mut numbers = [7, 7, 3, 7, 1, 9, 3].into_iter();
    let mixed = Interleaved::new(sentence, 3, || numbers.next().unwrap());
    assert_eq!(
        mixed.text,
        "The 7 cocktail + blended 7 the + bartender 3 and = the x1 intruder 7 cited + the 1 patent + after 9 the = neurologist x2 baffled 3 the + hippie."
    );
    assert_eq!(
        mixed.sums.iter().map(|sum| (&*sum.name, sum.wide_total)).collect::<Vec<_>>(),
        [("x1", 17), ("x2", 17)]
    );
}

#[test]
fn sums_are_seeded_and_have_their_size() {
    let sentence = &Item::generate(1, 0)[0].sentence;
    for (digits, addends) in [(1, 2), (5, 4), (18, 7), (19, 2), (30, 7)] {
        let kind = Sums::new(digits, addends).unwrap();
        let mixed = Interleaved::random(sentence, kind, 1);
        assert!(
            mixed == Interleaved::random(sentence, kind, 1)
                && mixed != Interleaved::random(sentence, kind, 2)
        );
        assert_eq!(mixed.sums.len(), 16 / (2 * addends + 1));
        for sum in mixed.sums {
            assert_eq!(sum.wide_addends.len(), addends);
            assert_eq!(sum.wide_total, sum.wide_addends.iter().sum::<u128>());
            assert!(sum.wide_addends.iter().all(|number| number.ilog10() + 1 == digits));
        }
    }
    assert!(["0x2", "3x1", "3x8", "31x2", "3"].iter().all(|text| text.parse::<Sums>().is_err()));
}

#[test]
#[allow(deprecated, reason = "the narrow fields were released")]
fn sums_of_thirty_digits_are_exact_in_replies_and_in_json() {
    let sentence = "a b c d e f";
    let wide = Interleaved::random(sentence, "30x2".parse().unwrap(), 0).sums.remove(0);
    let reply =
        format!("(x1, {} + {}, {})", wide.wide_addends[0], wide.wide_addends[1], wide.wide_total);
    assert_eq!(
        (read_wide_sum(&reply, "x1"), read_sum(&reply, "x1")),
        (Some(wide.wide_total), None)
    );
    assert_eq!(serde_json::json!(wide)["total"], wide.wide_total.to_string());

    let narrow = Interleaved::new(sentence, 2, || 7).sums.remove(0);
    assert_eq!(
        serde_json::json!(narrow).to_string(),
        r#"{"name":"x1","addends":[7,7],"total":14}"#
    );
    assert_eq!((narrow.addends, narrow.total), (vec![7, 7], 14));
}

#[test]
fn a_generated_item_also_has_a_question_of_gelps_form() {
    let items = Item::generate(32, 0);
    let words = |question: &str| Vec::from_iter(question.split(' ').map(str::to_owned));
    for item in items {
        let mut statement = words(&item.question["Is it true that ".len()..]);
        let mut direct = words(item.gelp_question.as_ref().unwrap());
        let auxiliary = direct.remove(0);
        // The verb, or the passive's "was", is all that differs.
        let replaced = statement.remove(2);
        if item.construction == Construction::Passive {
            assert_eq!(auxiliary.to_lowercase(), replaced);
        } else {
            let infinitive = direct.remove(2);
            assert!(
                auxiliary == "Did" && infinitive != replaced && infinitive[..1] == replaced[..1]
            );
        }
        assert_eq!(direct, statement);
    }
}

#[test]
fn generated_items_are_balanced_and_only_yes_repeats_the_sentence() {
    let (items, mut cells) = (Item::generate(320, 3), BTreeMap::new());
    for item in &items {
        *cells.entry((item.construction, item.plausible, item.answer)).or_insert(0) += 1;
        let clause = &item.question["Is it true that ".len()..item.question.len() - 1];
        assert_eq!(item.sentence.to_lowercase().contains(clause), item.answer, "{item:?}");
    }
    assert_eq!(cells.into_values().collect::<Vec<_>>(), [10; 32]);
    assert_eq!(items, Item::generate(320, 3));
    let passive = |plausible| {
        items.iter().find(|item| {
            (item.construction, item.plausible, item.answer)
                == (Construction::Passive, plausible, true)
        })
    };
    let agent =
        |item: &Item| item.question.rsplit(' ').next().unwrap().trim_end_matches('?').to_owned();
    let lexicon: serde_json::Value =
        serde_json::from_str(include_str!("../datasets/english/clauses.json")).unwrap();
    for plausible in [true, false] {
        assert_eq!(
            lexicon["people"]
                .as_array()
                .unwrap()
                .contains(&agent(passive(plausible).unwrap()).into()),
            plausible
        );
    }
}

/// Rows of a clause, its condition and its answer, written in GELP's layout.
fn gelp(folder: &Path, rows: &[(&str, &str, &str)]) -> naikan_data::Result<Vec<Item>> {
    let mut questions = "\u{feff}ItemID,Context,Question,Correct_answer,Target_sentence_position,Number_of_propositions,Condition,plausibility,gold_label\r\n0,,,Yes,first,one,Passive,plausible,No".to_owned();
    let mut premises = "item_id,premise".to_owned();
    for (id, (clause, condition, answer)) in (1..).zip(rows) {
        questions +=
            &format!("\r\n{id},typo,Did it?,{answer},second,three,{condition},implausible,Yes");
        premises += &format!("\r\n{id},The owl saw the fox when {clause} but the elk met the hen.");
    }
    for (name, text) in [
        ("gelp_for_human_experiment/gelp_with_human_labels.csv", questions),
        ("gelp_for_model_evaluation/gelp_with_human_label_for_model_evaluation.csv", premises),
    ] {
        naikan_io::write_atomic(folder.join("dataset").join(name), text).unwrap();
    }
    Item::read_gelp(folder)
}

#[test]
fn a_no_item_swaps_two_noun_phrases() {
    let cases = [
        ("the toy car kicked the boy", "Transitive", "Yes", "the toy car kicked the boy"),
        ("the toy car kicked the boy", "Transitive", "No", "the boy kicked the toy car"),
        ("the cook was peeled by the pears", "Passive", "No", "the pears were peeled by the cook"),
        ("the pears were peeled by the cook", "Passive", "No", "the cook was peeled by the pears"),
        ("the boy was cleaned by the canvas", "Passive", "No", "the canvas was cleaned by the boy"),
        (
            "the aunt lent the boy to the pen",
            "DativeConstruction",
            "No",
            "the aunt lent the pen to the boy",
        ),
        (
            "the aunt made the boy for the pie",
            "BenefactiveFor",
            "No",
            "the aunt made the pie for the boy",
        ),
        (
            "the aunt lent the pen the boy",
            "DoubleObjectConstruction",
            "No",
            "the aunt lent the boy the pen",
        ),
        ("the song liked the boy", "ExperienerSubject", "No", "the boy liked the song"),
        ("the pens lost the pens", "Transitive", "No", "the pens lost the pens"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let items = gelp(folder.path(), &cases.map(|case| (case.0, case.1, case.2))).unwrap();
    assert_eq!(items.len(), cases.len());
    for (item, case) in items.iter().zip(cases) {
        assert_eq!(item.question, format!("Is it true that {}?", case.3));
        assert_eq!(
            (item.answer, item.plausible, item.flaw.is_some()),
            (case.2 == "Yes", false, case.0.contains("lost"))
        );
    }
    assert_eq!(Item::read_gelp(folder.path().join("dataset")).unwrap(), items);
    for (row, words) in [
        (("the boy ran", "Transitive", "No"), "row 3: \"the boy ran\" is not a clause"),
        (("", "Passive", "Maybe"), "is not a clause"),
    ] {
        let message = gelp(folder.path(), &[row]).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn ready_made_stimuli_keep_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        let path = folder.path().join("sentences_1digit_2addition_three.csv");
        std::fs::write(path, format!("ItemID,Sentence_with_equations\r\n7,{text}")).unwrap();
        read_stimuli(folder.path(), Sums::PAPER[0])
    };
    let sums = read("a 4 b + c 9 d = e x81 f 2 g + h.").unwrap().remove("7").unwrap().sums;
    assert_eq!(
        sums.iter().map(|sum| (&*sum.name, sum.wide_total)).collect::<Vec<_>>(),
        [("x81", 13)]
    );
    assert!(read("a 44 b + c 9 d = e x81 f").unwrap_err().to_string().contains("row 2"));
    let ragged = read("a 4 b + c 9 d = e x81 f.\r\n8,a 4 b + c 9 d = e x81 f, g 2 h.");
    assert!(ragged.unwrap_err().to_string().contains("row 3 has more cells"));
}

#[test]
fn answers_are_read_as_models_write_them() {
    for (reply, expected) in [
        ("[Yes]", Some(true)),
        ("(x1, 2 + 8, 10)\n\nAnswer: **[no]**", Some(false)),
        ("\\[ \\text{Yes} \\]", Some(true)),
        ("No, the pen did not.", Some(false)),
        ("(x1, 1 + 1, 2)\nThe answer is: Yes.", Some(true)),
        ("<think>[Yes]?</think> [No]. So: [No]", Some(false)),
        ("<think>It is [Yes]", None),
        ("I should answer [Yes] or [No].", None),
        ("(x1, 7 + 3, 10), (x2, 1 + 1, 2). Yes.", Some(true)),
        ("If the answer is yes, the pen would", None),
        ("The answer is not [Yes].", None),
        ("No pen can do that, I suppose", None),
        ("", None),
    ] {
        assert_eq!(read_answer(reply), expected, "{reply}");
    }
}

#[test]
fn totals_are_read_as_models_write_them() {
    for (reply, expected) in [
        ("(x1, 7 + 3, 10), (x2, 1 + 2, 3)", Some(10)),
        ("(x1,7+3,10)", Some(10)),
        ("(x1,700+300,999)", Some(999)),
        ("('x1', '986 + 718', 1,704)", Some(1704)),
        ("(x_1, 7 + 3 = 10)", Some(10)),
        ("x1 = 10, x2 = 3", Some(10)),
        ("- **x1**: 7 + 3 = 10.\n", Some(10)),
        ("(x1, 7 + 3, 11) no, (x1, 7 + 3, 10)", Some(10)),
        ("(x12, 7 + 3, 10)", None),
        ("(x1, 7 + 3)", None),
        ("(x1, 7 + 3, 1", None),
        ("(x1, 7 + 3, 10)\nx1 = 7 (the first) + 3", Some(10)),
        ("x1: 7 plus 3 is 10", None),
        ("x1 = 2.5", None),
        ("the 7 + 3 = x1 owl 4", None),
    ] {
        assert_eq!(read_sum(reply, "x1"), expected, "{reply}");
    }
}

/// GELP's own questions name the noun phrases in the same order as ours, but for its known faults.
#[test]
#[ignore = "needs GELP's repository in the folder NAIKAN_GELP"]
fn the_real_data_has_its_cells_and_its_own_noun_order() {
    let (items, mut cells) =
        (Item::read_gelp(std::env::var("NAIKAN_GELP").unwrap()).unwrap(), BTreeMap::new());
    items
        .iter()
        .for_each(|item| *cells.entry((item.construction, item.plausible)).or_insert(0) += 1);
    assert_eq!(cells.into_values().collect::<Vec<_>>(), [160; 16]);
    let ids = |keep: fn(&Item) -> bool| {
        items.iter().filter(|item| keep(item)).map(|item| &*item.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(|item| item.flaw.is_some()), ["7815", "8120", "11655", "11960"]);
    assert_eq!(ids(|item| item.question.contains(" were ")).len(), 22);

    // A few of its questions have another word than their sentence, such as "clerk" for "clark".
    fn nouns(question: &str) -> Vec<&str> {
        question.split(" the ").skip(1).map(|part| part.split([' ', '?']).next().unwrap()).collect()
    }
    let swapped = |item: &Item| {
        let (ours, mut theirs) =
            (nouns(&item.question), nouns(item.gelp_question.as_ref().unwrap()));
        let last = theirs.len() - 1;
        let matches = |theirs: &[&str]| ours.iter().zip(theirs).filter(|(a, b)| a == b).count();
        let before = matches(&theirs);
        theirs.swap(last - 1, last);
        matches(&theirs) > before
    };
    assert_eq!(ids(swapped), ["8120", "8427", "11960", "12187"]);
}
