use std::sync::atomic::{AtomicUsize, Ordering};

use faer::Mat;
use naikan_probe::{Learner, Part, Search, shuffle_labels, split_groups, sweep};
use rand::{Rng, SeedableRng};

use crate::common::*;

/// More features than training rows, so that a leak would score perfectly. Groups of three.
fn data() -> (Mat<f64>, Vec<&'static str>, Vec<usize>) {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let x = Mat::from_fn(120, 100, |row, column| {
        rng.random_range(-1.0..1.0) + f64::from(column < 20 && row % 2 == 0)
    });
    (x, (0..120).map(|row| ["b", "a"][row % 2]).collect(), (0..120).map(|row| row / 3).collect())
}

fn search() -> Search {
    Search::new(Learner::logistic().with_balance(true).with_standardising(true))
}

#[test]
fn test_rows_change_nothing_that_is_fitted_or_chosen() {
    let (x, labels, groups) = data();
    let parts = Part::split(&labels, &groups, [0.6, 0.2, 0.2], 0).unwrap();
    let folds = split_groups(&labels, &groups, &[1.0; 4], 0).unwrap();
    let folds = Vec::from_iter(
        folds.into_iter().zip(&parts).map(|(fold, &part)| (part != Part::Test).then_some(fold)),
    );
    let spoiled =
        Mat::from_fn(
            120,
            100,
            |row, column| if parts[row] == Part::Test { 1e3 } else { x[(row, column)] },
        );
    for cross in [false, true] {
        let run = |x| {
            if cross {
                search().cross_validate(x, &labels, &folds)
            } else {
                search().validate(x, &labels, &parts)
            }
            .unwrap()
        };
        let (plain, other) = (run(&x), run(&spoiled));
        assert_eq!((&plain.probe, &plain.tried), (&other.probe, &other.tried));
        assert!(
            plain.converged
                && plain.test.unwrap().macro_f1 > 0.9
                && other.test.unwrap().macro_f1 < 0.5
        );
    }
    assert_fails(search().validate(&x, &labels, &[Part::Train; 120]), "the validation rows need 2");
}

#[test]
fn shuffled_labels_score_at_chance() {
    let (x, labels, groups) = data();
    let parts = Part::split(&labels, &groups, [0.6, 0.2, 0.2], 0).unwrap();
    let score = |&seed: &u64| {
        search()
            .validate(&x, &shuffle_labels(&labels, &parts, seed)?, &parts)
            .map(|found| found.test.unwrap().macro_f1)
    };
    let mean = sweep(&Vec::from_iter(0..40), 12_000, score).unwrap().iter().sum::<f64>() / 40.0;
    assert!((0.43..0.56).contains(&mean), "{mean}");
}

#[test]
fn a_sweep_keeps_order_stops_at_an_error_and_holds_one_huge_layer_at_a_time() {
    let (live, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = |&key: &usize| {
        most.fetch_max(live.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(2));
        live.fetch_sub(1, Ordering::SeqCst);
        if key < 20 { Ok(key) } else { Err(key) }
    };
    let keys = Vec::from_iter(0..30);
    assert_eq!(sweep(&keys[..20], 1 << 28, work), Ok(keys[..20].to_vec()));
    assert_eq!(most.load(Ordering::SeqCst), 1);
    assert_eq!(sweep(&keys, 1, work), Err(20));
}
