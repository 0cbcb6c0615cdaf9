//! The games, their split, and the samples drawn from them.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_data::PublicSet;
use naikan_data::blocks::{Game, Grouping, Part};
use naikan_io::{sha256, warn};
use naikan_kit::{Error, Random, Result, locate, to_json};
use naikan_stats::group_indices;

use super::results::{Counts, DataInfo, LEAST_GAMES};
use super::settings::{Flags, Settings};
use crate::lists::sorted;

const PAPERS_GAMES: usize = 6091;
const PAPERS_AMBIGUOUS_GAMES: usize = 573;

/// Numbers index `games`, and lists of them are sorted.
#[derive(Debug)]
pub(super) struct Data {
    pub(super) games: Vec<Game>,
    pub(super) parts: Vec<Part>,
    pub(super) grouping: Grouping,
    /// The games to generate for.
    pub(super) replied: Vec<usize>,
    /// The games to steer.
    pub(super) steered: Vec<usize>,
    pub(super) info: DataInfo,
}

impl Data {
    pub(super) fn new(flags: &Flags, settings: &Settings) -> Result<Self> {
        let source = Source::new(flags, settings)?;
        let seed = settings.seed;
        // All games are split before any are sampled, so a game's part is the same in every sample.
        let all_parts = Game::split(&source.games, settings.split, source.shares, seed)?;
        let kept = stratified(&members(&source.games, &all_parts), settings.games, None, seed);
        let games: Vec<Game> = kept.iter().map(|&game| source.games[game].clone()).collect();
        let parts: Vec<Part> = kept.iter().map(|&game| all_parts[game]).collect();

        let all = members(&games, &parts);
        let test = Vec::from_iter(all.iter().copied().filter(|game| game.part == Part::Test));
        let to_reply_to = if settings.probe_replies { &all } else { &test };
        let replied = stratified(to_reply_to, settings.replies, settings.ambiguous_share, seed);
        let steered = stratified(&test, settings.steered_games, None, seed);

        let info = DataInfo {
            source: source.name,
            sha256: sha256(to_json(&(&games, &parts, &replied))?),
            available: source.games.len(),
            games: Counts::new(all.iter().map(|game| (game.part, game.ambiguous))),
            with_dialog: games.iter().filter(|game| game.dialog.is_some()).count(),
        };
        if !info.games.is_enough() {
            let Counts { clear, ambiguous } = info.games;
            return Err(Error::Setting(format!(
                "training, validation and test each need {LEAST_GAMES} games of each label, and \
                 have {clear:?} clear and {ambiguous:?} ambiguous; raise --games"
            )));
        }
        Ok(Self { games, parts, grouping: settings.split, replied, steered, info })
    }

    pub(super) fn counts(&self, games: &[usize]) -> Counts {
        Counts::new(games.iter().map(|&game| (self.parts[game], self.games[game].ambiguous)))
    }

    /// All the games of one part.
    pub(super) fn part(&self, part: Part) -> Vec<usize> {
        self.within(0..self.games.len(), part)
    }

    /// Those games, with all that start from one grid side by side. Their prompts begin alike, and
    /// the model reads such a beginning once for each batch.
    pub(super) fn by_grid(&self, games: &[usize]) -> Vec<usize> {
        let mut games = games.to_vec();
        games.sort_by_cached_key(|&game| Vec::from_iter(self.games[game].start.blocks()));
        games
    }

    /// Results for `games` [by grid](Self::by_grid), back in the order of `games`.
    pub(super) fn in_order_of<T>(&self, games: &[usize], results: Vec<T>) -> Vec<T> {
        let mut by_game = BTreeMap::from_iter(self.by_grid(games).into_iter().zip(results));
        games.iter().filter_map(|game| by_game.remove(game)).collect()
    }

    pub(super) fn within(&self, games: impl IntoIterator<Item = usize>, part: Part) -> Vec<usize> {
        games.into_iter().filter(|&game| self.parts[game] == part).collect()
    }
}

struct Source {
    name: String,
    games: Vec<Game>,
    /// Of training, validation and test.
    shares: [f64; 3],
}

impl Source {
    fn new(flags: &Flags, settings: &Settings) -> Result<Self> {
        let default = settings.preset.pick(None, Some(Path::new("iglu")));
        match flags.study.data.as_deref().or(default) {
            Some(data) => Ok(Self {
                name: format!("IGLU 2022 single-turn, by {}", PublicSet::named("iglu")?.credit),
                games: read_iglu(data, flags.dialogs.as_deref())?,
                shares: [0.764, 0.122, 0.114],
            }),
            None if flags.dialogs.is_some() => Err(Error::Setting("--dialogs needs --data".into())),
            None => Ok(Self {
                name: "generated minimal pairs, not IGLU".into(),
                games: Game::generate(settings.games / 2, settings.seed),
                shares: [0.6, 0.2, 0.2],
            }),
        }
    }
}

fn read_iglu(data: &Path, dialogs: Option<&Path>) -> Result<Vec<Game>> {
    let mut paths = vec![locate(data, &["iglu"])?];
    if !data.exists() {
        paths.push(locate(Path::new("iglu-states"), &["iglu-states"])?);
    }
    let mut games = Game::read_iglu(&paths)?;
    if let Some(dialogs) = dialogs {
        Game::read_dialogs(&mut games, locate(dialogs, &["iglu-dialogs"])?)?;
    }
    let ambiguous = games.iter().filter(|game| game.ambiguous).count();
    if games.len() != PAPERS_GAMES || ambiguous != PAPERS_AMBIGUOUS_GAMES {
        warn(format!(
            "this data has {} games, {ambiguous} ambiguous; the paper's has {PAPERS_GAMES} and \
             {PAPERS_AMBIGUOUS_GAMES}",
            games.len()
        ));
    }
    Ok(games)
}

/// A game as sampling sees it.
#[derive(Clone, Copy)]
struct Member {
    index: usize,
    part: Part,
    ambiguous: bool,
}

fn members(games: &[Game], parts: &[Part]) -> Vec<Member> {
    let member = |index| Member { index, part: parts[index], ambiguous: games[index].ambiguous };
    (0..games.len()).map(member).collect()
}

/// At most `most` of the games. Parts keep their proportions, and so do labels unless `share` of
/// the sample is to be ambiguous. A smaller sample lies within a larger one.
fn stratified(games: &[Member], most: usize, share: Option<f64>, seed: u64) -> Vec<usize> {
    let strata = group_indices(games.iter().map(|game| (game.part, game.ambiguous)));
    let mut queue = Vec::new();
    for ((part, ambiguous), stratum) in strata {
        let in_part = games.iter().filter(|game| game.part == part).count() as f64;
        let weight = match share {
            None => stratum.len() as f64,
            Some(share) if ambiguous => in_part * share,
            Some(share) => in_part * (1.0 - share),
        };
        // A stratum's games join the queue at even steps, which are shorter the more it weighs.
        let mut random = Random::new(seed, &format!("sample {part:?} {ambiguous}"));
        for (turn, member) in random.shuffled(stratum).into_iter().enumerate() {
            let place = (turn as f64 + 0.5) / weight;
            queue.push((place, games[member].index));
        }
    }
    queue.sort_by(|(place, _), (other, _)| place.total_cmp(other));
    sorted(queue.into_iter().take(most).map(|(_, game)| game))
}
