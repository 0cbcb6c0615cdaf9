//! The block world of IGLU: grids, plans, and games with an instruction that may be ambiguous.

mod dialogs;
mod generator;
mod grid;
mod iglu;
mod plan;
mod reply;

pub use grid::{Cell, Colour, Grid};
pub use naikan_stats::Part;
pub use plan::{Command, Plan};
pub use reply::Answer;
use serde::Serialize;

use crate::Result;

/// One instruction, with the world before and after it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Game {
    /// Such as `game-10`.
    pub id: String,
    /// The starting state that it branches from, which other games may share.
    pub task: String,
    /// The building session that the task is a step of.
    pub session: String,
    /// The earlier turns, each beginning with `<Architect>` or `<Builder>`; `None` if not known.
    pub dialog: Option<Vec<String>>,
    /// What to build.
    pub instruction: String,
    /// The world before.
    pub start: Grid,
    /// What its author built.
    pub target: Grid,
    /// Whether the instruction leaves something open or contradicts the world.
    pub ambiguous: bool,
}

/// What a split keeps together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grouping {
    /// The games of one task, as in the paper.
    #[default]
    Task,
    /// The games of one session. It is stricter, since a session's tasks look alike.
    Session,
}

impl Game {
    /// Its task or its session.
    pub fn group(&self, grouping: Grouping) -> &str {
        if grouping == Grouping::Task { &self.task } else { &self.session }
    }

    /// Each game's part, in the given shares, with the ambiguous ones spread evenly.
    pub fn split(
        games: &[Self],
        grouping: Grouping,
        shares: [f64; 3],
        seed: u64,
    ) -> Result<Vec<Part>> {
        let (labels, groups): (Vec<_>, Vec<_>) =
            games.iter().map(|game| (game.ambiguous, game.group(grouping))).unzip();
        Ok(Part::split(&labels, &groups, shares, seed)?)
    }
}
