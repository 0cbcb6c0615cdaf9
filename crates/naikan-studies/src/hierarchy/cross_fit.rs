//! Concept vectors for unseen parents.
//!
//! A test parent's vector needs some of its children, and a child's `o` has attended to its `s`.
//! So each child is scored against vectors built without its fold.

use faer::{Mat, MatRef};
use naikan_probe::{Concepts, Learner, RelationalEmbedding};
use naikan_stats::group_indices;
use rand_chacha::ChaCha8Rng;

use crate::Result;
use crate::random::shuffled;

const FOLDS: usize = 5;

/// How a method turns children into a vector for each parent.
pub(super) enum Builder {
    /// From the objects, through the pseudo-inverse at this rank.
    Relational(RelationalEmbedding, usize),
    /// From the objects less this bias: the same with `W = I`.
    Identity(Vec<f64>),
    Svm,
    Average,
    CentredAverage,
}

/// The fold of each child. A parent's children are dealt to different folds, so with two or more
/// it keeps a vector whichever fold is left out.
pub(super) fn folds(parents: &[&str], rng: &mut ChaCha8Rng) -> Vec<usize> {
    let dealt: Vec<usize> =
        group_indices(parents).into_values().flat_map(|children| shuffled(children, rng)).collect();
    let mut folds = vec![0; parents.len()];
    dealt.into_iter().enumerate().for_each(|(turn, child)| folds[child] = turn % FOLDS);
    folds
}

/// For each fold, the concepts built from the other folds' rows.
pub(super) fn concepts(
    builder: &Builder,
    rows: MatRef<'_, f64>,
    parents: &[&str],
    folds: &[usize],
) -> Result<Vec<Concepts>> {
    let without = |fold: usize| {
        let kept: Vec<usize> = (0..folds.len()).filter(|&child| folds[child] != fold).collect();
        let rows = Mat::from_fn(kept.len(), rows.ncols(), |row, column| rows[(kept[row], column)]);
        let labels: Vec<&str> = kept.iter().map(|&child| parents[child]).collect();
        Ok(match builder {
            Builder::Relational(embedding, rank) => {
                Concepts::relational(embedding, *rank, rows, &labels)
            }
            Builder::Identity(bias) => Concepts::average_from(bias, rows, &labels),
            Builder::Svm => Concepts::from_probe(&Learner::svm().fit(rows, &labels)?),
            Builder::Average => Concepts::input_average(rows, &labels),
            Builder::CentredAverage => Concepts::centred_average(rows, &labels),
        }?)
    };
    (0..FOLDS).map(without).collect()
}

/// Each child's predicted parent, by the concepts of its own fold.
pub(super) fn predict(
    concepts: &[Concepts],
    subjects: MatRef<'_, f64>,
    folds: &[usize],
) -> Result<Vec<String>> {
    let by_fold = concepts
        .iter()
        .map(|concepts| concepts.predict(subjects))
        .collect::<naikan_probe::Result<Vec<_>>>()?;
    Ok(folds.iter().enumerate().map(|(child, &fold)| by_fold[fold][child].into()).collect())
}

#[cfg(test)]
mod tests {
    use naikan_probe::Layers;
    use rand::Rng;

    use super::*;
    use crate::random::stream;

    const PARENTS: [&str; 5] = ["a", "b", "c", "d", "e"];
    const WIDTH: usize = 200;

    fn builders() -> [Builder; 5] {
        let identity = RelationalEmbedding::new(
            Mat::<f64>::identity(WIDTH, WIDTH),
            vec![0.0; WIDTH],
            Layers::new(0, 1),
        );
        let relational = Builder::Relational(identity.unwrap(), WIDTH);
        [
            relational,
            Builder::Identity(vec![0.0; WIDTH]),
            Builder::Svm,
            Builder::Average,
            Builder::CentredAverage,
        ]
    }

    /// Four children each. A state is its parent's direction and much noise of its own, and the
    /// object's state copies the subject's: the worst case for leaks.
    fn children(rng: &mut ChaCha8Rng) -> (Mat<f64>, Vec<&'static str>) {
        let states = Mat::from_fn(20, WIDTH, |child, axis| {
            rng.random_range(-1.0..1.0) + 6.0 * f64::from(axis == child % 5)
        });
        (states, (0..20).map(|child| PARENTS[child % 5]).collect())
    }

    #[test]
    fn no_child_helps_to_build_the_vectors_that_it_is_scored_against() {
        let mut rng = stream(0, "leak");
        let (states, parents) = children(&mut rng);
        let folds = folds(&parents, &mut rng);
        for builder in builders() {
            let before = concepts(&builder, states.as_ref(), &parents, &folds).unwrap();
            for child in 0..parents.len() {
                let mut changed = states.clone();
                changed[(child, 7)] += 5.0;
                let after = concepts(&builder, changed.as_ref(), &parents, &folds).unwrap();
                assert_eq!(after[folds[child]], before[folds[child]]);
                assert_ne!(after[(folds[child] + 1) % FOLDS], before[(folds[child] + 1) % FOLDS]);
                assert_eq!(after[folds[child]].names(), PARENTS);
            }
        }
    }

    #[test]
    fn shuffled_parents_give_chance_accuracy() {
        let accuracy = |builder: &Builder, shuffle: bool, cross_fit: bool| {
            let hits = (0..50).map(|round| {
                let mut rng = stream(round, "chance");
                let (states, parents) = children(&mut rng);
                let parents = if shuffle { shuffled(parents, &mut rng) } else { parents };
                let folds = folds(&parents, &mut rng);
                let concepts = concepts(builder, states.as_ref(), &parents, &folds).unwrap();
                let against: Vec<usize> =
                    folds.iter().map(|fold| (fold + usize::from(!cross_fit)) % FOLDS).collect();
                let predicted = predict(&concepts, states.as_ref(), &against).unwrap();
                predicted
                    .iter()
                    .zip(parents)
                    .filter(|(predicted, parent)| predicted == parent)
                    .count()
            });
            hits.sum::<usize>() as f64 / 1000.0
        };
        for builder in builders() {
            assert!(accuracy(&builder, false, true) > 0.9);
            // Chance is 0.2. Leaving a child out weakens its own parent a little, never the reverse.
            let chance = accuracy(&builder, true, true);
            assert!((0.12..0.25).contains(&chance), "{chance}");
            // The same data shows a leak plainly when there is one.
            assert!(accuracy(&builder, true, false) > 0.6);
        }
    }
}
