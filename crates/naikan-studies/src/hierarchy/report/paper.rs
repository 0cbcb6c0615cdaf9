//! The published figures.

use crate::hierarchy::Method;

pub(crate) const PAPER: &str =
    "Llama 3 8B, layers 12→21, rank 192, multiple choice, on the authors' trees";

/// Accuracy and causality from the paper's table 2, which are means over depths.
pub(crate) fn paper(domain: &str, method: Method) -> Option<[f64; 2]> {
    let column = ["places", "people", "organisations", "organisms"]
        .iter()
        .position(|name| *name == domain)?;
    let row = match method {
        Method::Lhc => [[0.68, 0.64], [0.91, 0.67], [0.91, 0.38], [0.69, 0.42]],
        Method::Svm => [[0.55, 0.56], [0.49, 0.36], [0.68, 0.38], [0.59, 0.24]],
        Method::InputAverage => [[0.38, 0.26], [0.51, 0.15], [0.49, 0.08], [0.53, 0.08]],
        _ => return None,
    };
    Some(row[column])
}
