//! IGLU 2022's single-turn data, joined from its instructions and world states.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use naikan_io::{Header, Row, parse_table, visit_files};
use serde::Deserialize;

use super::dialogs::Dialogs;
use super::{Cell, Colour, Game, Grid};
use crate::{Error, Result};

const INSTRUCTIONS: &str = "clarifying_questions_train.csv";

/// What a file is, by the end of its path.
#[derive(PartialEq, Eq, Hash)]
enum Kind {
    Instructions,
    Dialogs,
    /// Of a task.
    Start(String),
    /// Of a game.
    Target(String),
}

impl Kind {
    fn of(path: &Path) -> Option<Self> {
        let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
        match parts[..] {
            [.., INSTRUCTIONS] => Some(Self::Instructions),
            [.., "dialogs.csv" | "multi_turn_dialogs.csv"] => Some(Self::Dialogs),
            [.., "initial_world_states", "builder-data", session, step] => {
                Some(Self::Start(format!("{session}/{step}")))
            }
            [.., "actionHit", game, file] if file.strip_prefix(game) == Some("-step-action") => {
                Some(Self::Target(game.into()))
            }
            _ => None,
        }
    }
}

impl Game {
    /// Reads IGLU from folders or archives that together hold `clarifying_questions_train.csv`,
    /// `initial_world_states`, `target_world_states` and, for the earlier turns, `dialogs.csv`.
    ///
    /// Repeated rows count once, and games without a target are dropped. Upstream's data gives
    /// 6,091 games, 573 of them ambiguous. They are sorted by id.
    pub fn read_iglu(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>> {
        let (mut tables, mut grids) = (HashMap::<Kind, (PathBuf, Vec<Row>)>::new(), HashMap::new());
        for root in paths {
            visit_files(
                root,
                |path| Kind::of(path).is_some(),
                |path, text| -> Result<()> {
                    let same = match Kind::of(path) {
                        Some(kind @ (Kind::Start(_) | Kind::Target(_))) => {
                            let grid = grid(&text)
                                .map_err(|problem| Error::invalid(path.display(), problem))?;
                            *grids.entry(kind).or_insert_with(|| grid.clone()) == grid
                        }
                        Some(kind) => {
                            let rows = parse_table(path, &text)?;
                            tables.entry(kind).or_insert_with(|| (path.into(), rows.clone())).1
                                == rows
                        }
                        None => true,
                    };
                    same.then_some(()).ok_or_else(|| {
                        Error::invalid(
                            path.display(),
                            "a different copy of it was found too; keep one",
                        )
                    })
                },
            )?;
        }
        let origin =
            Vec::from_iter(paths.iter().map(|path| path.as_ref().display().to_string())).join(", ");
        let (path, rows) = tables
            .get(&Kind::Instructions)
            .ok_or_else(|| Error::invalid(&origin, format!("no {INSTRUCTIONS} here")))?;
        let dialogs = tables.get(&Kind::Dialogs).map(|(path, rows)| {
            Dialogs::new(rows).map_err(|problem| Error::invalid(path.display(), problem))
        });
        let games = join(rows, &grids, dialogs.transpose()?)
            .map_err(|problem| Error::invalid(path.display(), problem))?;
        if games.is_empty() {
            return Err(Error::invalid(origin, "no game has its file under target_world_states"));
        }
        Ok(games)
    }

    /// Replaces the games' dialogs with those in a table, or in the `dialogs.csv` of a folder or archive.
    pub fn read_dialogs(games: &mut [Self], path: impl AsRef<Path>) -> Result<()> {
        let (root, mut found) = (path.as_ref(), None);
        visit_files(
            root,
            |path| path == root || Kind::of(path) == Some(Kind::Dialogs),
            |path, text| -> Result<()> {
                let dialogs = Dialogs::new(&parse_table(path, &text)?)
                    .map_err(|problem| Error::invalid(path.display(), problem))?;
                found.replace(dialogs).map_or(Ok(()), |_| {
                    Err(Error::invalid(root.display(), "it has two tables of dialogs; name one"))
                })
            },
        )?;
        let dialogs =
            found.filter(|dialogs| games.iter().any(|game| dialogs.before(&game.task).is_some()));
        let dialogs = dialogs.ok_or_else(|| {
            Error::invalid(root.display(), "no dialogs.csv with these games' sessions")
        })?;
        games.iter_mut().for_each(|game| game.dialog = dialogs.before(&game.task));
        Ok(())
    }
}

fn join(
    rows: &[Row],
    grids: &HashMap<Kind, Grid>,
    dialogs: Option<Dialogs>,
) -> std::result::Result<Vec<Game>, String> {
    let columns = ["GameId", "InitializedWorldPath", "InputInstruction", "IsInstructionClear"];
    let mut games = BTreeMap::new();
    for (line, [id, world, instruction, clear]) in Header::records(rows, columns)? {
        let id = id.trim_start_matches("CQ-");
        let Some(target) = grids.get(&Kind::Target(id.into())) else { continue };
        let mut parts = world.rsplit(['/', '\\']);
        let (step, session) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let task = format!("{session}/{step}");
        let start = grids
            .get(&Kind::Start(task.clone()))
            .ok_or_else(|| format!("row {line}: {world} was not found"))?;
        let ambiguous = match clear.to_lowercase().as_str() {
            _ if instruction.is_empty() => {
                return Err(format!("row {line}: the instruction is empty"));
            }
            "yes" | "true" => false,
            "no" | "false" => true,
            _ => return Err(format!("row {line}: IsInstructionClear is `{clear}`, not Yes or No")),
        };
        let dialog = dialogs.as_ref().and_then(|dialogs| dialogs.before(&task));
        let (start, target) = (start.clone(), target.clone());
        let game = Game {
            id: id.into(),
            task,
            session: session.into(),
            dialog,
            instruction: instruction.into(),
            start,
            target,
            ambiguous,
        };
        // Shorter ids first, which is the order of their numbers.
        if *games.entry((id.len(), id)).or_insert_with(|| game.clone()) != game {
            return Err(format!("row {line}: {id} is listed twice, differently"));
        }
    }
    Ok(games.into_values().collect())
}

fn grid(text: &str) -> std::result::Result<Grid, String> {
    #[derive(Deserialize)]
    struct State {
        #[serde(rename = "worldEndingState")]
        world: World,
    }
    #[derive(Deserialize)]
    struct World {
        blocks: Vec<[i32; 4]>,
    }
    // Each colour has two ids, and most targets mix them.
    const IDS: [[i32; 2]; 6] = [[57, 86], [59, 88], [60, 91], [47, 89], [56, 90], [50, 87]];
    let state: State =
        serde_json::from_str(text).map_err(|error| format!("not a world state: {error}"))?;
    let block = |[x, y, z, id]: [i32; 4]| {
        let cell = Cell::new(i64::from(y) - 63, i64::from(x) + 5, i64::from(z) + 5);
        let colour = IDS.iter().position(|ids| ids.contains(&id)).map(|index| Colour::ALL[index]);
        cell.zip(colour).ok_or_else(|| {
            format!("block {:?} is outside the world or has no known colour", [x, y, z, id])
        })
    };
    state.world.blocks.into_iter().map(block).collect()
}
