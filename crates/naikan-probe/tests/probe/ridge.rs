use naikan_probe::{Origin, Probe, Regression, Ridge, RidgeSearch, r_squared};
use serde_json::{Value, from_value};

use crate::common::*;

fn cases() -> Vec<Value> {
    let cases: Vec<Value> = from_value(fixture()["ridge"].clone()).unwrap();
    assert!(cases.len() > 3);
    cases
}

fn numbers(value: &Value) -> Vec<f64> {
    from_value(value.clone()).unwrap()
}

/// The largest difference, relative to the largest expected entry.
fn error(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let differences = found.iter().zip(expected).map(|(a, b)| (a - b).abs());
    differences.fold(0.0, f64::max) / expected.iter().map(|value| value.abs()).fold(0.0, f64::max)
}

/// Every fourth row is a test row.
fn folds(rows: usize) -> Vec<Option<usize>> {
    (0..rows).map(|row| [Some(0), Some(1), Some(2), None][row % 4]).collect()
}

#[test]
fn ridge_coefficients_equal_those_of_scikit_learn() {
    let mut worst = 0f64;
    for case in cases() {
        for expected in case["fits"].as_array().unwrap() {
            let ridge = Ridge::new(3.0).with_standardising(expected["standardise"] == true);
            let found = ridge.fit(matrix(&case["x"]), &numbers(&case["y"])).unwrap();
            worst = worst.max(error(found.weights(), &numbers(&expected["weights"])));
            worst =
                worst.max(error(&[found.intercept()], &[expected["intercept"].as_f64().unwrap()]));
        }
    }
    println!("ridge: {worst:.1e}");
    assert!(worst < 1e-8, "{worst:e}");
}

#[test]
fn the_search_scores_and_chooses_as_scikit_learn_does() {
    for case in cases() {
        let values = numbers(&case["y"]);
        let search = RidgeSearch::default();
        let found =
            search.cross_validate(matrix(&case["x"]), &values, &folds(values.len())).unwrap();

        let expected = &case["search"];
        let tried: Vec<(f64, f64)> = from_value(expected["tried"].clone()).unwrap();
        let scores = |tried: &[(f64, f64)]| Vec::from_iter(tried.iter().map(|&(_, r2)| r2));
        assert!(error(&scores(&found.tried), &scores(&tried)) < 1e-8);
        assert_eq!(found.alpha, expected["alpha"]);
        assert!((found.test_r2.unwrap() - expected["test_r2"].as_f64().unwrap()).abs() < 1e-8);
    }
}

#[test]
fn test_rows_reach_neither_the_choice_nor_the_fit() {
    let case = cases().remove(0);
    let mut features = matrix(&case["x"]);
    let mut values = numbers(&case["y"]);
    let folds = folds(values.len());
    let before = RidgeSearch::default().cross_validate(&features, &values, &folds).unwrap();
    for row in (3..values.len()).step_by(4) {
        features[(row, 0)] += 1e3;
        values[row] = row as f64;
    }
    let after = RidgeSearch::default().cross_validate(&features, &values, &folds).unwrap();
    assert_eq!((after.regression, after.tried), (before.regression, before.tried));
    assert_ne!(after.test_r2, before.test_r2);
}

#[test]
fn a_regression_is_saved_with_its_origin() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.safetensors");
    let fitted = Ridge::new(1.0).fit(&faer::mat![[0.0], [1.0], [2.0]], &[1.0, 3.0, 4.0]).unwrap();
    let fitted = fitted.with_origin(Origin::new("lab/model", Some("abc"), "resid_post.3"));
    fitted.save(&path).unwrap();
    assert_eq!(Regression::load(&path).unwrap(), fitted);
    assert_fails(Probe::load(&path), "regression probe");
}

#[test]
fn what_cannot_be_fitted_or_scored_is_named() {
    let features = faer::mat![[0.0], [1.0]];
    assert_fails(Ridge::new(0.0).fit(&features, &[1.0, 2.0]), "alpha must be positive");
    assert_fails(Ridge::new(1.0).fit(&features, &[1.0, f64::NAN]), "the values");
    assert_fails(r_squared(&[2.0, 2.0], &[1.0, 3.0]), "two different values");
}
