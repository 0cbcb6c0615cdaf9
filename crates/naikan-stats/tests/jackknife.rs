//! The jackknife against SciPy, and its coverage of known values.

use approx::assert_abs_diff_eq;
use naikan_stats::{Estimate, Interval, Jackknife, mean, wilson};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn ends(estimate: Option<Estimate>) -> [f64; 2] {
    let Interval { low, high } = estimate.unwrap().interval.unwrap();
    [low, high]
}

fn mean_of(values: &[f64]) -> impl Fn(&[usize]) -> Option<f64> {
    |rows| mean(&Vec::from_iter(rows.iter().map(|&row| values[row]))).ok()
}

#[test]
fn a_mean_of_equal_groups_has_students_interval_for_their_means() {
    // scipy.stats.ttest_1samp([2, 3, 7, 8], 0).confidence_interval()
    let values = [1.0, 3.0, 3.0, 3.0, 5.0, 9.0, 8.0, 8.0];
    let found = Jackknife::new(&[0, 0, 1, 1, 2, 2, 3, 3]).mean(&values);
    assert_abs_diff_eq!(ends(found)[..], [0.315_565_9, 9.684_434_1][..], epsilon = 1e-6);
}

#[test]
fn seeds_add_their_variance_as_in_welchs_test() {
    // scipy.stats.ttest_ind([2, 3, 7, 8], [-1, 0, 1], equal_var=False).confidence_interval()
    let jackknife = Jackknife::new(&[0, 1, 2, 3]).with_seeds(&[4.0, 5.0, 6.0]);
    assert_abs_diff_eq!(
        ends(jackknife.mean(&[2.0, 3.0, 7.0, 8.0]))[..],
        [0.545_182_8, 9.454_817_2][..],
        epsilon = 1e-6
    );
}

#[test]
fn seeds_widen_a_share_even_where_the_groups_agree() {
    let groups = Vec::from_iter((0..300).map(|row| row / 3));
    let flags = [true, true, false].repeat(100);
    let low = |by_seed: &[f64]| ends(Jackknife::new(&groups).with_seeds(by_seed).rate(&flags))[0];
    assert_eq!(low(&[2.0 / 3.0; 3]), low(&[]));
    assert!(low(&[]) > 0.55 && low(&[1.0, 2.0 / 3.0, 1.0 / 3.0]) < 0.2);
}

#[test]
fn groups_that_all_agree_give_no_point_for_an_interval() {
    let groups = [0, 0, 0, 1, 1, 1, 2, 2, 2];
    let jackknife = Jackknife::new(&groups);
    let of_three_trials = wilson(0.0, 3).unwrap().high;
    assert_eq!(ends(jackknife.rate(&[false; 9])), [0.0, of_three_trials]);
    assert_eq!(
        ends(jackknife.difference_of_shares(|_| Some(0.0))),
        [-of_three_trials, of_three_trials]
    );
    assert_eq!(jackknife.mean(&[0.1; 9]).unwrap().interval, None);
}

#[test]
fn what_cannot_be_estimated_is_none() {
    assert_eq!(Jackknife::new(&[7, 7]).mean(&[1.0, 0.0]).unwrap().interval, None);
    assert_eq!(Jackknife::new(&[0u8; 0]).rate(&[]), None);
    let jackknife = Jackknife::new(&[0, 1, 2]);
    assert_eq!(jackknife.mean(&[1.0, 2.0]), None);
    assert_eq!(jackknife.mean(&[1.0, 2.0, f64::NAN]), None);
    assert_eq!(jackknife.share(|_| Some(1.5)), None);
    let needs_row_0 = |rows: &[usize]| rows.contains(&0).then_some(rows.len() as f64);
    assert_eq!(jackknife.estimate(needs_row_0).unwrap().interval, None);
}

/// A group's rows succeed with one of two rates, so they are alike, and groups have 2 to 10 rows.
#[test]
fn intervals_of_rates_and_of_their_differences_cover_the_truth() {
    const RUNS: usize = 2000;
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for count in [3, 6, 12, 32] {
        let groups = Vec::from_iter((0..count).flat_map(|group| vec![group; 2 + group * 4 % 9]));
        let jackknife = Jackknife::new(&groups);
        for (rate, spread) in [(0.5, 0.3), (0.85, 0.15), (0.03, 0.02)] {
            let mut draw = || {
                let rates = Vec::from_iter(
                    (0..count).map(|_| rate + if rng.random() { spread } else { -spread }),
                );
                Vec::from_iter(groups.iter().map(|&group| f64::from(rng.random_bool(rates[group]))))
            };
            let mut covered = [0.0; 2];
            for _ in 0..RUNS {
                let first = draw();
                let differences = Vec::from_iter(first.iter().zip(draw()).map(|(a, b)| a - b));
                let [low, high] = ends(jackknife.share(mean_of(&first)));
                covered[0] += f64::from(low <= rate && rate <= high) / RUNS as f64;
                let [low, high] = ends(jackknife.difference_of_shares(mean_of(&differences)));
                covered[1] += f64::from(low <= 0.0 && 0.0 <= high) / RUNS as f64;
            }
            println!("{count} groups, rate {rate}: {covered:.3?}");
            assert!(covered.iter().all(|&share| share > 0.93), "{count} {rate}: {covered:?}");
            let should_be_exact = count == 32 && rate > 0.1;
            assert!(!should_be_exact || covered.iter().all(|&share| share < 0.975), "{covered:?}");
        }
    }
}
