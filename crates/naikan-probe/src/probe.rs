use std::path::Path;

use faer::{Mat, MatRef};
use naikan_io::{Array, Bundle, Format, Origin};
use naikan_linalg::AsMatrix;
use naikan_linalg::kernels::{check_finite, dot_rows};
use serde::{Deserialize, Serialize};

use crate::embedding::check_width;
use crate::{Error, Result, stored};

/// How a probe is fitted. See [`Learner`](crate::Learner)'s constructors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Logistic regression.
    Logistic,
    /// A linear SVM.
    Svm,
    /// The difference of the classes' means.
    MeanDifference,
}

/// A fitted linear classifier. Its weights apply to features as they were given: any
/// standardising is folded in.
///
/// Classes are sorted, as numbers if they all are numbers. With two there is one row of weights,
/// and a positive score means the second class. With more there is a row for each.
#[derive(Debug, Clone, PartialEq)]
pub struct Probe {
    pub(crate) method: Method,
    pub(crate) classes: Vec<String>,
    pub(crate) weights: Mat<f64>,
    pub(crate) intercepts: Vec<f64>,
    pub(crate) converged: bool,
    pub(crate) origin: Option<Origin>,
}

impl Probe {
    /// The format that [`save`](Self::save) writes.
    pub const FORMAT: Format = Format::new("probe", 1);

    /// How it was fitted.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The labels, sorted.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// `[1 or classes, width]`, as scikit-learn's `coef_`.
    pub fn weights(&self) -> MatRef<'_, f64> {
        self.weights.as_ref()
    }

    /// One for each row of weights.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// Whether the solver reached the optimum. If not, the weights are where it stopped.
    pub fn converged(&self) -> bool {
        self.converged
    }

    /// Records the model and the site of its features, which are saved with it.
    pub fn with_origin(self, origin: impl Into<Option<Origin>>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    /// The model and the site of its features, if they were recorded.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// `x Wᵀ + b`, `[rows, 1 or classes]`.
    pub fn scores(&self, features: impl AsMatrix) -> Result<Mat<f64>> {
        check_finite("the matrix of examples", features.as_matrix())?;
        let mut scores = dot_rows(features.as_matrix(), self.weights())?;
        for (column, intercept) in scores.col_iter_mut().zip(&self.intercepts) {
            column.iter_mut().for_each(|score| *score += intercept);
        }
        Ok(scores)
    }

    /// Each row's class.
    pub fn predict(&self, features: impl AsMatrix) -> Result<Vec<&str>> {
        let scores = self.scores(features)?;
        let best = |row| first_largest(logits(row));
        Ok(scores.row_iter().map(|row| self.classes[best(row)].as_str()).collect())
    }

    /// `[rows, classes]`. Only logistic regression has them.
    pub fn probabilities(&self, features: impl AsMatrix) -> Result<Mat<f64>> {
        if self.method != Method::Logistic {
            return Err(Error::Setting("only logistic regression gives probabilities".into()));
        }
        let rows: Vec<Vec<f64>> =
            self.scores(features)?.row_iter().map(|row| softmax(logits(row)).0).collect();
        Ok(Mat::from_fn(rows.len(), self.classes.len(), |row, class| rows[row][class]))
    }

    /// The unit vector along which the score of `class` rises fastest: a direction to steer in.
    pub fn direction(&self, class: &str) -> Result<Vec<f64>> {
        let index = self.classes.iter().position(|known| known == class);
        let (row, sign) = match (
            index.ok_or_else(|| Error::UnknownConcept { name: class.into() })?,
            self.classes.len(),
        ) {
            (index, 2) => (0, 2.0 * index as f64 - 1.0),
            (index, _) => (index, 1.0),
        };
        match self.weights.row(row).norm_l2() {
            0.0 => Err(Error::NoDirection { name: class.into() }),
            norm => Ok(self.weights.row(row).iter().map(|weight| sign * weight / norm).collect()),
        }
    }

    /// Writes the tensors `weights` and `intercepts`, and the notes `classes`, `method`,
    /// `converged` and perhaps `origin`, to a safetensors file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut bundle = Bundle::default();
        stored::insert_matrix(&mut bundle, "weights", self.weights());
        bundle.insert("intercepts", Array::vector(self.intercepts.clone()));
        bundle.insert_note("classes", &self.classes)?;
        bundle.insert_note("method", &self.method)?;
        bundle.insert_note("converged", &self.converged)?;
        stored::insert_origin(&mut bundle, self.origin())?;
        Ok(bundle.save(path, Self::FORMAT)?)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let bundle = Bundle::load(path, Self::FORMAT)?;
        let (classes, weights) = (
            bundle.note::<Vec<String>>("classes")?,
            stored::matrix(&bundle, "weights")?.to_owned(),
        );
        let intercepts = stored::vector(&bundle, "intercepts")?.to_vec();
        check_finite("the weights", weights.as_ref())?;
        check_width(
            "the number of rows of weights",
            outputs(classes.len().max(2)),
            weights.nrows(),
        )?;
        check_width("the number of classes", weights.nrows().max(2), classes.len())?;
        check_width("the number of intercepts", weights.nrows(), intercepts.len())?;
        Ok(Self {
            method: bundle.note("method")?,
            classes,
            weights,
            intercepts,
            converged: bundle.note("converged")?,
            origin: bundle.optional_note(Origin::NOTE)?,
        })
    }
}

/// How many rows of weights this many classes have.
pub(crate) fn outputs(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}

/// A score for each class. Of two classes the first always has 0.
pub(crate) fn logits(scores: faer::RowRef<'_, f64>) -> Vec<f64> {
    (scores.ncols() == 1).then_some(0.0).into_iter().chain(scores.iter().copied()).collect()
}

pub(crate) fn first_largest(values: impl AsRef<[f64]>) -> usize {
    let values = values.as_ref();
    (1..values.len()).fold(0, |best, next| if values[next] > values[best] { next } else { best })
}

/// The probabilities, and by how much the log of the normaliser exceeds the largest logit.
pub(crate) fn softmax(mut logits: Vec<f64>) -> (Vec<f64>, f64) {
    let top = first_largest(&logits);
    let largest = std::mem::replace(&mut logits[top], f64::NEG_INFINITY);
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
    let rest: f64 = logits.iter().sum();
    logits[top] = 1.0;
    logits.iter_mut().for_each(|odds| *odds /= 1.0 + rest);
    (logits, rest.ln_1p())
}
