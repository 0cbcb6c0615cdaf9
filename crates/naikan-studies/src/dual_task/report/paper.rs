//! The paper's accuracies for GPT-4o, in hundredths: plausible, then implausible.

use naikan_data::sentences::Sums;

use crate::dual_task::{Condition, Group, Task};

/// Single, noisy and dual.
type Tasks = [[u8; 2]; 3];

const SINGLE: [u8; 2] = [91, 77];
/// Table 1, in the order of [`Sums::PAPER`].
const BY_SUMS: [Tasks; 4] = [
    [SINGLE, [91, 64], [87, 57]],
    [SINGLE, [89, 66], [87, 57]],
    [SINGLE, [90, 64], [87, 56]],
    [SINGLE, [88, 63], [87, 58]],
];
/// Table 2, in the order of the constructions.
const BY_CONSTRUCTION: [Tasks; 8] = [
    [[100, 91], [100, 64], [100, 53]],
    [[100, 90], [98, 68], [97, 61]],
    [[99, 70], [99, 59], [96, 54]],
    [[64, 48], [64, 56], [56, 49]],
    [[93, 84], [95, 61], [95, 52]],
    [[76, 57], [64, 66], [58, 59]],
    [[99, 89], [99, 75], [98, 65]],
    [[98, 88], [99, 67], [96, 64]],
];
/// Table 3: no, then yes.
const BY_ANSWER: [Tasks; 2] = [[[86, 71], [83, 41], [77, 31]], [[96, 83], [96, 88], [97, 83]]];

fn shares(tasks: Tasks, task: Task) -> [f64; 2] {
    tasks[task as usize].map(|hundredths| f64::from(hundredths) / 100.0)
}

pub(super) fn condition(condition: Condition) -> Option<[f64; 2]> {
    let at = condition
        .sums
        .map_or(Some(0), |sums| Sums::PAPER.iter().position(|&known| known == sums))?;
    condition.window.is_none().then(|| shares(BY_SUMS[at], condition.task))
}

pub(super) fn group(group: Group, task: Task) -> [f64; 2] {
    match group {
        Group::Construction(construction) => shares(BY_CONSTRUCTION[construction as usize], task),
        Group::Answer(answer) => shares(BY_ANSWER[usize::from(answer)], task),
    }
}
