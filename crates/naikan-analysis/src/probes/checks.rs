//! Whether a split can give a score that means something.

use std::collections::BTreeSet;

use naikan_stats::Part;

use super::{Examples, Targets};
use crate::inputs::refuse;
use crate::{Cautions, Result, groups};

/// A test part with fewer groups than this gets a caution.
const FEW_GROUPS: usize = 10;

/// An error for a split that no probe could be chosen or scored on, and cautions for a weak one.
pub(super) fn check(examples: &Examples) -> Result<Cautions> {
    let mut cautions = Cautions::default();
    match &examples.targets {
        Targets::Classes(classes) => check_classes(examples, classes, &mut cautions)?,
        Targets::Numbers(numbers) => check_numbers(examples, numbers)?,
    }
    let test = examples.rows_of(Part::Test);
    let count = groups::count(&Vec::from_iter(test.iter().map(|&row| examples.groups[row])));
    if count < FEW_GROUPS {
        cautions.add(format!("the scores rest on few independent test rows or groups: {count}"));
    }
    Ok(cautions)
}

fn check_classes(examples: &Examples, classes: &[String], cautions: &mut Cautions) -> Result<()> {
    let [train, validation, test] = Part::ALL.map(|part| {
        BTreeSet::from_iter(examples.rows_of(part).into_iter().map(|row| classes[row].as_str()))
    });
    let advice =
        "Give each class rows in at least 3 groups, or for measurements choose the task regression";
    let seen = BTreeSet::from_iter(train.union(&validation).copied());
    if train.len() < 2 || validation.len() < 2 {
        return refuse(format!(
            "the training and the validation rows need 2 classes each, and have {} and {}. {advice}",
            train.len(),
            validation.len()
        ));
    } else if let Some(class) = test.difference(&seen).next() {
        return refuse(format!(
            "the class `{class}` has fallen into the test rows alone. {advice}"
        ));
    }
    let untested = Vec::from_iter(seen.difference(&test));
    if let Some(first) = untested.first() {
        let count = untested.len();
        cautions
            .add(format!("{count} of {} classes have no test row, such as `{first}`", seen.len()));
    }
    Ok(())
}

fn check_numbers(examples: &Examples, numbers: &[f64]) -> Result<()> {
    for (part, name) in [(Part::Validation, "validation"), (Part::Test, "test")] {
        let rows = examples.rows_of(part);
        if rows.iter().all(|&row| numbers[row] == numbers[rows[0]]) {
            return refuse(format!(
                "all {name} rows have one value, so they have no R²; give more rows or groups"
            ));
        }
    }
    Ok(())
}
