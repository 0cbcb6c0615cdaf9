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

/// `values` between two fixed rotations, 40 rows taller than wide.
fn with_spectrum(values: &[f64]) -> (Mat<f64>, Mat<f64>) {
    let n = values.len();
    let noise = |rows, salt: usize| {
        Mat::from_fn(rows, n, |i, j| (((i * 7919 + j * j * 31 + salt) as f64).sin() * 1e4).fract())
    };
    let [u, v] = [(n + 40, 1), (n, 2)]
        .map(|(rows, salt)| naikan_linalg::kernels::thin_qr(noise(rows, salt).as_ref()).unwrap().0);
    (Mat::from_fn(n + 40, n, |i, j| u[(i, j)] * values[j]) * v.transpose(), v)
}

const RANK: usize = 40;
type Spectrum = (&'static str, fn(f64) -> f64);
const SPECTRA: [Spectrum; 10] = [
    ("slow", |i| 1.0 / (1.0 + i / 20.0)),
    ("nearly flat", |i| 1.0 - i / 7000.0),
    ("steep", |i| 0.7_f64.powf(i)),
    ("one value far above the rest", |i| if i == 0.0 { 200.0 } else { 1.0 / (1.0 + i / 20.0) }),
    ("repeated more than a block", |i| if i < 40.0 { 3.0 } else { 1.0 / i }),
    ("of low rank", |i| if i < 40.0 { 50.0 - i } else { 0.0 }),
    ("small", |i| 1e-6 / (1.0 + i)),
    ("smaller", |i| 1e-9 / (1.0 + i)),
    ("too large for f32", |i| 1e45 / (1.0 + i / 20.0)),
    ("tiny", |i| 1e-120 / (1.0 + i)),
];

#[test]
fn a_loose_tolerance_holds_for_every_triplet_whatever_the_spectrum() {
    for (name, value) in SPECTRA {
        let values: Vec<f64> = (0..700).map(|i| value(f64::from(i))).collect();
        let (a, _) = with_spectrum(&values);
        for tolerance in [0.05, 1e-3] {
            let svd = Svd::truncated_within(&a, RANK, tolerance).unwrap();
            for (index, &found) in svd.values().iter().enumerate() {
                let (u, v) = (svd.u().col(index), svd.v().col(index));
                let what = format!("{name}, {tolerance}, triplet {index}");
                assert!((found / values[index] - 1.0).abs() <= tolerance, "{what}");
                assert!((a.transpose() * u - v * found).norm_l2() <= tolerance * found, "{what}");
                assert!((&a * v - u * found).norm_l2() <= 1e-6 * values[0], "{what}");
            }
        }
    }
}

#[test]
fn the_leading_triplets_are_exact_whatever_the_spectrum() {
    for (name, value) in SPECTRA {
        let values: Vec<f64> = (0..700).map(|i| value(f64::from(i))).collect();
        let (a, v) = with_spectrum(&values);
        let svd = Svd::truncated(&a, RANK).unwrap();
        assert!(
            svd.values().iter().zip(&values).all(|(a, b)| (a / b - 1.0).abs() < 1e-8),
            "{name}"
        );
        let exact = v.subcols(0, RANK);
        assert!((svd.v() - exact * (exact.transpose() * svd.v())).norm_max() < 1e-7, "{name}");
        assert!(
            (&a * exact * exact.transpose() - svd.to_dense()).norm_max() < 1e-8 * values[0],
            "{name}"
        );
    }
    assert_eq!(
        Svd::truncated_within(mat![[1.0]], 1, 0.0).unwrap_err(),
        Error::Tolerance { tolerance: 0.0 }
    );
}

#[test]
fn a_sketch_nears_the_leading_subspace_with_each_power_step() {
    let (a, v) =
        with_spectrum(&Vec::from_iter((0..200).map(|i| 1.0 / (1.0 + f64::from(i) / 20.0))));
    let exact = Subspace::of_columns(v.subcols(0, 10)).unwrap();
    let overlaps = [0, 1, 2, 12].map(|steps| {
        let sketch = naikan_linalg::Sketch::new(10).with_power_steps(steps);
        let svd =
            sketch.svd::<Error>(a.shape(), |x| Ok(&a * x), |y| Ok(a.transpose() * y)).unwrap();
        overlap(svd.pseudo_inverse(10).unwrap().subspace(), &exact).unwrap()
    });
    assert!(overlaps.is_sorted() && overlaps[0] < 0.9 && overlaps[3] > 1.0 - 1e-6, "{overlaps:?}");
}

#[test]
fn a_rough_product_is_good_to_a_millionth() {
    let (x, _) = with_spectrum(&[2.0; 101]);
    let (weights, v) = (
        Vec::from_iter((0..141).map(|i| 1e60 * f64::from(i % 5))),
        Vec::from_iter((0..101).map(|i| 1e-70 * f64::from(i).cos())),
    );
    let moved = &x * faer::ColRef::from_slice(&v);
    let exact = x.transpose() * faer::Col::from_fn(141, |i| moved[i] * weights[i]);
    let rough = naikan_linalg::kernels::RoughGram::new(x.as_ref()).times(&weights, &v).unwrap();
    assert!((faer::ColRef::from_slice(&rough) - &exact).norm_max() < 1e-6 * exact.norm_max());
}
