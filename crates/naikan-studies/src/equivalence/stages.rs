//! LET's three stages: text to logic, a rewrite, and logic to text. A model may do the first and
//! the last.

use std::collections::HashMap;

use naikan_data::entailment::{Paraphrases, Problem};
use naikan_kit::{Error, FineTuned, Result};
use naikan_logic::{
    self as logic, Declined, English, Formula, Paraphraser, Reader as _, Reading, Rewriter as _,
    Rules, Statement, Writer as _,
};

use super::context::Context;
use super::flags::{Reader, Writer};
use super::problems::premises;
use super::settings::Length;

/// The paraphrases of the arm `let`.
pub(super) fn paraphrases_of_let(context: &Context<'_>) -> Result<Paraphrases> {
    let Context { settings, data, .. } = context;
    let stages = Paraphraser::default()
        .with_reader(ChosenReader { context })
        .with_rewriter(Rules::named(&settings.rules)?)
        .with_writer(ChosenWriter { context })
        .with_unchecked(settings.unchecked);
    Ok(Paraphrases::of_premises(&data.train, &stages)?)
}

/// The paraphrases of the arm `unchecked`. As in the paper, whatever the writer makes of a rewritten
/// formula is kept.
pub(super) fn unchecked_paraphrases(context: &Context<'_>, writer: Writer) -> Result<Paraphrases> {
    let rules = Rules::named(&context.settings.rules)?;
    let sentences = premises(&context.data.train);
    let mut rewritten = Vec::new();
    for (sentence, reading) in sentences.iter().zip(read(context, &sentences)?) {
        let Ok(original) = reading else { continue };
        for (statement, rules) in rules.rewrite(&original)? {
            rewritten.push(Rewritten { sentence, statement, rule: rules.join(", ") });
        }
    }

    let statements = Vec::from_iter(rewritten.iter().map(|one| &one.statement));
    let mut paraphrases = Paraphrases::default();
    for (one, text) in rewritten.iter().zip(write(context, writer, &statements)?) {
        paraphrases.insert(one.sentence, &text.unwrap_or_default(), &one.rule);
    }
    Ok(paraphrases)
}

struct Rewritten<'a> {
    sentence: &'a str,
    statement: Statement,
    rule: String,
}

/// The formulas of the rows that have one for each premise.
fn gold_formulas(problems: &[Problem]) -> HashMap<String, Formula> {
    let mut formulas = HashMap::new();
    for problem in problems {
        let Some(texts) = &problem.premise_formulas else { continue };
        if texts.len() != problem.premises.len() {
            continue;
        }
        for (premise, text) in problem.premises.iter().zip(texts) {
            if let Ok(formula) = text.parse::<Formula>()
                && formula.check_closed().is_ok()
            {
                formulas.insert(premise.clone(), formula);
            }
        }
    }
    formulas
}

struct ChosenReader<'a> {
    context: &'a Context<'a>,
}

impl logic::Reader for ChosenReader<'_> {
    fn read(&self, sentences: &[&str]) -> logic::Result<Vec<Reading>> {
        read(self.context, sentences).map_err(stage_error)
    }
}

fn read(context: &Context<'_>, sentences: &[&str]) -> Result<Vec<Reading>> {
    match context.settings.reader {
        Reader::Grammar => Ok(English.read(sentences)?),
        Reader::Gold => Ok(gold_formulas(&context.data.train).read(sentences)?),
        Reader::Prompted => read_by_prompting(context, sentences),
    }
}

fn read_by_prompting(context: &Context<'_>, sentences: &[&str]) -> Result<Vec<Reading>> {
    let asked = sentences.iter().map(|sentence| context.prompts.read(sentence));
    let asked = asked.collect::<Result<Vec<_>>>()?;
    let lines = context.models.helper()?.lines(&asked, None)?;
    let reading = |line: Option<String>| {
        let formula = line.unwrap_or_default().trim_matches(['`', '$']).parse();
        let statement = formula.and_then(|formula| Statement::new(&formula));
        statement.map_err(|error| Declined::Outside(format!("the model gave no formula: {error}")))
    };
    Ok(lines.into_iter().map(reading).collect())
}

struct ChosenWriter<'a> {
    context: &'a Context<'a>,
}

impl logic::Writer for ChosenWriter<'_> {
    fn write(&self, statements: &[&Statement]) -> logic::Result<Vec<Option<String>>> {
        write(self.context, self.context.settings.writer, statements).map_err(stage_error)
    }
}

/// Each statement as a sentence, where the writer gives one.
pub(super) fn write(
    context: &Context<'_>,
    writer: Writer,
    statements: &[&Statement],
) -> Result<Vec<Option<String>>> {
    let Context { prompts, models, .. } = context;
    let model = match writer {
        Writer::Rules => return Ok(English.write(statements)?),
        Writer::ZeroShot | Writer::TwoShot => models.helper()?,
        Writer::FineTuned => models.studied(Some(&train_writer(context)?))?,
    };
    let with_shots = writer == Writer::TwoShot;
    let prompt = |one: &&Statement| prompts.write(one.formula(), one.is_donkey(), with_shots);
    let asked = statements.iter().map(prompt).collect::<Result<Vec<_>>>()?;
    model.lines(&asked, None)
}

fn train_writer(context: &Context<'_>) -> Result<FineTuned> {
    let Context { settings, data, prompts, models, .. } = context;
    let mut examples = Vec::new();
    for pair in &data.pairs {
        let turns = prompts.write(&pair.formula, pair.sentence.starts_with("If "), false)?;
        // The line break is where its replies stop.
        examples.push((turns, format!("{}\n", pair.sentence)));
    }
    let length = settings.writer_steps.map_or(Length::Epochs(1), Length::Steps);
    let steps = settings.steps(length, examples.len());
    models.fine_tune(examples, steps, settings.rates[0], settings.seed)
}

fn stage_error(error: Error) -> logic::Error {
    logic::Error::Stage(error.to_string())
}
