use std::fmt;

use super::{Cell, Colour, Grid};

/// One step of a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    /// `add_block(y, x, z, 'colour')`.
    Add(Cell, Colour),
    /// `remove_block(y, x, z)`.
    Remove(Cell),
    /// `replace_block(y, x, z, 'colour')`.
    Replace(Cell, Colour),
}

/// Commands in order. It prints as a model should write it, a command a line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Plan {
    commands: Vec<Command>,
    invalid: usize,
}

impl Plan {
    /// The shortest plan that turns `start` into `target`.
    pub fn between(start: &Grid, target: &Grid) -> Self {
        let removed = start
            .0
            .keys()
            .rev()
            .filter(|cell| !target.0.contains_key(cell))
            .map(|&cell| Command::Remove(cell));
        let placed = target.blocks().filter_map(|(cell, colour)| match start.0.get(&cell) {
            None => Some(Command::Add(cell, colour)),
            Some(&old) => (old != colour).then_some(Command::Replace(cell, colour)),
        });
        Self { commands: removed.chain(placed).collect(), invalid: 0 }
    }

    /// Finds the calls in any text, whatever fences, list marks or prose surround them.
    ///
    /// Letter case, quotes and spaces are free, and arguments may be named. A call with a
    /// coordinate out of range, an unknown colour or anything else wrong is left out and counted.
    /// A call in a `#` or `//` comment is ignored.
    pub fn parse(text: &str) -> Self {
        let (mut plan, text) = (Self::default(), text.to_lowercase().replace("\\_", "_"));
        // Two or more hashes begin a heading.
        let code = text
            .lines()
            .map(|line| if line.starts_with("##") { line.trim_start_matches('#') } else { line })
            .map(|line| {
                ["# ", "#add_", "#re", "//"]
                    .iter()
                    .fold(line, |line, mark| line.split(mark).next().unwrap_or(line))
            });
        let code = Vec::from_iter(code).join("\n");
        let pieces: Vec<&str> = code.split("_block").collect();
        for pair in pieces.windows(2) {
            let verb =
                pair[0].rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
            let Some(call) = pair[1].trim_start().strip_prefix('(') else { continue };
            match call.split_once(')').and_then(|(inner, after)| command(verb, inner, after)) {
                Some(command) => plan.commands.push(command),
                None => plan.invalid += 1,
            }
        }
        plan
    }

    /// The valid commands.
    pub fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// How many calls were left out.
    pub fn invalid(&self) -> usize {
        self.invalid
    }

    /// The world after it. Adding and replacing both set a cell, whatever it held; removing from an
    /// empty cell does nothing.
    pub fn apply(&self, start: &Grid) -> Grid {
        let mut grid = start.clone();
        for &command in &self.commands {
            match command {
                Command::Add(cell, colour) | Command::Replace(cell, colour) => {
                    grid.0.insert(cell, colour)
                }
                Command::Remove(cell) => grid.0.remove(&cell),
            };
        }
        grid
    }
}

fn command(verb: &str, inner: &str, after: &str) -> Option<Command> {
    // The coordinates may have brackets of their own.
    let arguments = if inner.contains('(') {
        format!("{inner}{}", after.split_once(')')?.0)
    } else {
        inner.into()
    };
    let mut slots = [None; 4];
    let given = arguments.split(',').filter(|argument| !argument.trim().is_empty());
    for (index, argument) in given.enumerate() {
        let (slot, value) = match argument
            .split_once(['=', ':'])
            .map(|(name, value)| (name.trim(), value))
        {
            None => (index, argument),
            Some(("color" | "colour", value)) => (3, value),
            Some((name, value)) => (["y", "x", "z"].iter().position(|axis| *axis == name)?, value),
        };
        let value = value.trim_matches(|c: char| c.is_whitespace() || "'\"`‘’“”([]".contains(c));
        slots.get_mut(slot)?.replace(value).is_none().then_some(())?;
    }
    let number = |slot: usize| slots[slot]?.parse().ok();
    let (cell, colour) =
        (Cell::new(number(0)?, number(1)?, number(2)?)?, slots[3].and_then(Colour::named));
    match verb {
        "add" => Some(Command::Add(cell, colour?)),
        "replace" => Some(Command::Replace(cell, colour?)),
        "remove" => Some(Command::Remove(cell)),
        _ => None,
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |command: &Command| {
            let (verb, cell, colour) = match command {
                Command::Add(cell, colour) => ("add", cell, format!(", '{colour}'")),
                Command::Remove(cell) => ("remove", cell, String::new()),
                Command::Replace(cell, colour) => ("replace", cell, format!(", '{colour}'")),
            };
            let [y, x, z] = cell.coordinates();
            format!("{verb}_block({y}, {x}, {z}{colour})")
        };
        f.write_str(&Vec::from_iter(self.commands.iter().map(line)).join("\n"))
    }
}
