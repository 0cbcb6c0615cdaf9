//! Results against NumPy and SciPy (fixtures/make.py), and the inputs that must be refused.

use approx::assert_abs_diff_eq;
use faer::{Mat, mat};
use naikan_linalg::{Error, JacobianMean, Subspace, Svd, overlap, principal_angles, to_nalgebra};

fn reference<T: FromIterator<f64>>(name: &str) -> T {
    fixture(name).as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

fn fixture(name: &str) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(include_str!("fixtures/scipy.json")).unwrap()[name]
        .take()
}

fn matrix(name: &str) -> Mat<f64> {
    let rows: Vec<Vec<f64>> = serde_json::from_value(fixture(name)).unwrap();
    Mat::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column])
}

#[test]
fn svd_and_pseudo_inverse_match_numpy_from_either_matrix_type() {
    let (input, expected) = (matrix("matrix"), matrix("pseudo_inverse_rank_3"));
    let values: Vec<f64> = reference("singular_values");
    for svd in [Svd::truncated(&input, 4), Svd::truncated(to_nalgebra(&input), 4)] {
        let svd = svd.unwrap();
        assert_abs_diff_eq!(svd.values(), &values[..4], epsilon = 1e-12);
        let inverse = svd.pseudo_inverse(3).unwrap();
        assert!((inverse.to_dense() - &expected).norm_max() < 1e-12);
        let applied = inverse.apply(Mat::<f64>::identity(7, 7)).unwrap();
        assert!((applied.transpose() - &expected).norm_max() < 1e-12);
    }
}

#[test]
fn angles_and_overlap_match_scipy() {
    let [a, b] = ["a", "b"].map(|name| Subspace::of_columns(matrix(name)).unwrap());
    let expected: Vec<f64> = reference("angles");
    let mean_square = expected.iter().map(|angle| angle.cos().powi(2)).sum::<f64>() / 3.0;
    for (a, b) in [(&a, &b), (&b, &a)] {
        assert_abs_diff_eq!(principal_angles(a, b).unwrap()[..], expected[..], epsilon = 1e-12);
        assert_abs_diff_eq!(overlap(a, b).unwrap(), mean_square, epsilon = 1e-12);
    }
}

#[test]
fn a_tiny_angle_is_not_rounded_to_zero() {
    let line = |slope: f64| Subspace::of_columns(mat![[1.0], [slope]]).unwrap();
    let angles = principal_angles(&line(0.0), &line(1e-10)).unwrap();
    assert_abs_diff_eq!(angles[0], 1e-10, epsilon = 1e-15);
}

#[test]
fn degenerate_and_extreme_matrices_decompose() {
    for size in [1, 11, 200] {
        let cases: [&dyn Fn(usize, usize) -> f64; 5] = [
            &|_, _| 0.0,
            &|i, j| ((i + 1) * (j + 2)) as f64,
            &|i, j| f64::from(i == j),
            &|i, j| 1e200 * ((i * 7 + j * j) % 5) as f64,
            &|i, j| 1e-200 * ((i * i + j * 3) % 7) as f64,
        ];
        for entry in cases {
            let input = Mat::from_fn(size, size, entry);
            let svd = Svd::new(&input).unwrap();
            let scaled = Mat::from_fn(size, size, |i, k| svd.u()[(i, k)] * svd.values()[k]);
            assert!((scaled * svd.v().transpose() - &input).norm_max() <= 1e-11 * input.norm_max());
        }
    }
}

#[test]
fn impossible_ranks_and_non_finite_input_are_errors() {
    let rank_two = mat![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]];
    let svd = Svd::new(&rank_two).unwrap();
    assert!(matches!(svd.pseudo_inverse(3), Err(Error::BelowFloor { rank: 3, found: 2, .. })));
    assert!(matches!(
        svd.pseudo_inverse_with_floor(2, 0.5),
        Err(Error::BelowFloor { found: 1, .. })
    ));
    assert!(matches!(svd.pseudo_inverse_with_floor(2, f64::NAN), Err(Error::Floor { .. })));
    assert!(matches!(Subspace::of_columns(&rank_two), Err(Error::BelowFloor { .. })));
    for rank in [0, 4] {
        assert_eq!(Svd::truncated(&rank_two, rank).unwrap_err(), Error::Rank { rank, most: 3 });
    }
    assert!(matches!(Svd::new(Mat::<f64>::zeros(0, 3)), Err(Error::Empty { .. })));
    let error = Svd::new(mat![[1.0, 2.0], [f64::NAN, 0.0]]).unwrap_err();
    assert_eq!(error.to_string(), "the matrix has NaN at row 1, column 0");
    let inverse = svd.pseudo_inverse(2).unwrap();
    assert!(matches!(inverse.apply(mat![[1.0, 2.0]]), Err(Error::Size { .. })));
}

#[test]
fn the_mean_uses_each_samples_own_jacobian_for_its_bias_and_survives_bad_samples() {
    let mut mean = JacobianMean::default();
    assert!(mean.clone().finish().is_err());
    mean.add(mat![[1.0, 2.0]], &[1.0, 1.0], &[4.0]).unwrap();
    assert!(mean.add(mat![[1.0, f64::INFINITY]], &[1.0, 1.0], &[4.0]).is_err());
    assert!(mean.add(mat![[1.0]], &[1.0], &[4.0]).is_err());
    mean.add(to_nalgebra(mat![[3.0, 0.0]]), &[2.0, 5.0], &[1.0]).unwrap();
    assert_eq!(mean.count(), 2);
    assert_eq!(mean.finish().unwrap(), (mat![[2.0, 1.0]], vec![(1.0 - 5.0) / 2.0]));
}
