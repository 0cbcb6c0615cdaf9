//! The problems that each arm trains on, and those that all are scored on.

use std::collections::BTreeMap;

use naikan_data::entailment::{Label, Paraphrases, Problem};
use naikan_kit::{Error, Result};
use naikan_logic::{English, Paraphraser, Rules};

use super::context::Context;
use super::data::Data;
use super::expanded::{Expanded, Set, Sets};
use super::flags::Arm;
use super::problems::premises;
use super::results::Size;
use super::rewording::{Wanted, reword};
use super::stages;

/// Whether the sets that need a model are made.
#[derive(Clone, Copy, PartialEq)]
enum ModelSets {
    Made,
    LeftOut,
}

pub(super) fn build(context: &Context<'_>) -> Result<Sets> {
    build_with(context, ModelSets::Made)
}

pub(super) fn build_without_models(context: &Context<'_>) -> Result<Sets> {
    build_with(context, ModelSets::LeftOut)
}

fn build_with(context: &Context<'_>, model_sets: ModelSets) -> Result<Sets> {
    let train = training_sets(context, model_sets)?;
    let test = test_sets(context, model_sets)?;
    Ok(Sets { train, test })
}

fn training_sets(context: &Context<'_>, model_sets: ModelSets) -> Result<BTreeMap<Arm, Expanded>> {
    let Context { settings, data, .. } = context;
    let mut sets = BTreeMap::new();
    for (arm, paraphrases) in training_paraphrases(context, model_sets)? {
        let set = Expanded::new(&paraphrases, &data.train, settings.train_cap, settings.seed)?;
        if set.problems.is_empty() && settings.arms.contains(&arm) {
            return Err(Error::Setting(format!(
                "the arm `{arm}` has no paraphrase of any training premise; leave it out of --arms"
            )));
        }
        sets.insert(arm, set);
    }
    Ok(sets)
}

fn training_paraphrases(
    context: &Context<'_>,
    model_sets: ModelSets,
) -> Result<BTreeMap<Arm, Paraphrases>> {
    let Context { settings, data, .. } = context;
    let mut sources = BTreeMap::new();
    if model_sets == ModelSets::Made || !settings.let_needs_a_model() {
        let by_let = stages::paraphrases_of_let(context)?;
        if model_sets == ModelSets::Made && settings.arms.contains(&Arm::Free) {
            sources.insert(Arm::Free, as_many_free_ones(context, &by_let)?);
        }
        sources.insert(Arm::Let, by_let);
    }
    if let Some(writer) = settings.unchecked_writer
        && model_sets == ModelSets::Made
    {
        sources.insert(Arm::Unchecked, stages::unchecked_paraphrases(context, writer)?);
    }
    if let Some(corrected) = &data.corrected {
        sources.insert(Arm::Corrected, corrected.clone());
    }
    Ok(sources)
}

/// For each training premise, as many of the helper's paraphrases as LET made.
fn as_many_free_ones(context: &Context<'_>, by_let: &Paraphrases) -> Result<Paraphrases> {
    let mut wanted = Vec::new();
    for sentence in premises(&context.data.train) {
        let count = by_let.of(sentence).len();
        if count > 0 {
            wanted.push(Wanted { sentence, count });
        }
    }
    reword(context, &wanted)
}

