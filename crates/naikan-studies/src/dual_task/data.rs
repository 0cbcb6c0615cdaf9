//! The items of a run, and their sentences with each kind of sum.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_data::PublicSet;
use naikan_data::sentences::{Interleaved, Item, Sums, read_stimuli};
use naikan_io::sha256;
use serde_json::json;

use super::{DataInfo, Flags, Question, Settings};
use crate::flags::locate;
use crate::random::{in_turn, shuffled, stream};
use crate::{Error, Preset, Result};

#[derive(Debug)]
pub(super) struct Data {
    pub(super) items: Vec<Item>,
    /// In the items' order. The noisy and the dual task see the same ones.
    pub(super) mixed: BTreeMap<Sums, Vec<Interleaved>>,
    pub(super) info: DataInfo,
}

impl Data {
    pub(super) fn new(flags: &Flags, settings: &Settings) -> Result<Self> {
        let gelp = flags
            .study
            .data
            .as_deref()
            .or((settings.preset == Preset::Paper).then_some(Path::new("gelp")));
        if gelp.is_none() && (flags.stimuli.is_some() || settings.question == Question::Gelp) {
            return Err(Error::Setting(
                "--stimuli and --question gelp need GELP; give --data gelp".into(),
            ));
        }
        let (mut source, all) = match gelp {
            Some(data) => (
                format!("GELP, by {}", PublicSet::named("gelp")?.credit),
                Item::read_gelp(locate(data, &["gelp"])?)?,
            ),
            None => (
                "generated from naikan's own lexicon, not GELP".into(),
                Item::generate(settings.items, settings.seed),
            ),
        };
        let (available, flawed) = (
            all.len(),
            all.iter().filter(|item| item.flaw.is_some()).map(|item| item.id.clone()).collect(),
        );
        let mut items = balanced(all.into_iter().filter(|item| item.flaw.is_none()), settings);
        if settings.question == Question::Gelp {
            items
                .iter_mut()
                .for_each(|item| item.question = item.gelp_question.clone().unwrap_or_default());
        }

        let mut mixed = BTreeMap::new();
        let stimuli =
            flags.stimuli.as_deref().map(|path| locate(path, &["llm-dual-task"])).transpose()?;
        for &sums in &settings.sums {
            let mut ready =
                stimuli.as_ref().map(|folder| read_stimuli(folder, sums)).transpose()?;
            // A few of their words have typing errors that the single task's sentences lack.
            let one = |item: &Item| match &mut ready {
                Some(ready) => ready
                    .remove(&item.id)
                    .and_then(|mixed| mixed.with_words(&item.sentence))
                    .ok_or_else(|| {
                        Error::Setting(format!(
                            "--stimuli lacks item {}'s sentence with sums {sums}",
                            item.id
                        ))
                    }),
                None => Ok(Interleaved::random(&item.sentence, sums, settings.seed)),
            };
            mixed.insert(sums, items.iter().map(one).collect::<Result<Vec<_>>>()?);
        }
        if stimuli.is_some() {
            source +=
                &format!(", with the stimuli of {}", PublicSet::named("llm-dual-task")?.credit);
        }
        let sha256 = sha256(json!([items, mixed]).to_string());
        Ok(Self {
            info: DataInfo { source, sha256, available, flawed, items: items.len() },
            items,
            mixed,
        })
    }
}

/// Takes from the 32 cells in turn, so that every four items cross plausibility with the answer.
fn balanced(items: impl Iterator<Item = Item>, settings: &Settings) -> Vec<Item> {
    let mut cells = BTreeMap::<_, Vec<_>>::new();
    items.for_each(|item| {
        cells.entry((item.construction, item.plausible, item.answer)).or_default().push(item)
    });
    let mut rng = stream(settings.seed, "dual-task items");
    let cells: Vec<_> = cells.into_values().map(|cell| shuffled(cell, &mut rng)).collect();
    in_turn(&cells).take(settings.items).collect()
}
