//! Intervals against SciPy.

use approx::assert_abs_diff_eq;
use naikan_stats::{Bootstrap, Error, Estimate, mean, mean_over_groups, wilson};

#[test]
fn resampling_groups_gives_the_binomial_quantiles_of_the_groups() {
    // 30 of 100 groups succeed, so a resample's mean is Binomial(100, 0.3) / 100 whatever the
    // groups' size. scipy.stats.binom.ppf([0.025, 0.975], 100, 0.3) is [21, 39].
    for size in [1, 5] {
        let groups: Vec<usize> = (0..100 * size).map(|item| item / size).collect();
        let values: Vec<f64> = groups.iter().map(|&group| f64::from(group < 30)).collect();
        let interval = Bootstrap::new(1).mean(&values, &groups).unwrap();
        assert_abs_diff_eq!(interval.low, 0.21, epsilon = 0.0101);
        assert_abs_diff_eq!(interval.high, 0.39, epsilon = 0.0101);
    }
}

#[test]
fn groups_count_equally_and_bad_input_is_refused() {
    assert_eq!(mean_over_groups(&[1.0, 1.0, 1.0, 0.0], &[0, 0, 0, 1]), Ok(0.5));
    let bootstrap = Bootstrap::new(0);
    assert_eq!(
        bootstrap.mean(&[1.0, 0.0], &[7, 7]),
        Err(Error::TooFewGroups { needed: 2, found: 1 })
    );
    assert_eq!(bootstrap.mean(&[1.0], &[1, 2]), Err(Error::Lengths { values: 1, labels: 2 }));
    assert!(matches!(bootstrap.mean(&[1.0, f64::NAN], &[1, 2]), Err(Error::NotFinite { .. })));
}

#[test]
fn wilson_matches_scipy() {
    // scipy.stats.binomtest(k, 10).proportion_ci(method="wilson")
    for (rate, low, high) in [(0.3, 0.107_791_267_4, 0.603_221_852_5), (1.0, 0.722_467_200_1, 1.0)]
    {
        let interval = wilson(rate, 10).unwrap();
        assert_abs_diff_eq!([interval.low, interval.high][..], [low, high][..], epsilon = 1e-9);
    }
    assert!(wilson(0.5, 0).is_err() && wilson(1.5, 3).is_err());
}

#[test]
fn a_paired_difference_is_the_mean_of_each_groups_difference() {
    // Every item has its own level, and 30 of 100 gain 1: the binomial of the first test again.
    let items = Vec::from_iter(0..100);
    let mean_with_gain = |gain: f64| {
        move |rows: &[usize]| {
            let value = |&row: &usize| 7.0 * row as f64 + if row < 30 { gain } else { 0.0 };
            mean(&Vec::from_iter(rows.iter().map(value))).ok()
        }
    };
    let gain = Bootstrap::new(1).difference(&items, mean_with_gain(1.0), mean_with_gain(0.0));
    let gain = gain.unwrap();
    let interval = gain.interval.unwrap();
    assert_abs_diff_eq!(gain.value, 0.3, epsilon = 1e-9);
    assert_abs_diff_eq!([interval.low, interval.high][..], [0.21, 0.39][..], epsilon = 0.0101);
}

#[test]
fn a_rate_gets_wilsons_interval_where_a_bootstrap_would_be_too_narrow() {
    let bootstrap = Bootstrap::new(0);
    let by_wilson = |rate, trials| Ok(Estimate::new(rate, wilson(rate, trials).unwrap()));
    let all_answered_rightly = [Some(true), None, Some(true), Some(true)];
    assert_eq!(bootstrap.estimate_rate(&all_answered_rightly, &[0, 1, 2, 3]), by_wilson(1.0, 3));
    let in_two_groups = bootstrap.estimate_mean_rate(&[1.0, 0.5, 0.0, 0.5], &[0, 0, 1, 1]);
    assert_eq!(in_two_groups, by_wilson(0.5, 4));
    let repeated = bootstrap.estimate_repeated_rate(&[true, false, true, false], &[0, 0, 1, 1]);
    assert_eq!(repeated, by_wilson(0.5, 2));
    assert_eq!(bootstrap.estimate_rate(&[None], &[0]), Err(Error::Empty));
}
