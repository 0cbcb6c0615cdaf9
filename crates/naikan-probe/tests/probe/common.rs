use faer::Mat;
use serde_json::{Value, from_value};

pub(crate) fn fixture() -> Value {
    serde_json::from_str(include_str!("../fixtures/sklearn.json")).unwrap()
}

pub(crate) fn matrix(value: &Value) -> Mat<f64> {
    let rows: Vec<Vec<f64>> = from_value(value.clone()).unwrap();
    Mat::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column])
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: naikan_probe::Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message}");
}
