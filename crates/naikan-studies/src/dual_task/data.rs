//! The items of a run, and their sentences with each kind of sum.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_data::PublicSet;
use naikan_data::sentences::{Interleaved, Item, Sums, read_stimuli};
use naikan_io::sha256;
use naikan_kit::{Error, Preset, Result, locate};
use serde_json::json;

use super::results::DataInfo;
use super::selection;
use super::settings::{Flags, Question, Settings};

/// A stimulus that differs from its item in more words than this is not that item's.
const MOST_MENDED_WORDS: usize = 4;

#[derive(Debug)]
pub(super) struct Data {
    pub(super) test: Sample,
    /// Implausible items that share no question with a test item.
    pub(super) gate: Sample,
    pub(super) info: DataInfo,
}

/// Items, each with its sums.
#[derive(Debug)]
pub(super) struct Sample {
    pub(super) items: Vec<Item>,
    /// In the items' order. The noisy and the dual task see the same ones.
    pub(super) interleaved: BTreeMap<Sums, Vec<Interleaved>>,
}

impl Data {
    pub(super) fn new(flags: &Flags, settings: &Settings) -> Result<Self> {
        let (mut source, all) = all_items(flags, settings)?;
        let available = all.len();
        let (flawed, sound): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|item| item.flaw.is_some());
        let test_items = selection::for_the_test(&sound, settings);
        let gate_items = selection::for_the_gate(&sound, &test_items, settings.seed);

        let stimuli = flags.stimuli.as_deref().map(|path| locate(path, &["llm-dual-task"]));
        let stimuli = stimuli.transpose()?;
        let test = Sample::new(test_items, settings, stimuli.as_deref())?;
        let gate = Sample::new(gate_items, settings, None)?;
        if stimuli.is_some() {
            let credit = PublicSet::named("llm-dual-task")?.credit;
            source += &format!(", with the stimuli of {credit}");
        }

        let info = DataInfo {
            source,
            sha256: sha256(json!([test.items, test.interleaved]).to_string()),
            available,
            flawed: flawed.into_iter().map(|item| item.id).collect(),
            items: test.items.len(),
        };
        Ok(Self { test, gate, info })
    }
}

impl Sample {
    pub(super) fn new(
        mut items: Vec<Item>,
        settings: &Settings,
        stimuli: Option<&Path>,
    ) -> Result<Self> {
        for item in &mut items {
            if let (Question::Gelp, Some(question)) = (settings.question, &item.gelp_question) {
                item.question = question.clone();
            }
        }
        let mut interleaved = BTreeMap::new();
        for &sums in &settings.sums {
            let sentences = match stimuli {
                Some(folder) => authors_sentences(&items, sums, folder)?,
                None => drawn_sentences(&items, sums, settings.seed),
            };
            interleaved.insert(sums, sentences);
        }
        Ok(Self { items, interleaved })
    }
}

/// Where the items come from, and all of them.
fn all_items(flags: &Flags, settings: &Settings) -> Result<(String, Vec<Item>)> {
    let gelp = match &flags.study.data {
        Some(path) => path,
        None if settings.preset != Preset::Quick => Path::new("gelp"),
        None if flags.stimuli.is_some() || settings.pairs => {
            let problem = "--stimuli and --pairs need GELP; give --data gelp";
            return Err(Error::Setting(problem.into()));
        }
        None => {
            let source = "generated from naikan's own lexicon, not GELP".into();
            return Ok((source, Item::generate(settings.items, settings.seed)));
        }
    };
    let source = format!("GELP, by {}", PublicSet::named("gelp")?.credit);
    Ok((source, Item::read_gelp(locate(gelp, &["gelp"])?)?))
}

fn drawn_sentences(items: &[Item], sums: Sums, seed: u64) -> Vec<Interleaved> {
    items.iter().map(|item| Interleaved::random(&item.sentence, sums, seed)).collect()
}

fn authors_sentences(items: &[Item], sums: Sums, folder: &Path) -> Result<Vec<Interleaved>> {
    let mut stimuli = read_stimuli(folder, sums)?;
    let mut sentences = Vec::new();
    for item in items {
        let lacks = || {
            Error::Setting(format!("--stimuli lacks item {}'s sentence with sums {sums}", item.id))
        };
        let theirs = stimuli.remove(&item.id).ok_or_else(lacks)?;
        // A few of their words have typing errors that the single task's sentences lack.
        let mended = theirs.with_words(&item.sentence).ok_or_else(lacks)?;
        let tokens = theirs.text.split(' ').zip(mended.text.split(' '));
        let changed_words = tokens.filter(|(before, after)| before != after).count();
        if changed_words > MOST_MENDED_WORDS {
            return Err(Error::Setting(format!(
                "--stimuli has another sentence for item {}, \"{}\"; only its sums are read",
                item.id, theirs.text
            )));
        }
        sentences.push(mended);
    }
    Ok(sentences)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sentence that is shown for an item, when the stimuli hold `stimulus` under `id`.
    fn shown(id: &str, stimulus: &str) -> Result<String> {
        let mut item = Item::generate(1, 0).remove(0);
        item.id = "7".into();
        item.sentence = "The owl saw the grey fox.".into();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sentences_1digit_2addition_three.csv");
        std::fs::write(path, format!("ItemID,Sentence_with_equations\n{id},{stimulus}")).unwrap();
        let mut sentences = authors_sentences(&[item], Sums::PAPER[0], folder.path())?;
        Ok(sentences.remove(0).text)
    }

    #[test]
    fn a_typing_error_in_a_stimulus_is_mended() {
        let mended = shown("7", "The 4 olw + saw 9 the = grey x1 fox.").unwrap();
        assert_eq!(mended, "The 4 owl + saw 9 the = grey x1 fox.");
    }

    #[test]
    fn a_stimulus_of_another_item_is_refused() {
        for (id, stimulus, cause) in [
            ("7", "An 4 elk + met 9 a = brown x1 hen.", "another sentence for item 7"),
            ("8", "The 4 owl + saw 9 the = grey x1 fox.", "lacks item 7's sentence"),
        ] {
            let message = shown(id, stimulus).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
