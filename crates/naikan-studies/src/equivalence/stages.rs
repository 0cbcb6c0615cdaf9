//! LET's three stages: text to logic, a rewrite, and logic to text. A model may do the first and
//! the last.

use std::collections::HashMap;

use naikan_data::entailment::{Paraphrases, Problem};
use naikan_kit::{Error, FineTuned, Result};
use naikan_logic::{
    self as logic, Declined, English, Formula, Paraphraser, Reading, Rules, Statement, Writer as _,
};

use super::context::Context;
use super::flags::{Reader, Writer};
use super::settings::Length;

/// LET's paraphrases of the training premises, by the stages that the settings name.
pub(super) fn transform_training_premises(context: &Context<'_>) -> Result<Paraphrases> {
    let Context { settings, data, .. } = context;
    let stages = match settings.reader {
        Reader::Grammar => Paraphraser::default(),
        Reader::Gold => Paraphraser::default().with_reader(gold_formulas(&data.train)),
        Reader::Prompted => Paraphraser::default().with_reader(PromptedReader { context }),
    };
    let stages = stages
        .with_rewriter(Rules::named(&settings.rules)?)
        .with_writer(ChosenWriter { context, writer: settings.writer })
        .with_unchecked(settings.unchecked);
    Ok(Paraphrases::of_premises(&data.train, &stages)?)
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

struct PromptedReader<'a> {
    context: &'a Context<'a>,
}

impl logic::Reader for PromptedReader<'_> {
    fn read(&self, sentences: &[&str]) -> logic::Result<Vec<Reading>> {
        read_by_prompting(self.context, sentences).map_err(stage_error)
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
    writer: Writer,
}

impl logic::Writer for ChosenWriter<'_> {
    fn write(&self, statements: &[&Statement]) -> logic::Result<Vec<Option<String>>> {
        write(self.context, self.writer, statements).map_err(stage_error)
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
