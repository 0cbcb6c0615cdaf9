//! LET's stages done by a model, free paraphrases, and the judge.

use std::collections::HashMap;

use naikan_data::entailment::{Paraphrases, Problem};
use naikan_io::note;
use naikan_logic::{
    self as logic, Declined, English, Formula, Paraphraser, Reading, Rules, Statement,
};
use naikan_stats::Bootstrap;

use super::data::premises;
use super::models::Lesson;
use super::prompts::Asked;
use super::{Grade, Length, Reader, Work, Writer, WriterRow};
use crate::lab::Tuned;
use crate::random::{shuffled, stream};
use crate::{Error, Estimate, Result};

/// How many more times than needed a model is asked for a paraphrase that is new.
const SPARE_ROUNDS: usize = 2;

fn stage_error(error: Error) -> logic::Error {
    logic::Error::Stage(error.to_string())
}

struct Prompted<'a>(&'a Work<'a>);

impl logic::Reader for Prompted<'_> {
    fn read(&self, sentences: &[&str]) -> logic::Result<Vec<Reading>> {
        let Work { prompts, models, .. } = self.0;
        let asked = sentences
            .iter()
            .map(|sentence| prompts.about("read", sentence))
            .collect::<Result<Vec<_>>>();
        let lines =
            asked.and_then(|asked| models.helper(|model| prompts.lines(model, &asked, None)));
        let reading = |line: Option<String>| {
            let formula = line.unwrap_or_default().trim_matches(['`', '$']).parse();
            let statement = formula.and_then(|formula| Statement::new(&formula));
            statement
                .map_err(|error| Declined::Outside(format!("the model gave no formula: {error}")))
        };
        Ok(lines.map_err(stage_error)?.into_iter().map(reading).collect())
    }
}

struct Written<'a>(&'a Work<'a>, Writer);

impl logic::Writer for Written<'_> {
    fn write(&self, statements: &[&Statement]) -> logic::Result<Vec<Option<String>>> {
        let Self(work, writer) = *self;
        let ask = |model: Asked| {
            let prompt = |one: &&Statement| {
                work.prompts.write(one.formula(), one.is_donkey(), writer == Writer::TwoShot)
            };
            work.prompts.lines(
                model,
                &statements.iter().map(prompt).collect::<Result<Vec<_>>>()?,
                None,
            )
        };
        match writer {
            Writer::Rules => return English.write(statements),
            Writer::FineTuned => {
                work.tuned_writer().and_then(|tuned| work.models.studied(Some(&tuned), ask))
            }
            Writer::ZeroShot | Writer::TwoShot => work.models.helper(ask),
        }
        .map_err(stage_error)
    }
}

/// The formulas of the rows that have one for each premise.
fn gold(problems: &[Problem]) -> HashMap<String, Formula> {
    let pairs = problems.iter().flat_map(|problem| {
        let formulas =
            problem.premise_formulas.iter().filter(|all| all.len() == problem.premises.len());
        problem.premises.iter().zip(formulas.flatten())
    });
    let closed = |text: &String| {
        text.parse().ok().filter(|formula: &Formula| formula.check_closed().is_ok())
    };
    pairs.filter_map(|(premise, text)| Some((premise.clone(), closed(text)?))).collect()
}

