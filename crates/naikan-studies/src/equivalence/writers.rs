//! The paper's table 4.1: each writer says the formulas of some training premises, and the helper
//! grades that against the premise.

use naikan_io::note;
use naikan_kit::{Divided, Result};
use naikan_logic::{English, Paraphraser, Statement};
use naikan_stats::{Jackknife, sample_variance};

use super::context::Context;
use super::flags::Writer;
use super::problems::premises;
use super::results::{Grade, WriterRow};
use super::stages;

pub(super) struct Judged {
    pub(super) row: WriterRow,
    pub(super) grades: Vec<Grade>,
}

struct Parsed<'a> {
    sentence: &'a str,
    statement: Statement,
}

pub(super) fn judge_each(context: &Context<'_>) -> Result<Divided<Judged>> {
    let mut writers = Vec::new();
    if context.settings.judged > 0 {
        writers.extend([Writer::Rules, Writer::ZeroShot, Writer::TwoShot]);
        if !context.data.pairs.is_empty() {
            writers.push(Writer::FineTuned);
        }
    }
    let premises = premises_to_judge(context);
    context.lab.divide(writers, |writer| judge(context, writer, &premises))
}

/// Some that the parser reads, and that the fine-tuned writer was not trained on.
fn premises_to_judge<'a>(context: &Context<'a>) -> Vec<Parsed<'a>> {
    let Context { lab, settings, data, .. } = *context;
    let sentences = lab.random("equivalence judged").shuffled(premises(&data.train));
    let is_unseen = |sentence: &&str| data.pairs.iter().all(|pair| pair.sentence != *sentence);
    let parse = |sentence| Some(Parsed { sentence, statement: English.parse(sentence).ok()? });
    sentences.into_iter().filter(is_unseen).filter_map(parse).take(settings.judged).collect()
}

fn judge(context: &Context<'_>, writer: Writer, premises: &[Parsed<'_>]) -> Result<Judged> {
    note(format!("Judging the writer `{writer}`"));
    let statements = Vec::from_iter(premises.iter().map(|premise| &premise.statement));
    let texts = stages::write(context, writer, &statements)?;
    let mut written = Vec::new();
    for (premise, text) in premises.iter().zip(&texts) {
        if let Some(text) = text {
            written.push((premise.sentence, text.as_str()));
        }
    }
    let grades = grade(context, writer, &written)?;
    let row = summarise(writer, premises.len(), &grades);
    Ok(Judged { row, grades })
}

/// `written` has each premise with the writer's text for it.
fn grade(context: &Context<'_>, writer: Writer, written: &[(&str, &str)]) -> Result<Vec<Grade>> {
    let asked = written.iter().map(|(sentence, text)| context.prompts.judge(sentence, text));
    let asked = asked.collect::<Result<Vec<_>>>()?;
    let choices = context.models.helper()?.choose(&asked, &GRADES, grade_in)?;
    let checks = Paraphraser::default().check(written)?;
    let mut grades = Vec::new();
    for ((&(sentence, text), choice), checked) in written.iter().zip(choices).zip(checks) {
        let grade = choice.index.map(|index| index + 1);
        grades.push(Grade { writer, sentence: sentence.into(), text: text.into(), grade, checked });
    }
    Ok(grades)
}

fn summarise(writer: Writer, sentences: usize, grades: &[Grade]) -> WriterRow {
    let values = Vec::from_iter(grades.iter().filter_map(|one| Some(one.grade? as f64)));
    let each_alone = Vec::from_iter(0..values.len());
    let mean = Jackknife::new(&each_alone).mean(&values);
    WriterRow {
        writer,
        sentences,
        written: grades.len(),
        graded: values.len(),
        checked: grades.iter().filter(|one| one.checked).count(),
        mean,
        variance: sample_variance(&values),
    }
}

const GRADES: [&str; 5] = ["1", "2", "3", "4", "5"];

/// The one grade in a reply, from 0. "4/5" and "4 out of 5" are a 4.
fn grade_in(reply: &str) -> Option<usize> {
    let reply = reply.replace("/5", "").replace("out of 5", "");
    let words = reply.split(|c: char| !c.is_alphanumeric() && c != '.');
    let words = words.map(|word| word.trim_matches('.'));
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let first = numbers.next()?;
    if numbers.any(|other| other != first) {
        return None;
    }
    GRADES.iter().position(|grade| *grade == first)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_grade_is_read_only_if_it_is_the_one_number() {
        let replies =
            ["4", "Grade: **4**/5.", "4 out of 5, since x1 is left", "3 or 4", "3.5", "10", "Good"];
        assert_eq!(
            replies.map(super::grade_in),
            [Some(3), Some(3), Some(3), None, None, None, None]
        );
    }
}
