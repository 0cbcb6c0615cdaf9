use faer::Mat;
use naikan_linalg::AsMatrix;

use crate::labelled::Labelled;
use crate::probe::outputs;
use crate::scaling::Scaling;
use crate::solution::Solution;
use crate::{Error, Method, Probe, Result, logistic, svm};

/// A way to fit a [`Probe`]. `s` below is a row's class weight, 1 unless classes are balanced.
///
/// Both solvers go to the optimum. The SVM's loses digits once features reach about 1e5, so
/// standardise those.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Learner {
    method: Method,
    c: f64,
    balanced: bool,
    standardise: bool,
}

impl Learner {
    /// With `C` = 1, no balancing and no standardising.
    pub fn new(method: Method) -> Self {
        Self { method, c: 1.0, balanced: false, standardise: false }
    }

    /// scikit-learn's `LogisticRegression`: `½‖W‖² + C Σ s · cross-entropy`, multinomial if there
    /// are more than two classes. The intercept is not penalised.
    pub fn logistic() -> Self {
        Self::new(Method::Logistic)
    }

    /// scikit-learn's `LinearSVC`: `½‖w‖² + ½b² + C Σ s · max(0, 1 − y(w·x + b))²`, each class
    /// against the rest. With more than two classes the rest have `s` = 1, as they do there.
    pub fn svm() -> Self {
        Self::new(Method::Svm)
    }

    /// The nearest class mean. With two classes the weights are the difference of the means.
    /// `C` and balancing make no difference to it.
    pub fn mean_difference() -> Self {
        Self::new(Method::MeanDifference)
    }

    /// Sets `C`, the weight of the loss against the penalty.
    pub fn with_c(self, c: f64) -> Self {
        Self { c, ..self }
    }

    /// Whether each class weighs the same in all: `s = rows / (classes · rows of the class)`.
    pub fn with_balance(self, balanced: bool) -> Self {
        Self { balanced, ..self }
    }

    /// Whether each feature gets mean 0 and variance 1 first, by the rows that are fitted alone.
    pub fn with_standardising(self, standardise: bool) -> Self {
        Self { standardise, ..self }
    }

    /// Fits the rows of `features` to `labels`.
    pub fn fit(self, features: impl AsMatrix, labels: &[impl AsRef<str>]) -> Result<Probe> {
        Ok(self.path(features, labels, &[self.c])?.remove(0))
    }

    /// A probe for each of `cs`. Each fit starts from the one before, so give them in rising order.
    pub fn path(
        self,
        features: impl AsMatrix,
        labels: &[impl AsRef<str>],
        cs: &[f64],
    ) -> Result<Vec<Probe>> {
        if let Some(c) = cs.iter().find(|&&c| !(c > 0.0 && c.is_finite())) {
            return Err(Error::Setting(format!("C must be positive and finite, not {c}")));
        }
        let data = Labelled::new(features.as_matrix(), labels, 2)?;
        let (rows, width, classes) = (data.rows.nrows(), data.rows.ncols(), data.names.len());
        if width == 0 {
            return Err(Error::Setting("the examples have no features".into()));
        }
        let weight = |members: &Vec<usize>| {
            if self.balanced { rows as f64 / (classes * members.len()) as f64 } else { 1.0 }
        };
        let weights: Vec<f64> = data.members.iter().map(weight).collect();
        // Centring helps a solver, and changes nothing where the intercept is free.
        let scaling = Scaling::fit(
            data.rows,
            self.standardise || self.method != Method::Svm,
            self.standardise,
        )?;
        let x = scaling.apply(data.rows);
        let solutions = match self.method {
            Method::Logistic => logistic::path(x, &data.classes(), &weights, cs)?,
            Method::Svm => svm::path(x, &data.classes(), &weights, cs)?,
            Method::MeanDifference => cs.iter().map(|_| nearest_mean(&x, &data.members)).collect(),
        };
        let probe = |Solution { coefficients, converged }| {
            let (weights, intercepts) = scaling.undo(&coefficients);
            Probe {
                method: self.method,
                classes: data.names.clone(),
                weights,
                intercepts,
                converged,
                origin: None,
            }
        };
        Ok(solutions.into_iter().map(probe).collect())
    }
}

/// A class scores `μ·x − ½‖μ‖²`. `x` ends with a column of ones.
fn nearest_mean(x: &Mat<f64>, members: &[Vec<usize>]) -> Solution {
    let width = x.ncols() - 1;
    let mean = |class: usize, column| {
        members[class].iter().map(|&row| x[(row, column)]).sum::<f64>()
            / members[class].len() as f64
    };
    let mut all = Mat::from_fn(members.len(), width + 1, mean);
    for class in 0..members.len() {
        all[(class, width)] = -0.5 * all.row(class).subcols(0, width).squared_norm_l2();
    }
    let binary = outputs(members.len()) == 1;
    Solution {
        coefficients: if binary { all.subrows(1, 1) - all.subrows(0, 1) } else { all },
        converged: true,
    }
}