/// Whatever the stages are for training, these come from the built-in ones and are checked.
fn test_sets(context: &Context<'_>, model_sets: ModelSets) -> Result<BTreeMap<Set, Expanded>> {
    let Context { settings, data, .. } = context;
    let cap = settings.test_cap;
    let expand = |paraphrases| Expanded::new(paraphrases, &data.test, cap, settings.seed);

    let by_let = by_rules(&data.test, Rules::named(&settings.rules)?)?;
    let held_out = by_other_rules(&data.test, &settings.rules, &by_let)?;
    let mut sets = BTreeMap::new();
    sets.insert(Set::Let, expand(&by_let)?);
    sets.insert(Set::HeldOut, Expanded::rule_by_rule(held_out, &data.test, cap, settings.seed)?);
    if model_sets == ModelSets::Made && settings.reworded {
        let free = checked_free_ones(context, &by_let)?;
        sets.insert(Set::Reworded, Expanded::new(&free, &data.test, cap, settings.seed)?);
    }
    if let Some(corrected) = &data.corrected {
        sets.insert(Set::Corrected, expand(corrected)?);
    }
    if let Some(evaluation) = &data.evaluation {
        sets.insert(Set::Evaluation, expand(evaluation)?);
    }
    Ok(sets)
}

fn by_rules(problems: &[Problem], rules: Rules) -> Result<Paraphrases> {
    Ok(Paraphrases::of_premises(problems, &Paraphraser::default().with_rewriter(rules))?)
}

/// Those that use none of LET's rules, and are worded otherwise than LET's.
fn by_other_rules(
    problems: &[Problem],
    let_rules: &[String],
    by_let: &Paraphrases,
) -> Result<Paraphrases> {
    let is_of_let = |rule: &str| let_rules.iter().any(|used| used == rule);
    Ok(by_rules(problems, Rules::default())?.filter(|sentence, paraphrase| {
        !has(by_let, sentence, &paraphrase.text) && !paraphrase.rule.split(", ").any(is_of_let)
    }))
}

/// The helper's paraphrases of test premises that are new, and are proved to mean the same.
fn checked_free_ones(context: &Context<'_>, by_let: &Paraphrases) -> Result<Paraphrases> {
    let mut sentences = premises(&context.data.test);
    sentences.retain(|sentence| English.parse(sentence).is_ok());
    let wanted =
        Vec::from_iter(sentences.into_iter().map(|sentence| Wanted { sentence, count: 1 }));
    let all = reword(context, &wanted)?;

    let mut checks = check_each(&all)?.into_iter();
    Ok(all.filter(|sentence, paraphrase| {
        let is_equivalent = checks.next() == Some(true);
        let is_a_copy = letters(sentence) == letters(&paraphrase.text);
        is_equivalent && !is_a_copy && !has(by_let, sentence, &paraphrase.text)
    }))
}

fn check_each(paraphrases: &Paraphrases) -> Result<Vec<bool>> {
    let pairs = paraphrases.iter().map(|(sentence, one)| (sentence, one.text.as_str()));
    Ok(Paraphraser::default().check(&Vec::from_iter(pairs))?)
}

fn has(paraphrases: &Paraphrases, sentence: &str, text: &str) -> bool {
    paraphrases.of(sentence).iter().any(|known| known.text == text)
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// The paper's tables 4.2 to 4.4.
pub(super) fn sizes(sets: &Sets, data: &Data) -> Result<Vec<Size>> {
    let mut sizes = Vec::new();
    for (arm, set) in &sets.train {
        sizes.push(size(arm.to_string(), set, &data.train)?);
    }
    for (name, set) in &sets.test {
        sizes.push(Size { test: true, ..size(name.to_string(), set, &data.test)? });
    }
    Ok(sizes)
}

fn size(name: String, set: &Expanded, originals: &[Problem]) -> Result<Size> {
    let mut rules = BTreeMap::new();
    for (_, paraphrase) in set.paraphrases.iter() {
        *rules.entry(paraphrase.rule.clone()).or_default() += 1;
    }
    let by_label = |problems: &[Problem]| {
        Label::ALL.map(|label| problems.iter().filter(|problem| problem.label == label).count())
    };
    let checks = check_each(&set.paraphrases)?;
    Ok(Size {
        name,
        test: false,
        premises: premises(originals).len(),
        rules,
        checked: Some(checks.into_iter().filter(|&passes| passes).count()),
        originals: by_label(originals),
        added: by_label(&set.problems),
        uncapped: set.uncapped,
    })
}
