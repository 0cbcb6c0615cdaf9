//! The check that each test expansion, read afresh, is proved as its original is.

use std::collections::HashMap;

use naikan_data::entailment::Problem;
use naikan_io::warn;
use naikan_kit::Result;
use naikan_logic::{English, Formula, Prover, Reader as _, Verdict};
use rayon::prelude::*;

use super::expanded::{Set, Sets};
use super::problems::{origin, premises};
use super::results::Verdicts;
use crate::lists::sorted;

/// The formula of each sentence that the parser reads.
type Formulas<'a> = HashMap<&'a str, Formula>;

pub(super) fn prove(sets: &Sets, originals: &[Problem]) -> Result<Vec<Verdicts>> {
    let formulas = read_sentences(&sets.distinct_tested(originals))?;
    let mut of_originals = HashMap::new();
    for (original, verdict) in prove_each(&Vec::from_iter(originals), &formulas)? {
        of_originals.insert(original.id.as_str(), verdict);
    }

    let mut rows = Vec::new();
    for (&set, expanded) in &sets.test {
        let mut comparable = Vec::from_iter(&expanded.problems);
        comparable.retain(|problem| of_originals.contains_key(origin(problem)));
        let proved = prove_each(&comparable, &formulas)?;
        let mut differ = Vec::new();
        for (problem, verdict) in &proved {
            if *verdict != of_originals[origin(problem)] {
                differ.push(problem.id.clone());
            }
        }
        warn_of(&differ, set);
        rows.push(Verdicts { set, problems: expanded.problems.len(), read: proved.len(), differ });
    }
    Ok(rows)
}

fn read_sentences<'a>(problems: &[&'a Problem]) -> Result<Formulas<'a>> {
    let mut sentences = premises(problems.iter().copied());
    sentences.extend(problems.iter().map(|problem| problem.conclusion.as_str()));
    let sentences = sorted(sentences);
    let mut formulas = HashMap::new();
    for (&sentence, reading) in sentences.iter().zip(English.read(&sentences)?) {
        if let Ok(statement) = reading {
            formulas.insert(sentence, statement.formula().clone());
        }
    }
    Ok(formulas)
}

/// The problems whose every sentence was read, each with its verdict.
fn prove_each<'a>(
    problems: &[&'a Problem],
    formulas: &Formulas<'_>,
) -> naikan_logic::Result<Vec<(&'a Problem, Verdict)>> {
    let formula = |sentence: &String| formulas.get(sentence.as_str()).cloned();
    let prove_one = |&problem: &&'a Problem| {
        let premises: Vec<_> = problem.premises.iter().map(formula).collect::<Option<_>>()?;
        let verdict = Prover::default().verdict(&premises, &formula(&problem.conclusion)?);
        Some(verdict.map(|verdict| (problem, verdict)))
    };
    problems.par_iter().filter_map(prove_one).collect()
}

fn warn_of(differing: &[String], set: Set) {
    if let Some(first) = differing.first() {
        let count = differing.len();
        warn(format!(
            "{count} problems of the set `{set}`, such as {first}, do not get their original's verdict"
        ));
    }
}
