//! GELP (Asami and Sugawara, 2024), and the dual-task authors' stimuli made from it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use naikan_io::{Header, read_table};

use super::clause::Clause;
use super::{Construction, Interleaved, Item, Sums};
use crate::{Error, Result};

const QUESTIONS: &str = "dataset/gelp_for_human_experiment/gelp_with_human_labels.csv";
/// The other file's copies of the sentences have typing errors.
const SENTENCES: &str =
    "dataset/gelp_for_model_evaluation/gelp_with_human_label_for_model_evaluation.csv";
const CONNECTIVES: [&str; 5] = ["and", "but", "when", "after", "because"];
/// As GELP spells them, in the order of [`Construction::ALL`].
const CONDITIONS: [&str; 8] = [
    "Transitive",
    "Passive",
    "DativeConstruction",
    "DoubleObjectConstruction",
    "BenefactiveFor",
    "BenefactiveDoubleObjectConstruction",
    "ExperienerSubject",
    "ExperienerObject",
];

/// `file` under `folder`, which may also be one of the folders on its way.
fn find(folder: &Path, file: &str) -> Result<PathBuf> {
    let tails = std::iter::successors(Some(file), |tail| Some(tail.split_once('/')?.1));
    let found = tails.map(|tail| folder.join(tail)).find(|path| path.is_file());
    found.ok_or_else(|| Error::invalid(folder.display(), format!("it is not a folder with {file}")))
}

impl Item {
    /// The 2,560 items of three clauses, from GELP's repository. Four have a [`flaw`](Item::flaw).
    pub fn read_gelp(folder: impl AsRef<Path>) -> Result<Vec<Self>> {
        let (questions, sentences) =
            (find(folder.as_ref(), QUESTIONS)?, find(folder.as_ref(), SENTENCES)?);
        let rows = read_table(&sentences)?;
        let premises = Header::records(&rows, ["item_id", "premise"])
            .map_err(|problem| Error::invalid(sentences.display(), problem))?;
        let premises: HashMap<_, _> =
            premises.into_iter().map(|(_, [id, premise])| (id, premise)).collect();

        let invalid = |problem: String| Error::invalid(questions.display(), problem);
        let rows = read_table(&questions)?;
        let names = [
            "ItemID",
            "Number_of_propositions",
            "Question",
            "Correct_answer",
            "Target_sentence_position",
            "Condition",
            "plausibility",
        ];
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        for (line, [id, load, cells @ ..]) in Header::records(&rows, names).map_err(invalid)? {
            let at = |problem: String| invalid(format!("row {line}: {problem}"));
            if one_of(load, &["one", "two", "three"]).map_err(at)? < 2 {
                continue;
            }
            let sentence = premises
                .get(id)
                .ok_or_else(|| at(format!("{} lacks item {id}", sentences.display())))?;
            if !seen.insert(id) {
                return Err(at(format!("item {id} comes twice")));
            }
            items.push(item(id, sentence, cells).map_err(at)?);
        }
        if items.is_empty() {
            Err(invalid("no item has three propositions".into()))
        } else {
            Ok(items)
        }
    }
}

fn one_of(cell: &str, words: &[&str]) -> std::result::Result<usize, String> {
    let found = words.iter().position(|word| word.eq_ignore_ascii_case(cell));
    found.ok_or_else(|| format!("\"{cell}\" is not one of {}", words.join(", ")))
}

fn item(
    id: &str,
    sentence: &str,
    [question, answer, position, condition, plausibility]: [&str; 5],
) -> std::result::Result<Item, String> {
    let construction = Construction::ALL[one_of(condition, &CONDITIONS)?];
    let words: Vec<_> = sentence.trim_end_matches('.').split(' ').collect();
    let clauses: Vec<_> =
        words.split(|word| CONNECTIVES.contains(word)).map(|words| words.join(" ")).collect();
    if clauses.len() != 3 {
        return Err(format!("\"{sentence}\" does not have three clauses"));
    }
    let text = &clauses[one_of(position, &["first", "second", "third"])?];
    let clause = Clause::parse(text, construction)
        .ok_or_else(|| format!("\"{text}\" is not a clause of the kind {condition}"))?;
    let answer = one_of(answer, &["No", "Yes"])? == 1;
    let flaw = if clause.text() == clause.clone().swapped().text() {
        Some("its two noun phrases are the same")
    } else {
        // Their sentences have the objects in the order of the other plausibility.
        (construction == Construction::DoubleObject && ["8120", "11960"].contains(&id))
            .then_some("its question contradicts its sentence")
    };
    Ok(Item {
        id: id.into(),
        sentence: sentence.into(),
        question: clause.question(answer),
        gelp_question: Some(question.into()),
        answer,
        construction,
        plausible: one_of(plausibility, &["implausible", "plausible"])? == 1,
        flaw: flaw.map(Into::into),
    })
}

/// The ready-made interleaved sentences of Emura and Sugawara's repository, by item. It has one
/// and three digits, with two and three addends.
pub fn read_stimuli(folder: impl AsRef<Path>, sums: Sums) -> Result<BTreeMap<String, Interleaved>> {
    let name =
        format!("stimuli/sentences_{}digit_{}addition_three.csv", sums.digits(), sums.addends());
    let path = find(folder.as_ref(), &name)?;
    let invalid = |problem: String| Error::invalid(path.display(), problem);
    let (rows, mut stimuli) = (read_table(&path)?, BTreeMap::new());
    for (line, [id, text]) in
        Header::records(&rows, ["ItemID", "Sentence_with_equations"]).map_err(invalid)?
    {
        let mixed = Interleaved::parse(text, sums).ok_or_else(|| {
            invalid(format!("row {line}: words and sums of the kind {sums} do not alternate"))
        })?;
        if stimuli.insert(id.trim_end_matches(".0").to_owned(), mixed).is_some() {
            return Err(invalid(format!("row {line}: item {id} comes twice")));
        }
    }
    Ok(stimuli)
}
