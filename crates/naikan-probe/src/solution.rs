use faer::Mat;

/// What a solver found for one `C`.
pub(crate) struct Solution {
    /// `[outputs, width + 1]`, the intercept last.
    pub(crate) coefficients: Mat<f64>,
    pub(crate) converged: bool,
}
