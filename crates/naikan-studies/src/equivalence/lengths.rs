//! Refuses a problem that is too long for the model before any training is spent.

use naikan_data::entailment::{Folio, Label, Problem};
use naikan_kit::{Error, Result};
use naikan_model::Assistant;

use super::context::Context;
use super::expanded::Sets;
use super::flags::Arm;
use super::problems::origin;

/// The problems as the data has them.
pub(super) fn check_originals(context: &Context<'_>) -> Result<()> {
    let data = context.data;
    check(context, Vec::from_iter(&data.train), Vec::from_iter(&data.test))?;
    check_asked(context, &Vec::from_iter(&data.held_out), &data.held_out)
}

/// Their expansions, which may be longer.
pub(super) fn check_expansions(context: &Context<'_>, sets: &Sets) -> Result<()> {
    let train = sets.train.values().flat_map(|set| &set.problems);
    check(context, train.collect(), sets.distinct_tested(&[]))
}

fn check(context: &Context<'_>, train: Vec<&Problem>, test: Vec<&Problem>) -> Result<()> {
    if context.settings.trains_an_arm() {
        check_each(context, &train, &context.data.train, &[])?;
    }
    check_asked(context, &test, &context.data.test)
}

fn check_asked(context: &Context<'_>, asked: &[&Problem], originals: &[Problem]) -> Result<()> {
    let Context { settings, data, .. } = context;
    if !settings.arms.is_empty() {
        check_each(context, asked, originals, &[])?;
    }
    if settings.arms.contains(&Arm::FewShot) && settings.shots > 0 {
        check_each(context, asked, originals, &data.shots(settings))?;
    }
    Ok(())
}

fn check_each(
    context: &Context<'_>,
    problems: &[&Problem],
    originals: &[Problem],
    shots: &[&Problem],
) -> Result<()> {
    let Some(model) = context.models.local_studied()? else { return Ok(()) };
    let answers = Label::ALL.map(Label::name);
    for problem in problems {
        let turns = context.prompts.answer(problem, shots)?;
        let fits =
            Assistant::check_fits(model.checkpoint(), context.settings.plain, &turns, &answers);
        // Any other fault is the template's or the tokenizer's, and not this problem's.
        if let Err(naikan_model::Error::Request(too_long)) = &fits {
            let place = place_of(context, problem, originals);
            let after = if shots.is_empty() { "" } else { " after the solved ones of --shots" };
            return Err(Error::Setting(format!("{place} is too long{after}: {too_long}")));
        }
        fits?;
    }
    Ok(())
}

/// With the file and the line of its original, if it is from a file.
fn place_of(context: &Context<'_>, problem: &Problem, originals: &[Problem]) -> String {
    let original = originals.iter().find(|original| original.id == origin(problem));
    let in_file = context.data.folder.as_ref().zip(original);
    match in_file.and_then(|(folder, original)| Folio::place_of(folder, original)) {
        Some(place) => format!("{place}: the problem {}", problem.id),
        None => format!("the problem {}", problem.id),
    }
}
