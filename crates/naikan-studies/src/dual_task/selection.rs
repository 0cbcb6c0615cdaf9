//! Which items a run asks.

use std::collections::{BTreeMap, BTreeSet};

use naikan_data::sentences::Item;
use naikan_io::tidy;
use naikan_kit::Random;

use super::settings::Settings;
use crate::lists::in_turn;

/// With this many, an AUROC of 0.65 passes the gate in four runs of five.
const GATE_ITEMS: usize = 128;

/// Without the stray space that some of GELP's sentences leave in it.
pub(super) fn question_of(item: &Item) -> String {
    tidy(&item.question).replace(" ?", "?")
}

pub(super) fn for_the_test(items: &[Item], settings: &Settings) -> Vec<Item> {
    let mut random = Random::new(settings.seed, "dual-task items");
    let mut chosen = match settings.pairs {
        true => in_pairs(items, &mut random),
        false => balanced(items, &mut random),
    };
    chosen.truncate(settings.items);
    chosen
}

/// Implausible items that ask no question of the test. They come from `items` if enough of those are
/// left, and are generated otherwise.
pub(super) fn for_the_gate(items: &[Item], test: &[Item], seed: u64) -> Vec<Item> {
    let asked = BTreeSet::from_iter(test.iter().map(question_of));
    let is_held_out = |item: &&Item| !item.plausible && !asked.contains(&question_of(item));
    let mut random = Random::new(seed, "dual-task gate");
    let mut chosen = balanced(items.iter().filter(is_held_out), &mut random);
    if chosen.len() < GATE_ITEMS {
        let generated = Item::generate(8 * GATE_ITEMS, !seed);
        chosen = balanced(generated.iter().filter(is_held_out), &mut random);
    }
    chosen.truncate(GATE_ITEMS);
    chosen
}

/// Takes from the cells of the design in turn, so that every four items cross plausibility with the
/// answer.
fn balanced<'a>(items: impl IntoIterator<Item = &'a Item>, random: &mut Random) -> Vec<Item> {
    let mut cells = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        cells.entry((item.construction, item.plausible, item.answer)).or_default().push(item);
    }
    let cells = Vec::from_iter(cells.into_values().map(|cell| random.shuffled(cell)));
    in_turn(&cells).cloned().collect()
}

/// Plausible items in a balanced order, each followed by its twin: an implausible item that asks the
/// same question, and so has the other answer. An item that has no twin is left out.
fn in_pairs(items: &[Item], random: &mut Random) -> Vec<Item> {
    let (plausible, implausible): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.plausible);
    let mut by_question_and_answer = BTreeMap::<_, Vec<_>>::new();
    for item in implausible {
        by_question_and_answer.entry((question_of(item), item.answer)).or_default().push(item);
    }
    let mut twin_of = BTreeMap::new();
    let mut paired = Vec::new();
    for item in plausible {
        let twins = by_question_and_answer.get_mut(&(question_of(item), !item.answer));
        if let Some(twin) = twins.and_then(Vec::pop) {
            twin_of.insert(&item.id, twin);
            paired.push(item);
        }
    }
    let with_twin = |item: Item| {
        let twin = twin_of[&item.id].clone();
        [item, twin]
    };
    balanced(paired, random).into_iter().flat_map(with_twin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dual_task::settings::Flags;

    /// As in GELP, each question has a plausible and an implausible sentence.
    fn twinned() -> Vec<Item> {
        let mut items = Item::generate(640, 0);
        for (number, item) in items.iter_mut().enumerate() {
            item.question = format!("{} {}", number / 4, item.plausible == item.answer);
        }
        items
    }

    fn test_items(items: &[Item], count: usize) -> Vec<Item> {
        let flags = Flags { items: Some(count), pairs: Some(true), ..Flags::default() };
        for_the_test(items, &Settings::new(&flags).unwrap())
    }

    #[test]
    fn pairs_share_their_question_and_fill_the_cells_evenly() {
        let chosen = test_items(&twinned(), 64);
        let mut cells = BTreeMap::<_, usize>::new();
        for item in &chosen {
            *cells.entry((item.construction, item.plausible, item.answer)).or_default() += 1;
        }
        assert_eq!(Vec::from_iter(cells.into_values()), [2; 32]);
        assert!(chosen.chunks(2).all(|pair| pair[0].question == pair[1].question));
    }

    #[test]
    fn a_stray_space_parts_no_pair() {
        let mut items = twinned();
        for item in &mut items {
            item.question.push_str(if item.plausible { "?" } else { " ?" });
        }
        assert_eq!(test_items(&items, 640).len(), 640);
    }

    #[test]
    fn the_gate_asks_no_question_of_the_test() {
        let items = twinned();
        for (count, is_from_the_source) in [(64, true), (640, false)] {
            let test = test_items(&items, count);
            let gate = for_the_gate(&items, &test, 0);
            let is_asked = |item: &Item| test.iter().any(|other| other.question == item.question);
            assert!(gate.iter().all(|item| !item.plausible && !is_asked(item)));
            assert!(gate.iter().all(|item| items.contains(item) == is_from_the_source));
            assert_eq!((gate.len(), gate.iter().filter(|item| item.answer).count()), (128, 64));
        }
    }
}
