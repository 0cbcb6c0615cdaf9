use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::interval::Z;

/// The estimated variance of a statistic, and the degrees of freedom of that estimate.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Variance {
    pub(crate) value: f64,
    pub(crate) degrees: f64,
}

impl Variance {
    /// The sample variance of two or more values.
    pub(crate) fn among(values: &[f64]) -> Option<Self> {
        if values.len() < 2 {
            return None;
        }
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some(Self { value: squares / (count - 1.0), degrees: count - 1.0 })
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, ..self }
    }

    /// The sum of two independent sources, with Satterthwaite's degrees of freedom.
    pub(crate) fn plus(self, other: Self) -> Self {
        let value = self.value + other.value;
        if value == 0.0 {
            return self;
        }
        let weight = |part: Self| (part.value / value).powi(2) / part.degrees;
        Self { value, degrees: (weight(self) + weight(other)).recip() }
    }

    /// Student's quantile for a 95% interval.
    pub(crate) fn quantile(self) -> f64 {
        students_quantile(self.degrees)
    }

    /// Half the width of a 95% interval.
    pub(crate) fn reach(self) -> f64 {
        self.quantile() * self.value.sqrt()
    }
}

/// The sum of squares about the mean, over one less than the count. Nothing for fewer than two values.
pub fn sample_variance(values: &[f64]) -> Option<f64> {
    Variance::among(values).map(|variance| variance.value)
}

/// For a 95% interval.
pub(crate) fn students_quantile(degrees: f64) -> f64 {
    StudentsT::new(0.0, 1.0, degrees).map_or(Z, |student| student.inverse_cdf(0.975))
}
