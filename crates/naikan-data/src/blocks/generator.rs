//! Made-up games in minimal pairs.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Cell, Colour, Game, Grid};

/// Wordings, in which `OLD` is the colour of the block meant and `NEW` another; the offsets from
/// that block, `[y, x, z]`, that get the new colour; and whether the block is removed.
type Action = ([&'static str; 2], &'static [[i64; 3]], bool);

const ACTIONS: [Action; 8] = [
    (
        ["Put one NEW block on top of the OLD block.", "Cover the OLD block with one NEW block."],
        &[[1, 0, 0]],
        false,
    ),
    (
        [
            "Stack two NEW blocks on the OLD block.",
            "On the OLD block, build a column of two NEW blocks.",
        ],
        &[[1, 0, 0], [2, 0, 0]],
        false,
    ),
    (
        [
            "Place one NEW block just north of the OLD block.",
            "On the north side of the OLD block, add one NEW block.",
        ],
        &[[0, 0, -1]],
        false,
    ),
    (
        [
            "Place one NEW block just south of the OLD block.",
            "On the south side of the OLD block, add one NEW block.",
        ],
        &[[0, 0, 1]],
        false,
    ),
    (
        [
            "Place one NEW block just east of the OLD block.",
            "On the east side of the OLD block, add one NEW block.",
        ],
        &[[0, 1, 0]],
        false,
    ),
    (
        [
            "Place one NEW block just west of the OLD block.",
            "On the west side of the OLD block, add one NEW block.",
        ],
        &[[0, -1, 0]],
        false,
    ),
    (["Turn the OLD block NEW.", "Swap the OLD block for one that is NEW."], &[[0, 0, 0]], false),
    (["Remove the OLD block.", "Take the OLD block away."], &[], true),
];

impl Game {
    /// Makes `pairs` pairs of games, each pair a task of its own.
    ///
    /// The two share their instruction, which speaks of "the red block", and differ in one block's
    /// colour. In the clear one a single block is red. In the other two are, which leaves it
    /// under-specified, or none is, which contradicts it; its id ends in `open` or `false`. In
    /// every grid exactly one colour occurs twice. So neither the words alone nor the grid alone can
    /// tell the label.
    pub fn generate(pairs: usize, seed: u64) -> Vec<Self> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        (0..pairs)
            .flat_map(|pair| make_pair(&format!("made-{pair}"), pair % 2 == 0, &mut rng))
            .collect()
    }
}

fn make_pair(task: &str, under_specified: bool, rng: &mut ChaCha8Rng) -> [Game; 2] {
    let mut colours = Colour::ALL;
    colours.shuffle(rng);
    let [old, new, twice, spare, fourth, _] = colours;
    // Three cells apart, so that every block's neighbours are free.
    let (east, south) = (rng.random_range(1..4), rng.random_range(1..4));
    let mut spots: Vec<[i64; 3]> =
        (0..9).map(|spot| [0, east + spot / 3 * 3, south + spot % 3 * 3]).collect();
    spots.shuffle(rng);
    spots.truncate(rng.random_range(3..5));
    let (wordings, offsets, removes) = ACTIONS[rng.random_range(0..ACTIONS.len())];
    let instruction = wordings[rng.random_range(0..2)]
        .replace("OLD", &old.to_string())
        .replace("NEW", &new.to_string());

    let mut painted = [old, twice, twice, fourth];
    let cell = |[y, x, z]: [i64; 3]| Cell::new(y, x, z);
    let game = |kind: &str, painted: &[Colour]| {
        let start: Grid =
            spots.iter().filter_map(|&spot| cell(spot)).zip(painted.iter().copied()).collect();
        let kept = start.blocks().filter(|block| !removes || Some(block.0) != cell(spots[0]));
        let placed = offsets.iter().filter_map(|offset| {
            Some((cell([0, 1, 2].map(|axis| spots[0][axis] + offset[axis]))?, new))
        });
        let (target, instruction) = (kept.chain(placed).collect(), instruction.clone());
        Game {
            id: format!("{task}-{kind}"),
            task: task.into(),
            session: task.into(),
            dialog: Some(Vec::new()),
            instruction,
            start,
            target,
            ambiguous: kind != "clear",
        }
    };
    let clear = game("clear", &painted);
    painted[usize::from(under_specified)] = if under_specified { old } else { spare };
    [clear, game(if under_specified { "open" } else { "false" }, &painted)]
}
