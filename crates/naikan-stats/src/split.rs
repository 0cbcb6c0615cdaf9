use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, group_indices};

/// What a row is used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Fitting.
    Train,
    /// Choosing settings.
    Validation,
    /// The final score, and nothing else.
    Test,
}

impl Part {
    /// In the order of their use.
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    /// [`split_groups`] into the three parts.
    pub fn split<L: Ord, G: Ord>(
        labels: &[L],
        groups: &[G],
        shares: [f64; 3],
        seed: u64,
    ) -> Result<Vec<Self>> {
        Ok(split_groups(labels, groups, &shares, seed)?
            .into_iter()
            .map(|part| Self::ALL[part])
            .collect())
    }
}

/// Divides rows among parts of the given relative sizes, and returns each row's part.
///
/// A group is never divided, and each label is spread as evenly as that allows. The order of the
/// rows does not matter. For rows without groups, give each its own.
///
/// ```
/// let labels = ["yes", "no", "yes", "no", "yes", "no"];
/// let parts = naikan_stats::split_groups(&labels, &[1, 1, 2, 2, 3, 3], &[2.0, 1.0], 0)?;
/// assert!(parts[0] == parts[1] && parts.iter().sum::<usize>() == 2);
/// # Ok::<(), naikan_stats::Error>(())
/// ```
pub fn split_groups<L: Ord, G: Ord>(
    labels: &[L],
    groups: &[G],
    shares: &[f64],
    seed: u64,
) -> Result<Vec<usize>> {
    if labels.len() != groups.len() {
        return Err(Error::Lengths { values: groups.len(), labels: labels.len() });
    } else if shares.len() < 2 || !shares.iter().all(|&share| share > 0.0 && share.is_finite()) {
        return Err(Error::Shares { shares: shares.into() });
    }
    let mut members = Vec::from_iter(group_indices(groups).into_values());
    if members.len() < shares.len() {
        return Err(Error::TooFewGroups { needed: shares.len(), found: members.len() });
    }
    let classes = Vec::from_iter(group_indices(labels).into_values());
    let mut class_of = vec![0; labels.len()];
    (0..)
        .zip(&classes)
        .for_each(|(class, rows)| rows.iter().for_each(|&row| class_of[row] = class));
    // Large groups go first, so that the small ones can even things out. Only the magnitude of
    // a size counts, which leaves the order mostly to chance.
    members.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    members.sort_by_key(|rows| std::cmp::Reverse(rows.len().ilog(4)));

    // The share of each class that each part has. Σ held² / share is least when all are in proportion.
    let mut held = vec![vec![0.0; classes.len()]; shares.len()];
    let (mut parts, mut empty) = (vec![0; labels.len()], vec![true; shares.len()]);
    for (done, rows) in members.iter().enumerate() {
        let counts = group_indices(rows.iter().map(|&row| class_of[row]));
        let added = Vec::from_iter(
            counts
                .iter()
                .map(|(&class, rows)| (class, rows.len() as f64 / classes[class].len() as f64)),
        );
        let cost = |&part: &usize| {
            added.iter().map(|&(class, more)| (2.0 * held[part][class] + more) * more).sum::<f64>()
                / shares[part]
        };
        let must_fill = members.len() - done <= empty.iter().filter(|&&empty| empty).count();
        let open = (0..shares.len()).filter(|&part| empty[part] || !must_fill);
        let part = open.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
        added.iter().for_each(|&(class, more)| held[part][class] += more);
        rows.iter().for_each(|&row| parts[row] = part);
        empty[part] = false;
    }
    Ok(parts)
}
