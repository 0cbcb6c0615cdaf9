use std::collections::{BTreeMap, HashSet};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

use super::Construction::{self, *};
use super::Item;
use super::clause::Clause;

/// Each verb, in a form that is both past and participle, with the things that it goes with.
type Verbs = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
struct Lexicon {
    people: Vec<String>,
    between_people: Vec<String>,
    connectives: Vec<String>,
    acting: Verbs,
    giving: Verbs,
    making: Verbs,
    feeling: Verbs,
    stirring: Verbs,
    /// Of each of those verbs.
    infinitives: BTreeMap<String, String>,
}

fn pick<'a, T>(items: &'a [T], rng: &mut ChaCha8Rng) -> &'a T {
    &items[rng.random_range(0..items.len())]
}

impl Lexicon {
    /// A plausible clause about the first one or two of `people`.
    fn clause(
        &self,
        construction: Construction,
        people: &[&String],
        rng: &mut ChaCha8Rng,
    ) -> Clause {
        let verbs = match construction {
            Transitive | Passive => &self.acting,
            Dative | DoubleObject => &self.giving,
            Benefactive | BenefactiveDoubleObject => &self.making,
            ExperiencerSubject => &self.feeling,
            ExperiencerObject => &self.stirring,
        };
        let (verb, things) = *pick(&Vec::from_iter(verbs), rng);
        let thing = pick(things, rng);
        let nouns = match construction {
            Transitive | ExperiencerSubject => vec![people[0], thing],
            Passive | ExperiencerObject => vec![thing, people[0]],
            Dative | Benefactive => vec![people[0], thing, people[1]],
            DoubleObject | BenefactiveDoubleObject => vec![people[0], people[1], thing],
        };
        Clause { construction, verb: verb.clone(), nouns: nouns.into_iter().cloned().collect() }
    }

    fn item(&self, index: usize, rng: &mut ChaCha8Rng) -> Item {
        let (answer, plausible, construction) =
            (index.is_multiple_of(2), index % 4 < 2, Construction::ALL[index / 4 % 8]);
        let people: Vec<_> = self.people.choose_multiple(rng, 6).collect();
        let clause = self.clause(construction, &people, rng);
        let clause = if plausible { clause } else { clause.swapped() };
        let verbs = self.between_people.choose_multiple(rng, 2);
        let mut clauses: Vec<_> = people[2..]
            .chunks(2)
            .zip(verbs)
            .map(|(pair, verb)| format!("the {} {verb} the {}", pair[0], pair[1]))
            .collect();
        clauses.insert(rng.random_range(0..3), clause.text());
        let links: Vec<_> = self.connectives.choose_multiple(rng, 2).collect();
        Item {
            id: format!("g{}", index + 1),
            sentence: format!(
                "T{} {} {} {} {}.",
                &clauses[0][1..],
                links[0],
                clauses[1],
                links[1],
                clauses[2]
            ),
            gelp_question: Some(clause.direct_question(answer, &self.infinitives[&clause.verb])),
            question: clause.question(answer),
            answer,
            construction,
            plausible,
            flaw: None,
        }
    }
}

impl Item {
    /// Distinct items like GELP's, from naikan's own lexicon. Each run of 32 has every
    /// construction, plausibility and answer once.
    pub fn generate(count: usize, seed: u64) -> Vec<Self> {
        let lexicon: Lexicon =
            serde_json::from_str(include_str!("../../datasets/english/clauses.json"))
                .expect("the bundled lexicon is sound");
        let (mut rng, mut seen, mut items) =
            (ChaCha8Rng::seed_from_u64(seed), HashSet::new(), Vec::new());
        while items.len() < count {
            let item = lexicon.item(items.len(), &mut rng);
            items.extend(seen.insert(item.sentence.clone()).then_some(item));
        }
        items
    }
}
