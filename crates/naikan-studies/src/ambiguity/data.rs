//! The games, their split, and the samples drawn from them.

use std::path::Path;

use naikan_data::PublicSet;
use naikan_data::blocks::{Game, Grouping, Part};
use naikan_io::{sha256, warn};
use naikan_stats::group_indices;

use super::scores::LEAST;
use super::{Counts, DataInfo, Flags, Settings};
use crate::flags::{locate, sorted};
use crate::output::to_json;
use crate::random::{shuffled, stream};
use crate::{Error, Preset, Result};

/// All games of the join, and the ambiguous ones.
const PAPERS_GAMES: (usize, usize) = (6091, 573);

/// Numbers index `games`, and lists of them are sorted.
#[derive(Debug)]
pub(super) struct Data {
    pub(super) games: Vec<Game>,
    pub(super) parts: Vec<Part>,
    pub(super) grouping: Grouping,
    /// Those to generate for.
    pub(super) replied: Vec<usize>,
    pub(super) steered: Vec<usize>,
    pub(super) info: DataInfo,
}

impl Data {
    pub(super) fn new(flags: &Flags, settings: &Settings) -> Result<Self> {
        let paper = (settings.preset == Preset::Paper).then_some(Path::new("iglu"));
        let (all, source, shares) = match flags.study.data.as_deref().or(paper) {
            Some(data) => {
                let source =
                    format!("IGLU 2022 single-turn, by {}", PublicSet::named("iglu")?.credit);
                (read(data, flags.dialogs.as_deref())?, source, [0.764, 0.122, 0.114])
            }
            None if flags.dialogs.is_some() => {
                return Err(Error::Setting("--dialogs needs --data".into()));
            }
            None => (
                Game::generate(settings.games / 2, settings.seed),
                "generated minimal pairs, not IGLU".into(),
                [0.6, 0.2, 0.2],
            ),
        };
        // All games are split before any are sampled, so a game's part is the same in every sample.
        let grouping = settings.split;
        let parts = Game::split(&all, grouping, shares, settings.seed)?;
        let sample =
            |games: &[Game], parts: &[Part], wanted: &dyn Fn(Part) -> bool, most, share| {
                stratified(
                    &Vec::from_iter(
                        (0..games.len())
                            .filter(|&game| wanted(parts[game]))
                            .map(|game| (game, parts[game], games[game].ambiguous)),
                    ),
                    most,
                    share,
                    settings.seed,
                )
            };
        let kept = sample(&all, &parts, &|_| true, settings.games, None);
        let (games, parts): (Vec<Game>, Vec<Part>) =
            kept.iter().map(|&game| (all[game].clone(), parts[game])).unzip();
        let replied = sample(
            &games,
            &parts,
            &|part| settings.probe_replies || part == Part::Test,
            settings.replies,
            settings.ambiguous_share,
        );
        let steered =
            sample(&games, &parts, &|part| part == Part::Test, settings.steered_games, None);

        let info = DataInfo {
            source,
            sha256: sha256(to_json(&(&games, &parts, &replied))?),
            available: all.len(),
            games: Counts::new(
                games.iter().zip(&parts).map(|(game, &part)| (part, game.ambiguous)),
            ),
            with_dialog: games.iter().filter(|game| game.dialog.is_some()).count(),
        };
        if !info.games.has(LEAST) {
            let Counts { clear, ambiguous } = info.games;
            return Err(Error::Setting(format!(
                "training, validation and test each need {LEAST} games of each label, and have {clear:?} clear and {ambiguous:?} ambiguous; raise --games"
            )));
        }
        Ok(Self { games, parts, grouping, replied, steered, info })
    }

    pub(super) fn counts(&self, games: &[usize]) -> Counts {
        Counts::new(games.iter().map(|&game| (self.parts[game], self.games[game].ambiguous)))
    }

    /// The validation games, and the test games.
    pub(super) fn held_out(&self) -> [Vec<usize>; 2] {
        [Part::Validation, Part::Test].map(|part| self.within(0..self.games.len(), part))
    }

    pub(super) fn within(&self, games: impl IntoIterator<Item = usize>, part: Part) -> Vec<usize> {
        games.into_iter().filter(|&game| self.parts[game] == part).collect()
    }
}

fn read(data: &Path, dialogs: Option<&Path>) -> Result<Vec<Game>> {
    let mut paths = vec![locate(data, &["iglu"])?];
    if !data.exists() {
        paths.push(locate(Path::new("iglu-states"), &["iglu-states"])?);
    }
    let mut games = Game::read_iglu(&paths)?;
    if let Some(dialogs) = dialogs {
        Game::read_dialogs(&mut games, locate(dialogs, &["iglu-dialogs"])?)?;
    }
    let found = (games.len(), games.iter().filter(|game| game.ambiguous).count());
    if found != PAPERS_GAMES {
        warn(format!(
            "this data has {} games, {} ambiguous; the paper's has {} and {}",
            found.0, found.1, PAPERS_GAMES.0, PAPERS_GAMES.1
        ));
    }
    Ok(games)
}

/// At most `most` of the games, each given with its part and label. Parts keep their proportions,
/// and so do labels unless `share` of the sample is to be ambiguous. A smaller sample lies
/// within a larger one.
fn stratified(
    games: &[(usize, Part, bool)],
    most: usize,
    share: Option<f64>,
    seed: u64,
) -> Vec<usize> {
    let mut queue = Vec::new();
    for ((part, ambiguous), members) in group_indices(games.iter().map(|game| (game.1, game.2))) {
        let in_part = games.iter().filter(|game| game.1 == part).count() as f64;
        let weight = share.map_or(members.len() as f64, |share| {
            in_part * if ambiguous { share } else { 1.0 - share }
        });
        let members = shuffled(members, &mut stream(seed, &format!("sample {part:?} {ambiguous}")));
        queue.extend(
            members
                .into_iter()
                .enumerate()
                .map(|(turn, index)| ((turn as f64 + 0.5) / weight, games[index].0)),
        );
    }
    queue.sort_by(|a, b| a.0.total_cmp(&b.0));
    sorted(queue.into_iter().take(most).map(|(_, game)| game))
}
