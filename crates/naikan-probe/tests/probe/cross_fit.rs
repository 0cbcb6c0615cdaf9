use naikan_probe::faer::{Mat, MatRef};
use naikan_probe::{Concepts, CrossFit, Folds, Layers, Learner, RelationalEmbedding, Result};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const PARENTS: [&str; 5] = ["a", "b", "c", "d", "e"];
const WIDTH: usize = 200;

type Builder = Box<dyn Fn(MatRef<'_, f64>, &[&str]) -> Result<Concepts>>;

fn builders() -> [Builder; 4] {
    let weight = Mat::<f64>::identity(WIDTH, WIDTH);
    let identity = RelationalEmbedding::new(weight, vec![0.0; WIDTH], Layers::new(0, 1)).unwrap();
    [
        Box::new(move |rows, labels| Concepts::relational(&identity, WIDTH, rows, labels)),
        Box::new(|rows, labels| Concepts::from_probe(&Learner::svm().fit(rows, labels)?)),
        Box::new(|rows, labels| Concepts::input_average(rows, labels)),
        Box::new(|rows, labels| Concepts::centred_average(rows, labels)),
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
    let (states, parents) = children(&mut ChaCha8Rng::seed_from_u64(0));
    let folds = Folds::new(&parents, 5, 0).unwrap();
    for builder in builders() {
        let before = CrossFit::new(&states, &parents, &folds, &builder).unwrap();
        for child in 0..parents.len() {
            let mut changed = states.clone();
            changed[(child, 7)] += 5.0;
            let after = CrossFit::new(&changed, &parents, &folds, &builder).unwrap();
            for (other, (after, before)) in after.held_out().zip(before.held_out()).enumerate() {
                assert_eq!(after == before, folds.of_rows()[other] == folds.of_rows()[child]);
                assert_eq!(after.names(), PARENTS);
            }
        }
    }
}

#[test]
fn shuffled_parents_give_chance_accuracy() {
    let accuracy = |builder: &Builder, shuffle: bool, cross_fit: bool| {
        let mut hits = 0;
        for round in 0..50 {
            let mut rng = ChaCha8Rng::seed_from_u64(round);
            let (states, mut parents) = children(&mut rng);
            if shuffle {
                parents.shuffle(&mut rng);
            }
            let folds = Folds::new(&parents, 5, round).unwrap();
            let fitted = CrossFit::new(&states, &parents, &folds, builder).unwrap();
            let on_all = builder(states.as_ref(), &parents).unwrap();
            let predicted =
                if cross_fit { fitted.predict(&states) } else { on_all.predict(&states) };
            hits += predicted.unwrap().iter().zip(&parents).filter(|(a, b)| a == b).count();
        }
        hits as f64 / 1000.0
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