impl Work<'_> {
    /// LET's paraphrases of the training premises, by the stages that the settings name.
    pub(super) fn transformed(&self) -> Result<Paraphrases> {
        let (settings, train) = (self.settings, &self.data.train);
        let stages = Paraphraser::default()
            .with_rewriter(Rules::named(&settings.rules)?)
            .with_writer(Written(self, settings.writer));
        let stages = match settings.reader {
            Reader::Grammar => stages,
            Reader::Gold => stages.with_reader(gold(train)),
            Reader::Prompted => stages.with_reader(Prompted(self)),
        };
        Ok(Paraphrases::of_premises(train, &stages.with_unchecked(settings.unchecked))?)
    }

    /// The helper's own paraphrases, of each sentence up to the number beside it.
    pub(super) fn reworded(&self, wanted: &[(&str, usize)]) -> Result<Paraphrases> {
        let (mut all, most) = (Paraphrases::default(), wanted.iter().map(|pair| pair.1).max());
        for round in 0..most.map_or(0, |most| most + SPARE_ROUNDS) {
            let short: Vec<_> = wanted
                .iter()
                .filter(|(sentence, count)| {
                    all.of(sentence).len() < *count && round < count + SPARE_ROUNDS
                })
                .collect();
            let asked = short
                .iter()
                .map(|pair| self.prompts.about("reword", pair.0))
                .collect::<Result<Vec<_>>>()?;
            let seed = (round > 0).then(|| self.settings.seed.wrapping_add(round as u64));
            let lines = self.models.helper(|model| self.prompts.lines(model, &asked, seed))?;
            for ((sentence, _), line) in short.into_iter().zip(lines) {
                all.insert(sentence, &line.unwrap_or_default(), "free");
            }
        }
        Ok(all)
    }

    fn tuned_writer(&self) -> Result<Tuned> {
        let (settings, pairs) = (self.settings, &self.data.pairs);
        let mut conversations = Vec::new();
        for pair in pairs {
            let turns =
                self.prompts.write(&pair.formula, pair.sentence.starts_with("If "), false)?;
            // The line break is where its replies stop.
            conversations.push((turns, format!("{}\n", pair.sentence)));
        }
        let length = settings.writer_steps.map_or(Length::Epochs(1), Length::Steps);
        let (steps, rate) = (settings.steps(length, pairs.len()), settings.rates[0]);
        self.models.train(&Lesson { conversations, steps, rate, seed: settings.seed })
    }

    /// The paper's table 4.1: each writer says the formulas of some training premises, and the
    /// helper grades that against the premise.
    pub(super) fn judge_writers(&self) -> Result<(Vec<WriterRow>, Vec<Grade>)> {
        let order = shuffled(
            premises(&self.data.train),
            &mut stream(self.settings.seed, "equivalence judged"),
        );
        let unseen = order
            .into_iter()
            .filter(|&one| self.data.pairs.iter().all(|pair| pair.sentence != one));
        let parsed = unseen.filter_map(|sentence| Some((sentence, English.parse(sentence).ok()?)));
        let (sentences, statements): (Vec<_>, Vec<_>) = parsed.take(self.settings.judged).unzip();
        let (mut rows, mut all) = (Vec::new(), Vec::new());
        let writers = [Writer::Rules, Writer::ZeroShot, Writer::TwoShot, Writer::FineTuned];
        for writer in self.share.own(writers) {
            if self.settings.judged == 0
                || (writer == Writer::FineTuned && self.data.pairs.is_empty())
            {
                continue;
            }
            note(format!("Judging the writer `{writer}`"));
            let texts = logic::Writer::write(&Written(self, writer), &Vec::from_iter(&statements))?;
            let written: Vec<_> = sentences
                .iter()
                .zip(&texts)
                .filter_map(|(&one, text)| Some((one, text.as_deref()?)))
                .collect();
            let grades = self.grades(writer, &written)?;
            rows.push(self.writer_row(writer, sentences.len(), &grades));
            all.extend(grades);
        }
        Ok((rows, all))
    }

    fn grades(&self, writer: Writer, written: &[(&str, &str)]) -> Result<Vec<Grade>> {
        let asked = written
            .iter()
            .map(|pair| self.prompts.judge(pair.0, pair.1))
            .collect::<Result<Vec<_>>>()?;
        let choices =
            self.models.helper(|model| self.prompts.choose(model, &asked, &GRADES, grade_in))?;
        let graded = written.iter().zip(choices).zip(Paraphraser::default().check(written)?);
        let grade = |((&(sentence, text), choice), checked): (
            (&(&str, &str), super::prompts::Choice),
            bool,
        )| Grade {
            writer,
            sentence: sentence.into(),
            text: text.into(),
            grade: choice.index.map(|index| index + 1),
            checked,
        };
        Ok(graded.map(grade).collect())
    }

    fn writer_row(&self, writer: Writer, sentences: usize, grades: &[Grade]) -> WriterRow {
        let values: Vec<f64> = grades.iter().filter_map(|one| Some(one.grade? as f64)).collect();
        let mean = (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64);
        let spread = |mean: f64| {
            values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
                / (values.len() - 1) as f64
        };
        let interval =
            Bootstrap::new(self.settings.seed).mean(&values, &Vec::from_iter(0..values.len())).ok();
        WriterRow {
            writer,
            sentences,
            written: grades.len(),
            graded: values.len(),
            checked: grades.iter().filter(|one| one.checked).count(),
            mean: mean.map(|value| Estimate { value, interval }),
            variance: mean.filter(|_| values.len() > 1).map(spread),
        }
    }
}

const GRADES: [&str; 5] = ["1", "2", "3", "4", "5"];

/// The one grade in a reply, from 0. "4/5" and "4 out of 5" are a 4.
fn grade_in(reply: &str) -> Option<usize> {
    let reply = reply.replace("/5", "").replace("out of 5", "");
    let numbers =
        reply.split(|c: char| !c.is_alphanumeric() && c != '.').map(|word| word.trim_matches('.'));
    let mut numbers = numbers.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let first = numbers.next().filter(|first| numbers.all(|other| other == *first))?;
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
