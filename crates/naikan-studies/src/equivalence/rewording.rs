//! A model's free paraphrases, which are the paper's baseline for LET.

use naikan_data::entailment::Paraphrases;
use naikan_kit::Result;

use super::context::Context;

/// How many more times than needed a model is asked for a paraphrase that is new.
const SPARE_ROUNDS: usize = 2;

/// How many paraphrases of a sentence to ask for.
pub(super) struct Wanted<'a> {
    pub(super) sentence: &'a str,
    pub(super) count: usize,
}

/// Asks the helper in rounds, each for the sentences that are still short of paraphrases. The first
/// round is greedy, and the others are sampled.
pub(super) fn reword(context: &Context<'_>, wanted: &[Wanted<'_>]) -> Result<Paraphrases> {
    let Context { settings, prompts, models, .. } = context;
    let rounds = wanted.iter().map(|one| one.count + SPARE_ROUNDS).max().unwrap_or(0);
    let mut all = Paraphrases::default();
    for round in 0..rounds {
        let is_short = |one: &&Wanted<'_>| {
            all.of(one.sentence).len() < one.count && round < one.count + SPARE_ROUNDS
        };
        let sentences = Vec::from_iter(wanted.iter().filter(is_short).map(|one| one.sentence));
        let asked = sentences.iter().map(|sentence| prompts.reword(sentence));
        let asked = asked.collect::<Result<Vec<_>>>()?;
        let seed = if round == 0 { None } else { Some(settings.seed.wrapping_add(round as u64)) };
        let lines = models.helper()?.lines(&asked, seed)?;
        for (sentence, line) in sentences.into_iter().zip(lines) {
            all.insert(sentence, &line.unwrap_or_default(), "free");
        }
    }
    Ok(all)
}
