use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Serialize, Serializer};

/// A block's colour.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Colour {
    Blue,
    Green,
    Red,
    Orange,
    Purple,
    Yellow,
}

impl Colour {
    /// In the order of IGLU's ids.
    pub const ALL: [Self; 6] =
        [Self::Blue, Self::Green, Self::Red, Self::Orange, Self::Purple, Self::Yellow];

    /// The colour of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|colour| colour.to_string().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A place in the 9×11×11 world. `y` is the height, east is +`x`, and south is +`z`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell([u8; 3]);

impl Cell {
    /// `None` outside the world: `y` runs from 0 to 8, and `x` and `z` from 0 to 10.
    pub fn new(y: i64, x: i64, z: i64) -> Option<Self> {
        let inside = (0..9).contains(&y) && (0..11).contains(&x) && (0..11).contains(&z);
        inside.then(|| Self([y, x, z].map(|coordinate| coordinate as u8)))
    }

    /// `[y, x, z]`.
    pub fn coordinates(self) -> [i64; 3] {
        self.0.map(i64::from)
    }
}

/// The blocks of a world. As JSON it is a sorted list of `[y, x, z, colour]`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Grid(pub(super) BTreeMap<Cell, Colour>);

impl Grid {
    /// Its blocks, from the ground up.
    pub fn blocks(&self) -> impl Iterator<Item = (Cell, Colour)> {
        self.0.iter().map(|(&cell, &colour)| (cell, colour))
    }

    /// Exact match: the same blocks in the same colours, up to a horizontal shift and quarter turns.
    ///
    /// IGLU's own test only asks that the target be contained in what was built, which an untouched
    /// world passes whenever the task is to remove blocks. This one also counts surplus blocks.
    pub fn matches(&self, other: &Self) -> bool {
        let own = self.normalised(0);
        (0..4).any(|turns| other.normalised(turns) == own)
    }

    fn normalised(&self, turns: usize) -> BTreeSet<([i64; 3], Colour)> {
        let turned = |cell: Cell| (0..turns).fold(cell.coordinates(), |[y, x, z], _| [y, z, -x]);
        let least = |axis: usize| self.0.keys().map(|&cell| turned(cell)[axis]).min().unwrap_or(0);
        let corner = [0, least(1), least(2)];
        self.blocks()
            .map(|(cell, colour)| ([0, 1, 2].map(|axis| turned(cell)[axis] - corner[axis]), colour))
            .collect()
    }
}

impl FromIterator<(Cell, Colour)> for Grid {
    fn from_iter<I: IntoIterator<Item = (Cell, Colour)>>(blocks: I) -> Self {
        Self(blocks.into_iter().collect())
    }
}

impl Serialize for Grid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.blocks().map(|(Cell([y, x, z]), colour)| (y, x, z, colour)))
    }
}
