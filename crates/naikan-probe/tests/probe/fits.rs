use faer::{Mat, mat};
use naikan_probe::{Learner, Probe, Tfidf};
use serde_json::from_value;

use crate::common::*;

fn cases() -> Vec<(Mat<f64>, Vec<String>, serde_json::Value)> {
    let case = |case: &serde_json::Value| {
        (matrix(&case["x"]), from_value(case["labels"].clone()).unwrap(), case.clone())
    };
    fixture()["probes"].as_array().unwrap().iter().map(case).collect()
}

#[test]
fn coefficients_match_scikit_learn_for_wide_badly_scaled_and_correlated_features() {
    let mut worst = 0.0_f64;
    for (x, labels, case) in cases() {
        for fit in case["fits"].as_array().unwrap() {
            let learner = Learner::new(from_value(fit["method"].clone()).unwrap()).with_c(0.3);
            let learner = learner
                .with_balance(fit["balanced"] == true)
                .with_standardising(fit["standardise"] == true);
            let (probe, expected) = (learner.fit(&x, &labels).unwrap(), matrix(&fit["weights"]));
            let intercepts: Vec<f64> = from_value(fit["intercepts"].clone()).unwrap();
            // Column by column, so that the weights of large features count too.
            let columns = probe
                .weights()
                .col_iter()
                .zip(expected.col_iter())
                .map(|(ours, theirs)| (ours - theirs).norm_max() / theirs.norm_max());
            let intercepts = probe
                .intercepts()
                .iter()
                .zip(intercepts)
                .map(|(ours, theirs)| (ours - theirs).abs() / theirs.abs().max(1.0));
            let error = columns.chain(intercepts).fold(0.0, f64::max);
            assert!(
                probe.converged() && error < 1e-4,
                "{} {:?}, {learner:?}: {error:e}",
                case["name"],
                x.shape()
            );
            worst = worst.max(error);
        }
        let nearest: Vec<String> = from_value(case["nearest"].clone()).unwrap();
        assert_eq!(
            Learner::mean_difference().fit(&x, &labels).unwrap().predict(&x).unwrap(),
            nearest
        );
    }
    println!("worst relative error {worst:.1e}");
}

#[test]
fn neither_the_order_of_rows_nor_a_warm_start_changes_a_fit() {
    for (x, labels, _) in cases() {
        for learner in [Learner::logistic(), Learner::svm().with_standardising(true)] {
            let warm = learner.path(&x, &labels, &[1e-3, 0.1, 100.0]).unwrap().remove(2);
            let cold = learner
                .with_c(100.0)
                .fit(x.reverse_rows(), &Vec::from_iter(labels.iter().rev()))
                .unwrap();
            assert!(warm.converged() && cold.converged() && warm.classes() == cold.classes());
            assert!(
                (warm.weights() - cold.weights()).norm_max() < 1e-6 * cold.weights().norm_max()
            );
        }
    }
}

#[test]
fn standardising_drops_a_constant_column_and_keeps_a_tiny_one() {
    let x = Mat::from_fn(
        30,
        2,
        |row, column| if column == 0 { 0.1 } else { (row as f64 - 14.5) * 1e-13 },
    );
    let labels = Vec::from_iter((0..30).map(|row| if row < 15 { "10" } else { "2" }));
    let probe = Learner::logistic().with_standardising(true).fit(&x, &labels).unwrap();
    assert_eq!(probe.predict(&x).unwrap(), labels);
    // Numbers sort as numbers, so "10" is the positive class.
    assert_eq!(
        (probe.direction("10").unwrap(), probe.direction("2").unwrap()),
        (vec![0.0, -1.0], vec![0.0, 1.0])
    );
    let probabilities = probe.probabilities(&x).unwrap();
    assert!(probabilities[(0, 1)] > 0.9 && (probabilities.row(0).sum() - 1.0).abs() < 1e-12);
}

#[test]
fn a_probe_survives_saving_exactly() {
    let folder = tempfile::tempdir().unwrap();
    for (x, labels, _) in &cases()[..2] {
        let probe = Learner::svm().fit(x, labels).unwrap();
        probe.save(folder.path().join("probe")).unwrap();
        assert_eq!(Probe::load(folder.path().join("probe")).unwrap(), probe);
    }
}

#[test]
fn tfidf_matches_scikit_learn() {
    let texts: Vec<String> = from_value(fixture()["texts"].clone()).unwrap();
    assert!(
        (Tfidf::fit(&texts[..3], 100).features(&texts) - matrix(&fixture()["tfidf"])).norm_max()
            < 1e-12
    );
    assert_eq!(
        Tfidf::fit(&texts, 3)
            .features(&["red block"])
            .row(0)
            .iter()
            .filter(|&&value| value > 0.0)
            .count(),
        3
    );
}

#[test]
fn bad_input_is_named() {
    for learner in [Learner::logistic(), Learner::svm(), Learner::mean_difference()] {
        let x = mat![[0.0], [1.0]];
        assert_fails(learner.fit(&x, &["a", "a"]), "at least 2 different labels");
        assert_fails(learner.fit(&x, &["a", "b", "a"]), "2 rows came with 3 labels");
        assert_fails(learner.fit(mat![[0.0], [f64::NAN]], &["a", "b"]), "NaN");
        assert_fails(learner.fit(mat![[0.0], [1e300]], &["a", "b"]), "too large");
        assert_fails(learner.with_c(0.0).fit(&x, &["a", "b"]), "C must be positive");
        assert_fails(learner.fit(&x, &["a", "b"]).unwrap().predict(mat![[0.0, 1.0]]), "width");
    }
}

#[test]
fn a_fit_of_wide_correlated_features_has_no_gradient_left() {
    let noise = |i: usize, j: usize| (((i * 7919 + j * j * 31) as f64).sin() * 1e4).fract();
    let latent = Mat::from_fn(600, 450, |i, j| noise(i, j) / (1.0 + j as f64).sqrt());
    let x = naikan_linalg::kernels::product(
        latent.as_ref(),
        Mat::from_fn(450, 450, |i, j| noise(i + 600, j)).as_ref(),
    )
    .unwrap();
    for (classes, c) in [(2, 1.0), (2, 1e6), (3, 1.0)] {
        let class = |i: usize| ((2.0 + latent[(i, 0)] + latent[(i, 5)]) * 1.5) as usize % classes;
        let labels: Vec<_> = (0..600).map(|i| class(i).to_string()).collect();
        let probe = Learner::logistic().with_c(c).fit(&x, &labels).unwrap();
        // The last class's weights are C times the rows, summed by how far each falls short of it.
        let p = probe.probabilities(&x).unwrap();
        let short = Mat::from_fn(1, 600, |_, i| {
            c * (f64::from(class(i) == classes - 1) - p[(i, classes - 1)])
        });
        let (expected, weights) =
            (naikan_linalg::kernels::product(short.as_ref(), x.as_ref()).unwrap(), probe.weights());
        let error =
            (weights.row(weights.nrows() - 1) - expected.row(0)).norm_max() / expected.norm_max();
        assert!(probe.converged() && error < 1e-4, "{classes} classes, C = {c}: {error:e}");
    }
}
